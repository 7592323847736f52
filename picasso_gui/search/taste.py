"""How a person's sense of likeness departs from the features, as far as the answers have shown it."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from picasso_gui.arrays import Floats
from picasso_gui.search.geometry import TINY, Comparison, Geometry, Points, gap_among, times

_SHARPNESS, _LAPSE = 2.1, 0.12
"""Of the answers that the departure is learnt from."""
_MOST_LEARNT = 0.8
"""The largest share of the departure's variance, along any direction, that one answer removes."""


@dataclass(frozen=True, eq=False)
class Taste:
    """With target t in mind, a person likes item x by x·(t/σ + δ), for gists x and t of unit length.

    σ is the deviation of the cosines, and δ ~ N(0, I) is the person's own departure, which counts as much
    as the features do. It stays the same throughout a search, so a surprising answer is expected again of
    similar items, and is not counted against a target twice. Given the answers, t/σ + δ is taken for
    N(`pull` t + `lean`, `covariance`), which needs no memory for each target.
    """

    blur: Floats
    pull: Floats
    lean: Floats
    covariance: Floats

    @classmethod
    def unknown(cls, geometry: Geometry) -> "Taste":
        blur = geometry.points.blur
        identity = np.eye(blur.shape[1], dtype=np.float32)
        return cls(
            blur, identity / geometry.gist_deviation, np.zeros_like(identity[0]), identity.astype(float)
        )

    def costs(self, comparison: Comparison) -> Floats:
        """Minus the expected liking."""
        gists = comparison.shown.gists
        pulls = comparison.products_with(times(times(gists, self.pull), self.blur.T))
        return np.asarray(-pulls / np.sqrt(comparison.targets.gist_squares + TINY) - gists @ self.lean)

    def places(self, shown: Points) -> Floats:
        """Points whose distances are the deviations of the differences in liking."""
        return times(shown.gists, self._factor)

    @cached_property
    def _factor(self) -> Floats:
        return np.linalg.cholesky(self.covariance).astype(np.float32)

    def after(self, shown: Points, chosen: int, draws: Points) -> "Taste":
        """Assumed-density filtering, with the step made linear in the target around `draws` of it."""
        costs = self.costs(Comparison.of(shown, draws)).astype(float)
        sharpness = _SHARPNESS * flattening(gap_among(self.places(shown)))
        chances = np.exp(sharpness * (costs.min(axis=0) - costs))
        chances /= chances.sum(axis=0)
        meant = (1 - _LAPSE) * chances[chosen]
        likelihoods = meant + _LAPSE / len(shown)
        weighted = chances * meant / likelihoods.sum()
        shares = weighted.sum(axis=1)
        slope = sharpness * (shares.sum() * (np.arange(len(shown)) == chosen) - shares)
        curvature = sharpness**2 * (np.diag(shares) - weighted @ chances.T)
        gists = shown.gists
        reach = self.covariance @ gists.T
        curvature /= max(1, np.linalg.eigvals(curvature @ gists @ reach).real.max() / _MOST_LEARNT)
        gain, mean_pull = reach @ curvature, -costs @ likelihoods / likelihoods.sum() - gists @ self.lean
        return replace(
            self,
            pull=self.pull - gain.astype(np.float32) @ (gists @ self.pull),
            lean=(self.lean + reach @ slope + gain @ mean_pull).astype(np.float32),
            covariance=self.covariance - gain @ reach.T,
        )


def flattening(deviations: Floats) -> Floats:
    """What is still unknown of the departure flattens the logistic curve by this factor (MacKay, 1992)."""
    return np.asarray(1 / np.sqrt(1 + np.pi / 8 * (_SHARPNESS * deviations) ** 2))
