"""Which of its six axes is up in each shape: PPM over 6 axes × 32 turns."""

from collections.abc import Sequence

import numpy as np

from picasso_gui import progress
from picasso_gui.arrays import Complexes, Floats, Ints
from picasso_gui.ppm.projections import one_hot
from picasso_gui.ppm.shape_poses import AXES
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

_TURNS = 32
_JURY = 64  # Shapes solved jointly. The others are matched to them, so time grows only with n.
_SHARPNESS = 40


def find_ups(clouds: Sequence[Floats], random: np.random.Generator) -> Ints:
    """An index into AXES for each shape. Up and down are told apart only by what most files have."""
    order = random.permutation(len(clouds))
    jury, others = np.sort(order[:_JURY]), order[_JURY:]
    series = _six_ways([clouds[k] for k in jury])
    states = best_run(_votes(series), np.ones((len(jury), 6 * _TURNS), np.bool_), random).states[-1]
    axes = np.empty(len(clouds), np.intp)
    axes[jury] = states // _TURNS
    turns = np.fft.rfft(one_hot(states % _TURNS, _TURNS)).T
    aligned = series[:, 6 * np.arange(len(jury)) + axes[jury]] * turns[..., None]
    for batch in progress.track("Finding up axes", batches(len(others))):
        overlap = curves_of(_six_ways([clouds[k] for k in others[batch]]).conj() @ aligned.mT)
        votes = np.exp(_SHARPNESS * overlap).sum(2).max(0)
        axes[others[batch]] = votes.reshape(-1, 6).argmax(1)
    return axes if np.bincount(axes).argmax() < 3 else (axes + 3) % 6


def _six_ways(clouds: Sequence[Floats]) -> Complexes:
    """(harmonic, shape × axis, ring × level)."""
    plump = [plumped(cloud, keep_up=False) for cloud in clouds]
    ways = [cloud @ axis.T for cloud in plump for axis in AXES[:3].astype(np.float32)]
    series = described(volume_series, ways)[: _TURNS // 2 + 1].reshape(_TURNS // 2 + 1, len(clouds), 3, -1)
    return np.concatenate([series, upside_down(series)], axis=2).reshape(len(series), 6 * len(clouds), -1)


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
