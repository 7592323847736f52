"""The chance that a shape's pose is right: a logistic model of its votes and of how it fits the set.

The weights were fitted to chairs, beds, monitors, teeth and animals: in every pose, in sets of 2 to 50, under
heavy noise and under wrong up axes. Sofas, toilets and jets were held out.
"""

from collections.abc import Sequence

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import softmax

from picasso_gui.arrays import Bools, Floats
from picasso_gui.ppm.shape_poses import thinned, turns_about
from picasso_gui.ppm.shape_volumes import cube_overlaps, volumes_of

LEAD_WEIGHT = 0.73
_BIAS, _OWN_WEIGHT, _SET_WEIGHT = -3.97, 3.43, 3.5
_SIDE_WEIGHT = -5  # Not fitted: a shape of the other side is wrong, and an even split leaves no right side.
_SIDE, _JURY = 16, 20
_TOLERANCE = 0.05  # A pair agrees e times less for each such share of its best pose's gain that it misses.
_REACH, _PROBES = 0.25, 12  # The neighbourhoods in which thickness is measured, in RMS radii.
_SHARP, _BLURRED = 0.135, 0.155  # The thickness of clean sets at most, and under noise of about 0.2.
_BLUR_WEIGHT = -1.05  # Chosen on all seven sets under noise. Heavier noise shows in the votes.


def confidence(lead: Floats, evidence: Floats) -> Floats:
    """`lead` is the shape's lead in the votes, as a share; `evidence` is in log odds."""
    chance: Floats = 1 / (1 + np.exp(-LEAD_WEIGHT * np.sqrt(lead) - evidence))
    return chance


def blur_of(clouds: Sequence[Floats]) -> float:
    """From 0 to 1: how much thicker the surfaces are than clean ones, by local principal components.

    Noise hides the details that tell front from back, and shapes without them only agree the better.
    """
    thickness: list[float] = []
    for k in thinned(np.arange(len(clouds)), _JURY):
        points = thinned(clouds[k], 1000)
        weights = softmax(-cdist(thinned(points, _PROBES), points, "sqeuclidean") / (2 * _REACH**2), axis=1)
        means = (weights @ points)[:, None]
        covariances = (points.T * weights[:, None]) @ points - means.mT * means
        thickness.extend(np.sqrt(np.abs(np.linalg.eigvalsh(covariances)[:, 0])))
    return float(np.interp(np.quantile(thickness, 0.25), [_SHARP, _BLURRED], [0, 1]))


def evidence(
    clouds: Sequence[Floats], rotations: Floats, other_side: Bools, blur: float, model_odds: float
) -> Floats:
    """Covers what votes about one axis cannot: another side or up axis, or a set with no common pose."""
    agreement = _agreement([thinned(cloud, 1500) for cloud in clouds], rotations)
    log_odds: Floats = _BIAS + _OWN_WEIGHT * agreement + _SET_WEIGHT * agreement.mean()
    log_odds += _SIDE_WEIGHT * (other_side + other_side.mean()) + _BLUR_WEIGHT * blur
    # The pose model must be right too, so the odds against the two add up.
    both: Floats = -np.logaddexp(-log_odds, -model_odds)
    return both


def _agreement(clouds: Sequence[Floats], rotations: Floats) -> Floats:
    """The share of a jury that each shape fits as well now as after any quarter turns or reflection."""
    jury = thinned(np.arange(len(clouds)), _JURY)
    # Rival poses are symmetries of the grid, so bring the set square to it.
    x, y = np.concatenate([rotations[k, :2] @ clouds[k].T for k in jury], axis=1)
    askew = np.arctan2(2 * x @ y, x @ x - y @ y) / 2
    volumes = volumes_of(clouds, turns_about("z", np.array([-askew])) @ rotations, _SIDE)
    overlaps = cube_overlaps(volumes, volumes[jury])
    best = overlaps.max(0)
    missed = (best - overlaps[0]) / np.maximum(best - overlaps.mean(0), 0.02)
    shares: Floats = np.mean(
        np.exp(-missed / _TOLERANCE), 1, float, where=np.arange(len(clouds))[:, None] != jury
    )
    return shares
