"""Flat pictures of a search: all subspaces side by side, then the chosen one with its posterior."""

import math
from dataclasses import dataclass

import numpy as np

from picasso_gui.arrays import Floats, Ints
from picasso_gui.progress import track
from picasso_gui.search.collection import Collection, subspace_of
from picasso_gui.search.localisation import Localiser

SHADES = 5
_SHOWN_PARTICLES = 16, 16
_TILE_RADIUS = 0.44


@dataclass(frozen=True, eq=False)
class Atlas:
    """Each subspace on its own two leading principal components, in spreads, and a unit tile to hold it.

    Equation (1) gives no meaning to distances between subspaces, so the picture claims none.
    """

    flat: Floats
    """(N, 2): each item in its own subspace's plane."""
    tiled: Floats
    """(N, 2): centres[group] + scales[group] × flat."""
    centres: Floats
    scales: Floats
    shares: Floats
    """(K, 2): the share of the subspace's variance along each axis."""


def atlas_of(items: Collection) -> Atlas:
    count = len(items.labels)
    flat, scales, shares = np.zeros((len(items), 2), np.float32), np.ones(count), np.zeros((count, 2))
    for group in track("Fitting the subspaces", range(count)):
        space = subspace_of(items, group)
        flat[space.members] = points = _in_plane(space.points @ space.basis[:, :2])
        scales[group] = _TILE_RADIUS / max(np.abs(points).max(), 1)
        shares[group] = _in_plane(space.shares)
    rows, columns = np.divmod(np.arange(count), math.ceil(math.sqrt(count)))
    centres = np.column_stack([columns, -rows]).astype(float)
    tiled = centres[items.group_index] + scales[items.group_index, None] * flat
    return Atlas(flat, tiled.astype(np.float32), centres, scales, shares)


def _in_plane(coordinates: Floats) -> Floats:
    """The first two coordinates; a subspace of lower rank has zeros for the missing ones."""
    flat = np.zeros((*coordinates.shape[:-1], 2), np.float32)
    flat[..., : coordinates.shape[-1]] = coordinates[..., :2]
    return flat


@dataclass(frozen=True, eq=False)
class Belief:
    """The marginal of the posterior in the plane of the chosen subspace."""

    mean: Floats
    root: Floats
    """The symmetric square root of the covariance, which blends smoothly from frame to frame."""
    particles: Floats
    bisector: Floats | None
    """(a₁, a₂, c): a·x = c is where the last pair's bisecting hyperplane cuts the plane through the mean."""

    def ellipse(self, mass: float) -> Floats:
        """The outline that holds this much of a Gaussian with the posterior's mean and covariance."""
        angles = np.linspace(0, 2 * np.pi, 49)
        circle = np.column_stack([np.cos(angles), np.sin(angles)])
        return np.asarray(self.mean + math.sqrt(-2 * math.log(1 - mass)) * circle @ self.root)


def belief_of(localiser: Localiser, pair: tuple[int, ...] | None) -> Belief:
    """`pair` must lie in the localiser's subspace."""
    points = _in_plane(localiser.particles.points)
    mean = points.mean(axis=0, dtype=float)
    bisector = None
    if pair:
        space = localiser.space
        normal, offset = space.bisectors(*space.rows(pair))
        flat = _in_plane(normal @ space.basis)
        if flat.any():
            bisector = np.append(flat, flat @ mean - (normal @ localiser.mean - offset))
    return Belief(mean, _root(np.cov(points.T)), _in_reading_order(points), bisector)


def weighted_belief(points: Floats, weights: Floats) -> Belief:
    """The mean and covariance of items in a plane, each weighted by its posterior."""
    shares = weights / weights.sum(dtype=float)
    mean = shares @ points
    centred = points - mean
    return Belief(mean, _root(centred.T * shares @ centred), np.empty((0, 2)), None)


def _root(covariance: Floats) -> Floats:
    variances, axes = np.linalg.eigh(covariance)
    return np.asarray(axes * np.sqrt(variances.clip(0)) @ axes.T)


def shades_of(posterior: Floats) -> Ints:
    """SHADES − 1 for the most probable items, and one less for each factor of 4 below them."""
    floors = posterior.max() / 4.0 ** np.arange(1, SHADES)
    return np.asarray(np.sum([posterior > floor for floor in floors], axis=0, dtype=np.uint8))


def place_in(items: Collection, group: int, features: Floats) -> Floats:
    """Where any point falls in the plane of a subspace."""
    space = subspace_of(items, group)
    return _in_plane((features - space.origin) / space.spread @ space.basis)


def _in_reading_order(points: Floats) -> Floats:
    """Some particles, sorted into strips, so that each glides to a near place in the next frame."""
    some = points[:: len(points) // math.prod(_SHOWN_PARTICLES)]
    strips = some[some[:, 0].argsort()].reshape(*_SHOWN_PARTICLES, 2)
    return np.take_along_axis(strips, strips[..., 1:].argsort(axis=1), axis=1).reshape(-1, 2)
