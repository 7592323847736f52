import hashlib
import http.server
import subprocess
import sys
import threading

import numpy as np
import pytest
from huggingface_hub import constants

from picasso_gui import InputError, load_collection, progress
from picasso_gui.experiments.sources import ItemsParameters, catalogue_for, collection_for, wants_model
from picasso_gui.files import cache
from picasso_gui.files.collections import collection_of, embedding, open_catalogue
from picasso_gui.files.collections.dinov2 import REVISION, download_model, find_model
from picasso_gui.files.collections.embedding import cluster


def unit(rows):
    rows = rows.astype(float)
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def neighbour_accuracy(items):
    centred = unit(items.features - items.features.mean(axis=0))
    nearest = np.argsort(-centred @ centred.T)[:, 1:11]
    votes = [np.bincount(row).argmax() for row in items.group_index[nearest]]
    return np.mean(votes == items.group_index)


@pytest.fixture
def stack(tmp_path):
    def save(count, side=16):
        images = [np.random.default_rng(k).integers(256, size=(side, side, 3)) for k in range(count)]
        np.save(path := tmp_path / f"stack{count}.npy", np.uint8(images))
        return path

    return save


@pytest.fixture
def embedded(monkeypatch):
    """Stands in for the network, and lists the side of each picture that it is given."""
    sides = []

    def network(pixels):
        sides.extend([pixels.shape[1]] * len(pixels))
        return pixels[:, 0, :, 0] / 255

    monkeypatch.setattr(embedding, "Dinov2", lambda *_: network)
    return sides


@pytest.fixture
def weights(tmp_path):
    (tmp_path / "model.safetensors").write_bytes(b"some weights")
    return tmp_path


def test_features_match_the_reference_implementation(data, model):
    catalogue = open_catalogue(data / "cifar10/images.npz").subset(range(0, 5000, 125))
    with np.load(data / "cifar10/features.npz") as stored:
        reference = stored["features"][::125]
    found = collection_of(catalogue, model=model).features
    assert (unit(found) * unit(reference)).sum(axis=1).min() > 0.9999
    assert np.abs(found - reference).max() < 0.1


def test_a_few_photos_are_told_apart_at_the_fine_size(data, model):
    catalogue = open_catalogue(data / "flowers")
    some = [
        item for group in ("roses", "sunflowers") for item in np.flatnonzero(catalogue.groups == group)[:5]
    ]
    items = collection_of(catalogue.subset(some))
    centred = unit(items.features - items.features.mean(axis=0))
    assert np.mean(items.groups[np.argsort(-centred @ centred.T)[:, 1]] == items.groups) >= 0.9
    assert items.notes == ("1 file not read: LICENSE.txt.",)


def test_with_no_model_the_plain_descriptor_is_used_and_named(data, no_model):
    parameters = ItemsParameters(data=data / "flowers")
    catalogue, items = collection_for(parameters)
    assert items.group_names == ["daisy", "dandelion", "roses", "sunflowers", "tulips"]
    assert neighbour_accuracy(items) > 0.45
    assert "weaker" in catalogue.notes[-1]
    assert wants_model(catalogue, parameters)
    assert not wants_model(catalogue, parameters.changed(descriptor="plain"))
    assert collection_for(parameters.changed(seed=1))[1] is items
    with pytest.raises(InputError, match="not on this machine"):
        collection_for(parameters.changed(descriptor="dinov2"))


def test_a_source_is_opened_again_when_it_changes(stack):
    parameters = ItemsParameters(data=stack(3))
    assert catalogue_for(parameters) is catalogue_for(parameters)
    stack(4).replace(parameters.data)
    assert len(catalogue_for(parameters)) == 4


def test_clusters_follow_the_true_classes(data):
    with np.load(data / "cifar10/features.npz") as stored:
        groups, labels = cluster(stored["features"].astype(np.float32)), stored["labels"]
    assert sum(np.bincount(labels[groups == group]).max() for group in set(groups)) / len(labels) > 0.8


def test_only_what_is_new_is_embedded_and_the_size_stays(stack, embedded, weights, monkeypatch):
    monkeypatch.setattr(embedding, "_MAX_FINE_PICTURES", 10)
    before = load_collection(stack(9, side=140), model=weights).features
    assert np.array_equal(load_collection(stack(12, side=140), model=weights).features[:9], before)
    assert embedded == [224] * 12
    load_collection(stack(30, side=140), model=weights)
    load_collection(stack(3, side=32), model=weights)
    assert embedded[12:] == [98] * 33
    (weights / "model.safetensors").write_bytes(b"other weights")
    load_collection(stack(3, side=32), model=weights)
    assert len(embedded) == 48


def test_a_cancelled_run_keeps_its_work(stack, embedded, weights):
    def cancel(activity, fraction_done):
        if activity.startswith("Embedding") and fraction_done > 0.3:
            raise progress.Cancelled

    path = stack(600)
    with pytest.raises(progress.Cancelled), progress.watched_by(cancel):
        load_collection(path, model=weights)
    assert 180 < len(embedded) < 600
    assert len(load_collection(path, model=weights)) == len(embedded) == 600


def test_two_processes_share_the_cache(stack):
    script = "import sys, picasso_gui; picasso_gui.load_collection(sys.argv[1], descriptor='plain')"
    path = stack(300)
    processes = [subprocess.Popen([sys.executable, "-c", script, path]) for _ in range(2)]
    assert [process.wait() for process in processes] == [0, 0]
    assert len(cache.read_records("plain 1 48", open_catalogue(path).keys)) == 300


def test_a_wrong_model_folder_is_explained(stack, weights):
    with pytest.raises(InputError, match=r"no model\.safetensors in"):
        load_collection(stack(2), model=weights / "absent")
    with pytest.raises(InputError, match="not the weights of DINOv2"):
        load_collection(stack(2), model=weights)


class Hub(http.server.BaseHTTPRequestHandler):
    content = bytes(2**21)

    def do_HEAD(self):
        self.server.requests.append(self.path)
        self.send_response(self.server.status)
        self.send_header("X-Repo-Commit", REVISION)
        self.send_header("ETag", hashlib.sha256(self.content).hexdigest())
        self.send_header("Content-Length", len(self.content))
        self.end_headers()

    def do_GET(self):
        self.do_HEAD()
        self.wfile.write(self.content[: 2**20])
        self.server.flowing.wait(10)
        self.wfile.write(self.content[2**20 :])

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(no_model, monkeypatch):
    """A local stand-in for huggingface.co, which stalls halfway until `flowing` is set."""
    with http.server.HTTPServer(("127.0.0.1", 0), Hub) as server:
        server.requests, server.status, server.flowing = [], 200, threading.Event()
        address = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(constants, "ENDPOINT", address)
        monkeypatch.setattr(
            constants, "HUGGINGFACE_CO_URL_TEMPLATE", address + "/{repo_id}/resolve/{revision}/{filename}"
        )
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.flowing.set()
        server.shutdown()


def test_nothing_is_fetched_without_consent(hub, stack, embedded):
    assert "weaker" in load_collection(stack(3)).notes[0]
    assert hub.requests == []
    hub.flowing.set()
    assert load_collection(stack(3), download=True).notes == ()
    assert find_model().read_bytes() == Hub.content
    assert f"/facebook/dinov2-small/resolve/{REVISION}/model.safetensors" in hub.requests


def test_a_stalled_download_can_be_cancelled_and_begun_again(hub):
    def cancel(activity, fraction_done):
        if fraction_done:
            raise progress.Cancelled

    with pytest.raises(progress.Cancelled), progress.watched_by(cancel):
        download_model()
    assert find_model() is None
    hub.flowing.set()
    assert download_model().read_bytes() == Hub.content


def test_a_failed_download_says_what_to_do(hub):
    hub.status = 404
    with pytest.raises(InputError, match=r"Could not download.*model folder"):
        download_model()
