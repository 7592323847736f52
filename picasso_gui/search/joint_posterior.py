"""One exact posterior over (target, answer model), for a finite set of targets.

From the posterior under the answer models to probabilities that hold for people who fit none exactly.

The constants were chosen for coverage and log loss on recorded searches with simulated answers: CIFAR-10
answered by another network's features, equation (1), distorted views of generated features, and guesses.
"""

from dataclasses import replace
from functools import cached_property

import numpy as np

from picasso_gui.arrays import Bools, Floats, Ints
from picasso_gui.errors import require_memory
from picasso_gui.progress import report
from picasso_gui.search.answers import sigmoid
from picasso_gui.search.geometry import Comparison, Points, gap_among
from picasso_gui.search.joint_answer_models import LOOSE_BELOW, Family

_BLOCK = 2**14
"""Targets handled at once, so that the work on them stays in the processor's cache."""
_FLOOR = -60
"""Log weights are clipped here: below it single precision turns subnormal, which is slow."""
_TASTE_DRAWS = 256


class Posterior:
    """`logs[model, target]` is the log prior plus the log likelihood ratio of the choices against chance."""

    def __init__(self, targets: Points, families: list[Family], log_prior: Floats | float) -> None:
        self.targets, self.families = targets, families
        self.models = [(family, model_index) for family in families for model_index in range(len(family))]
        size = 4 * len(targets) * (len(self.models) + 8)
        require_memory(size, "Searching these items", "Use fewer items.")
        self.logs = np.empty((len(self.models), len(targets)), np.float32)
        self.logs[:] = np.log(np.concatenate([family.weight for family in families]))[:, None]
        self.logs += log_prior
        self.log_prior = np.asarray(log_prior, np.float32)
        """Of each target, given all evidence but the choices. It is one number while all are equal."""
        self._blocks = [slice(start, start + _BLOCK) for start in range(0, len(targets), _BLOCK)]

    def observe(self, shown: Points, chosen: int, among_targets: Ints | None = None) -> None:
        """`among_targets`: where the shown items stand among the targets, if they do."""
        gaps = [gap_among(family.places(shown)) for family in self.families]
        taught = [self._taught(family, shown, chosen) for family in self.families]
        before = None if among_targets is None else self.logs[:, among_targets]
        for rows in self._blocks:
            comparison, start = Comparison.of(shown, self.targets[rows]), 0
            for family, gap in zip(self.families, gaps, strict=True):
                chances = family.chance(family.costs(comparison), comparison.inside, gap, chosen)
                chances *= len(shown)
                self.logs[start : start + len(family), rows] += np.log(chances, out=chances)
                start += len(family)
        if before is not None and among_targets is not None:
            self._recognise(before, among_targets, chosen)
        self.families = taught
        self._changed()

    def _taught(self, family: Family, shown: Points, chosen: int) -> Family:
        if not family.taste:
            return family
        # A fixed seed, so that the same answers always give the same posterior.
        draws = self.targets[draw(self.weights, _TASTE_DRAWS, np.random.default_rng(0))]
        return replace(family, taste=family.taste.after(shown, chosen, draws))

    def _recognise(self, before: Floats, shown: Ints, chosen: int) -> None:
        """However differently a person judges distance, the target itself is closest to the target."""
        lapses = np.concatenate([family.lapse for family in self.families])
        ratios = lapses + (1 - lapses) * len(shown) * (np.arange(len(shown)) == chosen)
        by_distance = np.array([[not family.uses_gaps] for family, _ in self.models])
        self.logs[:, shown] = np.where(by_distance, before + np.log(ratios), self.logs[:, shown])

    def remoteness(self, shown: Points) -> Floats:
        """For each target, how far away the nearest of the shown items seems."""
        family = self.likeliest_model(int(self.weights.argmax()))[0]
        family = family if family.kind == "standardised" else self.families[0]
        costs = [family.costs(Comparison.of(shown, self.targets[rows])) for rows in self._blocks]
        return np.concatenate([block.min(axis=0) for block in costs])

    def scale(self, factors: Floats) -> None:
        """Weigh the targets by evidence that has no rival model of chance, so keep `log_evidence`."""
        logs = np.log(factors / (self.weights @ factors), dtype=np.float32)
        self.logs += logs
        self.log_prior = self.log_prior + logs
        self._changed()

    def discount(self, targets: list[int], factor: float) -> None:
        self.logs[:, targets] += np.log(factor)
        self.log_prior = np.broadcast_to(self.log_prior, len(self.targets)).copy()
        self.log_prior[targets] += np.log(factor)
        self._changed()

    def forget(self, share: float) -> None:
        """Spread this share of each model's weight evenly over the targets (Herbster & Warmuth, 1998)."""
        for logs in (*self.logs, self.log_prior):
            top = logs.max()
            weights = np.exp((logs - top).clip(_FLOOR))
            logs[...] = top + np.log((1 - share) * weights + share * weights.mean())
        self._changed()

    def _changed(self) -> None:
        self.__dict__.pop("_summary", None)

    @cached_property
    def _summary(self) -> tuple[Floats, float, Floats]:
        return self.marginals([1] * len(self.models))

    def marginals(self, factors: list[float]) -> tuple[Floats, float, Floats]:
        """`weights`, `log_evidence` and `model_weights`, with each model's prior times its factor."""
        report("Weighing the items")
        top, weights = self.logs.max(), np.empty(len(self.targets), np.float32)
        by_model = np.zeros(len(self.models))
        shifts = top - np.log(factors, dtype=np.float32)[:, None]
        for rows in self._blocks:
            block = self.logs[:, rows] - shifts
            weights[rows] = np.exp(block.clip(_FLOOR, -_FLOOR, out=block), out=block).sum(axis=0)
            by_model += np.einsum("mt->m", block)
        total = float(weights.sum(dtype=float))
        return weights / total, float(top + np.log(total)), by_model / by_model.sum()

    @property
    def weights(self) -> Floats:
        """The probability of each target."""
        return self._summary[0]

    @property
    def log_evidence(self) -> float:
        """Σ log of each choice's predicted chance, given those before it, over its chance under guessing."""
        return self._summary[1]

    @property
    def model_weights(self) -> Floats:
        """The probability of each of `models`."""
        return self._summary[2]

    def likeliest_model(self, target: int) -> tuple[Family, int]:
        return self.models[int(self.logs[:, target].argmax())]

    def draw_models(self, targets: Ints, rng: np.random.Generator) -> Ints:
        """A model for each of these targets, from its conditional posterior (the Gumbel-max trick)."""
        logs = self.logs[:, targets]
        return np.asarray((logs + rng.gumbel(size=logs.shape)).argmax(axis=0))


def neither_threshold(remoteness: Floats, weights: Floats) -> tuple[float, float]:
    """What counts as far depends on what is still plausible: the posterior's mean and deviation."""
    mean = float(weights @ remoteness)
    return mean, float(np.sqrt(weights @ (remoteness - mean) ** 2)) + 0.02 * mean + 1e-9


def chance_of_neither(remoteness: Floats, threshold: tuple[float, float]) -> Floats:
    middle, width = threshold
    return 0.05 + 0.9 * sigmoid(2 * (remoteness - middle) / width + 1)


def draw(weights: Floats, count: int, rng: np.random.Generator) -> Ints:
    """Systematic sampling: each index comes up within one of its expected number of times."""
    totals = weights.cumsum(dtype=float)
    return np.asarray(totals[:-1].searchsorted((np.arange(count) + rng.random()) * totals[-1] / count))


_GUESSING_ODDS = 0.04
"""The prior odds that the choices say nothing about the target."""
_SUBSPACE_FACTOR, _LOOSE_FACTOR = 2, 4
"""Factors on the prior weight of equation (1), and of the loosest bisector and subspace models.

Many answers are coin flips under those, yet the other models read them as evidence until ruled out.
"""
_ERRORS_TO_HALVE_LEADS = 28
"""After this many errors, a shown item keeps half of its lead, in log odds, over the best unseen one."""
_ERRORS_TO_HALVE_ALL = 50
"""After this many errors under models that learn no taste to explain them, all evidence counts half."""


def calibrated(posterior: Posterior, seen: Bools, errors: float) -> Floats:
    """The probability of each target, after choices of which `errors` fit badly.

    `seen` marks the targets that have been shown. They were picked because they led, and so owe part of
    their lead to the person's repeated disagreements with the features (the winner's curse).
    """
    weights, _, model_weights = posterior.marginals([_prior_factor(*model) for model in posterior.models])
    by_gaps = model_weights @ [family.uses_gaps for family, _ in posterior.models]
    by_taste = model_weights @ [family.taste is not None for family, _ in posterior.models]
    # The corrections are for picking a few out of many, so they fade as the whole collection is shown.
    fading = (1 - np.count_nonzero(seen) / len(seen)) ** 2
    # Errors are independent under the gap models. Under the others they may be a disagreement that repeats.
    repeated, unexplained = fading * errors * (1 - by_gaps), fading * errors * (1 - by_gaps - by_taste)
    evidence = np.log(weights) - posterior.log_prior
    if not seen.all():
        leads = (evidence[seen] - evidence[~seen].max()).clip(0)
        evidence[seen] -= leads * repeated / (repeated + _ERRORS_TO_HALVE_LEADS)
    logs = posterior.log_prior + evidence / float(1 + unexplained / _ERRORS_TO_HALVE_ALL)
    weights = np.exp(logs - logs.max(), dtype=float)
    prior = np.exp(posterior.log_prior, dtype=float)
    # Bayes' rule between the answer models and guessing, which leaves the prior as it is.
    unit = max(posterior.log_evidence, 0)
    weights *= np.exp(posterior.log_evidence - unit) / weights.sum()
    weights += _GUESSING_ODDS * np.exp(-unit) * prior
    return np.asarray(weights / weights.sum())


def _prior_factor(family: Family, model_index: int) -> float:
    if family.uses_gaps and family.sharpness[model_index, 0] < LOOSE_BELOW:
        return _LOOSE_FACTOR
    return _SUBSPACE_FACTOR if family.kind == "subspace" else 1
