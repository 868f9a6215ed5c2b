"""Files of certificates. See docs/proofs.md."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from seqreach.errors import SeqreachError
from seqreach.proofs.certificates import Certificate, Mixture
from seqreach.settings import Json
from seqreach.store import formats
from seqreach.store.witnesses import MAX_BYTES
from seqreach.texts.files import check_size

STATED = ("most_lead", "most_probability", "never_wins")
MIXTURES = ("for_lead", "for_probability")


@dataclass(frozen=True)
class Proofs:
    certificates: list[Certificate]
    model: str
    revision: str
    temperature: float
    details: Json

    def save(self, path: Path) -> None:
        found = self.certificates
        arrays: formats.Arrays = {
            "tokens": np.array([each.token for each in found], dtype=np.int64)
        }
        arrays |= {name: np.array([getattr(each, name) for each in found]) for name in STATED}
        for name in MIXTURES:  # weights of zero pad the rows
            mixtures = [getattr(each, name) for each in found]
            shape = len(found), max((len(each.rivals) for each in mixtures), default=0)
            rivals, weights = np.zeros(shape, np.int32), np.zeros(shape)
            for row, mixture in enumerate(mixtures):
                count = len(mixture.rivals)
                rivals[row, :count], weights[row, :count] = mixture
            arrays |= {f"rivals_{name}": rivals, f"weights_{name}": weights}
        about = {
            "model": self.model,
            "revision": self.revision,
            "temperature": str(self.temperature),
        }
        formats.write_arrays(path, arrays, self.details, kind="proofs", **about)

    @classmethod
    def load(cls, path: Path) -> "Proofs":
        check_size(path, MAX_BYTES)
        arrays, details = formats.read_arrays(path)
        try:
            temperature = float(details["temperature"])
            if not 0 < temperature < np.inf:
                raise ValueError("its temperature is not a positive number")
            mixtures = (list(_mixtures(arrays, name)) for name in MIXTURES)
            stated = (arrays[name].astype(float).ravel().tolist() for name in STATED)
            tokens = arrays["tokens"].astype(np.int64, casting="safe").ravel().tolist()
            found = [Certificate(*each) for each in zip(tokens, *mixtures, *stated, strict=True)]
            return cls(found, details["model"], details["revision"], temperature, details)
        except (KeyError, ValueError, TypeError, IndexError) as error:
            raise SeqreachError(f"{path} is not a valid file of proofs: {error}") from error


def holds_proofs(path: Path) -> bool:
    with suppress(SeqreachError, OSError):
        return formats.read_arrays(path, only_details=True)[1].get("kind") == "proofs"
    return False


def _mixtures(arrays: formats.Arrays, name: str) -> list[Mixture]:
    rivals = arrays[f"rivals_{name}"].astype(np.int64, casting="safe")
    rows = zip(rivals, arrays[f"weights_{name}"].astype(float), strict=True)
    return [Mixture(tokens[weights != 0], weights[weights != 0]) for tokens, weights in rows]
