import numpy as np
import pytest

from picasso_gui.experiments.presets import load_preset
from picasso_gui.experiments.results import run_to_end
from picasso_gui.experiments.search import outputs, summary, trial
from picasso_gui.experiments.search.parameters import SearchParameters
from picasso_gui.experiments.search.scenarios import synthetic_subspaces, target_path
from picasso_gui.search.collection import Collection
from tests.paths import ROOT


def errors(preset, seeds, **changes):
    _, parameters = load_preset(ROOT / f"resources/presets/{preset}.json")
    return np.mean([trial(parameters.changed(seed=seed, **changes))["error_curve"] for seed in seeds], axis=0)


def test_the_error_recovers_after_each_jump_only_with_forgetting():
    following, static = (errors("jumping-target", range(10), **changes) for changes in ({}, {"forget": 0}))
    for jump in (50, 100):
        settled = slice(jump + 25, jump + 50)
        assert following[jump] > 5
        assert following[settled].mean() < 1 < 2 < static[settled].mean()


def test_a_drifting_target_is_followed_more_closely_with_forgetting():
    following, static = (errors("drifting-target", range(5), **changes) for changes in ({}, {"forget": 0}))
    assert following[100:].mean() < 0.8 * static[100:].mean()


def test_the_path_jumps_on_time_and_drifts_as_far_as_asked():
    items = synthetic_subspaces(3, 6000, 4, 1, 0)
    path = list(target_path(items, 5, 900, 0.2, 300, 0))
    assert (len(path), path[0]) == (901, 5)
    assert np.flatnonzero(np.diff(items.group_index[path])).tolist() == [299, 599, 899]
    steps, members = np.diff(items.features[path[:300]], axis=0), items.features[5 % 3 :: 3]
    assert np.sqrt(steps.var(axis=0).sum() / members.var(axis=0).sum()) == pytest.approx(0.2, rel=0.15)
    assert set(target_path(items, 5, 50, 0, None, 0)) == {5}


def test_a_target_among_subspaces_of_one_item_can_only_jump():
    assert target_path(Collection(np.eye(2), [0, 1]), 0, 4, 0.5, 2, 0) == (0, 0, 1, 1, 0)


@pytest.mark.parametrize("strategy", ["joint", "bayesian", "distilled"])
def test_playing_scores_against_the_target_of_the_moment(strategy):
    parameters = SearchParameters(items=300, strategy=strategy, moves=True, jump=12, duration=20)
    frame = run_to_end("search", parameters)
    assert (frame.answers, frame.run.target) == (20, frame.run.path[20])
    assert frame.run.target != frame.run.path[0]
    assert "at answer 12" in frame.caption
    assert summary(frame)["mean_error"] == trial(parameters)["mean_error"]
    assert dict(outputs(frame))["path.csv"].count(b"\n") == 22
