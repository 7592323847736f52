"""From the posterior under the answer models to probabilities that hold for people who fit none exactly.

The constants were chosen for coverage and log loss on recorded searches with simulated answers: CIFAR-10
answered by another network's features, equation (1), distorted views of generated features, and guesses.
"""

import numpy as np

from picasso_gui.arrays import Bools, Floats
from picasso_gui.search.models import LOOSE_BELOW, Family
from picasso_gui.search.posterior import Posterior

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
