"""Counting cell volumes, against this machine's matrix-product rate."""

import common
import torch

from seqreach.measuring import cells

parser = common.parser(__doc__, "EleutherAI/pythia-160m")
parser.add_argument("--points", type=int, default=20_480)
args = parser.parse_args()

model, _, _ = common.load(args)
ends = torch.ones(model.dim)
decoder = cells.cube_decoder(model.head, -ends, ends)
cells.count(decoder, cells.BLOCK_POINTS, seed=0)  # warm up, and pack the weights
seconds, _ = common.timed(lambda: cells.count(decoder, args.points, seed=0))
speed = args.points / seconds
rates = common.product_rates(model.device)
print(f"{speed:.0f} points/s, {common.shares(2 * model.vocab * model.dim * speed, rates)}")
