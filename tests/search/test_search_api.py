import numpy as np
import pytest

from picasso_gui import Collection, InputError, Search
from picasso_gui.search.answers import SimulatedAnswerer

POINTS = np.random.default_rng(0).normal(size=(120, 4))
GROUPS = np.arange(120) % 3


def play(items, target, answers=70, **options):
    search, answerer = Search(items, **options), SimulatedAnswerer(items, target, rho=0.02, seed=1)
    for _ in range(answers):
        shown = search.ask()
        assert shown == search.ask()
        assert len(set(shown)) == 2
        search.tell(answerer(shown))
    return search


AWKWARD = {
    "no groups": (POINTS, None),
    "one group": (POINTS, ["only"] * 120),
    "words": (POINTS, np.array(["b", "a", "c"], object)[GROUPS]),
    "tiny": (POINTS * 1e-150, GROUPS),
    "huge": (POINTS * 1e150, GROUPS),
    "far from zero": (POINTS + 1e9, GROUPS),
    "half precision": ((POINTS * 5000).astype(np.float16), GROUPS),
    "bytes": ((POINTS * 30 + 128).astype(np.uint8), GROUPS),
    "on a line": (np.arange(6)[:, None] * [1, 2, 3], None),
    "wide": (POINTS.reshape(12, 40), None),
    "duplicates": (np.tile(POINTS[:10], (12, 1)), None),
    "all but one alike": (np.pad(np.ones((1, 600)), ((0, 2999), (0, 0))), None),
    "all alike": (np.ones((5, 3)), None),
    "groups of one": (POINTS[:4], range(4)),
    "two items": (POINTS[:2], None),
}


@pytest.mark.parametrize("strategy", ["joint", "bayesian"])
@pytest.mark.parametrize("case", AWKWARD)
def test_the_target_is_found_in_awkward_collections(case, strategy):
    items = Collection(*AWKWARD[case])
    search = play(items, 0, strategy=strategy)
    assert (items.features[search.best()[0]] == items.features[0]).all()
    assert np.isfinite(search.estimate).all()
    assert search.subspace_posterior.sum() == pytest.approx(1)
    assert sorted(search.best(10**6)) == list(range(len(items)))


@pytest.mark.parametrize("options", [{"choices": 9, "claims": True}, {"listed": False}, {"normalise": True}])
@pytest.mark.parametrize("case", AWKWARD)
def test_every_mode_stays_finite_in_awkward_collections(case, options):
    search = Search(Collection(*AWKWARD[case]), **options)
    for respond in [search.neither, search.skip] + [lambda: search.tell(1)] * 5:
        assert len(set(search.ask())) == min(options.get("choices", 2), len(search.items))
        respond()
    assert np.isfinite([*search.estimate, *search.item_posterior, search.fit.error_rate]).all()
    assert search.credible_set()


def test_the_estimate_is_in_the_units_of_the_features():
    items = Collection(100 + 7 * POINTS, GROUPS)
    assert Search(items).estimate == pytest.approx(items.features.mean(0))
    assert np.linalg.norm(play(items, 5).estimate - items.features[5]) < 4


@pytest.mark.parametrize("options", [{}, {"strategy": "bayesian"}, {"strategy": "distilled", "T": 8}])
def test_a_replay_does_not_need_the_seed(options):
    items = Collection(POINTS, GROUPS)
    original, replay = play(items, 7, **options), Search(items, seed=99, **options)
    for answer in original.history:
        replay.observe(*answer)
    assert replay.best(20) == original.best(20)
    assert play(items, 7, **options).history == original.history


def test_answers_within_a_subspace_count_once_it_is_chosen():
    items, within, across = Collection(POINTS, GROUPS), [(0, 3), (6, 9)], [(0, 1), (0, 2)] * 4
    rankings = []
    for answers in (within + across, across + within, across):
        search = Search(items, "bayesian")
        for shown in answers:
            search.observe(shown, 0)
        rankings.append(search.best(10))
    assert rankings[0] == rankings[1] != rankings[2]


def test_contradictions_under_noiseless_assumptions_stay_finite():
    search = Search(Collection(POINTS, GROUPS), "bayesian", rho=0, gamma=1e9)
    for shown in [(0, 1), (0, 2), (1, 0), (2, 0), (0, 3), (3, 0), (6, 9), (9, 6)] * 3:
        search.observe(shown, 0)
    assert np.isfinite(search.estimate).all()
    assert np.isfinite(search.subspace_posterior).all()


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("strategy", "best"), ("rho", 0.5), ("rho", "low"), ("gamma", 0), ("gamma", np.nan), ("tau", 0),
        ("T", 0), ("delta", 1), ("pairs", "all"), ("localiser", "x"), ("seed", -1), ("choices", 1),
        ("choices", 10), ("choices", 2.5), ("normalise", "yes"), ("listed", None), ("claims", "no"),
    ],
)  # fmt: skip
def test_a_bad_option_is_named(name, value):
    with pytest.raises(InputError, match=name):
        Search(Collection(POINTS), **{name: value})


def test_misuse_is_explained_and_leaves_the_question_open():
    search = Search(Collection(POINTS))
    with pytest.raises(InputError, match="ask"):
        search.tell(0)
    shown = search.ask()
    for chosen in (2, -1, 0.5, None):
        with pytest.raises(InputError, match="position"):
            search.tell(chosen)
    for items in ((1, 1), (1,), (1, 120)):
        with pytest.raises(InputError, match="item"):
            search.observe(items, 0)
    assert (search.ask(), search.history) == (shown, [])


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (([1, 2, 3],), "table"),
        (([[1, 2]],), "at least 2"),
        (([[1, 2], [3]],), "differ in length"),
        (([["a"], ["b"]],), "real numbers"),
        (([[1, 2], [3, np.nan]],), "Feature 1 of item 1"),
        ((POINTS, [1, 2]), "one label each"),
        ((POINTS[:2], [1, None]), "missing"),
        ((POINTS[:2], [1, np.nan]), "missing"),
        ((POINTS, None, ["a"]), "names"),
    ],
)
def test_a_bad_collection_is_explained(arguments, words):
    with pytest.raises(InputError, match=words):
        Collection(*arguments)


def test_features_are_not_copied():
    assert Collection(POINTS).features is POINTS
