"""Which answer model fits a person, and whether any does."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from picasso_gui.arrays import Floats, Ints
from picasso_gui.errors import InputError
from picasso_gui.progress import track
from picasso_gui.search.collection import Collection, row_blocks
from picasso_gui.search.geometry import Comparison, Points, gap_among, geometry_of
from picasso_gui.search.joint_answer_models import Family, families_for

FEWEST_FOR_VERDICT = 20
ODDS_FOR_VERDICT = 10
"""How much likelier guessing must be than the models for that verdict."""
ODDS_WITH_GROUPS = 50
"""In a search by equation (1), even faithful answers are coin flips until the subspace is found."""


@dataclass(frozen=True)
class Fit:
    description: str
    error_rate: float
    """The share of choices that went against the best-fitting model."""
    no_better_than_chance: bool


def verdict(model: tuple[Family, int], errors: int, count: int, log_evidence: float, odds: float) -> Fit:
    if not count:
        return Fit("No answers yet", 0.0, False)
    guessing = count >= FEWEST_FOR_VERDICT and log_evidence < -np.log(odds)
    family, model_index = model
    words = (
        "The answers fit no model: they are no better than chance"
        if guessing
        else family.describe(model_index)
    )
    return Fit(words, errors / count, bool(guessing))


def chances_of(family: Family, shown: Points, targets: Points) -> Floats:
    """(position, model, question): each position's chance, for questions (k, n) with a target each."""
    comparison = Comparison(shown, targets)
    costs, gaps = family.costs(comparison), gap_among(family.places(shown))
    return np.array([family.chance(costs, comparison.inside, gaps, place) for place in range(len(shown))])


def count_errors(chances: Floats) -> Ints:
    """For each model, the questions in which the first position was not the likeliest."""
    return np.asarray((chances[0] < 0.999 * chances.max(axis=0)).sum(axis=-1))


def fit_triplets(items: Collection, triplets: ArrayLike, normalise: bool | None = None) -> Fit:
    """Fit rows of (reference, closer, farther), whose reference is known."""
    rows = _checked(triplets, len(items))
    geometry = geometry_of(items)
    families = families_for(geometry, normalise)
    models = [(family, model_index) for family in families for model_index in range(len(family))]
    logs = np.log(np.concatenate([family.weight for family in families]), dtype=float)
    errors = np.zeros(len(models), int)
    for block in track("Fitting the answers", row_blocks(len(rows), 3 * items.features.shape[1])):
        shown, references = geometry.points[rows[block, 1:].T], geometry.points[rows[block, 0]]
        chances = np.concatenate([chances_of(family, shown, references) for family in families], axis=1)
        logs += np.log(2 * chances[0]).sum(axis=1, dtype=float)
        errors += count_errors(chances)
    best = int(logs.argmax())
    # With many answers, someone looser than every model loses to chance while clearly beating it.
    by_distance = [family is families[0] or family.kind == "standardised" for family, _ in models]
    agreeing = len(rows) - 2 * int(errors[by_distance].min())
    evidence = np.inf if agreeing > 3 * np.sqrt(len(rows)) else float(np.logaddexp.reduce(logs))
    return verdict(models[best], int(errors[best]), len(rows), evidence, ODDS_FOR_VERDICT)


def _checked(triplets: ArrayLike, count: int) -> Ints:
    rows = np.asarray(triplets)
    if not rows.size:
        return np.empty((0, 3), int)
    if rows.ndim != 2 or rows.shape[1] != 3 or rows.dtype.kind not in "iu":
        raise InputError("Triplets must be rows of three item numbers: reference, closer, farther.")
    if rows.min() < 0 or rows.max() >= count:
        raise InputError(f"The items in triplets must be numbered from 0 to {count - 1}.")
    return rows
