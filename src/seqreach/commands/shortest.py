"""`cram -m auto`: the smallest prompt that the search finds for each whole text."""

import math
from collections.abc import Callable
from difflib import SequenceMatcher

from seqreach.commands.keeping import Found, Keeper
from seqreach.commands.request import Piece, SearchRequest
from seqreach.commands.results import Result
from seqreach.commands.searching import crammed
from seqreach.errors import SeqreachError
from seqreach.lm.devices import exact_arithmetic
from seqreach.search import budget, planted
from seqreach.settings import Json
from seqreach.texts import targets

MOST_M = 256
QUOTED_SHARE = 0.5  # a prompt quotes its target if this much of it stands there in one piece
CONTROLS = 4


@exact_arithmetic()
def cram(request: SearchRequest, n: int | None) -> Result:
    if request.start or request.setup.free:
        raise SeqreachError("m cannot be auto with free, or with witnesses to start from")
    keeper = Keeper(request, request.pieces(n or 1 + request.setup.given, n, whole=True))

    def summary(found: Found) -> Json:
        return {"m": "auto", "n": found.rows["n"].max(), "targets": found.rows}

    return keeper.result(Shortener(keeper).shortest, summary, size=1)


def smallest(works: Callable[[int], bool], first: int, most: int) -> int | None:
    """Double until it works, then bisect. Success is not monotone, so a smaller m may work too."""
    failed, m = 0, min(first, most)
    while not works(m):
        if m == most:
            return None
        failed, m = m, min(2 * m, most)
    while m - failed > 1:
        middle = (failed + m + 1) // 2
        failed, m = (failed, middle) if works(middle) else (middle, m)
    return m


def quotes(prompt: str, text: str) -> bool:
    prompt, text = ("".join(each.casefold().split()) for each in (prompt, text))
    shared = SequenceMatcher(None, prompt, text, autojunk=False).find_longest_match().size
    return shared >= max(1, QUOTED_SHARE * len(text))


class Shortener:
    def __init__(self, keeper: Keeper) -> None:
        self.keeper, self.request = keeper, keeper.request
        self._controls: dict[int, int] = {}  # by m

    def shortest(self, piece: Piece) -> Found:
        request, (tokens,), tried = self.request, piece.wanted.tokens, dict[int, Found]()
        model, tokenizer = self.keeper.engine(piece.context).model, request.handle.tokenizer

        def works(m: int) -> bool:
            tried[m] = crammed(self.keeper, self.keeper.engine(piece.context, m), piece.wanted)
            return bool(tried[m].rows["success"][0])

        if request.search.types:
            first, most = 1, 2 * len(tokens) + 4  # room to quote the text twice
        else:
            first = max(1, math.ceil(budget.costs(model, tokenizer, tokens).sum() / model.dim))
            most = max(16, 8 * first)
        m = smallest(works, first, min(most, MOST_M, model.room(len(tokens))))
        witnesses, rows = tried[m or max(tried)]
        own: dict[str, object] = {"m": m, "tried": sorted(tried)}
        if witnesses.typed:
            own |= self._about_typed(piece, witnesses.typed[0], m)
        for name, value in own.items():
            rows[name] = [value]
        return Found(witnesses, rows.astype({"m": "Int64"}))

    def _about_typed(self, piece: Piece, prompt: str, m: int | None) -> dict[str, object]:
        if m is None:
            return dict.fromkeys(["prompt", "compression_ratio", "quotes", "control"])
        tokens = piece.wanted.tokens[0, self.request.setup.given :]
        text = targets.decode(self.request.handle.tokenizer, tokens)
        about = {"compression_ratio": len(tokens) / m, "quotes": quotes(prompt, text)}
        return about | {"control": self._control(piece, m - 1)}

    def _control(self, piece: Piece, m: int) -> dict[str, int] | None:
        """How much the failure at this m says. At m = 1 every token was tried."""
        if m < 2:
            return None
        if m not in self._controls:
            engine, n = self.keeper.engine(piece.context, m), piece.wanted.lengths[0]
            self._controls[m] = planted.count_found(engine, CONTROLS, n)
        return {"m": m, "found": self._controls[m], "of": CONTROLS}
