"""A run's description: the settings that go with its results, and nothing about its machine."""

from seqreach.render.settings import Figures
from seqreach.settings import Settings
from seqreach.stages.frame.settings import DEFAULT_EPSILON, Sectioned
from seqreach.texts.sources import SourceName


class ModelName(Settings):
    name: str


class SourceRecord(SourceName):
    content: str | None = None  # the hash of its identity


class Description(Sectioned):
    preset: str = "quick"
    run: str = ""
    seed: int = 0
    stages: list[str] = []
    epsilon: float = DEFAULT_EPSILON
    figures: Figures = Figures()
    models: list[ModelName] = []
    sources: list[SourceRecord] = []
    growing: list[str] = []  # the names of the searches that find reaches
    typed: list[str] = []  # and of those whose prompts are tokens

    @property
    def model_names(self) -> list[str]:
        return [model.name for model in self.models]
