import threading

import numpy as np
import pytest
from PySide6.QtCore import Qt

from picasso_gui import progress
from picasso_gui.errors import InputError
from picasso_gui.experiments import experiment_named
from picasso_gui.experiments.comparing import other_methods
from picasso_gui.experiments.search import scenarios
from picasso_gui.experiments.search.parameters import SearchParameters
from picasso_gui.gui.panels.search import ERROR, RANK, SearchPanel

Key = Qt.Key


def opened(user, name, **values):
    user.window.show_panel(name, values)
    user.wait(lambda: user.page and user.page.name == name and user.page.frame)
    return user.page


def labels(page):
    return [chip.words.text() for chip in page.comparison.pins.chips if chip.isVisible()]


def race(page, words):
    menu = page.comparison.race.menu
    menu.aboutToShow.emit()
    next(action for action in menu.actions() if action.text().endswith(words)).trigger()
    return page.comparison.race


def wait_for_line(user, words):
    user.wait(lambda: words in user.page.comparison.race.line.text())


def last_frame(name, parameters):
    return list(experiment_named(name).frames(parameters))[-1]


def test_pins_keep_whole_curves_until_they_are_removed(user):
    page = opened(user, "search", items=300, answers=15)
    first, pins = page.parameters, page.comparison.pins
    user.press(Key.Key_K)
    user.press(Key.Key_K)
    user.type("tau", 0.05)
    user.go_to_end()
    user.click(page.comparison.pin_button)
    user.type("subspaces", 3)
    user.go_to_frame(1)
    user.wait(lambda: labels(page) == ["K = 6, τ = 0.01", "K = 6"])
    assert pins.pins[0].traces[ERROR].tolist() == last_frame("search", first).log.errors
    user.press(Key.Key_D, Qt.KeyboardModifier.ControlModifier)
    assert user.count_pixels(page.panel.errors.canvas, page.theme.colour(3), 60) > 20
    user.click(pins.chips[0].remove)
    assert labels(page) == ["K = 6"] and [each.colour for each in page.comparison.others(ERROR)] == [4]
    user.click(pins.clear_button)
    assert not page.comparison.isVisible() and not page.comparison.others(ERROR)


def test_a_run_pinned_before_its_end_is_finished_in_the_background(user):
    page = opened(user, "search", items=300, answers=400)
    first = page.parameters
    assert not page.player.run.finished
    user.press(Key.Key_K)
    page.form.edit(answers=1)
    user.wait(lambda: labels(page) == ["Answers to localise = 400"])
    assert page.comparison.pins.pins[0].traces[ERROR].tolist() == last_frame("search", first).log.errors


def test_a_pin_is_not_drawn_against_another_measure(user):
    page = opened(user, "search", items=300, strategy="joint", listed=False, answers=3)
    user.go_to_end()
    user.press(Key.Key_K)
    page.form.edit(strategy="bayesian")
    user.go_to_end()
    assert labels(page)[0].startswith("Not drawn")
    assert not page.comparison.others(RANK) and not page.comparison.others(ERROR)


def test_a_rival_keeps_step_and_follows_the_form(user):
    page = opened(user, "search", items=300, answers=15)
    contest = race(page, "Joint search")
    user.wait(lambda: contest.rival.complete)
    frame = user.go_to_frame(3)
    assert page.panel.counts.isVisible() and not page.panel.errors.isVisible()
    ranks = last_frame("search", page.parameters.changed(strategy="joint")).log.ranks
    assert page.comparison.others(RANK)[0].values.tolist() == ranks[:4]
    assert (
        contest.line.text() == f"Bayesian PICASSO: rank {frame.log.ranks[3]}; Joint search: rank {ranks[3]}"
    )
    user.type("subspaces", 4)
    user.go_to_end()
    wait_for_line(user, " wins")
    assert contest.rival.parameters.subspaces == 4
    user.choose("strategy", "joint")
    assert contest.names == ("Joint search", "Bayesian PICASSO")
    user.tick("listed")
    wait_for_line(user, "Only joint search")
    user.click(contest.end_button)
    assert not page.comparison.isVisible()


def test_a_race_for_the_subspace_is_won_by_the_sooner_right_choice(user):
    page = opened(user, "search", items=300, goal="subspace", rho=0)
    race(page, "Distilled PICASSO")
    own, other = user.go_to_end(), last_frame("search", page.parameters.changed(strategy="distilled"))
    wait_for_line(user, f"Bayesian PICASSO wins by {other.answers - own.answers:,} answers")


@pytest.mark.parametrize(("name", "values"), [("matching", {"count": 4, "missing": 0}), ("dixon", {})])
def test_a_rival_has_the_curve_of_a_run_by_itself(user, name, values):
    page = opened(user, name, **values)
    contest = race(page, page.parameters.controls()["method"].names["paper"])
    user.go_to_end()
    user.wait(lambda: contest.rival.complete)
    [measure] = page.panel.traces(page.frame)
    alone = last_frame(name, page.parameters.changed(method="paper"))
    assert page.panel.curve.others(measure)[0].values.tolist() == [100 * share for share in alone.trend]
    wait_for_line(user, measure.template.format(100 * alone.trend[-1]))


def test_a_moving_target_takes_one_path_and_is_judged_over_all_of_it(user):
    page = opened(user, "search", items=300, moves=True, jump=10, duration=20)
    contest = race(page, "Joint search")
    own, other = user.go_to_end(), last_frame("search", contest.rival.parameters)
    assert own.run.path == other.run.path
    for frame in (own, other):
        wait_for_line(user, f"median rank {sorted(frame.log.ranks)[10]}")


def test_a_rival_can_fail_or_be_cancelled_while_the_run_goes_on(user):
    page = opened(user, "ppm", n=50)
    user.go_to_end()

    def endless(_):
        while not threading.Event().wait(0.01):
            progress.report("Working")

    def failing(_):
        raise InputError("Too large.")

    page.comparison.race._frames = endless
    race(page, "Published")
    wait_for_line(user, "Waiting for Published")
    user.click(page.transport.buttons["cancel"])
    wait_for_line(user, "was stopped")
    page.comparison.race._frames = failing
    user.press(Key.Key_R)
    wait_for_line(user, "Published cannot race. Too large.")
    assert user.go_to_end() and not page.error.isVisible()


@pytest.mark.parametrize(
    "values",
    [
        {"rho": 0.3, "gamma": 1.0},
        {"strategy": "joint", "rho": 0.3, "gamma": 1.0},
        {"listed": False},
        {"strategy": "joint", "goal": "subspace", "rho": 0.3},
    ],
)
def test_every_search_rival_has_the_same_items_target_and_answerer(values, monkeypatch):
    made = []
    monkeypatch.setattr(scenarios, "SimulatedAnswerer", lambda *given, **named: made.append((given, named)))
    run = SearchParameters(items=300, **values)
    for parameters in (run, *(SearchPanel.rival(run, dict([choice])) for choice in other_methods(run))):
        assert scenarios.simulation(parameters).unlisted is None
    assert len(made) > 2 and all(each == made[0] for each in made)


@pytest.mark.parametrize(
    ("name", "values", "instance"),
    [
        ("ppm", {"n": 60}, lambda frame: [frame.problem.truth, frame.problem.table]),
        ("shapes", {"count": 3}, lambda frame: [*frame.scenery.clouds, frame.rotations]),
        ("matching", {"count": 4, "missing": 0}, lambda frame: frame.problem.inputs.points),
        ("dixon", {}, lambda frame: [frame.study.scan.images, frame.study.truth]),
    ],
)
def test_the_method_does_not_change_the_instance(name, values, instance):
    experiment = experiment_named(name)
    run = experiment.parameters(seed=5, **values)
    first, *others = (
        instance(next(experiment.frames(each)))
        for each in (run, *(run.changed_by_user(**dict([choice])) for choice in other_methods(run)))
    )
    assert others
    for other in others:
        np.testing.assert_equal(other, first)


def test_a_run_can_be_pinned_before_its_first_frame(user):
    page, started = opened(user, "search", items=300, answers=15), threading.Event()
    frames = page.experiment.frames
    page.player.start(lambda: started.wait(10) and frames(page.parameters))
    user.click(page.comparison.pin_button)
    started.set()
    [pin] = page.comparison.pins.pins
    user.wait(lambda: pin.complete)
    assert np.array_equal(pin.traces[ERROR], SearchPanel.traces(last_frame("search", page.parameters))[ERROR])
