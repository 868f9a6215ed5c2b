"""All that decides a result, besides its targets. Only it says which results belong together."""

from typing import Self

from seqreach.errors import SeqreachError
from seqreach.lm.handle import ModelHandle
from seqreach.search.base import Search, Setup
from seqreach.search.catalogue import SEARCHES, Recipe
from seqreach.settings import Json, Settings
from seqreach.store.formats import short_hash, whole_numbers
from seqreach.store.witnesses import Witnesses

SHOWN_OF_A_VALUE = 40  # characters


class Question(Settings):
    model: str  # its content: a commit, or a hash of its files or of its weights in memory
    setup: Setup  # the decoding, the context, the prompt's space and the seed
    recipe: Recipe | None = None  # the search; a prediction has none
    end: bool = False  # whether each target must also stop
    start: str | None = None  # a hash of the witnesses that it goes on from

    @classmethod
    def asked(
        cls,
        handle: ModelHandle,
        setup: Setup,
        search: Search | None,
        end: bool = False,
        start: Witnesses | None = None,
    ) -> Self:
        """With the dtype that `auto` stands for, and the steps that the search takes at this m."""
        return cls(
            model=handle.identity,
            setup=setup.changed(dtype=handle.dtype_of(setup.dtype)),
            recipe=search and Recipe.of(search.sized(setup.m)),
            end=end,
            start=start and short_hash([start.details.get("question"), start.prompts.tolist()]),
        )

    @classmethod
    def of(cls, witnesses: Witnesses) -> Self:
        try:
            return cls(**witnesses.details["question"])
        except SeqreachError as error:
            raise SeqreachError(f"the witnesses have no valid question: {error}") from None

    @property
    def key(self) -> str:
        """An option that is not set is left out, so a new option changes no key."""
        return short_hash(whole_numbers(self.model_dump(mode="json", exclude_none=True)))

    def with_setup(self, **changes: object) -> Self:
        return self.changed(setup=self.setup.changed(**changes))

    def parts(self) -> Json:
        """Each by its plain name. Steps that the search takes unasked are `usual` at any m."""
        setup = dict(self.setup)
        setup |= dict(setup.pop("context"))
        parts = {"model": self.model, **setup, "end": self.end, "went_on": bool(self.start)}
        if self.recipe is None:
            return parts
        recipe, usual = self.recipe.recipe, self._usual_recipe()
        steps = "usual" if usual and usual.steps == self.recipe.steps else self.recipe.steps
        parts |= {"search": recipe.get("of"), "version": self.recipe.search_version, "steps": steps}
        own, defaults = recipe.get("settings") or {}, usual.recipe["settings"] if usual else {}
        changed = {name: value for name, value in own.items() if defaults.get(name) != value}
        return parts | {"settings": changed or None, "source": recipe.get("source")}

    def differences(self, other: "Question") -> list[str]:
        ours, theirs = self.parts(), other.parts()
        return [name for name in ours | theirs if ours.get(name) != theirs.get(name)]

    def unusual(self) -> list[str]:
        """The names of the parts that a command with no options would not have."""
        plain = Question(model=self.model, setup=Setup()).parts()
        plain |= {"steps": "usual", "settings": None}
        return [name for name, value in self.parts().items() if plain.get(name, value) != value]

    def told(self, names: list[str]) -> list[str]:
        """These parts in words, such as `free 16`. Nothing in them can steer a terminal."""
        parts, words = self.parts(), []
        for name in names:
            value, title = parts.get(name), name.replace("_", " ")
            if value is None or value is False or value == "":
                words.append(f"no {title}")
            else:
                words.append(title if value is True else f"{title} {_shortened(repr(value))}")
        return words

    def _usual_recipe(self) -> Recipe | None:
        kind = self.recipe and SEARCHES.get(str(self.recipe.recipe.get("of")))
        return Recipe.of(kind().sized(self.setup.m)) if kind else None


def _shortened(text: str) -> str:
    """With a hash of the whole, so that two long texts that begin alike still differ."""
    if len(text) <= SHOWN_OF_A_VALUE:
        return text
    return f"{text[:SHOWN_OF_A_VALUE]}... ({short_hash(text)[:4]})"
