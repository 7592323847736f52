import cmath
import math
import re
from collections import Counter
from itertools import pairwise, product

import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment

from picasso_gui.experiments import compress, dixon, matching, shapes
from picasso_gui.experiments.compress.codes import Decoder
from picasso_gui.experiments.dixon.explanation import boundary_voxel, explain_voxel
from picasso_gui.experiments.drawings import FAMILIES
from picasso_gui.experiments.explanation import format_number, term
from picasso_gui.experiments.matching import scores as matching_scores
from picasso_gui.experiments.matching.explanation import explain_point, input_partners
from picasso_gui.experiments.shapes.explanation import explain_shape
from picasso_gui.ppm.shapes.pair_scores import published_scores, score_pairs


def assert_adds_up(explanation):
    """Work the printed line as on a calculator: all its sides must agree."""
    line = explanation.formula[-1].partition(r"\to")[0].partition(" = ")[2]
    for latex, python in (
        (r" \\cdot 10\^\{(-?\d+)\}", r"e\1"),
        (r"\\frac\{(.*?)\}\{(.*?)\}", r"(\1)/(\2)"),
        (r"\\times|(?=\\cos)", "*"),
        (r"\^\\circ", "*pi/180"),
        (r"\\", ""),
    ):
        line = re.sub(latex, python, line)
    left, right = (eval(side, vars(math).copy()) for side in line.split("="))
    assert left == pytest.approx(right, rel=3e-3, abs=0.02 if "cos" in line else 2e-3)


@pytest.mark.parametrize(
    ("number", "text", "latex"),
    [
        (0.123456, "0.1235", "0.1235"),
        (-0.0, "0", "0"),
        (-2.5, "-2.5", "(-2.5)"),
        (12345.6, "12346", "12346"),
        (3e-7, "3e-7", r"3 \cdot 10^{-7}"),
        (math.inf, "inf", r"\infty"),
    ],
)
def test_table_and_formula_show_the_same_digits(number, text, latex):
    assert (format_number(number), term(number)) == (text, latex)


@pytest.mark.parametrize(("method", "score"), [("best", score_pairs), ("paper", published_scores)])
def test_a_shapes_votes_are_summed_pair_by_pair(method, score):
    start, *frames = shapes.frames(shapes.ShapesParameters(count=7, method=method))
    turns = start.rotations.astype(np.float32)
    scores = score([cloud @ turn.T for cloud, turn in zip(start.scenery.clouds, turns, strict=True)])
    m = scores.states
    blocks = np.fft.irfft(scores.votes, axis=0) * m
    for frame, i in product(frames, range(7)):
        told = explain_shape(frame.estimate, i, "a chair")
        states = np.rint(frame.estimate.angles / math.tau * m).astype(int)
        further = [round(degrees / 360 * m) for degrees in told.rows[0].numbers]
        votes = [sum(blocks[(states[i] + k - states[j]) % m, i, j] for j in range(7)) for k in further]
        assert told.rows[1].numbers == pytest.approx(votes, abs=1e-4)
        lead = (votes[0] - votes[1]) / scores.support[i]
        log_odds = 0.73 * np.clip(lead, 0, 1) ** 0.5 + frame.estimate.evidence[i]
        assert 1 / (1 + np.exp(-log_odds)) == pytest.approx(frame.confidence[i], abs=1e-4)
        assert_adds_up(told)


def test_a_race_does_not_evict_the_runs_scores():
    def problem(method):
        return list(shapes.frames(shapes.ShapesParameters(count=4, method=method)))[-1].solution.problem

    assert problem("best") is [problem("paper"), problem("best")][1]


def votes_told(frame, i, point):
    told = explain_point(frame, i, point, input_partners(frame.problem, i))
    tracks = [int(name.split()[1]) - 1 for name in told.columns]
    return told, dict(zip(tracks, told.rows[0].numbers, strict=True)) if tracks else {}


@pytest.mark.parametrize(("method", "most_scored"), [("best", 120), ("paper", 120), ("paper", 5)])
def test_a_points_votes_are_counted_frame_by_frame(method, most_scored, monkeypatch):
    monkeypatch.setattr(matching_scores, "MOST_SCORED", most_scored)
    _, *frames = matching.frames(matching.MatchingParameters(method=method))
    problem, i = frames[0].problem, 1
    voters = {j: problem.pairwise.between(i, j) for j in problem.scored if j > i}
    back = problem.pairwise.between(0, i).tolist()
    voters[0] = [back.index(p) if p in back else -1 for p in range(len(problem.inputs.points[i]))]
    for frame, point in product(frames, range(len(voters[0]))):
        count = Counter(frame.labels[j][ends[point]] for j, ends in voters.items() if ends[point] >= 0)
        del count[-1]
        told, votes = votes_told(frame, i, point)
        assert votes == {track: count[track] for track in votes}
        assert max(votes.values(), default=0) == max(count.values(), default=0)
        if votes and (own := frame.labels[i][point]) >= 0:
            assert told.columns[told.marked] == f"Track {own + 1}"
            assert told.rows[1].numbers[told.marked] == pytest.approx(count[own] / count.total())


def test_the_papers_next_step_is_a_best_assignment_of_the_votes(monkeypatch):
    monkeypatch.setattr("picasso_gui.experiments.matching.explanation._MAX_TRACKS_SHOWN", 1000)
    _, *frames = matching.frames(matching.MatchingParameters(method="paper", missing=0))
    for (now, then), i in product(pairwise(frames), (0, 9)):
        gains = 1.01 * np.eye(now.stage.landmarks)[now.labels[i]]
        for point, row in enumerate(gains):
            for track, votes in votes_told(now, i, point)[1].items():
                row[track] += votes
        best = gains[linear_sum_assignment(gains, maximize=True)].sum()
        assert gains[range(len(gains)), then.labels[i]].sum() == pytest.approx(best)


def test_a_voxels_jumps_are_summed_neighbour_by_neighbour():
    first, *_, last = dixon.frames(dixon.DixonParameters())
    solved, z = last.solved, 4
    tissue = np.argwhere(solved.problem.tissue[:, :, z])
    for frame in (first, last):
        shown = solved.slice_of(frame.state, z)
        taken = solved.problem.phasor(solved.choice(frame.state))[:, :, z]
        for x, y in [boundary_voxel(shown), *tissue[:: len(tissue) // 40].tolist()]:
            told = explain_voxel(solved, shown, (x, y, z))
            around = [taken[u, v] for u, v in tissue[np.abs(tissue - (x, y)).max(1) == 1]]
            _, phases, jumps = (row.numbers for row in told.rows)
            own = [cmath.rect(1, math.radians(phase)) for phase in phases]
            assert jumps == pytest.approx([sum(abs(p - q) ** 2 for q in around) for p in own], abs=1e-3)
            assert own[told.marked] == pytest.approx(taken[x, y], abs=1e-5)
            assert_adds_up(told)
    voxel = *boundary_voxel(shown), z
    told = explain_voxel(solved, shown, voxel)
    assert told.rows[0].numbers[told.marked] == pytest.approx(100 * solved.truth[voxel], abs=10)
    assert "background" in explain_voxel(solved, shown, (*np.argwhere(~shown.tissue)[0], z)).text


@pytest.mark.parametrize("error", [0, 0.2])
def test_each_bit_follows_bayes_rule(error):
    *_, last = compress.frames(compress.CompressParameters(bits=24, error=error))
    decoder, belief, names = Decoder(0, error), np.full(6, 1 / 6), list(FAMILIES.values())
    topics = Counter()
    for bit, wrong, (_, told) in zip(map(int, last.codes[0]), last.flipped, last.asked, strict=True):
        winner, loser = decoder.question[bit], decoder.question[1 - bit]
        prior, _, posterior = (row.numbers for row in told.rows)
        if asks_family := winner.family != loser.family:
            pair, likelihood = [winner.family, loser.family], np.full(6, 0.5)
            assert told.columns[:2] == tuple(names[k] for k in pair)
            assert prior[:2] == pytest.approx(belief[pair])
            likelihood[pair] = 1 - error, error
            belief = belief * likelihood / (belief @ likelihood)
            assert posterior[:2] == pytest.approx(belief[pair])
        else:
            assert told.columns[0].startswith("above") == (winner.values > loser.values)
            assert posterior == pytest.approx((1 - error, error))
        assert ("wrongly" in told.text) == wrong
        assert_adds_up(told)
        topics[asks_family] += 1
        decoder.tell(bit)
    assert len(topics) == 2
