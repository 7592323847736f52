"""How well each pair of shapes agrees at each relative turn, from Fourier series about the up axis.

Turning a shape only shifts the phases of its series, so one matrix product a harmonic scores all pairs at
all angles, where the published cost (Chen & Candès, 2018) searches for nearest neighbours at each of them.

Shapes on a Cartesian grid, where they can be compared and turned about any axis.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import permutations, product

import numpy as np
from scipy.sparse import csr_array

from picasso_gui import progress
from picasso_gui.arrays import Complexes, Floats, Ints
from picasso_gui.errors import require_memory

STATES = 64
ANGLES = np.arange(STATES) * (2 * np.pi / STATES)
HARMONICS = np.arange(STATES // 2 + 1)

_REACH = 2.2  # Of the grids, in RMS radii.
_VOXELS, _RINGS, _LEVELS = 40, 16, 24
_PIXELS, _SLABS = 48, 4
_EDGE_WEIGHT = 15
_NEIGHBOURS = 8
_BATCH = 25


@dataclass(frozen=True)
class PairScores:
    """Entry [h, i, j] of each series is harmonic h of a function of (turn of i) − (turn of j)."""

    votes: Complexes
    """The blocks of L: peaks at the likely turns, larger between similar shapes."""
    fit: Complexes | None
    """The smooth score that the votes come from, for refinement between states."""
    support: Floats
    """(n,) the vote that each shape would get if all the others agreed."""
    fronts: Complexes
    """See `front_series`."""
    curve: Callable[[int, int], Floats]
    """The cost of a pair at even steps of (turn of i) − (turn of j)."""

    @property
    def states(self) -> int:
        return 2 * (len(self.votes) - 1)

    def nearest_states(self, angles: Floats) -> Ints:
        return np.round(angles * self.states / (2 * np.pi)).astype(np.intp) % self.states


def score_pairs(clouds: Sequence[Floats]) -> PairScores:
    """`clouds` are centred, of RMS radius 1, with z up."""
    n = len(clouds)
    require_memory(560 * n**2 + 280_000 * n, f"Aligning {n:,} shapes", "Align fewer at a time.")
    volumes, edges = described(volume_series, clouds), described(_edge_series, clouds)
    fronts = described(front_series, clouds)
    votes, fit = np.empty((2, len(HARMONICS), n, n), np.complex64)
    similarity = np.empty((n, n), np.float32)
    for batch in progress.track("Scoring pairs", batches(n)):
        overlap = volumes[:, batch].conj() @ volumes.mT
        curves = curves_of(overlap)
        similarity[batch] = curves.max(0)
        overlap[0] = 0
        # The floor keeps sampling noise from passing for evidence about a round shape.
        standard = overlap / np.maximum(curves.std(0), 0.03)
        fit[:, batch] = standard + _EDGE_WEIGHT * edges[:, batch, None].conj() * edges[:, None]
        curves = curves_of(fit[:, batch])
        peaks = np.exp(curves - curves.max(0))
        # The fit picks the line that a shape lies along, and the fronts pick which way it faces on that line.
        peaks = (peaks + np.roll(peaks, STATES // 2, axis=0)) / 2 * (1 + np.tanh(likeness(fronts, batch)))
        votes[:, batch] = np.fft.rfft(peaks, axis=0, norm="forward")
    votes[0] = 0
    trust = trust_of(similarity)
    votes *= trust
    fit *= trust

    def curve(i: int, j: int) -> Floats:
        score = curves_of(fit[:, i, j]) / trust[i, j]
        cost: Floats = score.max() - score
        return cost

    return PairScores(votes, fit, trust.sum(1), fronts, curve)


def batches(n: int) -> list[slice]:
    return [slice(first, first + _BATCH) for first in range(0, n, _BATCH)]


def described(series: Callable[[Sequence[Floats]], Complexes], clouds: Sequence[Floats]) -> Complexes:
    parts = progress.track("Describing shapes", batches(len(clouds)))
    return np.concatenate([series(clouds[batch]) for batch in parts], axis=1)


def plumped(cloud: Floats, share: float, *, keep_up: bool) -> Floats:
    """Stretched that share of the way to equal spread in all directions, so the grid resolves thin shapes."""
    spread = cloud.T @ cloud / len(cloud)
    if keep_up:
        spread[2, :2] = spread[:2, 2] = 0
    variances, directions = np.linalg.eigh(spread)
    stretch = (np.sqrt(np.abs(variances)) + 0.03) ** -share
    stretch /= np.sqrt(variances @ stretch**2)
    stretched: Floats = cloud @ (directions * stretch @ directions.T)
    return stretched


def front_series(clouds: Sequence[Floats]) -> Complexes:
    """What tells each shape from itself turned backwards: the odd harmonics of its volume, of unit norm."""
    odd = volume_series([plumped(cloud, 0.5, keep_up=True) for cloud in clouds])[1::2]
    fronts: Complexes = odd / np.sqrt(2 * np.square(np.abs(odd)).sum((0, 2), keepdims=True) + 1e-6)
    return fronts


def likeness(fronts: Complexes, rows: slice | Ints) -> Floats:
    """[state, i, j]: the correlation of the fronts of shapes `rows` with those of all."""
    odd = fronts[:, rows].conj() @ fronts.mT
    series = np.zeros((len(HARMONICS), *odd.shape[1:]), np.complex64)
    series[1::2] = odd
    return curves_of(series)


def upside_down(volumes: Complexes) -> Complexes:
    """The series of the same shapes after a half turn about x."""
    return volumes.reshape(-1, _RINGS, _LEVELS)[..., ::-1].conj().reshape(volumes.shape)


def curves_of(series: Complexes) -> Floats:
    return np.fft.irfft(series, axis=0, norm="forward")


def trust_of(similarity: Floats) -> Floats:
    """A shape listens mostly to the few most like it. Scaled so that the mean row sums to 1."""
    np.fill_diagonal(similarity, -np.inf)
    nearness = np.exp(-(-similarity).argsort(1).argsort(1) / _NEIGHBOURS)
    trust: Floats = ((nearness + nearness.T) / 2 + 0.01).astype(np.float32)
    np.fill_diagonal(trust, 0)
    trust /= trust.sum(1).mean()
    return trust


def volume_series(clouds: Sequence[Floats]) -> Complexes:
    """(harmonic, shape, ring × level): the root of the density on a cylindrical grid, of unit norm."""
    smooth, layers = blur(_VOXELS, _VOXELS), blur(_VOXELS, _LEVELS)
    radii = (np.arange(_RINGS, dtype=np.float32) + 0.5) * (_VOXELS - 1) / 2 / _RINGS
    sampler = _circle_sampler(_VOXELS, (_VOXELS - 1) / 2, tuple(radii))
    weights = np.sqrt(radii).repeat(_LEVELS)
    rings = np.empty((STATES, len(clouds), _RINGS * _LEVELS), np.float32)
    # One shape at a time stays in the processor's cache, which halves the time.
    for k, cloud in enumerate(clouds):
        levels = histogram(cloud, _VOXELS, _VOXELS).reshape(_VOXELS, -1).T @ layers.T
        density = smooth @ (smooth @ levels.reshape(_VOXELS, _VOXELS, -1)).reshape(_VOXELS, -1)
        rings[:, k] = (sampler @ np.sqrt(density).reshape(-1, _LEVELS)).reshape(STATES, -1) * weights
    rings /= np.sqrt(np.square(rings).mean(0).sum(-1, keepdims=True))
    return np.fft.rfft(rings, axis=0, norm="forward")


def _edge_series(clouds: Sequence[Floats]) -> Complexes:
    """(harmonic, shape): how much straight edge runs in each direction, seen from above.

    Unlike the volume, this ignores where the parts are, so it lines up shapes of unlike proportions.
    """
    slabs = np.stack([histogram(cloud, _PIXELS, _SLABS, own_height=True) for cloud in clouds])
    smooth = blur(_PIXELS, _PIXELS)
    views = np.sqrt(smooth @ slabs @ smooth.T)
    # Only the low frequencies of the zero-padded transform are needed, so two small products beat an FFT.
    radii = np.arange(10, 29, dtype=np.float32)
    waves = np.exp(-1j * np.pi / _PIXELS * np.outer(np.arange(-29, 30), np.arange(_PIXELS))).astype(
        np.complex64
    )
    # The spectrum of a real image is symmetric about its centre, so half of it gives the rest.
    half = np.abs((waves[:30] @ views).reshape(-1, _PIXELS) @ waves.T).reshape(-1, _SLABS, 30, 59).sum(1)
    spectra = np.concatenate([half, half[:, -2::-1, ::-1]], axis=1)
    strength = radii @ _on_circles(spectra, 29, radii)
    series = np.fft.rfft(strength / strength.mean(0), axis=0, norm="forward")
    series[:3] = 0
    return series


def histogram(cloud: Floats, side: int, layers: int, *, own_height: bool = False) -> Floats:
    """Counts as [z, y, x]. Points out of reach count at the border."""
    places = (np.ascontiguousarray(cloud.T) + _REACH) / (2 * _REACH)
    if own_height:
        places[2] = (places[2] - places[2].min()) / max(np.ptp(places[2]), 1e-6)
    cells = np.array([[side], [side], [layers]], places.dtype)
    x, y, z = np.minimum(np.maximum(places * cells, 0), cells - 1).astype(np.intp)
    counts = np.bincount((z * side + y) * side + x, minlength=layers * side**2)
    return counts.reshape(layers, side, side).astype(np.float32)


def blur(cells: int, samples: int) -> Floats:
    """The matrix that blurs `cells` values by 0.8 cell and reads them at `samples` even places."""
    distance = np.linspace(0, cells - 1, samples)[:, None] - np.arange(cells)
    # Cut off, because products of the far tails are subnormal numbers, which are very slow.
    return np.where(np.abs(distance) < 3.5, np.exp(-0.5 * (distance / 0.8) ** 2), 0).astype(np.float32)


def _on_circles(images: Floats, centre: float, radii: Floats) -> Floats:
    """Bilinear samples of square [image, y, x] as [angle, radius, image]."""
    sampler = _circle_sampler(images.shape[1], centre, tuple(radii))
    samples: Floats = sampler @ images.reshape(len(images), -1).T
    return samples.reshape(STATES, len(radii), -1)


@cache
def _circle_sampler(side: int, centre: float, radii: tuple[float, ...]) -> csr_array:
    right, x = np.modf(centre + np.outer(np.cos(ANGLES), radii).ravel())
    up, y = np.modf(centre + np.outer(np.sin(ANGLES), radii).ravel())
    weights = np.array([(1 - up) * (1 - right), (1 - up) * right, up * (1 - right), up * right], np.float32)
    pixels = (y * side + x).astype(np.intp) + np.array([[0], [1], [side], [side + 1]])
    return csr_array((weights.ravel(), (np.tile(np.arange(len(x)), 4), pixels.ravel())), (len(x), side**2))


_SIGNED = np.array(
    [
        np.diag(signs)[list(order)]
        for order in permutations(range(3))
        for signs in product((1.0, -1), repeat=3)
    ]
)
CUBE = _SIGNED[np.linalg.det(_SIGNED) > 0]
"""The 24 rotations of a cube, the identity first."""


def volumes_of(clouds: Sequence[Floats], rotations: Floats, side: int) -> Floats:
    """[shape, x, y, z]: the root of the blurred density of each rotated cloud, of unit norm."""
    turns, smooth = rotations.astype(np.float32), blur(side, side)
    counts = np.stack(
        [histogram((turn[::-1] @ cloud.T).T, side, side) for cloud, turn in zip(clouds, turns, strict=True)]
    )
    density = smooth @ (smooth @ counts @ smooth).reshape(len(clouds), side, -1)
    volumes: Floats = np.sqrt(density / density.sum((1, 2), keepdims=True)).reshape(counts.shape)
    return volumes


def cube_overlaps(volumes: Floats, others: Floats) -> Floats:
    """[symmetry, volume, other], for a cube's 48 rotations and reflections, the identity first."""
    rows = volumes.reshape(len(volumes), -1)
    overlaps = []
    for order in permutations((1, 2, 3)):
        turned = np.ascontiguousarray(others.transpose(0, *order))
        for x, y, z in product((1, -1), repeat=3):
            overlaps.append(rows @ turned[:, ::x, ::y, ::z].reshape(len(others), -1).T)
    return np.array(overlaps)
