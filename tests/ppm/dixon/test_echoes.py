import re

import numpy as np
import pytest
from scipy.io import loadmat
from scipy.ndimage import gaussian_filter

from picasso_gui import load_scan
from picasso_gui.errors import InputError
from picasso_gui.ppm.dixon import fat_phasors, separate_water_fat
from picasso_gui.ppm.dixon.signal import blur

X, Y, _ = np.mgrid[:64, :72, :1]
RADIUS = np.hypot(X - 32, Y - 36)
TISSUE = RADIUS < 29
FRACTION = np.select([RADIUS < 11, RADIUS < 22], [0.3, 0.05], 0.92)
FIELD = 160 * np.sin((X - 32) / 40) + (Y - 36)
EVEN = 1.3e-3 + 2e-3 * np.arange(6)


def scan(times=EVEN, tesla=1.5, r2star=40, noise=0.005, field=FIELD, fraction=FRACTION, seed=0):
    times = np.asarray(times)
    signal = TISSUE[..., None] * (1 + fraction[..., None] * (fat_phasors(times, tesla) - 1))
    images = signal * np.exp(1j * Y[..., None] / 30 + (2j * np.pi * field[..., None] - r2star) * times)
    return images + noise * np.random.default_rng(seed).standard_normal((*X.shape, 2 * len(times))).view(
        complex
    )


def error(result, truth=FRACTION):
    return np.percentile(abs(result.fat_fraction - truth)[TISSUE], 90)


@pytest.mark.parametrize("seed", range(12))
def test_any_train_gives_the_fraction_field_and_decay(seed):
    rng = np.random.default_rng(seed)
    tesla, r2star, count = rng.choice([0.55, 1.5, 3]), rng.uniform(0, 150), rng.integers(3, 13)
    gaps = rng.uniform(1.7e-3, 2.7e-3) / tesla * (1 + seed % 2 * rng.uniform(-0.25, 0.25, count))
    times, field = rng.permutation(np.cumsum(gaps)), FIELD * tesla / 2
    result = separate_water_fat(500 * scan(times, tesla, r2star, 0.002, field), times, tesla)
    assert error(result) < 0.02
    assert np.median(abs(result.field_map - field)[TISSUE]) < 1
    assert np.median(result.r2star[TISSUE]) == pytest.approx(r2star, abs=3)
    assert np.median((result.water + result.fat)[TISSUE]) == pytest.approx(500, rel=0.02)
    assert "bipolar" not in " ".join(result.notes)


def test_noise_in_the_air_stays_dimmer_than_tissue():
    times = 2e-3 + 3.9e-3 * np.arange(6)
    result = separate_water_fat(scan(times, 0.35, 20, 0.15, FIELD / 8), times, 0.35, precession="clockwise")
    assert np.percentile((result.water + result.fat)[~TISSUE], 99) < 1


@pytest.mark.parametrize("shape", [(1, 1), (3, 40), (31, 17)])
def test_blur_is_scipys_gaussian_filter(shape):
    plane = np.random.default_rng(0).standard_normal((*shape, 2)).view(complex)[..., 0]
    for values in (plane, plane.real):
        np.testing.assert_allclose(blur(values, 1.5), gaussian_filter(values, 1.5, truncate=3), atol=1e-5)


def test_uneven_echoes_tell_a_field_from_its_aliases():
    times = np.array([1.2, 2.2, 3.7, 4.7, 6.1]) * 1e-3
    result = separate_water_fat(scan(times, 3, field=FIELD + 480), times, 3)
    assert error(result) < 0.02
    assert np.percentile(abs(result.field_map - FIELD - 480)[TISSUE], 90) < 3


def test_an_iron_loaded_liver_is_not_taken_for_fat():
    times = 0.9e-3 + 0.8e-3 * np.arange(8)
    result = separate_water_fat(scan(times, 3, r2star=500, noise=0.002), times, 3)
    assert error(result) < 0.03
    assert np.median(result.r2star[TISSUE]) == pytest.approx(500, rel=0.03)


@pytest.mark.parametrize(("count", "place", "axis"), [(3, X, "x"), (4, Y, "y"), (6, X, "x")])
def test_bipolar_echoes_are_corrected(count, place, axis):
    images = scan(EVEN[:count])
    images[..., 1::2] *= np.exp(1j * (0.3 + (place[..., None] - 32) / 25))
    before = images.copy()
    result = separate_water_fat(images := images.astype(np.complex64), EVEN[:count], 1.5)
    assert error(result) < 0.03
    assert f"along {axis}" in result.notes[0]
    np.testing.assert_allclose(images, before, atol=1e-6)


def test_a_bipolar_error_that_is_no_ramp_is_corrected_too():
    images = scan()
    images[..., 1::2] *= (0.95 * np.exp(1j * ((X - 32) / 25 + ((Y - 36) / 50) ** 2)))[..., None]
    assert error(separate_water_fat(images, EVEN, 1.5)) < 0.02


@pytest.mark.parametrize(("count", "slices"), [(2, 1), (3, 1), (6, 1), (3, 5), (3, 9)])
def test_the_sign_of_the_phase_is_inferred_unless_given(count, slices):
    times = EVEN[:count] + 0.8e-3
    images = scan(times, r2star=10).conj().repeat(slices, axis=2)
    inferred = separate_water_fat(images, times, 1.5)
    assert np.percentile(abs(inferred.fat_fraction - FRACTION)[TISSUE[..., 0]], 90) < 0.1
    assert "conjugated. The scan clearly supports that" in inferred.notes[0]
    given = separate_water_fat(images, times, 1.5, precession="anticlockwise")
    np.testing.assert_array_equal(given.fat_fraction, inferred.fat_fraction)
    assert not given.notes
    wrong = separate_water_fat(images, times, 1.5, precession="clockwise")
    assert np.median(abs(wrong.fat_fraction - FRACTION)[TISSUE[..., 0]]) > 0.3


def test_weak_evidence_for_the_sign_is_told_and_lowers_the_confidence():
    times, halves = 2e-3 + 4e-3 * np.arange(3), np.where(X < 32, 0.05, 0.95)
    result = separate_water_fat(scan(times, 0.35, 20, 0.05, FIELD / 8, halves), times, 0.35)
    assert "evidence is weak" in result.notes[0]
    assert result.doubtful_share > 0.9


def vials(times, left, right, noise=0.005):
    inside, fraction = np.hypot(X - 32, abs(Y - 36) - 18) < 13, np.where(Y < 36, left, right)
    images = scan(times, noise=0, field=FIELD / 8, fraction=fraction) * inside[..., None]
    images += noise * np.random.default_rng(0).standard_normal((*X.shape, 2 * len(times))).view(complex)
    return separate_water_fat(images, times, 1.5, precession="clockwise"), fraction, inside & TISSUE


@pytest.mark.parametrize("times", [1.2 + 1.6 * np.arange(6), (2.3, 4.6, 6.9, 9.2), (1.2, 2.8, 4.4)])
@pytest.mark.parametrize("fractions", [(1, 1), (0.03, 0.95), (0, 0)])
def test_the_fit_tells_vials_of_oil_from_vials_of_water(times, fractions):
    result, truth, inside = vials(np.array(times) / 1000, *fractions)
    assert abs(result.fat_fraction - truth)[inside].max() < 0.1
    assert result.confidence[inside].mean() > 0.8


@pytest.mark.parametrize("noise", [0.005, 0.05, 0.15, 0.25])
def test_vials_that_two_echoes_cannot_tell_apart_have_even_odds(noise):
    result, _, inside = vials((1.8e-3, 4.4e-3), 0.03, 0.95, noise)
    assert result.confidence[inside].mean() == pytest.approx(0.5, abs=0.15)
    assert result.confidence[inside].max() < 0.8
    assert "may be swapped" in result.notes[-1]


def test_with_water_only_the_sign_is_said_to_negate_the_field():
    images = scan(fraction=0 * FRACTION)
    result = separate_water_fat(images, EVEN, 1.5)
    assert "negates the field map" in result.notes[0]
    other = separate_water_fat(images, EVEN, 1.5, precession="anticlockwise")
    assert np.median(abs(other.field_map + result.field_map)[TISSUE]) < 1


def test_an_alternating_phase_without_a_ramp_is_not_blamed_on_the_readout_alone():
    images = scan() * np.exp(0.3j * (np.arange(6) % 2))
    result = separate_water_fat(images, EVEN, 1.5)
    assert error(result) < 0.02
    assert int(re.search(r"about (\d+)°", result.notes[0])[1]) == pytest.approx(np.degrees(0.3), abs=1.5)
    assert "wrong precession" in result.notes[0]


def test_a_nearly_mirrored_pair_is_refused_unless_the_scan_decides():
    times = (2.87e-3, 6.07e-3)
    assert error(separate_water_fat(scan(times, r2star=20), times, 1.5)) < 0.1
    with pytest.raises(InputError, match="cannot be trusted"):
        separate_water_fat(scan(times, r2star=20, noise=0.25, fraction=0.05 + 0.9 * (X < 32)), times, 1.5)


@pytest.mark.parametrize("count", [2, 3])
def test_confidence_is_about_the_chance_of_no_swap(count):
    times = 1.8e-3 + 2.6e-3 * np.arange(count)
    result = separate_water_fat(scan(times, noise=0.35), times, 1.5, precession="clockwise")
    right, confidence = ((result.fat_fraction > 0.5) == (FRACTION > 0.5))[TISSUE], result.confidence[TISSUE]
    assert confidence.mean() == pytest.approx(right.mean(), abs=0.1)
    assert right[confidence >= 0.8].mean() > max(0.8, right[confidence < 0.8].mean() + 0.05)
    assert "may be swapped" in result.notes[-1]


@pytest.mark.parametrize("shape", [(1, 1, 1), (1, 7, 1), (2, 1, 5), (49, 51, 2)])
def test_any_size_works_with_empty_voxels(shape):
    images = np.ones((*shape, 1)) * np.exp(300j * EVEN)
    images[1:, :, -1] = 0
    result = separate_water_fat(images, EVEN, 1.5)
    assert result.fat_fraction.max() < 0.01
    assert np.isfinite([result.r2star, result.field_map, result.confidence]).all()


def test_trains_that_cannot_be_used_are_refused():
    with pytest.raises(InputError, match="same phase"):
        separate_water_fat(scan(times := 4.6e-3 * np.arange(1, 4)), times, 1.5)
    with pytest.raises(InputError, match="takes two echoes"):
        separate_water_fat(scan(), EVEN, 1.5, method="paper")


@pytest.mark.parametrize(
    "name",
    [
        "ismrm2012_12_liver.mat",
        "ismrm2012_15_breast.mat",
        "ismrm2012_17_shoulder.mat",
        "pelvis_0.35T.npz",
        "bottles_1.5T.npz",
    ],
)
def test_real_scans_with_either_sign(data, name):
    real = load_scan(path := data / "dixon" / name)
    reference = (np.load if path.suffix == ".npz" else loadmat)(path.with_stem(f"{path.stem}_ref"))
    truth, mask = reference["fat_fraction"], reference["score_mask"] > 0
    for images in (real.images, real.images.conj()):
        result = separate_water_fat(images, real.echo_times, real.field_strength)
        assert ((result.fat_fraction > 0.5) != (truth > 0.5))[mask].mean() < 0.015
        assert ("bipolar" in result.notes[0]) == ("bottles" in name)
        if "bottles" in name:
            assert np.median((result.fat_fraction - truth)[20:45, 60:85]) == pytest.approx(0, abs=0.03)
