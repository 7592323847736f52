"""Generate varied chairs for the demo. Each stands on z = 0 and faces −y; lengths are in metres."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise, product

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from picasso_gui.arrays import Floats, Ints
from picasso_gui.files.meshes.mesh import sample_surface
from picasso_gui.ppm.shapes.shape import Shape

_Part = Floats
"""A solid, given by its cross-sections as (rings, corners, 3)."""


@dataclass(frozen=True)
class _Dimensions:
    half_width: float
    half_depth: float
    seat_height: float
    back_height: float
    lean: float
    curve: float
    rod_radius: float
    rod_sides: int

    def on_back(self, across: float, up: float) -> Floats:
        """Return a point on the back. `across` runs from −1 to 1, and `up` from 0 at the seat to 1."""
        rise = up * self.back_height
        behind = 0.85 * self.half_depth + self.lean * rise + self.curve * up * (1 - across**2)
        return np.array([0.88 * across * self.half_width, behind, self.seat_height + rise])

    def rod(self, start: ArrayLike, end: ArrayLike, scale: float = 1, taper: float = 1) -> _Part:
        """Return a prism between two points. `taper` scales its far end."""
        ends = np.array([start, end], float)
        along = ends[1] - ends[0]
        first = np.cross(along, np.eye(3)[np.abs(along).argmin()])
        across = np.array([first, np.cross(along, first)])
        across /= np.linalg.norm(across, axis=1, keepdims=True)
        ring = scale * self.rod_radius * _regular_polygon(self.rod_sides) @ across
        return np.array([ends[0] + ring, ends[1] + taper * ring])


def chair(number: int, seed: int, *, desk: bool = False) -> Shape:
    """Generate one chair, with random legs, seat, back and arms.

    Parameters
    ----------
    number, seed : int
        The same two values always give the same chair.
    desk : bool, default False
        Whether to add a writing tablet on one side, so that the chair differs from its mirror image.

    Returns
    -------
    Shape
        A mesh, with 3,000 `points` sampled from its surface.
    """
    random = np.random.default_rng([seed, number])
    plan = _Dimensions(
        half_width=random.uniform(0.2, 0.29),
        half_depth=random.uniform(0.2, 0.26),
        seat_height=random.uniform(0.36, 0.52),
        back_height=random.uniform(0.34, 0.6),
        lean=random.uniform(0.03, 0.3),
        curve=random.uniform(0, 0.08),
        rod_radius=random.uniform(0.02, 0.03),
        rod_sides=random.choice([4, 8]),
    )
    base = [_legs, _legs, _legs, _swivel, _sled][random.integers(5)]
    back = [_slats, _ladder, _panel, _panel][random.integers(4)]
    parts = [_seat(plan, random), *base(plan, random), *back(plan, random)]
    parts += [plan.rod(plan.on_back(side, 0), plan.on_back(side, 1)) for side in (-1, 1)]
    if random.random() < 0.45:
        parts += _arms(plan, random)
    if desk:
        parts += _desk(plan)
    offsets = np.cumsum([0, *(part.size // 3 for part in parts)])
    vertices = np.concatenate([part.reshape(-1, 3) for part in parts])
    faces = np.concatenate([_faces(*part.shape[:2]) + at for part, at in zip(parts, offsets, strict=False)])
    return Shape(f"chair {number + 1}", sample_surface(vertices, faces), vertices, faces)


def _seat(plan: _Dimensions, random: Generator) -> _Part:
    squareness, thickness = random.choice([0.15, 0.3, 0.55]), random.uniform(0.035, 0.11)
    circle = _regular_polygon(16)
    edge = np.sign(circle) * np.abs(circle) ** squareness * 1.08 * [plan.half_width, plan.half_depth]
    layers = [(1, -0.5), (1, 0.25), (0.92, 0.5)]
    return np.array([np.insert(k * edge, 2, plan.seat_height + up * thickness, 1) for k, up in layers])


def _legs(plan: _Dimensions, random: Generator) -> Iterator[_Part]:
    splay, taper = random.uniform(1, 1.3), random.uniform(0.55, 1)
    corners = [(-1, -1), (1, -1), (1, 1), (-1, 1)]
    tops = np.insert(0.85 * np.array(corners) * [plan.half_width, plan.half_depth], 2, plan.seat_height, 1)
    feet = tops * [splay, splay, 0]
    yield from (plan.rod(top, foot, 1.1, taper) for top, foot in zip(tops, feet, strict=True))
    if random.random() < 0.5:
        joints = feet + random.uniform(0.3, 0.5) * (tops - feet)
        yield from (plan.rod(joints[k - 1], joints[k], 0.6) for k in range(4))


def _swivel(plan: _Dimensions, random: Generator) -> Iterator[_Part]:
    yield plan.rod((0, 0, 0.08), (0, 0, plan.seat_height), 1.6, 0.7)
    for x, y in _regular_polygon(random.choice([4, 5, 5])) * random.uniform(0.26, 0.33):
        yield plan.rod((0, 0, 0.12), (x, y, 0.06), 1.1, 0.8)
        yield plan.rod((x, y, 0.07), (x, y, 0), 1.1)


def _sled(plan: _Dimensions, random: Generator) -> Iterator[_Part]:
    front, rear = -0.85 * plan.half_depth, random.uniform(1, 1.3) * plan.half_depth
    for x in (-0.88 * plan.half_width, 0.88 * plan.half_width):
        yield plan.rod((x, front, plan.seat_height), (x, front, 0))
        yield plan.rod((x, front, 0.02), (x, rear, 0.02))
    yield plan.rod((-plan.half_width, rear, 0.02), (plan.half_width, rear, 0.02))


def _slats(plan: _Dimensions, random: Generator) -> Iterator[_Part]:
    yield _band(plan, random.uniform(0.75, 0.87), 1.02, 0.02)
    for across in np.linspace(-1, 1, random.integers(5, 8))[1:-1]:
        yield plan.rod(plan.on_back(across, 0), plan.on_back(across, 0.9), 0.6)


def _ladder(plan: _Dimensions, random: Generator) -> Iterator[_Part]:
    rungs = random.integers(2, 5)
    for top in np.arange(1, rungs + 1) / rungs:
        yield _band(plan, top - 0.5 / rungs, top, 0.014)


def _panel(plan: _Dimensions, random: Generator) -> Iterator[_Part]:
    yield _band(plan, random.choice([0, 0.25, 0.45]), 1.03, random.uniform(0.025, 0.045))


def _band(plan: _Dimensions, low: float, high: float, half_thickness: float) -> _Part:
    """Return a curved board across the back."""
    corners = [(low, -half_thickness), (low, half_thickness), (high, half_thickness), (high, -half_thickness)]
    return np.array(
        [
            [plan.on_back(across, up) + np.array([0, behind, 0]) for up, behind in corners]
            for across in np.linspace(-1.1, 1.1, 7)
        ]
    )


def _arms(plan: _Dimensions, random: Generator) -> Iterator[_Part]:
    rise, scale = random.uniform(0.17, 0.23), random.uniform(1, 1.5)
    for side in (-1, 1):
        hand = np.array([side * 1.08 * plan.half_width, -0.75 * plan.half_depth, plan.seat_height + rise])
        yield plan.rod(hand, plan.on_back(side, rise / plan.back_height), scale, 0.8)
        yield plan.rod(hand * [1, 0.9, 1], (0.88 * hand[0], 0.8 * hand[1], plan.seat_height), 0.8)


def _desk(plan: _Dimensions) -> Iterator[_Part]:
    """Yield a writing tablet beside the seat, and its post."""
    centre = np.array([1.35 * plan.half_width, -plan.half_depth, plan.seat_height + 0.25])
    yield np.array([centre + np.insert(_regular_polygon(4) * [0.24, 0.34], 2, up, 1) for up in (0, 0.025)])
    yield plan.rod(centre, (0.88 * plan.half_width, -0.6 * plan.half_depth, plan.seat_height))


def _regular_polygon(corners: int) -> Floats:
    angles = (np.arange(corners) + 0.5) * 2 * np.pi / corners
    return np.stack([np.cos(angles), np.sin(angles)], axis=1)


def _faces(rings: int, corners: int) -> Ints:
    index = np.arange(rings * corners).reshape(rings, corners).tolist()
    faces = [(end[0], *side) for end in (index[0], index[-1]) for side in pairwise(end[1:])]
    for (low, high), k in product(pairwise(index), range(corners)):
        faces += [(low[k - 1], low[k], high[k]), (low[k - 1], high[k], high[k - 1])]
    return np.array(faces)
