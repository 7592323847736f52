import numpy as np
import pytest
from scipy.spatial.distance import pdist, squareform
from scipy.stats import spearmanr

from picasso_gui.errors import InputError
from picasso_gui.experiments.drawings import FAMILIES, demo_catalogue, draw
from picasso_gui.search.collection import Collection
from picasso_gui.search.equation_1 import subspace_of


def test_each_family_is_a_subspace_of_rank_four_apart_from_the_others():
    demo = demo_catalogue()
    items = Collection(demo.features, demo.groups)
    assert [subspace_of(items, group).rank for group in range(6)] == [4] * 6
    assert len(set(demo.keys)) == len(demo) == 1200
    distances, kin = squareform(pdist(demo.features)), demo.groups[:, None] == demo.groups
    assert distances[kin].max() < distances[~kin].min()
    assert pdist(demo.features).min() > 0.1


@pytest.mark.parametrize("family", FAMILIES)
def test_every_parameter_shows_in_a_thumbnail_and_acts_smoothly(family):
    def changed(axis, low, high):
        first, second = (draw(family, np.where(np.arange(4) == axis, end, 0.5), 64) for end in (low, high))
        return (np.abs(first.astype(int) - second).max(axis=-1) > 40).mean()

    for axis in range(4):
        assert changed(axis, 0, 1) > 0.02
        assert changed(axis, 0.5, 0.52) < changed(axis, 0, 1) / 5


@pytest.mark.parametrize("family", FAMILIES)
def test_near_features_give_like_pictures(family):
    demo = demo_catalogue()
    members = np.flatnonzero(demo.groups == family)[:40]
    pixels = [demo.picture(item, 24).ravel() for item in members]
    assert spearmanr(pdist(demo.features[members]), pdist(pixels)).statistic > 0.6


def test_any_side_and_any_numbers_are_drawn():
    assert draw("fish", [0, 1, 0, 1], 601).shape == (601, 601, 3)
    assert np.array_equal(draw("fish", [-3, np.inf, 0, 1], 9), draw("fish", [0, 1, 0, 1], 9))
    for family, values in (("cats", [0] * 4), ("fish", [0] * 3), ("fish", [np.nan] * 4)):
        with pytest.raises(InputError, match="four numbers"):
            draw(family, values, 9)
