"""Run one measurement. Rules call this through `shell:`, so that editing code reruns nothing."""

import argparse
import json

from seqreach.errors import exit_on_error
from seqreach.pipeline.plan import Job

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("job", type=lambda text: Job(**json.loads(text)))
parser.add_argument("--threads", type=int, default=1)
parser.add_argument("--gpus", type=int, default=0)
parser.add_argument("--batch-tokens", type=int, default=0)
args = parser.parse_args()

with exit_on_error():
    if args.job.kind == "fetch":
        from seqreach.pipeline import fetch

        fetch.record_model(args.job)
    else:
        from seqreach.measure import jobs

        jobs.run(args.job, args.threads, args.gpus, args.batch_tokens or None)
