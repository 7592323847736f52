"""Phase two: where in its subspace is the target? After Canal, Massimino, Davenport & Rozell (ICML 2019).

A resample-move particle posterior (Gilks & Berzuini, 2001) under logistic answers.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, NamedTuple, Protocol

import numpy as np

from picasso_gui.arrays import Floats, Ints
from picasso_gui.progress import report
from picasso_gui.search.answers import entropy, log_sigmoid, sigmoid
from picasso_gui.search.collection import Subspace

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


CANDIDATES = 499
"""Pairs weighed for each question, as in the authors' experiments."""

LocaliserName = Literal["mcmv", "epmv", "infogain", "random"]
Criterion = Callable[[Particles, Floats, Floats, Floats], Floats]
"""Scores pairs. Each pair's first item wins with probability σ(sharpness × (normal·w − offset))."""


def _deviation(particles: Particles, normals: Floats) -> Floats:
    return np.asarray(np.sqrt(np.abs(np.vecdot(normals @ particles.covariance, normals))))


def _chances(particles: Particles, normals: Floats, offsets: Floats, sharpness: Floats) -> Floats:
    return sigmoid(sharpness * (particles.points[::4].astype(np.float32) @ normals.T - offsets))


def _entropy(chance: Floats) -> Floats:
    return entropy(chance.clip(1e-6, 1 - 1e-6))


def mcmv(particles: Particles, normals: Floats, offsets: Floats, sharpness: Floats) -> Floats:
    """Mean cut, maximum variance: kₐ√(aᵀΣa) − |a·μ − b|/‖a‖."""
    return np.asarray(sharpness * _deviation(particles, normals) - np.abs(normals @ particles.mean - offsets))


def epmv(particles: Particles, normals: Floats, offsets: Floats, sharpness: Floats) -> Floats:
    """Equiprobable, maximum variance: kₐ√(aᵀΣa) − √d |mean p − ½|."""
    imbalance = np.abs(_chances(particles, normals, offsets, sharpness).mean(axis=0) - 0.5)
    return np.asarray(sharpness * _deviation(particles, normals) - np.sqrt(normals.shape[1]) * imbalance)


def infogain(particles: Particles, normals: Floats, offsets: Floats, sharpness: Floats) -> Floats:
    """The mutual information of answer and position: H(mean p) − mean H(p)."""
    chances = _chances(particles, normals, offsets, sharpness)
    return np.asarray(_entropy(chances.mean(axis=0)) - _entropy(chances).mean(axis=0))


def indifferent(particles: Particles, normals: Floats, offsets: Floats, sharpness: Floats) -> Floats:
    return np.zeros_like(offsets)


CRITERIA: dict[LocaliserName, Criterion] = {
    "mcmv": mcmv,
    "epmv": epmv,
    "infogain": infogain,
    "random": indifferent,
}


class Worth(NamedTuple):
    """A pair's score under a criterion, and the score's first term."""

    criterion: LocaliserName
    gain: float
    score: float


class Localiser:
    """Particles over the subspace's leading components choose the questions; all features rank the items."""

    def __init__(
        self,
        space: Subspace,
        gamma: float | None,
        criterion: LocaliserName,
        rng: np.random.Generator,
        prior: Prior | None = None,
    ) -> None:
        self.space, self.sharpness = space, space.sharpness(gamma)
        self.particles = Particles(prior or GaussianPrior(space.variances), rng)
        self.log_posterior: Floats = np.full(len(space.members), -np.log(len(space.members)))
        """Of each member being the target."""
        self._criterion, self._rng = criterion, rng
        along = space.points @ space.basis[:, :1].sum(axis=1)
        self._ends = along.argmin(), along.argmax()

    @property
    def mean(self) -> Floats:
        """As a point of the subspace. Outside the leading components, the items' posterior supplies it."""
        basis = self.space.basis
        mean = basis @ self.particles.mean
        if self.space.residual:
            of_items = np.exp(self.log_posterior.clip(-50)).astype(np.float32) @ self.space.points
            mean += of_items - basis @ (of_items @ basis)
        return mean

    def propose(self) -> tuple[int, int]:
        """The best of some random pairs. The subspace must have a rank of at least 1."""
        first, second = self._rng.integers(len(self.space.members), size=(2, CANDIDATES))
        # One pair that is sure to differ, however many items are duplicates.
        first[-1], second[-1] = self._ends
        normals, offsets = self.space.bisectors(first, second)
        leading, sharpness = self._in_components(normals)
        scores = CRITERIA[self._criterion](self.particles, leading, offsets, sharpness)
        best = np.where(normals.any(axis=1), scores, -np.inf).argmax()
        return int(self.space.members[first[best]]), int(self.space.members[second[best]])

    def worth(self, first: int, second: int) -> Worth:
        """What `propose` makes of this pair."""
        normals, offsets = self.space.bisectors(*self.space.rows((first, second))[:, None])
        leading, sharpness = self._in_components(normals)
        cut = self.particles, leading, offsets, sharpness
        if self._criterion == "infogain":
            gain = _entropy(_chances(*cut).mean(axis=0))
        else:
            gain = sharpness * _deviation(self.particles, leading)
        return Worth(self._criterion, gain.item(), CRITERIA[self._criterion](*cut).item())

    def observe(self, winner: int, loser: int) -> None:
        rows: Ints = self.space.rows((winner, loser))
        normal, offset = self.space.bisectors(*rows)
        if not normal.any():
            return
        logs = self.log_posterior + log_sigmoid(self.sharpness * (self.space.points @ normal - offset))
        logs -= logs.max()
        self.log_posterior = logs - np.log(np.exp(logs.clip(-50)).sum())
        leading, sharpness = self._in_components(normal)
        self.particles.observe(sharpness * leading, float(sharpness * offset))

    def _in_components(self, normals: Floats) -> tuple[Floats, Floats]:
        """Normals in the leading components, and each answer's sharpness there.

        The rest of the target's position adds noise of variance v to a·w, which flattens the logistic
        curve to γ / √(1 + πγ²v/8) (MacKay, 1992).
        """
        leading = normals @ self.space.basis
        noise = self.space.residual * np.maximum(1 - np.vecdot(leading, leading), 0)
        return leading, self.sharpness / np.sqrt(1 + np.pi / 8 * self.sharpness**2 * noise)
