"""Which shapes are mirror images of the rest: PPM with two states, left and right."""

from collections.abc import Sequence

import numpy as np

from picasso_gui import progress
from picasso_gui.arrays import Bools, Floats
from picasso_gui.ppm.shape_poses import AXIS_NAMES, PoseModel, rotated, thinned
from picasso_gui.ppm.shape_rotations import principal_axes
from picasso_gui.ppm.shape_scores import batches
from picasso_gui.ppm.shape_ups import best_overlaps, six_ways
from picasso_gui.ppm.solver import Weights, iterate, one_hot

_JURY, _SAMPLE = 32, 8
# Mean overlap gained by reflecting a shape. Teeth gain 0.05 to 0.09, and nearly all furniture under 0.012.
_WORTH_REFLECTING, _WORTH_OFFERING = 0.012, 0.03


def find_sides(clouds: Sequence[Floats], model: PoseModel) -> Bools:
    """Which shapes to reflect. The commoner side stays, and so does a shape that is its own mirror image."""
    order = np.random.default_rng(0).permutation(len(clouds))
    leads = np.empty(len(clouds))
    leads[order] = _leads([clouds[k] for k in order], model, _JURY)
    is_one_sided = np.median(np.abs(leads)) > _WORTH_OFFERING
    balance = np.sign(leads) * (is_one_sided | (np.abs(leads) > _WORTH_REFLECTING))
    # In a tie, the first shape stays.
    kept = np.sign(balance.sum()) or balance[np.abs(balance).argmax()]
    sides: Bools = balance * kept < 0
    return sides


def looks_two_sided(clouds: Sequence[Floats], suspects: Sequence[int]) -> bool:
    """Whether a sample's shapes are clearly one-sided, and they or the `suspects` differ in side."""
    sample = np.random.default_rng(0).permutation(len(clouds))[:_SAMPLE].tolist()
    leads = _leads([clouds[k] for k in dict.fromkeys([*sample, *suspects])], "unknown", len(sample))
    return bool(min(np.median(np.abs(leads)), leads.max(), -leads.min()) > _WORTH_OFFERING)


def _leads(clouds: Sequence[Floats], model: PoseModel, jurors: int) -> Floats:
    """How much better each shape fits the first `jurors` as one side than as the other."""
    clouds, m = [thinned(cloud, 2000) for cloud in clouds], min(jurors, len(clouds))
    clouds = rotated(clouds, principal_axes(clouds)) if model == "unknown" else clouds
    jury, rows = six_ways(clouds[:m], plump=False), []
    for batch in progress.track("Comparing sides", [slice(0), *batches(len(clouds) - m)]):
        series = six_ways(some, plump=False) if (some := clouds[m:][batch]) else jury
        both = np.array([best_overlaps(series, jury, mirrored=each) for each in (False, True)])
        axis = AXIS_NAMES.index(model) if model in AXIS_NAMES else None
        like, unlike = both.max((2, 4)) if axis is None else both[:, :, axis, :, axis]
        rows.append(like - unlike)
    gains = np.concatenate(rows)
    np.fill_diagonal(gains[:m], 0)
    among = (gains[:m] + gains[:m].T) / 2

    def operator(weights: Weights) -> Weights:
        # Each shape's small vote for itself keeps a pair from swapping sides for ever.
        votes: Weights = among @ weights + np.abs(among).mean() * weights
        return votes

    start = one_hot((np.linalg.eigh(among).eigenvectors[:, -1] < 0).astype(np.intp), 2)
    *_, last = iterate(operator, lambda votes, _: one_hot(votes.argmax(-1), 2), start)
    leads: Floats = gains @ (last.weights @ [1, -1]) / (m - (np.arange(len(gains)) < m))
    return leads
