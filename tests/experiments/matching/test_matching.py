import csv
import io
import json
from itertools import permutations

import numpy as np
import pytest

from picasso_gui.experiments.matching import frames, outputs, summary
from picasso_gui.experiments.matching.parameters import MatchingParameters
from picasso_gui.experiments.results import write_results


def run(**values):
    return list(frames(MatchingParameters(**values)))


@pytest.fixture
def folder(tmp_path):
    """Six frames of the toy house, with rows in the same order."""
    inputs = run(count=6, missing=0, noise=5)[0].problem.inputs
    (tmp_path / "in").mkdir()
    for number, (points, truth) in enumerate(zip(inputs.points, inputs.truth, strict=True)):
        np.savetxt(tmp_path / "in" / f"f{number}.txt", points[truth.argsort()])
    return tmp_path / "in"


def test_the_demo_has_errors_that_ppm_removes():
    result = summary(run()[-1])
    assert result["input_mismatch_rate"] > 0.08
    assert result["mismatch_rate"] < 0.01


def test_mismatches_agree_with_a_plain_count():
    last = run(count=5, clutter=4, missing=0.3, noise=8, method="paper")[-1]

    def pairs(labels, i, j):
        return {p: q for p, a in enumerate(labels[i]) for q, b in enumerate(labels[j]) if a == b >= 0}

    for i, j in permutations(range(5), 2):
        found, true = pairs(last.labels, i, j), pairs(last.problem.inputs.truth, i, j)
        expected = np.mean([found.get(p) != true.get(p) for p in found | true])
        assert last.score.matrix[i, j] == pytest.approx(expected)


def test_without_truth_broken_cycles_are_counted(folder):
    first = run(data=folder, method="paper")[0]
    between = first.problem.pairwise.between
    match = {
        (i, j): between(i, j) if i < j else between(j, i).argsort() for i, j in permutations(range(6), 2)
    }
    broken = [match[j, k][match[i, j]] != match[i, k] for i, j, k in permutations(range(6), 3)]
    assert summary(first)["input_broken_cycle_rate"] == pytest.approx(np.mean(broken))
    assert np.mean(broken) > 0


def test_row_order_is_truth_only_on_request_and_is_then_hidden_from_the_solver(folder):
    assert "mismatch_rate" not in summary(run(data=folder)[-1])
    last = run(data=folder, same_order=True)[-1]
    assert "mismatch_rate" in summary(last)
    assert len({tuple(each) for each in last.problem.inputs.truth}) == 6
    rows = list(csv.DictReader(io.StringIO(dict(outputs(last))["tracks.csv"].decode())))
    written = [(float(row["x"]), float(row["y"])) for row in rows if row["frame"] == "f3"]
    np.testing.assert_array_equal(written, np.loadtxt(folder / "f3.txt"))
    tracks = np.array([row["track"] for row in rows]).reshape(6, 30)
    assert (tracks == tracks[0]).mean() > 0.9


def test_exported_tracks_open_again_as_the_truth(tmp_path):
    parameters = MatchingParameters(count=8, noise=1, missing=0)
    write_results(tmp_path, "matching", parameters, list(frames(parameters))[-1])
    assert json.loads((tmp_path / "summary.json").read_text())["tracks"] == 30
    assert summary(run(data=tmp_path / "tracks.csv")[-1])["mismatch_rate"] == 0


def test_the_published_figures_on_house(data):
    result = summary(run(data=data / "house", same_order=True, method="paper")[-1])
    assert result["input_mismatch_rate"] == pytest.approx(0.1336, abs=0.001)
    assert result["mismatch_rate"] <= 0.033


def test_a_frame_with_fewer_rows_is_not_scored(folder):
    np.savetxt(folder / "f2.txt", np.loadtxt(folder / "f2.txt")[3:])
    last = run(data=folder, same_order=True)[-1]
    assert np.isnan(last.score.matrix[2]).all()
    assert "“f2” has 27 rows" in last.notes[0]


def test_rows_of_nan_keep_the_place_of_absent_points(folder):
    for number, file in enumerate(sorted(folder.iterdir())):
        points = np.loadtxt(file)
        points[3 * number] = np.nan
        np.savetxt(file, points)
    last = run(data=folder, same_order=True)[-1]
    assert sorted(last.problem.inputs.truth[1]) == [0, 1, 2, *range(4, 30)]
    assert summary(last)["mismatch_rate"] < 0.1
    assert b"f1,4," not in dict(outputs(last))["tracks.csv"]


def test_a_mirrored_frame_is_noted_exported_and_matched_on_request(folder, tmp_path):
    np.savetxt(folder / "f2.txt", np.loadtxt(folder / "f2.txt") * [-1, 1])
    last = run(data=folder)[-1]
    assert "frame 3. Turn on “mirrors”" in last.notes[0]
    files = dict(outputs(last))
    tracks, table = (list(csv.DictReader(io.StringIO(files[name].decode()))) for name in files)
    assert [row["mirrored"] for row in table] == list("001000")
    assert {row["confidence"] for row in tracks if row["frame"] == "f2"} == {""}
    shares = [float(row["confidence"]) for row in tracks if row["frame"] == "f0" and row["track"]]
    assert float(table[0]["confidence"]) == pytest.approx(np.mean(shares), abs=0.002)
    (tmp_path / "tracks.csv").write_bytes(files["tracks.csv"])
    assert summary(run(data=tmp_path / "tracks.csv")[0])["points"] == 180
    assert summary(run(data=folder, same_order=True, mirrors=True)[-1])["mismatch_rate"] < 0.1
