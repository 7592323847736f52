"""What the shape solver found, assumed and doubts, in words."""

from collections.abc import Sequence

import numpy as np

from picasso_gui.arrays import Floats
from picasso_gui.notes import listed
from picasso_gui.ppm.shape_poses import PoseModel, are_reflections
from picasso_gui.ppm.shape_solver import ShapeSolver

_CLOSE_ODDS = 2  # Log odds. A pose model with less is not called found.
_FOUND = {
    "mixed": "The shapes have different axes up, so each was stood on one of its six.",
    "unknown": "The shapes share no up axis, so each was aligned over all rotations.",
}


def solver_notes(
    solver: ShapeSolver, model: PoseModel, rotations: Floats, confidence: Floats, names: Sequence[str]
) -> tuple[str, ...]:
    """`model` and `rotations` are the solver's, in terms of the user's files."""
    notes = []
    if solver.finding.is_assumed:
        notes.append(f"The shapes agree as they stand, so their up axis cannot be told; {model} is assumed.")
    elif solver.finding.log_odds < _CLOSE_ODDS:
        notes.append(f"So few shapes leave the up axis in doubt; “{model}” was taken. Name it if you can.")
    elif solver.up == "auto":
        notes.append(_FOUND.get(model, f"The shapes were found to share the up axis {model}."))
    if solver.looks_two_sided:
        notes.append("The set seems to hold left and right specimens. Turn on mirrors to align both.")
    if solver.mirrors:
        which = [names[k] for k in np.flatnonzero(are_reflections(rotations)).tolist()]
        counts = f"{len(which):,} of {len(names):,}"
        notes.append(f"Reflected, {counts}: {listed(which)}." if which else "No shape needed reflecting.")
    if np.median(confidence) < 0.5 and not solver.looks_two_sided:
        advice = "" if solver.up == "auto" else ", and try the up axis “auto”"
        notes.append(f"Most rotations are doubtful. Check that the shapes are of one kind{advice}.")
    return tuple(notes)
