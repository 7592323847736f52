import csv
import json

import numpy as np
import pytest

from picasso_gui.experiments.parameters import ParameterError
from picasso_gui.experiments.search import EXPERIMENT
from picasso_gui.experiments.search.scenarios import synthetic_subspaces


def run(**values):
    return list(EXPERIMENT.frames(EXPERIMENT.parameters.checked(values)))


def test_the_demo_settles_then_shrinks_onto_the_target():
    frames = run()
    result = json.loads(json.dumps(EXPERIMENT.summary(frames[-1]), allow_nan=False))
    assert result["found"]
    assert result["best"] == result["target"]
    assert result["subspace_answers"] < 6 * EXPERIMENT.pace
    areas = [np.linalg.det(frame.belief.root) for frame in frames if frame.belief]
    assert areas[-1] < areas[0] / 20
    rows = list(csv.DictReader(dict(EXPERIMENT.outputs(frames[9]))["answers.csv"].decode().splitlines()))
    assert [int(row["winner"]) for row in rows] == [frame.shown[frame.chosen] for frame in frames[1:10]]


def test_synthetic_subspaces_have_the_rank_asked_for():
    items = synthetic_subspaces(4, 202, 9, 3, 0)
    assert [np.linalg.matrix_rank(items.features[members]) for members in items.members] == [3] * 4
    assert np.linalg.matrix_rank(items.features) == 9


def test_in_a_flat_subspace_the_line_is_the_perpendicular_bisector():
    for frame in run(subspaces=1, rank=2, answers=10)[1:]:
        p, q = frame.run.layout.flat[[frame.shown[frame.chosen], frame.shown[1 - frame.chosen]]]
        normal = (p - q) / np.linalg.norm(p - q)
        assert frame.belief.bisector == pytest.approx([*normal, normal @ (p + q) / 2], abs=1e-4)


def test_the_drawn_ellipse_holds_the_drawn_target_nine_times_in_ten():
    inside = []
    for seed in range(100):
        last = run(subspaces=1, items=300, answers=12, seed=seed)[-1]
        miss = last.run.layout.flat[last.run.target] - last.belief.mean
        edge = last.belief.ellipse(0.9)[0] - last.belief.mean
        radii = np.linalg.norm(np.linalg.solve(last.belief.root, np.column_stack([miss, edge])), axis=0)
        inside.append(radii[0] < radii[1])
    assert 0.82 <= np.mean(inside) <= 0.97


def test_a_random_answerer_misleads_the_search_and_the_caption_says_so():
    ends = [run(true_rho=0.5, answers=1, seed=seed)[-1] for seed in range(8)]
    wrong = [end for end in ends if end.subspace != end.run.target_group]
    assert len(wrong) >= 4
    assert all("wrong subspace" in end.caption for end in wrong)


@pytest.mark.parametrize(
    ("values", "stop"),
    [({"limit": 3}, "most answers"), ({"items": 6}, "single point"), ({"dimensions": 1}, "all answers")],
)
def test_a_run_says_why_it_stopped(values, stop):
    assert stop in run(**values)[-1].stop


@pytest.mark.parametrize("values", [{"rank": 11}, {"items": 5}, {"target": 3000}, {"rho": 0.5}])
def test_impossible_parameters_are_named(values):
    with pytest.raises(ParameterError) as refusal:
        run(**values)
    assert refusal.value.name in values


def test_a_file_is_read_again_only_when_it_changes(tmp_path):
    path = tmp_path / "features.npy"
    np.save(path, np.eye(5))
    assert run(data=path, answers=1)[0].run.items is run(data=path, answers=1, rho=0.2)[0].run.items
    np.save(path, np.eye(7))
    assert len(run(data=path, answers=1)[0].run.items) == 7
