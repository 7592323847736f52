import numpy as np
import pytest

from benchmarks import joint as cases
from picasso_gui import Collection, InputError, Search
from picasso_gui.search.answer_models import UserBias, families_for
from picasso_gui.search.answers import DistanceAnswerer, SimulatedAnswerer
from picasso_gui.search.fitting import choice_probabilities, fit_triplets
from picasso_gui.search.geometry import TargetDistances, geometry_of

POINTS = np.random.default_rng(0).normal(size=(300, 4))
GROUPS = np.arange(300) % 3
PLAIN, GROUPED = Collection(POINTS), Collection(POINTS, GROUPS)
WIDE = Collection(np.random.default_rng(1).normal(size=(300, 40)), GROUPS)


def by_distance(items, careless=0.1):
    def person(seed):
        return seed, DistanceAnswerer(items.features, seed, careless=careless, seed=seed)

    return items, person


def play(search, answer, count):
    for _ in range(count):
        search.tell(answer(search.ask()))
    return search


def likelihood(kind, sharpness, lapse, target, winner, loser):
    """One pair's likelihood, written out from the definitions."""
    w, p, q = POINTS[[target, winner, loser]]
    near, far = np.linalg.norm(w - p), np.linalg.norm(w - q)
    logit = sharpness * (far - near if kind == "distance" else (far**2 - near**2) / 2 / np.linalg.norm(p - q))
    curve = 0.5 + 0.5 * np.tanh(logit / 2)
    if kind == "distance" and target in (winner, loser):
        curve = target == winner
    if kind != "subspace":
        return lapse / 2 + (1 - lapse) * curve
    inside = GROUPS[winner] == GROUPS[target], GROUPS[loser] == GROUPS[target]
    return [[0.5, lapse / 2], [1 - lapse / 2, 0.005 + 0.99 * curve]][int(inside[0])][int(inside[1])]


def test_the_posterior_is_bayes_rule_over_items_and_models():
    search = play(Search(GROUPED), SimulatedAnswerer(GROUPED, 5), 8)
    pairs = [(shown[chosen], shown[1 - chosen]) for shown, chosen in search.history]
    expected, reported = np.zeros((2, 300))
    for family, model_index in search.strategy.posterior.models:
        is_loose = family.uses_gaps and family.sharpness[model_index, 0] < 2
        factor = 6 if is_loose else 3 if family.kind == "subspace" else 1
        sharpness = family.sharpness[model_index, 0] / family.unit / geometry_of(GROUPED).unit
        for target in range(300):
            terms = [
                likelihood(family.kind, sharpness, family.lapse[model_index, 0], target, *pair)
                for pair in pairs
            ]
            expected[target] += family.weight[model_index] * np.prod(terms) / 300
            reported[target] += factor * family.weight[model_index] * np.prod(terms)
    assert search.strategy.posterior.log_evidence == pytest.approx(np.log(expected.sum() * 2**8), abs=1e-3)
    expected /= expected.sum()
    assert search.strategy.posterior.weights == pytest.approx(expected, rel=2e-3)
    assert search.strategy.uncalibrated_subspaces == pytest.approx(np.bincount(GROUPS, expected), rel=2e-3)
    assert search.best(10) == np.argsort(-reported)[:10].tolist()


@pytest.mark.parametrize("size", [2, 5, 9])
@pytest.mark.parametrize("items", [GROUPED, WIDE])
def test_every_models_chances_sum_to_one(items, size):
    geometry, rows = geometry_of(items), np.random.default_rng(0).integers(300, size=(size + 1, 50))
    for family in families_for(geometry, None):
        chances = choice_probabilities(family, geometry.points[rows[1:]], geometry.points[rows[0]])
        assert chances.sum(axis=0) == pytest.approx(1, abs=1e-4)


def test_the_simulated_grid_answers_follow_equation_1_as_the_search_extends_it():
    shown, geometry = (3, 6, 9, 1, 2), geometry_of(GROUPED)
    answer = SimulatedAnswerer(GROUPED, 0)
    shares = np.bincount([answer(shown) for _ in range(2000)]) / 2000
    family = families_for(geometry, None)[-1]
    expected = choice_probabilities(family, geometry.points[np.array(shown)[:, None]], geometry.points[[0]])[
        :, 1, 0
    ]
    assert shares == pytest.approx(expected, abs=0.06)


def test_more_choices_need_fewer_answers():
    means = [cases.answers_until_shown(by_distance(PLAIN), 25, choices=size).mean() for size in (2, 4, 9)]
    assert 10 > means[0] > means[1] > means[2]
    assert sorted(Search(Collection(POINTS[:3]), choices=9).ask()) == [0, 1, 2]


@pytest.mark.parametrize("items", [PLAIN, WIDE])
def test_a_search_that_runs_on_is_calibrated_and_ranks_the_target_first(items):
    searches = cases.long_searches(by_distance(items), 20)
    assert searches.covered.mean() >= 0.85
    assert searches.first >= 0.95
    assert searches.alarms <= 0.05


def test_a_shown_leader_returns_until_it_is_confirmed():
    case = GROUPED, lambda seed: (seed, SimulatedAnswerer(GROUPED, seed, gamma=1.5, seed=seed))
    assert cases.long_searches(case, 12, answers=90).first >= 0.9


def test_the_user_bias_posterior_matches_importance_sampling():
    geometry, rng = geometry_of(WIDE), np.random.default_rng(0)
    bias, target = UserBias.prior(geometry), geometry.points[[0]]
    biases = target.damped / geometry.damped_deviation + rng.normal(size=(40_000, len(bias.offset)))
    weights = np.ones(len(biases))
    for winner, loser in [(1, 2), (1, 3), (4, 2), (2, 1), (5, 6), (1, 6)]:
        shown = geometry.points[[winner, loser]]
        weights *= 0.06 + 0.88 / (1 + np.exp(2.1 * biases @ (shown.damped[1] - shown.damped[0])))
        bias = bias.update(shown, 0, target)
    shown = geometry.points[1:7]
    utilities = biases @ shown.damped.T
    expected = np.average(utilities, axis=0, weights=weights)
    assert np.abs(expected - utilities.mean(axis=0)).max() > 0.7
    assert -bias.costs(TargetDistances.all_pairs(shown, target))[:, 0] == pytest.approx(expected, abs=0.25)
    deviations = np.sqrt(np.cov(utilities.T, aweights=weights).diagonal())
    assert np.linalg.norm(bias.gap_points(shown), axis=1) == pytest.approx(deviations, abs=0.15)


def test_wrong_first_answers_are_overcome():
    search, answer = Search(GROUPED), SimulatedAnswerer(GROUPED, 7, rho=0.02)
    for _ in range(6):
        search.observe((0, 1), 0)
    assert search.subspace_posterior[1] < 0.3
    assert play(search, answer, 80).best() == [7]


def test_claims_rule_out_what_was_shown_and_nothing_is_shown_twice():
    chances = {}
    for claims in (False, True):
        search = Search(PLAIN, claims=claims)
        search.observe((0, 1), 0)
        chances[claims] = search.item_posterior[0]
    assert chances[False] > 1 / 300 > 100 * chances[True]
    play(search, DistanceAnswerer(POINTS, 0, careless=1), 20)
    assert len({item for shown, _ in search.history for item in shown}) == 42


def test_neither_moves_away_from_what_was_shown_and_skip_changes_only_the_question():
    search = Search(PLAIN)
    skipped = search.ask()
    search.skip()
    shown = search.ask()
    assert not set(skipped) & set(shown)
    assert search.history == []
    assert search.item_posterior == pytest.approx(1 / 300)
    search.neither()
    order = np.linalg.norm(POINTS[:, None] - POINTS[list(shown)], axis=2).min(axis=1).argsort()
    assert search.item_posterior[order[:20]].max() < search.item_posterior[order[-20:]].min() / 3
    assert search.history == [(shown, None)]


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"choices": 4, "claims": True},
        {"listed": False},
        {"strategy": "bayesian"},
        {"strategy": "distilled", "T": 2},
    ],
)
def test_undo_leaves_no_trace(options):
    straight, wavering = Search(GROUPED, **options), Search(GROUPED, **options)
    answer = SimulatedAnswerer(GROUPED, 5, rho=0)
    for step in range(21):
        shown = wavering.ask()
        [wavering.skip, wavering.neither, lambda: wavering.tell(0)][step % 3]()
        wavering.ask()
        wavering.undo()
        assert wavering.ask() == straight.ask() == shown
        chosen = answer(shown)
        for search in (straight, wavering):
            search.skip() if step == 4 else search.neither() if step == 9 else search.tell(chosen)
    assert wavering.history == straight.history
    assert (wavering.estimate == straight.estimate).all()
    assert (wavering.item_posterior == straight.item_posterior).all()
    for _ in range(21):
        wavering.undo()
    with pytest.raises(InputError, match="no answer to undo"):
        wavering.undo()


def test_an_unlisted_target_is_located_more_finely_than_the_items_lie():
    errors, nearest = cases.between_items(3, 200, 8, answers=40)
    assert errors.mean() < nearest.mean() / 2
    point = np.array([0.3, -0.2, 1, 0.5])
    search = play(Search(GROUPED, listed=False), DistanceAnswerer(POINTS, point), 50)
    assert np.linalg.norm(POINTS - point, axis=1).argmin() in search.credible_set()


def test_guessing_is_called_chance():
    assert cases.guessing(PLAIN, 10, 60).alarms >= 0.7


def test_triplets_are_fitted():
    rng = np.random.default_rng(0)
    rows = np.array([rng.choice(300, 3, replace=False) for _ in range(2000)])
    assert fit_triplets(PLAIN, rows).no_better_than_chance
    distances = np.linalg.norm(POINTS[rows[:, 1:]] - POINTS[rows[:, :1]], axis=2)
    for wrong in (0.1, 0.4):
        swap = (distances[:, 0] > distances[:, 1]) ^ (rng.random(2000) < wrong)
        fit = fit_triplets(PLAIN, np.where(swap[:, None], rows[:, [0, 2, 1]], rows))
        assert fit.error_rate == pytest.approx(wrong, abs=0.03)
        assert not fit.no_better_than_chance
    assert not fit_triplets(PLAIN, []).no_better_than_chance
    for bad in ([[0, 1]], [[0, 1, 300]], [[0.5, 1, 2]]):
        with pytest.raises(InputError, match="riplets"):
            fit_triplets(PLAIN, bad)


def test_normalising_is_chosen_by_the_number_of_features():
    assert [Search(items).normalised for items in (PLAIN, WIDE)] == [False, True]
    assert Search(PLAIN, normalise=True).normalised
    assert not Search(WIDE, normalise=False).normalised


def test_real_collections_take_few_answers(data):
    assert cases.answers_until_shown(cases.shoes(), 86).mean() < 8.5
    assert cases.answers_until_shown(cases.cifar(), 25).mean() < 16


@pytest.mark.parametrize("width", [3, 40])
@pytest.mark.parametrize("standardises", [True, False])
def test_features_in_mixed_units_serve_either_answerer(width, standardises):
    rng = np.random.default_rng(width)
    even = rng.normal(size=(250, 3)) @ np.linalg.qr(rng.normal(size=(width, 3)))[0].T
    stored = even / even.std(axis=0) * np.r_[3000, 0.01, np.ones(width - 2)] + 50
    items, seen = Collection(stored), even / even.std(axis=0) if standardises else stored
    for target in range(4):
        search, person = Search(items, seed=target), DistanceAnswerer(seen, target, normalise=False)
        for _ in range(25):
            search.tell(person(search.ask()))
        assert target in search.best(8)
        assert ("standardised" in search.fit.description) == standardises


def test_standardised_distances_are_those_of_z_scores():
    stored = np.random.default_rng(0).normal(size=(30, 4)) * [1e4, 1, 1e-3, 0] + 7
    geometry = geometry_of(Collection(stored))
    scores = (stored[:, :3] - stored[:, :3].mean(axis=0)) / stored[:, :3].std(axis=0)
    found = TargetDistances.all_pairs(geometry.points, geometry.points).weighted_distances(
        geometry.precisions
    )
    assert np.allclose(found, np.linalg.norm(scores[:, None] - scores, axis=2), atol=5e-3)
