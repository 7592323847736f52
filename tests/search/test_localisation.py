import numpy as np
import pytest

from benchmarks.search import answers_until_first, localise
from picasso_gui import Collection, Search, load_collection
from picasso_gui.search.particle_filter import GaussianPrior, ParticleFilter


@pytest.mark.parametrize("sharpness", [2, 60])
def test_particles_match_the_posterior_on_a_grid(sharpness):
    rng = np.random.default_rng(1)
    variances = np.array([1.0, 0.3])
    particles = ParticleFilter(GaussianPrior(variances), rng)
    grid = np.stack(np.meshgrid(*[np.linspace(-4, 4, 400)] * 2), -1).reshape(-1, 2)
    logs = -0.5 * (grid**2 / variances).sum(1)
    for _ in range(12):
        slope = sharpness * rng.normal(size=2)
        offset = slope @ [1.5, -0.5] - sharpness * rng.uniform(0, 0.3)
        particles.observe(slope, offset)
        logs -= np.logaddexp(0, offset - grid @ slope)
    weights = np.exp(logs - logs.max())
    deviations = np.sqrt(np.diag(np.cov(grid.T, aweights=weights)))
    assert (np.abs(particles.mean - np.average(grid, 0, weights)) < 0.15 * deviations).all()
    assert np.sqrt(np.diag(particles.covariance)) == pytest.approx(deviations, rel=0.1)


def test_mcmv_has_its_authors_error_and_an_honest_ellipse():
    errors, covered, _ = localise(60)
    assert errors.mean() < 0.036 + 2 * errors.std() / np.sqrt(60)
    assert 0.8 <= covered < 1


def test_chosen_pairs_beat_random_ones():
    random = localise(8, "random")[0].mean()
    for criterion in ("epmv", "infogain"):
        assert localise(8, criterion)[0].mean() < random / 2


def test_items_are_ranked_by_their_exact_likelihood_in_all_features():
    features = np.random.default_rng(2).normal(size=(80, 40))
    search, logs = Search(Collection(features), "bayesian", gamma=0.8), np.zeros(80)
    for _ in range(15):
        p, q = features[list(search.ask())]
        search.tell(0)
        gap = ((features - q) ** 2).sum(1) - ((features - p) ** 2).sum(1)
        logs -= np.logaddexp(0, -0.8 * gap / (2 * np.linalg.norm(p - q)))
    assert search.best(10) == list(np.argsort(-logs)[:10])


def test_targets_are_found_among_network_features(data):
    items = load_collection(data / "cifar10" / "features.npz")
    assert sum(answers_until_first(items, seed, most=90) is not None for seed in range(20)) >= 18
