"""The votes that the input matches cast on one point's track."""

import numpy as np

from picasso_gui.arrays import Ints
from picasso_gui.experiments.explanation import Explanation, Row, term
from picasso_gui.experiments.matching import MatchingFrame, Problem

_RULE = r"v_k = \sum_{j \ne i} (X_{ij} z_j)_{p,k}"
_TOTAL = r"v_1 + v_2 + \cdots"
_MOST_TRACKS = 5


def input_partners(problem: Problem, frame: int) -> Ints:
    """(scored frames, most points): where the input matches send each point of `frame`, or −1."""
    if frame in problem.scored:
        return np.asarray(problem.given[np.searchsorted(problem.scored, frame)])
    return problem.pairwise.match(frame, problem.scored).partners


def explain_point(shown: MatchingFrame, frame: int, point: int, partners: Ints) -> Explanation:
    """`partners` is `input_partners` of the frame. Points are numbered as in the exported tracks."""
    footage, scored, stage = shown.problem.footage, shown.problem.scored, shown.stage
    subject = f"point {footage.places[frame][point] + 1} of {footage.names[frame]}"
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
    leaders = [k for k in np.argsort(-votes, kind="stable")[:_MOST_TRACKS].tolist() if votes[k]]
    if own >= 0 and own not in leaders:
        leaders = [*leaders[: _MOST_TRACKS - 1], own]
    worked, total = own if own >= 0 else leaders[0], int(votes.sum())
    return Explanation(
        f"Each input match X of {subject} votes for the track at its far end. "
        + _outcome(own, wins=votes[worked] == votes.max(), by_shape=stage.phase == "shape")
        + " The solver also weighs each vote by its fit."
        * (stage.pairwise.refined and stage.phase != "shape"),
        (
            _RULE,
            rf"\frac{{v_{{{worked + 1}}}}}{{{_TOTAL}}} = \frac{{{votes[worked]}}}{{{total}}}"
            f" = {term(votes[worked] / total)}",
        ),
        tuple(f"Track {k + 1}" for k in leaders),
        (
            Row("Votes v", tuple(votes[leaders].tolist())),
            Row("Share", tuple((votes[leaders] / total).tolist())),
        ),
        leaders.index(worked),
    )


def _outcome(own: int, *, wins: bool, by_shape: bool) -> str:
    place = f"on track {own + 1}" if own >= 0 else "on no track"
    if by_shape:
        verdict = "agree" if wins and own >= 0 else "are overruled"
        return f"This step goes by the frames' shared shape instead and puts it {place}; the votes {verdict}."
    if wins and own >= 0:
        return f"It is {place}, which has the most."
    return f"It is {place}, not on the leader: a frame's points are assigned together, one to a track."
