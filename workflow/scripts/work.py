"""Rules call this through `shell:`, so that editing code reruns no measurement."""

import gc
import sys

from seqreach.pipeline import stopping, warm

stopping.end_with_parent()
status = warm.through_server(sys.argv[1:])
if status is None:
    gc.set_threshold(100_000)  # frequent collections would take a fifth of the imports' time
    from seqreach.pipeline import work

    work.main(sys.argv[1:])
    gc.freeze()
sys.exit(status)
