"""Shapes turn into agreement: generated chairs, or the user's own meshes and point clouds.

The votes on one shape's turn, and the confidence that they give.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from picasso_gui import progress
from picasso_gui.arrays import Floats
from picasso_gui.experiments.base import Experiment, Frame, fingerprint
from picasso_gui.experiments.chairs import chair
from picasso_gui.experiments.explanation import Explanation, NumberRow, term
from picasso_gui.experiments.parameters import Parameters, setting
from picasso_gui.experiments.shapes.answers import Answers, Problem, Solution, applicable
from picasso_gui.experiments.shapes.scenery import Scenery, scenery_of
from picasso_gui.files.meshes import ShapeSet, load_shapes
from picasso_gui.files.meshes.export import aligned_copies
from picasso_gui.files.reading import one_blas_thread
from picasso_gui.files.writing import csv_bytes
from picasso_gui.notes import counted
from picasso_gui.ppm.shapes import ShapeSolver, solver_notes
from picasso_gui.ppm.shapes.shape import (
    AXES,
    AXIS_NAMES,
    Axis,
    Up,
    are_reflections,
    axes_and_angles,
    common_rotation,
    degrees_apart,
    reflect_where,
    rotate_clouds,
    rotations_about,
)
from picasso_gui.ppm.shapes.solver import AlignmentStage, Method, ShapeEstimate
from picasso_gui.ppm.shapes.votes_and_confidence import LEAD_WEIGHT, best_rivals
from picasso_gui.ppm.solver import Stop

CLOSE_DEGREES = 10


class ShapesParameters(Parameters):
    data: Path | None = setting(
        None,
        "Shapes",
        "A folder of meshes or point clouds of one kind of object, or an .npz of points.",
        empty="Generated chairs",
        suffixes=("/", ".npz"),
    )
    count: int = setting(
        50,
        "Chairs",
        "How many chairs to generate.",
        symbol="n",
        bounds=(2, 2000),
        slider=(2, 200),
        when=lambda p: p.data is None,
    )
    up: Up = setting(
        "auto",
        "Up axis",
        "The axis that points up in every file; any of the six in each; or none, at any rotation.",
        names={"auto": "Find it", "mixed": "Mixed axes", "unknown": "Any rotation"},
    )
    mirrors: bool = setting(
        False, "Mirrors", "For left and right specimens: reflect the shapes of the rarer side."
    )
    scramble: bool = setting(
        False,
        "Scramble",
        "For a set that is already aligned: turn each shape at random first, and measure the errors.",
        when=lambda p: p.data is not None,
    )
    true_up: Axis = setting(
        "z",
        "True up axis",
        "The axis that points up in every file before scrambling. The solver is not told.",
        when=lambda p: p.data is not None and p.scramble and p.up not in AXIS_NAMES,
    )
    noise: float = setting(
        0.02,
        "Noise",
        "Gaussian noise on the points that the solver sees, as a share of each shape's RMS radius.",
        symbol="σ",
        bounds=(0, 2),
        slider=(0, 1),
        when=lambda p: p.knows_truth,
    )
    method: Method = setting(
        "best",
        "Method",
        "The default compares volumes and edges. The published one compares nearest points, at 32 angles.",
        names={"best": "Default", "paper": "Published"},
    )
    edits: Answers = ()

    edits_depend_on = ("data", "count", "seed")

    @property
    def knows_truth(self) -> bool:
        return self.data is None or self.scramble

    @property
    def files_up(self) -> Up:
        return self.true_up if self.up not in AXIS_NAMES and self.data and self.scramble else self.up

    @classmethod
    def upgrade_from_v1(cls, values: Mapping[str, Any]) -> dict[str, Any]:
        """In version 1, "unknown" meant mixed axes. What is appended to such a file names `mirrors`."""
        is_old = values.get("up") == "unknown" and "mirrors" not in values
        return dict(values) | ({"up": "mixed"} if is_old else {})


@dataclass(frozen=True, kw_only=True, eq=False)
class ShapesFrame(Frame):
    scenery: Scenery
    rotations: Floats
    """(n, 3, 3), from the scenery to the view, in which z is up."""
    confidence: Floats
    errors: Floats | None
    """In degrees; None where the truth is unknown."""
    trend: tuple[float, ...]
    """For each frame so far, the share within 10° or, without errors, the mean confidence."""
    parameters: ShapesParameters
    solution: Solution | None
    """Where the run ends. None in the first frame, which shows the input."""
    estimate: ShapeEstimate | None = None
    """The iterate on show."""
    stop: Stop | None = None
    """Set in the last frame alone."""

    @property
    def scored(self) -> bool:
        return self.solution is not None


def frames(parameters: ShapesParameters) -> Iterator[ShapesFrame]:
    unaided = parameters.changed(edits=())
    version = parameters.data and fingerprint(parameters.data)
    scenery, start = _input(unaided, version)
    n, trend = len(start), list[float]()
    found: tuple[str, ...] = ()

    def frame(
        words: str,
        rotations: Floats,
        estimate: ShapeEstimate | None,
        solution: Solution | None,
        stop: Stop | None,
    ) -> ShapesFrame:
        confidence = estimate.confidence if estimate else np.zeros(n)
        errors = degrees_apart(rotations, common_rotation(rotations))[:, 0] if unaided.knows_truth else None
        trend.append(float(np.mean(confidence if errors is None else errors <= CLOSE_DEGREES)))
        return ShapesFrame(
            caption=f"{words}: {_verdict(errors, confidence)}" if solution else words,
            notes=(solution.notes if solution else ()) + scenery.notes + found,
            scenery=scenery,
            rotations=rotations,
            confidence=confidence,
            errors=errors,
            trend=tuple(trend),
            parameters=parameters,
            solution=solution,
            estimate=estimate,
            stop=stop,
        )

    state = "turned at random" if parameters.knows_truth else "as they are in the files"
    yield frame(f"{n:,} shapes, {state}", start, None, None, None)
    problem = _problem(unaided, version)
    answers, notes = applicable(parameters.edits, problem)
    solution = problem.solved(answers)
    solution = replace(solution, notes=solution.notes + notes)
    if parameters.data:  # Generated chairs were posed by the run itself, and show their true errors.
        found = solver_notes(
            problem.solver,
            problem.pose_model,
            solution.rotations,
            solution.estimate.confidence,
            scenery.names,
        )
    for estimate in _visible(problem.solver):
        is_last = estimate.stop and not solution.used
        rotations = problem.heading @ estimate.rotations @ start
        yield frame(_title(estimate), rotations, estimate, solution, estimate.stop if is_last else None)
    if count := solution.used:
        words, last = f"With your {counted(count, 'answer')}", solution.estimate
        yield frame(words, solution.rotations, last, solution, last.stop)


def scenery_in(data: Path, up: Up) -> Scenery:
    return _opened(data, fingerprint(data), up)


@lru_cache(maxsize=2)
@one_blas_thread()  # On a busy machine, threads wait for each other in each of many small products.
def _problem(parameters: ShapesParameters, version: object) -> Problem:
    """Kept, so that an answer costs no scoring: the run's own, and its rival's in a race."""
    scenery, start = _input(parameters, version)
    # The scenery has brought a named axis to z.
    up = "z" if parameters.up in AXIS_NAMES else parameters.up
    clouds = rotate_clouds(scenery.clouds, start)
    solver = ShapeSolver(
        clouds, up, mirrors=parameters.mirrors, method=parameters.method, seed=parameters.seed
    )
    return Problem(scenery, start, solver, scrambled=parameters.knows_truth)


@lru_cache(maxsize=2)
def _input(parameters: ShapesParameters, version: object) -> tuple[Scenery, Floats]:
    """The shapes, and the rotation with which each is handed to the solver."""
    if parameters.data:
        scenery = _opened(parameters.data, version, parameters.files_up)
    else:
        scenery = _generated(parameters.count, parameters.seed, parameters.mirrors)
    n, random = len(scenery.names), np.random.default_rng(parameters.seed)
    if not parameters.knows_truth:
        return scenery, np.tile(np.eye(3), (n, 1, 1))
    start = rotations_about("z", random.uniform(-np.pi, np.pi, n))
    if parameters.mirrors:
        start = reflect_where(start, random.random(n) < 0.5)
    if parameters.up == "mixed":
        start = AXES[random.integers(len(AXES), size=n)].mT @ start
    elif parameters.up == "unknown":
        start = Rotation.from_quat(random.normal(size=(n, 4))).as_matrix() @ start
    return scenery.with_noise(parameters.noise, random), start


@lru_cache(maxsize=1)
def _generated(count: int, seed: int, desks: bool) -> Scenery:
    numbers = progress.track("Making chairs", range(count))
    return scenery_of([chair(number, seed, desk=desks) for number in numbers], "z")


@lru_cache(maxsize=1)
def _opened(path: Path, version: object, up: Up) -> Scenery:
    shapes = _loaded(path, version)
    return scenery_of(shapes, up, shapes.notes)


@lru_cache(maxsize=1)
def _loaded(path: Path, version: object) -> ShapeSet:
    """Kept apart from the scenery, so that trying another up axis reads no file again."""
    return load_shapes(path)


def _visible(solver: ShapeSolver) -> Iterator[ShapeEstimate]:
    """Without the iterations in which no shape visibly turns."""
    shown = None
    for estimate in progress.track("Iterating", list(solver.estimates())):
        if (
            shown is None
            or estimate.stop
            or estimate.stage != AlignmentStage.ALL_TURNS
            or degrees_apart(estimate.rotations @ shown.mT, np.eye(3)).max() > CLOSE_DEGREES
        ):
            shown = estimate.rotations
            yield estimate


def _title(estimate: ShapeEstimate) -> str:
    titles = {
        AlignmentStage.QUARTER_TURNS: "Half and quarter turns checked",
        AlignmentStage.REFINED: "Angles refined",
        AlignmentStage.TILTED: "Tilts refined",
    }
    title = titles.get(estimate.stage, f"Iteration {estimate.step}")
    return title if estimate.stop in (None, Stop.CONVERGED) else f"{title} ({estimate.stop})"


def _verdict(errors: Floats | None, confidence: Floats) -> str:
    if errors is None:
        return f"mean confidence {confidence.mean():.2f}, lowest {confidence.min():.2f}"
    close = (errors <= CLOSE_DEGREES).sum()
    return f"{close:,} of {len(errors):,} within {CLOSE_DEGREES}°, median error {np.median(errors):.1f}°"


def summary(frame: ShapesFrame) -> dict[str, object]:
    result: dict[str, object] = {
        "shapes": len(frame.rotations),
        "answers": frame.solution.used if frame.solution else 0,
        "stop": frame.stop,
        "pose_model": frame.solution.problem.pose_model if frame.solution else None,
        "reflected": int(are_reflections(frame.rotations).sum()),
        "mean_confidence": float(frame.confidence.mean()),
        "least_confident": [frame.scenery.names[k] for k in frame.confidence.argsort()[:5]],
    }
    if frame.errors is not None:
        result["share_within_10_degrees"] = frame.trend[-1]
        result["median_error_degrees"] = float(np.median(frame.errors))
    return result


def outputs(frame: ShapesFrame) -> Iterator[tuple[str, bytes]]:
    """The rotations apply to the files as they are, whether or not the run scrambled them."""
    scenery, n = frame.scenery, len(frame.rotations)
    to_files = frame.solution.problem.to_files if frame.solution else scenery.basis.T
    rotations = to_files @ frame.rotations @ scenery.basis
    degrees = np.degrees(axes_and_angles(frame.rotations)[1])
    numbers = np.column_stack([degrees, frame.confidence, rotations.reshape(n, 9)]).round(9) + 0.0
    header = ["name", "degrees", "confidence", *(f"r{row}{column}" for row in "123" for column in "123")]
    rows = ([name, *row] for name, row in zip(scenery.names, numbers.tolist(), strict=True))
    yield "rotations.csv", csv_bytes(header, rows)
    if frame.parameters.data:
        yield from ((f"aligned/{name}", copy) for name, copy in aligned_copies(scenery.shapes, rotations))


EXPERIMENT = Experiment(ShapesParameters, frames, summary, outputs, pace=1.0)


_RULE = r"v = \sum_j L_{ij} z_j, \quad \ell = \frac{v_{\text{stay}} - v_{\text{rival}}}{s}"
_CHANCE = rf"c = \sigma({LEAD_WEIGHT} \sqrt{{\ell}} + e)"
BEFORE_VOTING = Explanation(
    "No vote has been cast yet. From the next step on, every shape j votes on each turn of shape i; "
    "ℓ is the lead of staying put, as a share of a unanimous vote s. With the log odds e from how the shape "
    "fits the set, it gives the confidence c.",
    (_RULE, _CHANCE),
)


def explain_shape(estimate: ShapeEstimate, number: int, name: str) -> Explanation:
    votes, support = estimate.votes[number], float(estimate.support[number])
    m = len(votes)
    (rival,), (lead,) = best_rivals(votes[None], np.zeros(1, np.intp))
    stay = max(range(-(m // 16), m // 16 + 1), key=lambda state: votes[state])
    turns = {stay: "Stay", rival: "Rival"} | {k: "Other" for k in range(m // 4, m, m // 4) if k != rival}
    degrees = [((state + m // 2 - 1) % m - m // 2 + 1) * 360 / m for state in turns]
    share = float(lead) / support
    clipped = min(max(share, 0), 1)
    fraction = rf"\frac{{{term(votes[stay])} - {term(votes[rival])}}}{{{term(support)}}}"
    worked = rf"\ell = {fraction} = {term(share).strip('()')}"
    if estimate.trusted[number]:
        outcome = "Your answer holds it, so its confidence is 1 whatever they say."
    else:
        outcome = (
            f"The lead ℓ of staying, and log odds e = {estimate.evidence[number]:.2f} from how it fits "
            f"the set, give a confidence of {estimate.confidence[number]:.2f}."
        )
    if lead < 0:
        outcome = f"Turning it by {degrees[1]:.0f}° gets more votes than staying. {outcome}"
    return Explanation(
        f"The other shapes, as they now stand, vote on each of {m} turns of {name}. "
        f"Up to 22.5° counts as staying. {outcome}",
        (_RULE, _CHANCE, worked + rf" \to {term(clipped)}" * (clipped != share)),
        tuple(turns.values()),
        (
            NumberRow("Turn (°)", tuple(np.round(degrees).tolist())),
            NumberRow("Votes v", tuple(votes[list(turns)].tolist())),
        ),
        int(lead < 0),
    )
