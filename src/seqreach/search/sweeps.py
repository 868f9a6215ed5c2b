"""Variants of one search that differ in one number, such as its learning rate."""

from collections import defaultdict
from typing import NamedTuple

from seqreach.search.catalogue import Variant

LEAST_VALUES = 3


class Sweep(NamedTuple):
    origin: str  # a built-in search, or `module:Class`
    setting: str
    values: dict[str, float]  # by the name of each variant, from the smallest up

    @property
    def title(self) -> str:
        return self.origin.rpartition(":")[2].lower()


def among(variants: list[Variant]) -> list[Sweep]:
    by_origin: dict[str, dict] = defaultdict(dict)
    for variant in (each for each in variants if each.model_extra):
        by_origin[str(variant.own or variant.base)][variant.name] = variant.model_extra
    return [sweep for origin, own in by_origin.items() if (sweep := _sweep(origin, own))]


def _sweep(origin: str, settings: dict[str, dict]) -> Sweep | None:
    keys = {key for own in settings.values() for key in own}
    differing = [key for key in keys if len({str(own.get(key)) for own in settings.values()}) > 1]
    if len(differing) != 1:
        return None
    try:  # `--config` hands over numbers as text
        values = {name: float(own[differing[0]]) for name, own in settings.items()}
    except (KeyError, TypeError, ValueError):
        return None
    in_order = dict(sorted(values.items(), key=lambda item: item[1]))
    return (
        Sweep(origin, differing[0], in_order) if len({*values.values()}) >= LEAST_VALUES else None
    )
