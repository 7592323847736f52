import pytest

from picasso_gui.experiments import experiment_named
from picasso_gui.experiments.figures import FIGURES
from picasso_gui.experiments.sweep import trial_parameters


def played_and_lean(panel, values):
    experiment = experiment_named(panel)
    parameters = experiment.parameters.checked(values)
    *_, last = experiment.frames(parameters)
    summary, lean = experiment.summary(last), experiment.trial(parameters)
    numbers = {name: value for name, value in lean.items() if not name.endswith("_curve")}
    assert numbers == {name: summary[name] for name in numbers}
    return last, lean


@pytest.mark.parametrize("name", FIGURES)
def test_a_trial_opened_in_its_panel_gives_the_sweeps_numbers(name):
    sweep = FIGURES[name].parameters
    if name == "localisation":
        sweep = sweep.changed(base=sweep.base | {"answers": 8})
    cell = (sweep.shape[1] // 3, min(sweep.shape[2] - 1, 2))
    for method in range(len(sweep.methods)):
        last, lean = played_and_lean(sweep.panel, trial_parameters(sweep, method, cell, 1))
        assert set(sweep.measures) <= set(lean)
        if sweep.panel == "search":
            assert lean["right_subspace_curve"] == [one == last.run.target_group for one in last.log.leaders]
            assert lean.get("error_curve", last.log.errors) == last.log.errors


@pytest.mark.parametrize(
    ("panel", "values"),
    [
        ("search", {"strategy": "joint", "items": 300, "choices": 3}),
        ("search", {"strategy": "joint", "items": 300, "limit": 2}),
        ("search", {"strategy": "joint", "items": 300, "listed": False, "answers": 6}),
        ("search", {"strategy": "distilled", "comparisons": 1, "rho": 0.4, "answers": 5}),
        ("search", {"limit": 3}),
        ("ppm", {"n": 100, "pi0": 0.17}),
        ("ppm", {"n": 100, "method": "power"}),
    ],
)
def test_other_runs_give_the_same_numbers_too(panel, values):
    for seed in range(3):
        played_and_lean(panel, values | {"seed": seed})


@pytest.mark.parametrize("strategy", ["bayesian", "joint"])
def test_a_subspace_is_chosen_when_it_first_reaches_the_threshold(strategy):
    experiment = experiment_named("search")
    parameters = experiment.parameters(goal="subspace", strategy=strategy, tau=0.05, items=60)
    *before, last = experiment.frames(parameters)
    assert max(frame.posterior.max() for frame in before) < 0.95 <= last.posterior.max()
    assert not last.claimed and "chose the right subspace" in last.caption
