"""The search for certificates. It may use fp32, since only their check in fp64 counts."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
import torch
from scipy import optimize, special

from seqreach.proofs.certificates import ROUNDING, Certificate, Mixture, gaps
from seqreach.proofs.ending import Ending

CLEAR_LEAD = 1.0  # a token that can lead by this much gets no certificate
NEAREST = 384  # rivals that each search starts from
ADDED = 48  # in each round: the strongest rivals that it had not seen
MOST_ROUNDS = 60
TOLERANCE = 0.01  # of a limit, as a share of it
GUESSED_AT_ONCE = 1024
WIDTH_FOR_ALL_ROWS = 400  # a wider model guesses from a sample of its rows, which saves seconds


class Prover:
    def __init__(self, ending: Ending) -> None:
        self.ending = ending
        self._for_lead: dict[int, tuple[Mixture, float]] = {}

    def doubtful(self, tokens: np.ndarray) -> Iterator[int]:
        """Those that one guess of a state does not show to lead clearly."""
        head = self.ending.head
        for at in range(0, len(tokens), GUESSED_AT_ONCE):
            some = tokens[at : at + GUESSED_AT_ONCE]
            states, done = self.ending.states(self._guesses(some)), 0
            for logits in head.logits(states):
                own, done = some[done : done + len(logits)], done + len(logits)
                logits, column = (
                    head.capped(logits),
                    torch.tensor(own[:, None], device=states.device),
                )
                mine = logits.gather(1, column)[:, 0]
                logits.scatter_(1, column, -torch.inf)
                is_clear = mine - logits.amax(1) >= CLEAR_LEAD
                yield from own[~is_clear.cpu().numpy()].tolist()

    def certificate(self, token: int, temperature: float = 1) -> Certificate:
        for_lead = self.for_lead(token)[0]
        rivals = np.union1d(for_lead.rivals, [token, *self._nearest(token)])
        for_probability = _least_probability(self.ending, token, rivals, temperature)
        return Certificate.of(self.ending, token, for_lead, for_probability, temperature)

    def for_lead(self, token: int) -> tuple[Mixture, float]:
        """The mixture and its limit. Below CLEAR_LEAD that limit is the largest lead."""
        if token not in self._for_lead:
            self._for_lead[token] = self._largest_lead(token)
        return self._for_lead[token]

    def _largest_lead(self, token: int) -> tuple[Mixture, float]:
        """Solve among a few rivals, and add those that beat the solution, until none does."""
        ending, rivals = self.ending, self._nearest(token)
        a, c = gaps(ending, token, rivals)
        is_copy = ~a.any(1) & (c == 0)
        copies, rivals = rivals[is_copy], rivals[~is_copy]
        tie = Mixture(np.sort(copies)[:1], np.ones(1)), 0.0
        if len(copies) and (copies.min() < token or not len(rivals)):
            return tie

        seen, (a, c) = {token, *copies, *rivals}, (a[~is_copy], c[~is_copy])
        alone = ending.radius * np.linalg.norm(a, axis=1) + c
        active = alone.argsort()[:ADDED]
        mixture, limit = Mixture(rivals[active[:1]], np.ones(1)), float(alone.min())
        for _ in range(MOST_ROUNDS):
            aim = min(limit - TOLERANCE * abs(limit) - 100 * ROUNDING, 1.2 * CLEAR_LEAD)
            weights, u = _shortest_state(a[active], c[active], aim)
            active, weights = active[weights > 0], weights[weights > 0]
            shares = weights / weights.sum()
            proved = ending.radius * np.linalg.norm(shares @ a[active]) + shares @ c[active]
            if len(active) and proved < aim:
                mixture, limit = Mixture(rivals[active], weights), float(proved)
                u *= ending.radius / max(float(np.linalg.norm(u)), 1e-300)
            enough = min(limit - 2 * TOLERANCE * abs(limit) - 200 * ROUNDING, CLEAR_LEAD)
            if (a @ u + c >= enough).all():
                others = self._strongest(u, seen)
                more_a, more_c = gaps(ending, token, others)
                if (more_a @ u + more_c >= enough).all():
                    break
                seen.update(others)
                rivals, a, c = np.r_[rivals, others], np.r_[a, more_a], np.r_[c, more_c]
            leads = a @ u + c
            leads[active] = np.inf
            active = np.union1d(active, leads.argsort()[:ADDED])
        # Beside a later copy of its row it never leads, though it may win the tie.
        return tie if len(copies) and limit > ROUNDING else (mixture, limit)

    def _strongest(self, u: np.ndarray, seen: set[int]) -> np.ndarray:
        (logits,) = next(self.ending.head.logits(self.ending.states(u[None])))
        logits[list(seen)] = -torch.inf
        return logits.topk(min(ADDED, len(logits) - len(seen))).indices.cpu().numpy()

    def _nearest(self, token: int) -> np.ndarray:
        """By the distance of their rows. fp32 cannot order the very nearest, but it finds them."""
        head, ending = self.ending.head, self.ending
        mean, _, squares = self._spread
        own = ending.rows(np.array([token]))[0][0] - mean
        # A centred row has no part along the ones, so the head's own rows give these products.
        products = head.weight @ torch.from_numpy(own * ending.gain).to(head.weight)
        distances = squares - 2 * products.double().cpu().numpy()
        distances[token] = np.inf
        count = min(NEAREST, len(distances) - 1)
        return np.argpartition(distances, count - 1)[:count]

    def _guesses(self, tokens: np.ndarray) -> np.ndarray:
        """[tokens, d]: the direction that best tells each row from the cloud of all rows."""
        mean, inverse, _ = self._spread
        u = (self.ending.rows(tokens)[0] - mean) @ inverse
        u -= u.mean(1, keepdims=True) * self.ending.is_centred
        return self.ending.radius * u / np.linalg.norm(u, axis=1, keepdims=True).clip(min=1e-300)

    @cached_property
    def _spread(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The rows' mean, their inverse covariance, and their squared distances to the mean."""
        ending, dim = self.ending, len(self.ending.gain)
        mean = torch.stack([block.sum(0) for block in ending.blocks()]).sum(0) / ending.head.vocab
        covariance, squares = mean.new_zeros(dim, dim), []
        stride = max(1, dim // WIDTH_FOR_ALL_ROWS)
        for block in ending.blocks():
            some = block[::stride] - mean
            covariance += some.T @ some
            squares.append((block - mean).square().sum(1))
        covariance.diagonal().add_(1e-5 * covariance.diagonal().mean() + 1e-30)
        centre, matrix, sizes = (
            x.double().cpu().numpy() for x in (mean, covariance, torch.cat(squares))
        )
        return centre, np.linalg.inv(matrix), sizes


def _shortest_state(a: np.ndarray, c: np.ndarray, lead: float) -> tuple[np.ndarray, np.ndarray]:
    """The rivals' weights, and the shortest u with `a @ u + c >= lead` if there is one.

    This is Lawson and Hanson's least-distance problem, which `nnls` solves exactly.
    """
    # In units of the longest u that counts, so that neither part of a column drowns the other.
    radius = a.shape[1] ** 0.5
    columns = np.c_[a * radius, lead - c]
    sizes = np.linalg.norm(columns, axis=1).clip(min=1e-300)
    columns, wanted = (columns / sizes[:, None]).T, np.r_[np.zeros(a.shape[1]), 1]
    solution, _ = optimize.nnls(columns, wanted, maxiter=50 * len(a))
    residual = columns @ solution - wanted
    return solution / sizes, -radius * residual[:-1] / min(residual[-1], -1e-100)


def _least_probability(
    ending: Ending, token: int, rivals: np.ndarray, temperature: float
) -> Mixture:
    """The mixture of these rivals with about the lowest limit on the token's probability."""
    a, c = gaps(ending, token, rivals)
    gram, c = a @ a.T * (ending.radius / temperature) ** 2, c / temperature

    def limit(logs: np.ndarray) -> tuple[float, np.ndarray]:
        log_shares = special.log_softmax(logs)
        pull = gram @ (shares := np.exp(log_shares))
        slopes = pull / np.sqrt(max(shares @ pull, 1e-30)) + c + log_shares
        return shares @ slopes, shares * (slopes - shares @ slopes)

    start = -(np.sqrt(gram.diagonal()) + c).clip(min=0) / 4
    logs = optimize.minimize(limit, start, jac=True, method="L-BFGS-B", options={"maxiter": 60}).x
    weights = special.softmax(logs)
    return Mixture(rivals[weights > 1e-6], weights[weights > 1e-6])
