"""Going on from witnesses means asking their question again, so its settings come from them."""

from seqreach.errors import SeqreachError
from seqreach.lm import hub
from seqreach.lm.handle import ModelHandle
from seqreach.settings import Json
from seqreach.store.witnesses import Witnesses


def inherited(asked: Json, start: Witnesses) -> Json:
    """The keys of a setup that were asked for, and for the others those of `start`."""
    if start.vectors is not None:
        raise SeqreachError("the witnesses to start from differ in m")
    made = start.made_with
    theirs = {name: getattr(start, name) for name in ("dtype", "temperature", "first_token")}
    theirs |= {name: made.get(name) for name in ("bits", "free")}
    if start.dtype == "float64":  # only a model in memory has it, and keeps it under auto
        theirs["dtype"] = "auto"
    context = made.get("context") or {}
    ours = asked | asked["context"]
    for name, value in (theirs | {key: context.get(key) for key in asked["context"]}).items():
        if ours.get(name, value) != value:
            had = f"{name} {value!r}" if value else f"no {name}"
            raise SeqreachError(
                f"the witnesses to start from have {had}, not {ours[name]!r}: leave that option out"
            )
    return {"m": start.prompts.shape[1]} | theirs | asked | {"context": context}


def check_model(handle: ModelHandle, start: Witnesses) -> None:
    """A model in memory is known by its weights, and a named one by its revision."""
    in_memory = [handle.files is None, start.revision == hub.IN_MEMORY]
    if all(in_memory):
        is_same = start.details.get("weights", handle.identity) == handle.identity
    elif any(in_memory):  # one that was never saved has only the name of its class
        names = handle.name, start.model
        is_same = names[0] == names[1] or names[in_memory[1]].endswith(("LM", "LMHeadModel"))
    else:
        is_same = handle.revision == start.revision
    if not is_same:
        raise SeqreachError(
            f"the witnesses to start from are of another model: {start.model} at {start.revision}"
        )
