from seqreach.measuring import searching
from seqreach.measuring.jobs import measuring
from seqreach.runs.measurements import read
from seqreach.search import lengths
from seqreach.texts.targets import check_long_enough

point, files = snakemake.params.settings, snakemake.input

with measuring(snakemake, point.setup.dtype) as job:
    searcher = searching.searcher_of(job)
    drawn = searching.drawn(job, files.targets, point.setup.first_token)
    n = point.n
    if n is None:
        limits = lengths.limits(searcher.engine(point.setup), drawn)
        centre = read(files.pilot)[1]["centre"]
        n = lengths.place(centre, point.cells, point.spread, *limits)[point.index]
    check_long_enough("the shortest target", drawn.lengths.min(), n)
    searching.search_and_save(job, searcher, drawn.cut(n), files.targets)
