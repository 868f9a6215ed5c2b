"""Going on from witnesses means asking their question again, so its settings come from them."""

from seqreach.errors import SeqreachError
from seqreach.lm import hub
from seqreach.lm.handle import ModelHandle
from seqreach.search.question import Question
from seqreach.settings import Json
from seqreach.store.witnesses import Witnesses

MAY_CHANGE = {"m", "seed", "autocast"}  # they steer the search, and change no claim


def inherited(asked: Json, start: Witnesses) -> Json:
    """The keys of a setup that were asked for, and for the others those of `start`."""
    if start.details["command"] == "audit":
        raise SeqreachError("a search cannot go on from the witnesses of an audit")
    if start.vectors is not None:
        raise SeqreachError("the witnesses to start from differ in m")
    theirs = Question.of(start)
    parts = theirs.parts()
    for name, value in (asked | asked["context"]).items():
        if name not in {*MAY_CHANGE, "context"} and parts[name] != value:
            (had,) = theirs.told([name])
            raise SeqreachError(
                f"the witnesses to start from have {had}, not {value!r}: leave that option out"
            )
    kept = theirs.setup.model_dump(exclude=MAY_CHANGE) | {"m": start.prompts.shape[1]}
    return kept | asked | {"context": kept["context"]}


def check_model(handle: ModelHandle, start: Witnesses) -> None:
    is_same = handle.is_model_of(Question.of(start).model, start.revision)
    if is_same is None:  # one that was never saved has only the name of its class
        names = handle.name, hub.shared_name(start.model, start.revision)
        unsaved = names[start.revision == hub.IN_MEMORY].endswith(("LM", "LMHeadModel"))
        is_same = unsaved or names[0] == names[1]
    if not is_same:
        raise SeqreachError(
            f"the witnesses to start from are of another model: {start.model} at {start.revision}"
        )
