"""Which pose model a set needs: the narrowest in which its pairs overlap nearly as well as in any.

Losses are shares of what the best pose gains over an average one, so noise and roundness cancel. The limits
were chosen on ModelNet's five sets, teeth, jets and animals, each posed in every way.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from picasso_gui.arrays import Complexes, Floats, Ints
from picasso_gui.ppm.shape_poses import AXIS_NAMES, PoseModel, rotated, thinned
from picasso_gui.ppm.shape_rotations import principal_axes
from picasso_gui.ppm.shape_scores import curves_of
from picasso_gui.ppm.shape_ups import best_overlaps, six_ways
from picasso_gui.ppm.shape_volumes import volumes_of

_POINTS, _SUSPECTS = 2000, 2
_SAMPLE, _LARGE_SAMPLE = 12, 28
_PLAIN_LOSSES = 0.06, 0.2  # Of six axes against any rotation. Between these, the small sample is too small.
_SHARED_LOSS = (
    0.34  # Of one axis against any rotation: up to 0.32 where an axis is shared, and from 0.45 where none is.
)
_SIX_AXES_LOSS = 0.09  # Of six axes against any rotation: up to 0.07 if axes are mixed, from 0.10 if not.
_TILT_LOSS = 0.12  # The same where one axis serves nearly as well as six: up to 0.10 if that is up.
_CLEAR_LOSS = 0.3  # Of one shape, against the shapes most like it.
_AGREEING_LOSS = 0.18  # Of a pose that fits as well as any, but for slopes.
_LUCK = 0.35  # A few unlike shapes can gain from a free pose by chance. Chosen on sets of 2 to 6.
_Z_FIRST = np.array([0.1, 0, 0])  # In a near tie, as among very few shapes, z is the likeliest.


class Finding(NamedTuple):
    model: PoseModel
    is_assumed: bool = False
    """Whether the shapes agree as they stand, so that any axis would do."""


def find_model(clouds: Sequence[Floats], *, mirrors: bool) -> Finding:
    """From a sample, and from the few shapes that a sample would miss: those least like the rest."""
    clouds = [thinned(cloud, _POINTS) for cloud in clouds]
    order, suspects = np.random.default_rng(0).permutation(len(clouds)), _suspects(clouds)
    for size in (_SAMPLE, _LARGE_SAMPLE):
        sample = order[:size]
        rows = [clouds[k] for k in dict.fromkeys([*sample, *suspects])]
        pairs, anyhow, mismatch = _overlaps(rows, len(sample), mirrors)
        *shared, _, mixed = np.nanmean(pairs[:, : len(sample)], (1, 2))
        is_upright = anyhow - max(shared) < _SHARED_LOSS and anyhow - mixed < _PLAIN_LOSSES[0]
        if is_upright or anyhow - mixed > _PLAIN_LOSSES[1] or size >= len(clouds):
            break
    luck = _LUCK * mismatch / (len(sample) - 1) ** 1.5
    is_shared = max(anyhow, mixed) - max(shared) < _SHARED_LOSS + luck
    if anyhow - mixed > (_TILT_LOSS + luck if is_shared else _SIX_AXES_LOSS):
        return Finding("unknown")
    if not is_shared:
        return Finding("mixed")
    return _shared_axis(
        pairs,
        int(np.argmax(shared + _Z_FIRST)),
        _CLEAR_LOSS + luck,
        _lateral_axis([clouds[k] for k in order[:_LARGE_SAMPLE]]),
    )


def _overlaps(clouds: Sequence[Floats], m: int, mirrors: bool) -> tuple[Floats, float, float]:
    """Overlaps as [z up, y up, x up, unturned or six axes; shape; one of the first `m`].

    Then their mean at any rotation, and what that lacks of a perfect fit.
    """

    def best(series: Complexes) -> Floats:
        sides = [best_overlaps(series, series[:, : 6 * m], mirrored=each) for each in {False, mirrors}]
        overlaps: Floats = np.max(sides, 0)
        overlaps[range(m), :, range(m)] = np.nan
        return overlaps

    filed = six_ways(clouds, plump=False)
    principal = six_ways(rotated(clouds[:m], principal_axes(clouds[:m])), plump=False)
    turned = best(filed)
    mixed = turned.max((1, 3))
    unturned = curves_of(filed[:, ::6].conj() @ filed[:, : 6 * m : 6].mT)[0]
    np.fill_diagonal(unturned, np.nan)
    anyhow = np.nanmean(best(principal).max((1, 3)))
    average = np.square(principal[0].real.mean(0)).sum()
    gain = max(max(anyhow, np.nanmean(mixed[:m])) - average, 1e-3)
    pairs = np.array([*(turned[:, k, :, k] for k in range(3)), unturned, mixed])
    return pairs / gain, float(anyhow / gain), float((1 - anyhow) / gain)


def _shared_axis(pairs: Floats, axis: int, clear: float, lateral: int) -> Finding:
    """Most shapes share `axis`, or agree as they stand. The few that do not, if any, settle the model."""
    m = pairs.shape[2]
    fits = -np.sort(-pairs)[..., : min(3, m - 1)].mean(2)
    losses = fits[-1] - fits[:-1]
    # A misplaced shape fits as well as others once it is moved. An odd one does not, and must gain more.
    misplaced = losses > clear + 2 * np.maximum(np.median(fits[-1, :m]) - fits[-1], 0)
    turning = np.nanmean(pairs[axis, :m] - pairs[3, :m])
    if min(np.median(losses[3, :m]), turning) > _AGREEING_LOSS:
        return Finding("mixed" if misplaced[axis].any() else AXIS_NAMES[axis])
    # The files agree. Turns about an axis that is not up would match slopes, so only clear gains count.
    if not misplaced[3].any():
        return Finding("y" if lateral == 0 else "z", is_assumed=True)
    left = losses[:3, misplaced[3]].max(1)
    left[lateral] = np.inf
    axis = int((left - _Z_FIRST).argmin())
    return Finding(AXIS_NAMES[axis] if left[axis] < _AGREEING_LOSS else "mixed")


def _lateral_axis(clouds: Sequence[Floats]) -> int:
    """Of z, y and x, the one along which most shapes are most symmetric. That is seldom up."""
    volumes = _as_they_stand(clouds)
    symmetry = [(volumes * np.flip(volumes, axis)).sum((1, 2, 3)) for axis in (3, 2, 1)]
    return int(np.bincount(np.argmax(symmetry, 0)).argmax())


def _as_they_stand(clouds: Sequence[Floats]) -> Floats:
    return volumes_of(clouds, np.tile(np.eye(3), (len(clouds), 1, 1)), 16)


def _suspects(clouds: Sequence[Floats]) -> Ints:
    """The shapes least like the others: as they stand, and in their profile about each axis."""
    side = 10
    profiles = np.empty((3, len(clouds), side**2))
    for k, cloud in enumerate(clouds):
        radii = np.sqrt(np.square(cloud).sum(1, keepdims=True) - np.square(cloud))
        rings, levels = np.clip([radii / 2 * side, (cloud + 2) / 4 * side], 0, side - 1).astype(np.intp)
        cells = (np.arange(3) * side + rings) * side + levels
        profiles[:, k] = np.sqrt(np.bincount(cells.ravel(), minlength=3 * side**2) / len(cloud)).reshape(
            3, -1
        )
    volumes = _as_they_stand(clouds).reshape(len(clouds), -1)
    likeness = [np.sort(each @ thinned(each, 64).T)[:, -5:].mean(1) for each in (volumes, *profiles)]
    suspects: Ints = np.argsort(likeness)[:, :_SUSPECTS].ravel()
    return suspects
