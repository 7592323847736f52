"""Mending tracks of a rigid object that change from one landmark to another where the two cross.

PPM cannot: the landmark's place is fitted to both halves of its track, and no one frame gains by changing.
"""

import numpy as np

from picasso_gui import progress
from picasso_gui.arrays import Complexes, Floats, Ints
from picasso_gui.ppm.matching_graph import best_labels
from picasso_gui.ppm.matching_pairs import squared
from picasso_gui.ppm.matching_rigid import weighted_fit
from picasso_gui.ppm.matching_shape import Shape, by_landmark

# These three were chosen on generated clouds of 30 to 300 points.
SUSPECT = 2
"""A track is suspect if its mean squared miss is this many times the median track's."""
HYPOTHESES = 16
"""Places in 3D that are tried for each suspect track, each from two of its points."""
REACH = 6
"""A point supports a place by half if it misses by this many times the median track's mean squared miss."""
FEWEST_TRACKS = 16
"""Fewer seldom cross, and give no steady median."""
MOST_ENTRIES = 3e6
"""Bounds the work: the worst tracks go first, and the others wait for the next round."""


def retriangulated(shape: Shape, labels: Ints, rng: np.random.Generator) -> Ints:
    """Labels with the points of ill-fitting tracks grouped anew by RANSAC, if they then fit better."""
    if (structure := shape.structure) is None or len(structure) < FEWEST_TRACKS:
        return labels
    placed, seen = by_landmark(shape.frames.points, labels, len(shape.mean))
    cameras = weighted_fit(structure, placed, seen / shape.noise)
    misses = (squared(placed - cameras @ structure.T) * seen).sum(0) / np.maximum(seen.sum(0), 1)
    usual = np.median(misses) + 1e-9
    most = int(np.sqrt(MOST_ENTRIES / HYPOTHESES / len(labels)))
    tracks = np.argsort(-misses)[: min(np.count_nonzero(misses > SUSPECT * usual), most)]
    if len(tracks) < 2:
        return labels
    # With each camera's shift taken off, a view is linear in the place.
    views, shown = placed[:, tracks] - cameras[:, :1] * structure[0, 0], seen[:, tracks]
    axes, reach = cameras[:, 1:], REACH * usual
    rows = np.concatenate([axes.real, axes.imag])

    def support(sources: Complexes, weights: Floats) -> Floats:
        """(frames, places, tracks): how near each point is to the places that are fitted to `sources`."""
        both = np.concatenate([sources.real, sources.imag])
        places = weighted_fit(rows, both.T.astype(complex), np.tile(weights.T, 2)).real
        apart = (axes @ places.T).astype(np.complex64)[..., None] - views.astype(np.complex64)[:, None]
        near: Floats = shown[:, None] / (1 + squared(apart) / np.float32(reach))
        return near

    draws = rng.random((len(labels), len(tracks) * HYPOTHESES)) * np.repeat(shown, HYPOTHESES, 1)
    near = support(np.repeat(views, HYPOTHESES, 1), 1.0 * (draws >= np.sort(draws, 0)[-2]))
    near = support(np.take_along_axis(views, near.argmax(2), 1), near.max(2) ** 2)
    gains = near[:, _covering(near)].transpose(0, 2, 1)
    regrouped = best_labels(gains, np.full(len(labels), len(tracks)))
    moved, kept = by_landmark(views, np.where(shown, regrouped, -1), len(tracks))
    before, after = (np.einsum("ftt->", support(views, 1.0 * shown)), support(moved, 1.0 * kept))
    if np.take_along_axis(after, regrouped[:, None], 1)[:, 0][shown].sum() <= before + 1:
        return labels
    renamed = np.tile(np.append(np.arange(len(shape.mean)), -1), (len(labels), 1))
    renamed[:, tracks] = np.where(regrouped >= 0, tracks[regrouped], -1)
    return np.take_along_axis(renamed, labels, 1)


def _covering(near: Floats) -> list[int]:
    """As many places as tracks, greedily: each is the one with most support from points not yet taken."""
    nearest, support = near.argmax(2), near.max(2)
    chosen = []
    for _ in progress.track("Mending crossed tracks", range(near.shape[2])):
        best = int(support.sum(0).argmax())
        support = support * np.where(nearest == nearest[:, [best]], 1 - support[:, [best]], 1) ** 2
        chosen.append(best)
    return chosen
