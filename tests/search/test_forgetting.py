import numpy as np
import pytest

from picasso_gui.errors import InputError
from picasso_gui.search.answers import DistanceAnswerer
from picasso_gui.search.collection import Collection
from picasso_gui.search.search import Search

FEATURES = np.random.default_rng(0).standard_normal((200, 3))


def answered(search, targets):
    answerer = DistanceAnswerer(FEATURES, 0, careless=0)
    for target in targets:
        answerer.set_target(target)
        search.tell(answerer(search.ask()))
    return search


def test_forgetting_is_a_step_of_the_markov_chain_and_keeps_the_evidence():
    posterior = answered(Search(Collection(FEATURES)), [3] * 8).strategy.posterior
    before, evidence = np.exp(posterior.logs.astype(float)), posterior.log_evidence
    posterior.forget(0.2)
    assert np.exp(posterior.logs) == pytest.approx(before @ (0.8 * np.eye(200) + 0.2 / 200), rel=1e-4)
    assert posterior.log_evidence == pytest.approx(evidence, abs=1e-4)


@pytest.mark.parametrize("listed", [True, False])
def test_a_change_of_mind_is_followed_and_not_taken_for_noise(listed):
    first, second = FEATURES[:, 0].argmin(), FEATURES[:, 0].argmax()
    search = answered(Search(Collection(FEATURES), forget=0.05, listed=listed), [first] * 60 + [second] * 30)
    assert search.best() == [second]
    assert search.fit.error_rate < 0.1
    before = search.item_posterior
    answered(search, [first]).undo()
    assert (search.item_posterior == before).all()


@pytest.mark.parametrize(
    "options", [{"forget": 1}, {"forget": -0.1}, {"forget": 0.1, "strategy": "bayesian"}]
)
def test_impossible_forgetting_is_refused(options):
    with pytest.raises(InputError, match="forget"):
        Search(Collection(FEATURES), **options)
