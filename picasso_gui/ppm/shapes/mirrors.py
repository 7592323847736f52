"""Find the shapes that are mirror images of the rest, by PPM with two states: left and right."""

from collections.abc import Sequence

import numpy as np

from picasso_gui import progress
from picasso_gui.arrays import Bools, Floats
from picasso_gui.ppm.projections import one_hot
from picasso_gui.ppm.shapes.cylindrical_scores import batches
from picasso_gui.ppm.shapes.shape import AXIS_NAMES, PoseModel, rotate_clouds, subsample
from picasso_gui.ppm.shapes.up_axes_and_tilts import best_overlaps, principal_axes, six_axis_series
from picasso_gui.ppm.solver import Weights, iterate

# Tuning values. Reflecting gains a mean overlap of 0.05 to 0.09 on teeth, and under 0.012 on most furniture.
_REFLECT_GAIN = 0.012  # A shape that gains less counts as its own mirror image.
_ONE_SIDED_GAIN = 0.03  # A set whose median gain is larger has clearly one-sided shapes.
_REFERENCE_SHAPES = 32  # Every shape is compared with this many. Set by hand.
_SAMPLE = 8  # Shapes tested for two sides while mirrors are off. Set by hand.


def find_sides(clouds: Sequence[Floats], model: PoseModel) -> Bools:
    """Return which shapes to reflect. The commoner side stays, and so does a symmetric shape."""
    order = np.random.default_rng(0).permutation(len(clouds))
    margins = np.empty(len(clouds))
    margins[order] = _side_margins([clouds[k] for k in order], model, _REFERENCE_SHAPES)
    is_one_sided = np.median(np.abs(margins)) > _ONE_SIDED_GAIN
    balance = np.where(is_one_sided | (np.abs(margins) > _REFLECT_GAIN), np.sign(margins), 0)
    # In a tie, the side of the first shape is kept.
    kept = np.sign(balance.sum()) or balance[np.abs(balance).argmax()]
    return np.asarray(balance * kept < 0)


def looks_two_sided(clouds: Sequence[Floats], suspects: Sequence[int]) -> bool:
    """Test a sample and the `suspects` for clearly one-sided shapes of both sides."""
    sample = np.random.default_rng(0).permutation(len(clouds))[:_SAMPLE].tolist()
    margins = _side_margins([clouds[k] for k in dict.fromkeys([*sample, *suspects])], "unknown", len(sample))
    return bool(min(np.median(np.abs(margins)), margins.max(), -margins.min()) > _ONE_SIDED_GAIN)


def _side_margins(clouds: Sequence[Floats], model: PoseModel, references: int) -> Floats:
    """Return how much better each shape fits the first `references` as one side than the other."""
    clouds, m = [subsample(cloud, 2000) for cloud in clouds], min(references, len(clouds))
    clouds = rotate_clouds(clouds, principal_axes(clouds)) if model == "unknown" else clouds
    sample, rows = six_axis_series(clouds[:m], whitened=False), []
    for batch in progress.track("Comparing sides", [slice(0), *batches(len(clouds) - m)]):
        series = six_axis_series(some, whitened=False) if (some := clouds[m:][batch]) else sample
        both = np.array([best_overlaps(series, sample, mirrored=each) for each in (False, True)])
        axis = AXIS_NAMES.index(model) if model in AXIS_NAMES else None
        like, unlike = both.max((2, 4)) if axis is None else both[:, :, axis, :, axis]
        rows.append(like - unlike)
    gains = np.concatenate(rows)
    np.fill_diagonal(gains[:m], 0)
    among = (gains[:m] + gains[:m].T) / 2

    def operator(weights: Weights) -> Weights:
        # A small vote for its own side keeps two shapes from swapping sides for ever.
        return np.asarray(among @ weights + np.abs(among).mean() * weights)

    start = one_hot((np.linalg.eigh(among).eigenvectors[:, -1] < 0).astype(np.intp), 2)
    *_, last = iterate(operator, lambda votes, _: one_hot(votes.argmax(-1), 2), start)
    comparisons = np.where(np.arange(len(gains)) < m, m - 1, m)
    return np.asarray(gains @ (last.weights @ [1, -1]) / comparisons)
