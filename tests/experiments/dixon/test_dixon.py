import json

import nibabel
import numpy as np
import pytest
from scipy.io import loadmat

from picasso_gui.cli import main
from picasso_gui.experiments import dixon_phantom
from picasso_gui.experiments.dixon import frames
from picasso_gui.experiments.dixon.parameters import DixonEdit, DixonParameters
from picasso_gui.experiments.parameters import ParameterError
from picasso_gui.experiments.presets import load_preset
from picasso_gui.ppm.dixon import DixonProblem
from tests.paths import RELEASED

SWAP, REVERSE, ARM = (
    DixonEdit(action="swap"),
    DixonEdit(action="reverse"),
    DixonEdit(action="flip", voxel=(82, 17, 4)),
)


def result(**values):
    return list(frames(DixonParameters.checked(values)))[-1]


def test_the_default_solves_the_phantom_and_the_paper_does_not():
    assert result().state.swapped < 0.001
    assert result(method="paper").state.swapped > 0.01


def test_playback_keeps_the_early_steps_and_the_last():
    last = result(method="paper")
    numbers = [step.number for step in last.solved.steps]
    assert numbers[:2] == [1, 2]
    assert numbers == sorted(set(numbers))
    assert last.solved.steps[-1].stop


def test_edits_reuse_the_solution(monkeypatch):
    solved = result()
    monkeypatch.setattr(DixonProblem, "settle", None)
    assert result(edits=[SWAP]).state.swapped > 0.8
    np.testing.assert_array_equal(result(edits=[SWAP, SWAP], export_as="npz").state.bits, solved.state.bits)
    changed = solved.solved.choice(result(edits=[ARM]).state) != solved.solved.choice(solved.state)
    assert changed[ARM.voxel]
    assert not changed[:, 35:].any()


def test_a_second_click_flips_the_same_region_back(data):
    scan = data / "dixon/ismrm2012_17_shoulder.mat"
    solved = result(data=scan).state.bits
    for voxel in ((6, 29, 2), (50, 50, 2), (30, 80, 2)):
        click = DixonEdit(action="flip", voxel=voxel)
        np.testing.assert_array_equal(result(data=scan, edits=[click, click]).state.bits, solved)


def test_reversing_mends_a_scan_with_the_other_precession(tmp_path):
    images, truth = dixon_phantom.phantom(dixon_phantom.ECHO_TIMES, 1.5, 100, 0.02, 1)
    np.savez(
        path := tmp_path / "a.npz", images=images.conj(), TE=dixon_phantom.ECHO_TIMES, field_strength=1.5
    )
    frame = result(data=path, first_echo=1, edits=[SWAP, REVERSE])
    assert np.nanmedian(abs(frame.solved.slice_of(frame.state, 3).fat_fraction - truth[..., 3])) < 0.05


def saved(tmp_path, **facts):
    """A scan with the other sign of phase, and its true fat fraction."""
    times = dixon_phantom.echo_train(4)
    images, truth = dixon_phantom.phantom(times, 1.5, 100, 0.01, 1, r2star=60)
    np.savez(
        path := tmp_path / "a.npz", images=images[:, :, 3:4].conj(), TE=times, field_strength=1.5, **facts
    )
    return path, truth[..., 3]


def error(frame, truth):
    return np.nanmedian(abs(frame.solved.slice_of(frame.state, 0).fat_fraction - truth))


def test_an_unstated_sign_is_inferred_and_can_be_reversed(tmp_path):
    path, truth = saved(tmp_path)
    frame = result(data=path)
    assert error(frame, truth) < 0.02
    assert "images are conjugated" in " ".join(frame.notes)
    assert "doubtful" not in frame.caption
    frame = result(data=path, edits=[REVERSE])
    assert error(frame, truth) > 0.5
    assert frame.doubtful > 0.9
    assert f"{frame.doubtful:.0%} is doubtful" in frame.caption


def test_a_stated_sign_is_obeyed(tmp_path):
    path, truth = saved(tmp_path, PrecessionIsClockwise=-1)
    frame = result(data=path)
    assert error(frame, truth) < 0.02
    assert "sign" not in " ".join(frame.notes)


def test_a_preset_that_names_its_echoes_uses_them_as_stored(tmp_path):
    path, truth = saved(tmp_path)
    _, old = load_preset(RELEASED / "presets/dixon-v1.json")
    frame = result(**dict(old) | {"data": path})
    assert frame.solved.scan.echo_times == dixon_phantom.ECHO_TIMES[:2]
    assert error(frame, truth) > 0.5
    assert "supports the other sign" in " ".join(frame.notes)


def test_the_field_decay_and_confidence_are_exported(tmp_path):
    path, truth = saved(tmp_path)
    out = tmp_path / "out"
    assert main(["run", "dixon", "--data", str(path), "--out", str(out)]) == 0
    field, r2star, confidence = (
        nibabel.load(out / f"{name}.nii.gz").get_fdata()[np.isfinite(truth), 0]
        for name in ("field_map", "r2star", "confidence")
    )
    assert 30 < abs(field).max() < 105
    assert np.median(r2star) == pytest.approx(60, abs=2)
    assert np.median(confidence) > 0.95


def test_a_slice_shows_what_is_exported():
    frame = result()
    whole = frame.solved.problem.separate(frame.solved.choice(frame.state))
    np.testing.assert_allclose(frame.solved.slice_of(frame.state, 2).fat, whole.fat[..., 2], atol=1e-3)


@pytest.mark.parametrize(
    ("values", "name"),
    [
        ({"echo_times": "0.0018 0.0044"}, "echo_times"),
        ({"echo_times": "short, long"}, "echo_times"),
        ({"echo_times": "2.3, 2.3"}, "echo_times"),
        ({"echo_times": "2.3, 2.3, 4.6", "first_echo": 1}, "second_echo"),
        ({"echo_times": "2.3, 2.3, 4.6"}, "echo_times"),
        ({"second_echo": 4}, "second_echo"),
        ({"first_echo": 2}, "second_echo"),
    ],
)
def test_a_fault_names_the_parameter_to_change(values, name):
    with pytest.raises(ParameterError) as fault:
        result(**values)
    assert fault.value.name == name


def test_run_separates_a_real_scan(data, tmp_path, capsys):
    scan = data / "dixon/ismrm2012_15_breast.mat"
    assert main(["run", "dixon", "--data", str(scan), "--out", str(tmp_path)]) == 0
    assert json.loads(capsys.readouterr().out)["echo_times_ms"] == [2.87, 6.07, 9.27, 12.47]
    reference = loadmat(scan.with_stem(f"{scan.stem}_ref"))
    wrong = (nibabel.load(tmp_path / "fat_fraction.nii.gz").get_fdata() > 0.5) != (
        reference["fat_fraction"] > 0.5
    )
    assert wrong[reference["score_mask"] > 0].mean() < 0.01


def test_an_export_spares_the_partner_of_the_opened_file(tmp_path, capsys):
    images = dixon_phantom.phantom((0.0018, 0.0044), 1.5, 100, 0.02, 0)[0][:, :, :1]
    for name, values in (("fat", abs(images)), ("fat_ph", np.angle(images))):
        nibabel.save(nibabel.Nifti1Image(values, np.eye(4)), tmp_path / f"{name}.nii.gz")
    flags = ["--data", str(tmp_path / "fat_ph.nii.gz"), "--echo-times", "1.8 4.4", "--field-strength", "1.5"]
    assert main(["run", "dixon", *flags, "--out", str(tmp_path)]) == 2
    assert "would overwrite your input" in capsys.readouterr().err
