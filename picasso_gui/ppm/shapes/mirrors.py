"""Find the shapes that are mirror images of the rest, by PPM with two states: left and right."""

from collections.abc import Sequence

import numpy as np

from picasso_gui import progress
from picasso_gui.arrays import Bools, Floats
from picasso_gui.ppm.projections import one_hot
from picasso_gui.ppm.shapes.pair_scores import batches
from picasso_gui.ppm.shapes.rotations import AXIS_NAMES, PoseModel, rotate_clouds
from picasso_gui.ppm.shapes.shape import subsample
from picasso_gui.ppm.shapes.tilts import principal_axes
from picasso_gui.ppm.shapes.up_axes import best_overlaps, six_axis_series
from picasso_gui.ppm.solver import Weights, iterate

# Tuning values. A shape's margin is how much its mean overlap with others changes when it is reflected: 0.05
# to 0.09 on teeth, and under 0.012 on most furniture. `python -m benchmarks shapes` measures both.
_SYMMETRIC_MARGIN = 0.012  # A shape with a smaller margin counts as its own mirror image.
_CHIRAL_MARGIN = 0.03  # If the median margin is larger, the shapes clearly have a handedness.
_REFERENCE_SHAPES = 32  # Every shape is compared with this many others. Set by hand.
_SAMPLE = 8  # The number of shapes whose handedness is tested while mirrors are off. Set by hand.


def find_mirrored(clouds: Sequence[Floats], model: PoseModel) -> Bools:
    """Return which shapes to reflect: those of the rarer handedness, unless they are symmetric."""
    order = np.random.default_rng(0).permutation(len(clouds))
    margins = np.empty(len(clouds))
    margins[order] = _handedness_margins([clouds[k] for k in order], model, _REFERENCE_SHAPES)
    is_chiral = np.median(np.abs(margins)) > _CHIRAL_MARGIN
    balance = np.where(is_chiral | (np.abs(margins) > _SYMMETRIC_MARGIN), np.sign(margins), 0)
    # In a tie, the handedness of the first shape that has one is kept.
    kept = np.sign(balance.sum()) or balance[np.abs(balance).argmax()]
    return np.asarray(balance * kept < 0)


def has_left_and_right(clouds: Sequence[Floats], suspects: Sequence[int]) -> bool:
    """Test whether a random sample and the `suspects` clearly include both left and right specimens."""
    sample = np.random.default_rng(0).permutation(len(clouds))[:_SAMPLE].tolist()
    margins = _handedness_margins(
        [clouds[k] for k in dict.fromkeys([*sample, *suspects])], "unknown", len(sample)
    )
    return bool(min(np.median(np.abs(margins)), margins.max(), -margins.min()) > _CHIRAL_MARGIN)


def _handedness_margins(clouds: Sequence[Floats], model: PoseModel, references: int) -> Floats:
    """Return a margin per shape, whose sign gives the handedness and whose size says how clear that is.

    The first `references` shapes are split into two classes by PPM. A margin is the mean overlap with them
    that the shape gains if it is put in the first class and not the second.
    """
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
        # A small diagonal term keeps two shapes from exchanging their states at every step.
        return np.asarray(among @ weights + np.abs(among).mean() * weights)

    start = one_hot((np.linalg.eigh(among).eigenvectors[:, -1] < 0).astype(np.intp), 2)
    *_, last = iterate(operator, lambda votes, _: one_hot(votes.argmax(-1), 2), start)
    comparisons = np.where(np.arange(len(gains)) < m, m - 1, m)
    return np.asarray(gains @ (last.weights @ [1, -1]) / comparisons)
