"""How much of its reach `grow` keeps when no vector may be longer than some token embeddings."""

import common

from seqreach import Grow
from seqreach.search.finding import find

parser = common.parser(__doc__, "EleutherAI/pythia-70m")
parser.add_argument("--max-norm", nargs="+", type=float, default=[1, 16])
parser.add_argument("--steps", type=int, default=Grow().steps)
args = parser.parse_args()

model, tokenizer, texts = common.load(args)
print("| max norm | median norm | mean reach | share of the free reach |\n|---|---|---|---|")
means = []
for limit in [None, *args.max_norm]:
    found = find(common.engine(model, Grow(steps=args.steps), tokenizer, max_norm=limit), texts)
    means.append(found.lengths.mean())
    norm = sorted(found.statistics["relative_norm"])[len(texts) // 2]
    row = [limit or "none", f"{norm:.3g}", f"{means[-1]:.1f}", f"{means[-1] / means[0]:.0%}"]
    print(f"| {' | '.join(map(str, row))} |", flush=True)
