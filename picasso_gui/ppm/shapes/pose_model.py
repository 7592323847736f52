"""Which pose model a set needs: the narrowest in which its pairs overlap nearly as well as in any.

Losses are shares of what the best pose gains over an average one, so noise and roundness cancel. The limits
were chosen on ModelNet's five sets, teeth, jets and animals, each posed in every way.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from picasso_gui.arrays import Complexes, Floats, Ints
from picasso_gui.ppm.shapes.orientation import best_overlaps, principal_axes, six_ways
from picasso_gui.ppm.shapes.scores import curves_of, volumes_of
from picasso_gui.ppm.shapes.shape import AXIS_NAMES, PoseModel, rotated, thinned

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
# Two thirds of n tilted shapes lean more than 1.1° + 14° / n. Chosen so that upright ModelNet sets do not.
_TILTED, _TILTED_BY_CHANCE = np.radians([1.1, 14])
_ENOUGH = 15  # From this many shapes, z needs no margin.
# The rest were chosen on sets of 2 to 8, from ModelNet, teeth and jets.
_X_MARGIN = 1.5  # Files seldom have x up, and turns about it match the slopes of shapes that mirror along it.
_MIRRORED = 0.99  # A shape's overlap with its mirror image. Flat furniture comes near this upside down.
_LEANING_MARGIN = 0.5  # What is left of z's margin if the shapes are clearly more level with y up.
_LEAN = np.radians(2.5)  # A shape counts as e times less level for each such lean.
_LEVEL_TIE = 0.15  # A smaller difference in the share of level shapes is not clear.
_ODDS_PER_LEAD = 2.0  # The log odds of a choice that is a whole margin from a tie.


class Finding(NamedTuple):
    model: PoseModel
    is_assumed: bool = False
    """Whether the shapes agree as they stand, so that any axis would do."""
    log_odds: float = np.inf
    """That the model is right. Finite where a few shapes had to decide between z and another."""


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
    axis, leans = int(np.argmax(shared + _Z_FIRST)), _leans(clouds)
    is_shared = max(anyhow, mixed) - max(shared) < _SHARED_LOSS + luck
    # Noise shrinks the losses, but hardly changes the leans.
    lean = np.quantile(leans[axis] if is_shared else leans.min(0), 1 / 3)
    is_tilted = lean > _TILTED + _TILTED_BY_CHANCE / len(clouds)
    limit = _PLAIN_LOSSES[0] if is_tilted else _TILT_LOSS if is_shared else _SIX_AXES_LOSS
    if anyhow - mixed > limit + luck * is_shared:
        found = Finding("unknown")
    elif not is_shared:
        found = Finding("mixed")
    else:
        lateral = _lateral_axis([clouds[k] for k in order[:_LARGE_SAMPLE]])
        found = _shared_axis(pairs, axis, _CLEAR_LOSS + luck, lateral)
    return _against_z(found, max(anyhow, mixed) - shared[0], mismatch, leans)


def _against_z(found: Finding, loss: float, mismatch: float, leans: Floats) -> Finding:
    """`found`, if z's `loss` is more than so few and so unlike shapes could lose by chance. Otherwise z."""
    z, y, _ = np.exp(-leans / _LEAN).mean(1)
    # A set that agrees at an odd heading mirrors along no axis, but is level only on its up axis.
    if found.is_assumed and max(z, y) > 2 * max(min(z, y), _LEVEL_TIE):
        return found._replace(model="z" if z > y else "y")
    chance_loss = mismatch * ((leans.shape[1] - 1) ** -0.5 - (_ENOUGH - 1) ** -0.5)
    if found.model == "z" or found.is_assumed or chance_loss <= 0:
        return found
    margin = 1 if z > y - _LEVEL_TIE else _LEANING_MARGIN
    lead = loss / chance_loss - (_X_MARGIN if found.model == "x" else margin)
    return Finding(found.model if lead > 0 else "z", log_odds=_ODDS_PER_LEAD * abs(lead))


def _leans(clouds: Sequence[Floats]) -> Floats:
    """[z, y or x up; shape]: the sine of the slope of its most level principal axis.

    That is near zero for an upright shape with a left and a right, whatever its heading.
    """
    leans: Floats = np.abs(principal_axes(clouds)).min(1).T[::-1]
    return leans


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
    symmetry = np.array([(volumes * np.flip(volumes, axis)).sum((1, 2, 3)) for axis in (3, 2, 1)])
    if len(clouds) < _ENOUGH and np.median(symmetry[0]) < _MIRRORED:
        symmetry[0] = 0  # A few shapes must mirror clearly along z to rule it out.
    return int(np.bincount(np.argmax(symmetry, 0)).argmax())


def _as_they_stand(clouds: Sequence[Floats]) -> Floats:
    return volumes_of(clouds, np.tile(np.eye(3), (len(clouds), 1, 1)), 16)


def _suspects(clouds: Sequence[Floats]) -> Ints:
    """The shapes least like the others: as they stand, and in their profile about each axis."""
    side = 10
    profiles = np.empty((3, len(clouds), side**2))
    for k, cloud in enumerate(clouds):
        heights = np.ascontiguousarray(cloud.T)
        radii = np.sqrt(np.square(heights).sum(0) - np.square(heights))
        rings, levels = np.clip([radii / 2 * side, (heights + 2) / 4 * side], 0, side - 1).astype(np.intp)
        cells = (np.arange(3)[:, None] * side + rings) * side + levels
        profiles[:, k] = np.sqrt(np.bincount(cells.ravel(), minlength=3 * side**2) / len(cloud)).reshape(
            3, -1
        )
    volumes = _as_they_stand(clouds).reshape(len(clouds), -1)
    likeness = [np.sort(each @ thinned(each, 64).T)[:, -5:].mean(1) for each in (volumes, *profiles)]
    suspects: Ints = np.argsort(likeness)[:, :_SUSPECTS].ravel()
    return suspects
