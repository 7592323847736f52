import numpy as np
import pytest

from benchmarks.search import CHECK_VALUES, choose_subspaces
from picasso_gui import Collection, Search
from picasso_gui.search.algorithms_1_and_2 import comparisons_per_subspace
from picasso_gui.search.answers import SimulatedAnswerer


@pytest.mark.parametrize("pairs", CHECK_VALUES)
@pytest.mark.parametrize("subspaces", [5, 10, 20])
def test_algorithm_2_takes_the_expected_number_of_answers(pairs, subspaces):
    counts, right = choose_subspaces(subspaces, 200, pairs=pairs)
    assert abs(counts.mean() - CHECK_VALUES[pairs][subspaces]) < 3 * counts.std() / np.sqrt(len(counts))
    assert right >= 0.97


def test_algorithm_2_finishes_when_every_subspace_starts_under_tau():
    assert choose_subspaces(200, 3)[1] == 1


def test_theorem_2_1_sets_the_length_of_algorithm_1():
    assert comparisons_per_subspace(10, 0.1, 0.01) == 70
    counts, right = choose_subspaces(10, 5, strategy="distilled")
    assert set(counts) == {700}
    assert right == 1
    assert set(choose_subspaces(4, 5, strategy="distilled", T=3)[0]) == {12}


def test_the_posterior_is_bayes_rule_over_subspaces():
    search = Search(Collection(np.eye(3), ["c", "a", "b"]), "bayesian", rho=0.2)
    search.observe((0, 1), 0)
    search.observe((2, 0), 1)
    expected = np.array([0.2 * 0.5, 0.5 * 0.2, 0.8 * 0.8])
    assert search.subspace_posterior == pytest.approx(expected / expected.sum())


def test_distilled_shuffles_its_candidate_between_the_sides():
    search = Search(Collection(np.eye(3), range(3)), "distilled", T=200)
    sides = []
    for _ in range(200):
        sides.append(search.ask().index(0))
        search.tell(0)
    assert 0.4 < np.mean(sides) < 0.6


def test_the_answerer_follows_equation_1():
    features = np.random.default_rng(0).normal(5, 3, (9, 4))
    answerer = SimulatedAnswerer(Collection(features, np.arange(9) // 3), 0, rho=0.2, gamma=0.7)
    w, p, q = features[:3]
    length = np.linalg.norm(p - q)
    within = 1 / (1 + np.exp(-0.7 * ((p - q) @ w / length - (p @ p - q @ q) / (2 * length))))
    for shown, chance in {(1, 2): within, (1, 3): 0.8, (3, 1): 0.2, (3, 6): 0.5, (3, 4): 0.5}.items():
        assert answerer.probability_of_first(shown) == pytest.approx(chance, rel=1e-4)
    assert np.mean([answerer((1, 3)) for _ in range(1000)]) == pytest.approx(0.2, abs=0.04)
