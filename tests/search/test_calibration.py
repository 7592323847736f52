from itertools import product

import numpy as np
import pytest

from benchmarks import joint as cases
from picasso_gui import Collection, Search
from picasso_gui.experiments.search.scenarios import synthetic_subspaces
from picasso_gui.experiments.search.views import SearchFrameBuilder
from picasso_gui.search.answers import DistanceAnswerer, SimulatedAnswerer

RNG = np.random.default_rng(0)
GROUPS = np.arange(1200) % 6
FEATURES = RNG.normal(size=(6, 8))[GROUPS] + RNG.normal(size=(1200, 8))
ITEMS = Collection(FEATURES, GROUPS)
OTHER_VIEW = np.column_stack([FEATURES * RNG.uniform(0.2, 1.8, 8), RNG.normal(size=(1200, 12))])


def another_view(seed):
    return seed, DistanceAnswerer(OTHER_VIEW, seed, seed=seed)


@pytest.mark.parametrize(
    "options", [{}, {"claims": True}, {"choices": 5}, {"forget": 0.05}, {"strategy": "bayesian"}]
)
def test_the_set_the_bars_and_the_ellipse_are_of_one_posterior(options):
    search, viewer = Search(ITEMS, **options), SearchFrameBuilder(ITEMS)
    answer = DistanceAnswerer(FEATURES, 2 * FEATURES[GROUPS == 3].mean(axis=0), careless=0)
    ellipses = 0
    for step in range(40):
        shown = search.ask()
        search.neither() if step == 7 else search.tell(answer(shown))
        chances, held, frame = search.item_posterior, search.credible_set(), viewer.frame(search)
        assert chances[held[:-1]].sum() - 1e-9 < 0.9 <= chances[held].sum() + 1e-9
        assert chances[held].min() >= np.delete(chances, held).max()
        assert frame.posterior == pytest.approx(np.bincount(GROUPS, chances), abs=1e-6)
        if frame.joint:
            assert frame.joint.credible == len(held)
            assert search.estimate == pytest.approx(chances @ FEATURES, abs=1e-3)
        if frame.joint and frame.belief:
            inside = frame.subspace == GROUPS
            spread = np.cov(frame.run.layout.flat[inside].T, aweights=chances[inside], ddof=0)
            assert frame.belief.root @ frame.belief.root == pytest.approx(spread, abs=1e-4)
        ellipses += frame.belief is not None
    assert ellipses


def test_reading_the_calibrated_posterior_leaves_the_questions_as_they_are():
    watched, unwatched, (_, answer) = Search(ITEMS), Search(ITEMS), another_view(5)
    for _ in range(45):
        assert watched.ask() == unwatched.ask()
        chosen = answer(watched.ask())
        watched.tell(chosen)
        unwatched.tell(chosen)
        assert watched.item_posterior.sum() == pytest.approx(1)


def test_marginals_under_another_prior_match_a_plain_sum():
    search, (_, answer) = Search(ITEMS), another_view(5)
    for _ in range(15):
        search.tell(answer(search.ask()))
    posterior = search.strategy.posterior
    factors = np.arange(1, len(posterior.models) + 1)
    table = np.exp(posterior.logs.astype(float)) * factors[:, None]
    weights, _, model_weights = posterior.marginals(factors.tolist())
    assert weights == pytest.approx(table.sum(axis=0) / table.sum(), rel=1e-3)
    assert model_weights == pytest.approx(table.sum(axis=1) / table.sum(), rel=1e-3)


def test_asking_about_the_subspace_names_it_sooner_and_as_surely():
    items, answers = synthetic_subspaces(10, 600, 10, 5, 0), {"item": 0, "subspace": 0}
    for goal, seed in product(answers, range(12)):
        search, answer = Search(items, goal=goal, seed=seed), SimulatedAnswerer(items, 50 * seed, seed=seed)
        while search.subspace_posterior.max() < 0.99:
            search.tell(answer(search.ask()))
        assert search.subspace_posterior.argmax() == items.group_index[50 * seed]
        answers[goal] += len(search.history)
    assert answers["subspace"] < 0.8 * answers["item"]


def test_someone_who_sees_differently_is_covered_better_than_by_the_models_alone():
    calibrated, modelled = [], []
    for seed in range(30):
        search, (target, answer) = Search(ITEMS, seed=seed), another_view(seed)
        for _ in range(50):
            search.tell(answer(search.ask()))
        weights = search.strategy.posterior.weights
        calibrated.append(target in search.credible_set())
        modelled.append(weights[weights > weights[target]].sum() < 0.9)
    assert np.mean(modelled) < 0.7
    assert np.mean(calibrated) >= 0.8


def test_guesses_lead_back_to_the_prior():
    searches = cases.guessing(Collection(FEATURES[:100]), 8, 80)
    assert searches.covered[:, -1].mean() >= 0.75
    assert np.median(searches.sizes[:, -1]) >= 80


def test_a_confirmed_target_stands_alone_in_spite_of_errors():
    search, (target, answer) = Search(ITEMS), another_view(0)
    for pair in np.random.default_rng(1).permutation(np.arange(1, 1200))[:80].reshape(-1, 2):
        search.observe(pair, answer(tuple(pair)))
    for rival in search.best(30):
        if rival != target:
            search.observe((target, rival), 0)
    assert search.fit.error_rate > 0.1
    assert search.credible_set() == [target]
