"""Which of its six axes is up in each shape: PPM over 6 axes × 32 turns."""

from collections.abc import Sequence

import numpy as np

from picasso_gui import progress
from picasso_gui.arrays import Complexes, Floats, Ints
from picasso_gui.ppm.shape_poses import AXES, rotated, turns_about
from picasso_gui.ppm.shape_scores import (
    batches,
    curves_of,
    described,
    plumped,
    trust_of,
    upside_down,
    volume_series,
)
from picasso_gui.ppm.shape_votes import best_run
from picasso_gui.ppm.solver import one_hot

_TURNS = 32
_JURY = 64  # Shapes solved jointly. The others are matched to them, so time grows only with n.
_SHARPNESS = 40
_STRETCH = 0.8  # With less, deep sofas lie on their backs to match tall ones. Chosen on ModelNet.
_CLEAR = 0.05  # A smaller difference in overlap may come from the grid alone.


def find_ups(clouds: Sequence[Floats], random: np.random.Generator) -> Ints:
    """An index into AXES for each shape. Up and down are told apart only by what most files have."""
    order = random.permutation(len(clouds))
    jury, others = np.sort(order[:_JURY]), order[_JURY:]
    series = six_ways([clouds[k] for k in jury])
    states = best_run(_votes(series), np.ones((len(jury), 6 * _TURNS), np.bool_), random).states[-1]
    axes = np.empty(len(clouds), np.intp)
    axes[jury] = states // _TURNS
    turns = np.fft.rfft(one_hot(states % _TURNS, _TURNS)).T
    aligned: Complexes = series[:, 6 * np.arange(len(jury)) + axes[jury]] * turns[..., None]
    quarters = (states - np.bincount(states).argmax()) % (_TURNS // 4) == 0
    if quarters.mean() > 0.5:
        axes[jury], aligned = _best_of_three(series, [clouds[k] for k in jury], states)
    for batch in progress.track("Finding up axes", batches(len(others))):
        axes[others[batch]] = _fits(six_ways([clouds[k] for k in others[batch]]), aligned).max(0).argmax(1)
    return axes if np.bincount(axes).argmax() < 3 else (axes + 3) % 6


def _fits(series: Complexes, aligned: Complexes, *, same_shapes: bool = False) -> Floats:
    """[turn, shape, axis]: a soft maximum of the overlaps with the aligned shapes."""
    votes = np.exp(_SHARPNESS * curves_of(series.conj() @ aligned.mT))
    if same_shapes:
        votes *= 1 - np.eye(aligned.shape[1], dtype=np.float32).repeat(6, 0)
    fits: Floats = np.log(votes.sum(2)).reshape(_TURNS, -1, 6) / _SHARPNESS
    return fits


def _best_of_three(series: Complexes, clouds: Sequence[Floats], states: Ints) -> tuple[Ints, Complexes]:
    """Shapes square to their files' axes agree about any of three. Take the one that suits the rest, or z."""
    usual = np.bincount(states).argmax()
    turns = turns_about("z", (states - usual) % _TURNS * (2 * np.pi / _TURNS))
    rotations = AXES[usual // _TURNS].T @ turns @ AXES[states // _TURNS]
    ways = six_ways(rotated(clouds, rotations))
    curves = np.array([_fits(series, ways[:, axis::6], same_shapes=True) for axis in range(3)])
    fits = curves.max(1)
    # A shape keeps the common axis unless another is clearly better.
    fits[range(3), :, range(3)] += _CLEAR * np.mean(states == usual)
    best = fits.max(2) - np.median(fits.max(2), axis=1, keepdims=True)
    missed = np.maximum(best.max(0) - best - _CLEAR, 0).sum(1)
    # About an axis that is not up, many shapes would be tilted by one step to match a slope.
    tilted = np.isin(curves.max(3).argmax(1), [1, _TURNS - 1]).sum(1)
    # Files that differ in heading share only their true up axis. A small lead may be the solver's errors.
    shared = np.array([np.bincount(each.argmax(1)).max() for each in fits])
    behind = np.maximum(shared.max() - shared - len(clouds) / 10, 0)
    axis = (missed + _CLEAR * (tilted / 2 + 2 * behind + [0, 1, 1])).argmin()
    return fits[axis].argmax(1), ways[:, axis::6]


def other_ups(first: Floats, second: Floats) -> Floats:
    """For each axis of `second` but z, the rotation with that axis up that best matches it to `first`."""
    series = six_ways([first.astype(np.float32), second.astype(np.float32)])
    overlap = curves_of(series[:, 7:].conj() @ series[:, 0, :, None])[..., 0]
    return turns_about("z", overlap.argmax(0) * (2 * np.pi / _TURNS)) @ AXES[1:]


def six_ways(clouds: Sequence[Floats], *, plump: bool = True) -> Complexes:
    """(harmonic, shape × axis, ring × level)."""
    clouds = [plumped(cloud, _STRETCH, keep_up=False) for cloud in clouds] if plump else clouds
    ways = [cloud @ axis.T for cloud in clouds for axis in AXES[:3].astype(np.float32)]
    series = described(volume_series, ways)[: _TURNS // 2 + 1].reshape(_TURNS // 2 + 1, len(clouds), 3, -1)
    return np.concatenate([series, upside_down(series)], axis=2).reshape(len(series), 6 * len(clouds), -1)


def best_overlaps(series: Complexes, others: Complexes, *, mirrored: bool = False) -> Floats:
    """[shape, z, y or x up, other shape, its axis]: the overlap at the best turn, from `six_ways`."""
    rows = series.reshape(len(series), -1, 6, series.shape[2])[:, :, :3].reshape(
        len(series), -1, series.shape[2]
    )
    # A reflection in a vertical plane conjugates a series.
    overlaps: Floats = curves_of((rows if mirrored else rows.conj()) @ others.mT).max(0)
    return overlaps.reshape(-1, 3, others.shape[1] // 6, 6)


def _votes(series: Complexes) -> Complexes:
    n = series.shape[1] // 6
    overlap = curves_of(series.conj() @ series.mT).reshape(_TURNS, n, 6, n, 6)
    progress.report("Finding up axes")
    similarity = overlap.max(0).max(1).max(2)
    votes = np.exp(_SHARPNESS * (overlap - similarity[:, None, :, None]))
    votes -= votes.mean(0).mean(1).mean(2)[:, None, :, None]
    votes *= trust_of(similarity)[:, None, :, None]
    progress.report("Finding up axes")
    return np.fft.rfft(votes.reshape(_TURNS, 6 * n, 6 * n), axis=0, norm="forward")
