"""Peak host memory at ten times the work. Each size runs in a process of its own."""

import multiprocessing
import resource

import common
import torch

from seqreach.measuring import cells
from seqreach.search.catalogue import SEARCHES

SIZES = dict.fromkeys(["paper", "tuned"], (20, "targets")) | {"counting": (20_480, "points")}


def peak(args, work, size):
    model, tokenizer, _ = common.load(args)
    if work == "counting":
        ends = torch.ones(model.dim)
        cells.count(cells.cube_decoder(model.head, -ends, ends), size, seed=0)
    else:
        wanted = common.uniform(model, tokenizer, size).cut(64)
        common.engine(model, SEARCHES[work](steps=5), tokenizer).run(wanted)
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024  # MiB on Linux


if __name__ == "__main__":
    args = common.parser(__doc__, "EleutherAI/pythia-14m").parse_args()
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        for work, (size, unit) in SIZES.items():
            small, large = (pool.apply(peak, (args, work, each)) for each in (size, 10 * size))
            print(
                f"{work}: {small:.0f} MiB for {size} {unit}, × {large / small:.2f} for {10 * size}"
            )
