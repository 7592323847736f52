"""A resample-move particle posterior (Gilks & Berzuini, 2001) under logistic answers."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from picasso_gui.arrays import Floats
from picasso_gui.progress import report
from picasso_gui.search.answers import log_sigmoid

PARTICLES = 1024
STRIDES = (0.9, 0.6, 0.9, 0.4)
"""One Metropolis move each: 1 would be a fresh draw from the Gaussian fitted to the particles."""
SURVIVAL = 0.3
"""An answer that would leave a smaller effective share of particles is taken in by stages."""


class Prior(Protocol):
    def sample(self, count: int, rng: np.random.Generator) -> Floats: ...
    def log_density(self, points: Floats) -> Floats: ...


@dataclass(frozen=True)
class GaussianPrior:
    variances: Floats

    def sample(self, count: int, rng: np.random.Generator) -> Floats:
        return rng.standard_normal((count, len(self.variances))) * np.sqrt(self.variances)

    def log_density(self, points: Floats) -> Floats:
        return points**2 @ (-0.5 / self.variances)


class Particles:
    """Equally weighted draws of w, given answers that each had probability σ(slope·w − offset)."""

    def __init__(self, prior: Prior, rng: np.random.Generator) -> None:
        self._prior, self._rng = prior, rng
        self.points = prior.sample(PARTICLES, rng)
        self._slopes = np.empty((0, self.points.shape[1]), np.float32)
        self._offsets = np.empty((0, 1), np.float32)

    @property
    def mean(self) -> Floats:
        return np.asarray(self.points.mean(axis=0))

    @property
    def covariance(self) -> Floats:
        centred = self.points - self.mean
        return centred.T @ centred / (PARTICLES - 1)

    def observe(self, slope: Floats, offset: float) -> None:
        self._slopes = np.vstack([self._slopes, slope], dtype=np.float32)
        self._offsets = np.vstack([self._offsets, [offset]], dtype=np.float32)
        power = 0.0
        while power < 1:
            report("Updating the posterior")
            logs = log_sigmoid(self.points @ slope - offset)
            step = 1 - power
            while _effective_share(weights := np.exp(step * (logs - logs.max()))) < SURVIVAL:
                step /= 2
            power += step
            self._resample(weights)
            self._move(power)

    def _resample(self, weights: Floats) -> None:
        totals = weights.cumsum()
        teeth = (np.arange(PARTICLES) + self._rng.random()) * totals[-1] / PARTICLES
        self.points = self.points[totals[:-1].searchsorted(teeth)]

    def _move(self, power: float) -> None:
        """Crank–Nicolson steps, which leave the fitted Gaussian unchanged and so are mostly accepted."""
        mean = self.mean
        variances, axes = np.linalg.eigh(self.covariance)
        deviations = np.sqrt(np.maximum(variances, 1e-12 * variances[-1] + 1e-18))

        def surplus(white: Floats) -> Floats:
            density = self._log_density(mean + (white * deviations) @ axes.T, power)
            return np.asarray(density + 0.5 * np.vecdot(white, white))

        white = (self.points - mean) @ axes / deviations
        current = surplus(white)
        for stride in STRIDES:
            proposal = np.sqrt(1 - stride**2) * white + stride * self._rng.standard_normal(white.shape)
            proposed = surplus(proposal)
            accepted = proposed > current - self._rng.standard_exponential(PARTICLES)
            white[accepted], current[accepted] = proposal[accepted], proposed[accepted]
        self.points = mean + (white * deviations) @ axes.T

    def _log_density(self, points: Floats, power: float) -> Floats:
        """With the likelihood of the newest answer raised to `power`."""
        logs = log_sigmoid(self._slopes @ points.T.astype(np.float32) - self._offsets)
        logs[-1] *= power
        return np.asarray(self._prior.log_density(points) + logs.sum(axis=0))


def _effective_share(weights: Floats) -> float:
    return float(weights.mean() ** 2 / (weights**2).mean())
