"""The upper bounds beside what search reached. This stage measures nothing of its own."""

from seqreach.stages.cramming.jobs import Point, Reach
from seqreach.stages.frame.stage import Product, Stage
from seqreach.stages.support import SampleStates

STAGE: Stage = Stage(
    "comparison",
    needs=("cramming", "support"),
    data=("containment.csv",),
    gathers=(Point, Reach, SampleStates),
    row_keys=("source", "search", "m", "n", "target"),
    figures=(
        Product(
            "overview",
            "What one prompt vector was seen to reach, what the dimension law expects of it, and "
            "what counting allows. A reach is the largest n50 / m of any search; an n50 beyond the "
            "lengths tested counts as the longest of them. The law and the bounds are for "
            "uniformly random tokens, so natural text can pass the law.",
            ("cramming", "support"),
        ),
    ),
    tables=(
        Product("upper_bounds", "Every upper bound on the slope.", ("support",), ("cells",)),
        Product(
            "table1", "Each bound over the measured slope.", ("cramming", "support"), ("cells",)
        ),
        Product("gap", "The gap in bits on uniform targets."),
        Product("precision", "The bits that witnesses need.", ("cramming", "support")),
        Product("containment", "Whether the witnesses lie in the sets that the bounds count."),
    ),
)
