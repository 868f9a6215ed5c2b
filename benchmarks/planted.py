"""How often `typed` finds a prompt for what a known prompt of m tokens makes the model say."""

import common

from seqreach import Typed
from seqreach.search import planted

parser = common.parser(__doc__, "EleutherAI/pythia-14m")
parser.add_argument("--count", type=int, default=12)
parser.add_argument("-n", type=int, default=8, help="tokens of each output")
args = parser.parse_args()

model, tokenizer, _ = common.load(args)
for m in (1, 2, 3, 4):
    found = planted.count_found(common.engine(model, Typed(), tokenizer, m=m), args.count, args.n)
    print(f"m = {m}: {found} of {args.count}", flush=True)
