"""The tuned search with one part taken out at a time, and the paper's search beside it."""

from functools import partial

import common

from seqreach import Paper, Tuned

WITHOUT = {
    "tuned": {},
    "small steps": {"step_size": 1},
    "no step decay": {"final_step_share": 1},
    "no weight decay": {"weight_decay": 0},
    "no sharpening": {"temperature": 1},
    "no boost": {"boost": 0},
    "no damping": {"history": 1, "damping": 1e9},
    "rivals every step": {"refresh_every": 1},
}

parser = common.parser(__doc__, "EleutherAI/pythia-70m")
parser.add_argument("-n", type=int, default=64)
parser.add_argument("-m", type=int, default=1)
parser.add_argument("--steps", type=int, default=250)
parser.add_argument("--random", type=int, help="this many random targets, in place of the texts")
parser.add_argument("--only", nargs="+", choices=[*WITHOUT, "paper"])
args = parser.parse_args()

model, tokenizer, tokens = common.load(args)
if args.random:
    tokens = common.uniform(model, tokenizer, args.random)
searches = {name: Tuned(steps=args.steps, **change) for name, change in WITHOUT.items()}
searches["paper"] = Paper(steps=args.steps)

print("| search | solved | mean steps | tokens right | largest norm | seconds |")
for name in args.only or searches:
    seconds, results = common.timed(
        partial(common.engine(model, searches[name], m=args.m).run, tokens.cut(args.n))
    )
    cells = [
        name,
        f"{results['success'].sum()} of {len(tokens)}",
        f"{results['steps'].float().mean():.0f}",
        f"{results['accuracy'].mean():.1%}",
        f"{results['prompts'].abs().max():.0f}",
        f"{seconds:.0f}",
    ]
    print(f"| {' | '.join(cells)} |", flush=True)
