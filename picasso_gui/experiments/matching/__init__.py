"""The Matching experiment: landmarks matched through all frames at once, and the explanation of one point."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain

import numpy as np

from picasso_gui.arrays import Ints
from picasso_gui.experiments.base import Experiment, Frame, PathRule, TableUse
from picasso_gui.experiments.explanation import Explanation, NumberRow, term
from picasso_gui.experiments.matching.inputs import MatchingInputs, MatchingParameters, load_inputs
from picasso_gui.experiments.matching.scores import MatchScore, MatchScorer, scored_frames
from picasso_gui.files.landmarks import holds_landmarks, point_tables
from picasso_gui.files.writing import csv_bytes
from picasso_gui.ppm.matching import Matching, matching_stages
from picasso_gui.ppm.matching.confidence import CONFIDENT
from picasso_gui.ppm.matching.pairwise_shape_contexts import Pairwise
from picasso_gui.ppm.solver import Stop


@dataclass(frozen=True, eq=False)
class PairwiseInput:
    """The landmarks and their pairwise matches, which all frames of a run share."""

    inputs: MatchingInputs
    pairwise: Pairwise
    scored: Ints
    """The frames among which every pair is scored."""
    input_score: MatchScore
    given: Ints
    """For each pair of those frames, the point to which each point is matched."""


@dataclass(frozen=True, kw_only=True, eq=False)
class MatchingFrame(Frame):
    problem: PairwiseInput
    stage: Matching | None
    """None in the first frame, which shows the input."""
    score: MatchScore
    trend: tuple[float, ...]
    """The score's rate in each frame so far."""

    @property
    def labels(self) -> list[Ints] | None:
        return self.stage.labels if self.stage else None


def frames(parameters: MatchingParameters) -> Iterator[MatchingFrame]:
    inputs = load_inputs(parameters)
    upright = not (parameters.rotated or parameters.mirrors)
    descriptors = inputs.contexts if parameters.method == "paper" and upright else None
    stages = matching_stages(
        inputs.points,
        parameters.rotated,
        mirrors=parameters.mirrors,
        method=parameters.method,
        descriptors=descriptors,
        seed=parameters.seed,
    )
    start = next(stages)
    scorer = MatchScorer.among(scored_frames(inputs), inputs, start.pairwise)
    problem = PairwiseInput(inputs, start.pairwise, scorer.frames, scorer.score(None), scorer.given)
    n, notes, trend = len(inputs.names), inputs.notes, list[float]()
    if len(problem.scored) < n:
        notes += (
            f"All {n:,} frames are matched; the scores are of {len(problem.scored)} evenly spaced ones.",
        )
    for step, stage in enumerate(chain([None, start], stages), -1):
        score = scorer.score(stage.labels) if stage else problem.input_score
        trend.append(score.rate)
        caption = _caption(problem, step, stage, score.rate)
        found = stage.notes if stage else ()
        yield MatchingFrame(
            caption=caption,
            notes=notes + found,
            problem=problem,
            stage=stage,
            score=score,
            trend=tuple(trend),
        )


def _caption(problem: PairwiseInput, step: int, stage: Matching | None, rate: float) -> str:
    has_truth = problem.inputs.truth is not None
    if stage is None:
        verdict = "matches are wrong" if has_truth else "cycles through three frames are broken"
        return f"{len(problem.inputs.names):,} frames, matched two at a time: {rate:.1%} of {verdict}"
    title = f"Iteration {step}" if step else "Start"
    if stage.phase == "shape":
        title += ", on the shared shape"
    if stage.stop not in (None, Stop.CONVERGED):
        title += f" ({stage.stop})"
    if has_truth:
        verdict = f"{rate:.1%} of matches are wrong, against {problem.input_score.rate:.1%} in the input"
    else:
        verdict = f"{stage.landmarks:,} tracks overrule {rate:.1%} of the input"
    if doubtful := _count_doubtful_frames(stage):
        # The warning comes first, because a narrow window cuts off the end.
        verdict = f"{doubtful:,} of {len(stage.labels):,} frames doubtful or unmatched; {verdict}"
    return f"{title}: {verdict}"


def _count_doubtful_frames(stage: Matching) -> int:
    return int(np.count_nonzero(stage.frame_confidence < CONFIDENT))


def summary(frame: MatchingFrame) -> dict[str, object]:
    problem, stage = frame.problem, frame.stage
    before, after = (
        ("input_mismatch_rate", "mismatch_rate")
        if problem.inputs.truth
        else ("input_broken_cycle_rate", "input_overruled_rate")
    )
    result: dict[str, object] = {
        "frames": len(problem.inputs.names),
        "points": sum(map(len, problem.inputs.points)),
        before: problem.input_score.rate,
    }
    if stage:
        result |= {
            after: frame.score.rate,
            "tracks": stage.landmarks,
            "unmatched_points": sum(int((labels < 0).sum()) for labels in stage.labels),
            "rotated": stage.rotated,
            "steps": len(frame.trend) - 2,
            "stop": stage.stop,
        }
    if stage and stage.confidence:
        labelled = np.concatenate(stage.labels) >= 0
        result |= {
            "mean_confidence": float(np.concatenate(stage.confidence).sum() / max(labelled.sum(), 1)),
            "doubtful_frames": _count_doubtful_frames(stage),
            "mirrored_frames": int(stage.mirrored.sum()),
        }
    return result


def outputs(frame: MatchingFrame) -> Iterator[tuple[str, bytes]]:
    """Points come in the order of the input, whether or not the run shuffled them."""
    inputs, stage = frame.problem.inputs, frame.stage

    def track(number: int, point: int) -> tuple[object, object]:
        if stage is None or (label := int(stage.labels[number][point])) < 0:
            return "", ""
        # The lower limit is there because readers take a confidence of 0 to mean an absent point.
        return label + 1, max(round(float(stage.confidence[number][point]), 3), 0.001) if stage.stop else ""

    rows = (
        (inputs.names[number], int(places[k]) + 1, *inputs.points[number][k].tolist(), *track(number, k))
        for number, places in enumerate(inputs.places if stage else ())
        for k in np.argsort(places)
    )
    yield "tracks.csv", csv_bytes(["frame", "point", "x", "y", "track", "confidence"], rows)
    if stage and stage.stop:
        matched = (np.count_nonzero(labels >= 0) for labels in stage.labels)
        confidence, mirrored = stage.frame_confidence.round(3).tolist(), stage.mirrored.astype(int).tolist()
        table = zip(
            inputs.names, map(len, inputs.points), map(int, matched), confidence, mirrored, strict=True
        )
        yield "frames.csv", csv_bytes(["frame", "points", "matched", "confidence", "mirrored"], table)


_RULE = r"v_k = \sum_{j \ne i} (X_{ij} z_j)_{p,k}"
_TOTAL = r"v_1 + v_2 + \cdots"
_MAX_TRACKS_SHOWN = 5


def input_partners(problem: PairwiseInput, frame: int) -> Ints:
    """Return the input match of each point of `frame` in each scored frame, or −1: (frames, points)."""
    if frame in problem.scored:
        return np.asarray(problem.given[np.searchsorted(problem.scored, frame)])
    return problem.pairwise.match(frame, problem.scored).partners


def explain_point(shown: MatchingFrame, frame: int, point: int, partners: Ints) -> Explanation:
    """Work out the votes on one point's track. `partners` is the result of `input_partners`."""
    inputs, scored, stage = shown.problem.inputs, shown.problem.scored, shown.stage
    subject = f"point {inputs.places[frame][point] + 1} of {inputs.names[frame]}"
    voters = [(j, partner) for j, partner in zip(scored, partners[:, point], strict=True) if partner >= 0]
    if stage is None:
        return Explanation(
            f"The input X matches {subject} to a point in {len(voters):,} other frames j. Once the points "
            "have tracks z, each of those matches is a vote for the track k of the point at its far end.",
            (_RULE,),
        )
    tracks = np.array([stage.labels[j][partner] for j, partner in voters], int)
    votes, own = np.bincount(tracks[tracks >= 0], minlength=stage.landmarks), int(stage.labels[frame][point])
    if not votes.any():
        return Explanation(f"No input match leads from {subject} to a track, so it gets no votes.", (_RULE,))
    leaders = [k for k in np.argsort(-votes, kind="stable")[:_MAX_TRACKS_SHOWN].tolist() if votes[k]]
    if own >= 0 and own not in leaders:
        leaders = [*leaders[: _MAX_TRACKS_SHOWN - 1], own]
    worked, total = own if own >= 0 else leaders[0], int(votes.sum())
    outcome = _outcome(own, wins=votes[worked] == votes.max(), by_shape=stage.phase == "shape")
    if stage.pairwise.refined and stage.phase != "shape":
        outcome += " The solver also weighs each vote by its fit."
    return Explanation(
        f"Each input match X of {subject} votes for the track at its far end. {outcome}",
        (
            _RULE,
            rf"\frac{{v_{{{worked + 1}}}}}{{{_TOTAL}}} = \frac{{{votes[worked]}}}{{{total}}}"
            f" = {term(votes[worked] / total)}",
        ),
        tuple(f"Track {k + 1}" for k in leaders),
        (
            NumberRow("Votes v", tuple(votes[leaders].tolist())),
            NumberRow("Fraction", tuple((votes[leaders] / total).tolist())),
        ),
        leaders.index(worked),
    )


def _outcome(own: int, *, wins: bool, by_shape: bool) -> str:
    place = f"on track {own + 1}" if own >= 0 else "on no track"
    if by_shape:
        verdict = "agree" if wins and own >= 0 else "are overruled"
        return f"This step uses the frames' shared shape instead, and puts it {place}; the votes {verdict}."
    if wins and own >= 0:
        return f"It is {place}, which has the most."
    return f"It is {place}, not on the leader: a frame's points are assigned together, one per track."


EXPERIMENT = Experiment(
    MatchingParameters,
    frames,
    summary,
    outputs,
    pace=0.8,
    opens=(PathRule(lambda info: holds_landmarks(info.path), 70),),
    table=TableUse(point_tables.TABLE, lambda table, roles, _: point_tables.frames_of(table, roles)),
    output_names=lambda _: ("tracks.csv", "frames.csv"),
    default_axis="noise",
    default_measure="mismatch_rate",
    measure_names={
        "input_mismatch_rate": "Mismatch rate of the input",
        "input_broken_cycle_rate": "Fraction of broken cycles in the input",
        "input_overruled_rate": "Fraction of the input overruled",
        "rotated": "Fraction of runs that allow rotation",
    },
    not_measures=("frames", "points"),
)
