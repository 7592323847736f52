"""A session keeps to the features that it began with. All answers are simulated."""

import numpy as np
import pytest
from PIL import Image

from picasso_gui import InputError, summarise
from picasso_gui.experiments.label import LabelParameters
from picasso_gui.experiments.label_session import Session
from picasso_gui.experiments.label_session.file_format import read_session
from picasso_gui.experiments.label_session.items import parameters_to_resume


@pytest.fixture
def machine(model, monkeypatch, tmp_path):
    """Call it to say whether DINOv2 is there."""

    def having(has_model):
        found = str(model / "model.safetensors") if has_model else None
        monkeypatch.setattr("huggingface_hub.try_to_load_from_cache", lambda *_, **__: found)

    (tmp_path / "photos").mkdir()
    for k, pixels in enumerate(np.random.default_rng(0).integers(256, size=(6, 8, 8, 3), dtype=np.uint8)):
        Image.fromarray(pixels).save(tmp_path / "photos" / f"{k}.png")
    return having


def begin(folder, task, name="a.jsonl"):
    with Session.start(LabelParameters(task=task, data=folder / "photos"), folder / name) as session:
        session.answer("choice", 0)
    return session.path


def kinds(path):
    return [features.kind for features in read_session(path).features]


@pytest.mark.parametrize("task", ["study", "find"])
def test_without_its_model_a_session_goes_on_only_when_told_to(machine, tmp_path, task):
    machine(True)
    path = begin(tmp_path, task)
    machine(False)
    with pytest.raises(InputError, match="set up with DINOv2"):
        Session.resume(path)
    told = parameters_to_resume(read_session(path), LabelParameters(descriptor="plain"), {"descriptor"})
    with Session.open(told, path) as session:
        assert "given on DINOv2" in session.notes[0]
        session.answer("choice", 0)
    Session.open(parameters_to_resume(read_session(path), LabelParameters(), ()), path).close()
    assert kinds(path) == ["dinov2", "plain"]


@pytest.mark.parametrize(("task", "wanted"), [("study", ["plain"]), ("find", ["plain", "dinov2"])])
def test_a_model_that_arrives_improves_a_find_and_leaves_a_study_as_it_is(machine, tmp_path, task, wanted):
    machine(False)
    path = begin(tmp_path, task)
    machine(True)
    with Session.resume(path) as session:
        session.answer("choice", 0)
        assert session.search.items.features.shape[1] == session.log.features[-1].dimensions
    assert kinds(path) == wanted


def test_participants_who_had_different_features_are_named(machine, tmp_path):
    for has_model, name in ((True, "a.jsonl"), (False, "b.jsonl")):
        machine(has_model)
        begin(tmp_path, "study", name)
    (note,) = summarise(tmp_path).notes
    assert note.index("DINOv2") < note.index("a.jsonl") < note.index("colour") < note.index("b.jsonl")
