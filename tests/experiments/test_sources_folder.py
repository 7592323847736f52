import numpy as np

from picasso_gui.experiments.sources import ItemsParameters, collection_for


def test_a_folder_follows_its_features_file_and_nothing_else(tmp_path):
    parameters = ItemsParameters(data=tmp_path)
    for features in np.random.default_rng(0).normal(size=(2, 6, 3)):
        np.savez(tmp_path / "features.npz", features=features)
        items = collection_for(parameters)[1]
        np.testing.assert_allclose(items.features, features, rtol=1e-6)
    (tmp_path / "session.jsonl").write_text("{}")
    assert collection_for(parameters)[1] is items
