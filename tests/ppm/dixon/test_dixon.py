from itertools import pairwise, product

import numpy as np
import pytest
from scipy.io import loadmat

from picasso_gui import progress
from picasso_gui.errors import InputError
from picasso_gui.ppm.dixon import DixonProblem, block_solver, fat_phasors, separate_water_fat
from picasso_gui.ppm.dixon.block_solver import BinaryGraph, solve_coarse_to_fine

TIMES = (1.8e-3, 4.4e-3)
X, Y, Z = np.mgrid[:64, :96, :3]
BODY, ARM = np.hypot(X - 32, Y - 32), np.hypot(X - 32, Y - 80)
TISSUE = (BODY < 28) | (ARM < 12)
FRACTION = np.select([BODY < 8, BODY < 21, ARM < 8], [0.25, 0, 0], 1.0)


def scan(times=TIMES, tesla=1.5, noise=0.0, hertz=250):
    """A body and a detached arm, each in a ring of fat, in a sloping field."""
    field = hertz * (np.sin(X / 40) + Y / 90 + Z / 30)
    signal = 1 + FRACTION[..., None] * (fat_phasors(times, tesla) - 1)
    images = (
        TISSUE[..., None] * signal * np.exp(1j * (X[..., None] / 30 + 2 * np.pi * field[..., None] * times))
    )
    return images + noise * np.random.default_rng(0).standard_normal((*X.shape, 4)).view(complex)


def swapped(result, truth=FRACTION, mask=TISSUE):
    return ((result.fat_fraction > 0.5) != (truth > 0.5))[mask].mean()


def settled(problem):
    return list(problem.settle())[-1].choice()


def test_fat_is_opposed_to_water_at_the_textbook_times():
    assert fat_phasors([0], 3) == pytest.approx(1)
    for tesla, opposed in [(1.5, 2.3e-3), (3, 1.15e-3)]:
        phases = np.abs(np.angle(fat_phasors([opposed, 2 * opposed], tesla), deg=True))
        assert phases == pytest.approx([180, 0], abs=10)


@pytest.mark.parametrize("times", [TIMES, (2.3e-3, 4.6e-3), (2.87e-3, 6.07e-3), (0, 2e-3)])
def test_one_candidate_is_the_true_phasor(times):
    rng = np.random.default_rng(1)
    water, fat, first, second = rng.uniform(0.01, [1, 1, 6, 6], (20, 20, 1, 4)).transpose(3, 0, 1, 2)
    images = (water[..., None] + fat[..., None] * fat_phasors(times, 1.5)) * np.exp(
        1j * np.stack([first, second], -1)
    )
    misses = np.abs(DixonProblem(images, times, 1.5).candidates - np.exp(1j * (second - first))[..., None])
    assert misses.min(axis=-1).max() < 0.01


def test_water_and_fat_are_recovered_in_the_units_of_the_images():
    for scale in (1e-20, 1, 1e20):
        result = separate_water_fat(scale * scan(hertz=0), TIMES, 1.5)
        assert result.stop == "converged"
        assert np.abs(result.water / scale - TISSUE * (1 - FRACTION)).max() < 0.01
        assert np.abs(result.fat / scale - TISSUE * FRACTION).max() < 0.01


@pytest.mark.parametrize(
    ("times", "tesla"), [(TIMES, 1.5), (TIMES[::-1], 1.5), ((1.4e-3, 2.6e-3), 1.5), ((1.2e-3, 2e-3), 3)]
)
def test_no_swaps_in_a_noisy_wrapping_field(times, tesla):
    assert swapped(separate_water_fat(scan(times, tesla, noise=0.03), times, tesla)) < 0.005


def test_the_published_method_works_in_a_mild_field():
    assert swapped(separate_water_fat(scan(hertz=30), TIMES, 1.5, method="paper")) < 0.05


@pytest.mark.parametrize("shape", [(1, 1, 1), (1, 7, 1), (2, 1, 5), (49, 51, 1)])
@pytest.mark.parametrize("method", ["best", "paper"])
def test_any_size_works(shape, method):
    result = separate_water_fat(np.ones((*shape, 1)) * [1, 1j], TIMES, 1.5, method=method)
    assert result.fat_fraction.shape == shape
    assert result.fat_fraction.max() < 0.01


@pytest.mark.parametrize("case", ["12_liver", "15_breast", "17_shoulder"])
def test_challenge_scans(data, case):
    real = loadmat(data / "dixon" / f"ismrm2012_{case}.mat", simplify_cells=True)["imDataParams"]
    reference = loadmat(data / "dixon" / f"ismrm2012_{case}_ref.mat")
    truth, mask = reference["fat_fraction"], reference["score_mask"] > 0
    for first, slices in product(range(len(real["TE"]) - 1), [slice(None), slice(0, 1)]):
        pair = slice(first, first + 2)
        result = separate_water_fat(
            real["images"][:, :, slices, pair], real["TE"][pair], real["FieldStrength"]
        )
        assert swapped(result, truth[..., slices], mask[..., slices]) < (0.05 if first else 0.01)


def test_steps_merge_then_refine_and_only_the_last_stops():
    steps = list(DixonProblem(scan(), TIMES, 1.5).settle())
    assert [step.stop for step in steps] == [None] * (len(steps) - 1) + ["converged"]
    coarsest = min(range(len(steps)), key=lambda step: steps[step].regions)
    assert all(before.regions >= after.regions for before, after in pairwise(steps[: coarsest + 1]))
    assert all(before.regions <= after.regions for before, after in pairwise(steps[coarsest:]))
    assert steps[coarsest].regions == 2


def test_a_click_takes_a_detached_part_and_a_second_click_puts_it_back():
    problem = DixonProblem(scan(noise=0.01), TIMES, 1.5)
    choice = settled(problem)
    region = problem.region_at(choice, (32, 80, 1))
    assert region[ARM < 12].mean() > 0.99
    assert not region[BODY < 28].any()
    assert swapped(problem.separate(choice ^ region), mask=ARM < 7) == 1
    assert problem.region_at(choice ^ region, (32, 80, 1))[ARM < 12].mean() > 0.99


def test_a_click_mends_a_swapped_patch():
    problem = DixonProblem(scan(), TIMES, 1.5)
    choice, patch = settled(problem), np.hypot(X - 32, Y - 46) < 5
    region = problem.region_at(choice ^ patch, (32, 46, 1))
    assert (region != patch).sum() < 0.05 * patch.sum()
    assert not problem.region_at(choice, (0, 0, 0)).any()
    with pytest.raises(InputError, match="outside"):
        problem.region_at(choice, (64, 0, 0))


def test_progress_is_reported_and_can_cancel():
    def cancel(activity, _share):
        if activity == "Choosing phasors":
            raise progress.Cancelled

    with progress.watched_by(cancel), pytest.raises(progress.Cancelled):
        separate_water_fat(scan(), TIMES, 1.5)


def cost(graph, states):
    signs = np.where(states, 1, -1)
    return -(signs[..., graph.first] * signs[..., graph.second]) @ graph.coupling - signs @ graph.bias


@pytest.mark.parametrize("seed", range(10))
def test_the_graph_solver_only_descends_and_nears_the_brute_force_optimum(seed, monkeypatch):
    monkeypatch.setattr(block_solver, "CHUNK", 7)
    rng = np.random.default_rng(seed)
    first, second = rng.permutation(np.transpose(np.triu_indices(12, 1)))[:24].T
    planted = rng.choice([-1, 1], 12)
    coupling = planted[first] * planted[second] + rng.normal(0, 0.6, 24)
    graph = BinaryGraph(first, second, coupling.astype(np.float32), rng.normal(0, 0.2, 12).astype(np.float32))
    costs = [cost(graph, step.states) for step in solve_coarse_to_fine(graph)]
    assert (np.diff(costs) < 1e-5).all()
    assert costs[-1] == pytest.approx(cost(graph, np.array(list(product([0, 1], repeat=12)))).min(), rel=0.02)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"images": np.abs(scan())}, "magnitude-only"),
        ({"images": np.abs(scan()) * np.exp(1j)}, "magnitude-only"),
        ({"images": scan()[..., [0, 0]]}, "one echo twice"),
        ({"images": 0 * scan()}, "all zero"),
        ({"images": scan() * [1, 0]}, "One echo"),
        ({"images": np.where(X[..., None] == 3, np.nan, scan())}, "NaN"),
        ({"images": scan()[:, :, 0]}, "shape"),
        ({"images": scan()[..., [0, 1, 1]]}, "Give 3 echo times"),
        ({"images": scan()[:0]}, "shape"),
        ({"images": [[1], [1, 2]]}, "shape"),
        ({"images": np.full((2, 2, 2, 2), "a")}, "complex numbers"),
        ({"echo_times": (1.8, 4.4)}, "milliseconds"),
        ({"echo_times": (1800, 4400)}, "microseconds"),
        ({"echo_times": (1.8e-6, 4.4e-6)}, "wrong unit"),
        ({"echo_times": (2e-3, 2e-3)}, "the same"),
        ({"echo_times": (-2e-3, 2e-3)}, "negative"),
        ({"echo_times": (np.nan, 2e-3)}, "NaN"),
        ({"echo_times": (1e-3, 2e-3, 3e-3)}, "2 echo times"),
        ({"echo_times": (4.6e-3, 9.2e-3)}, "same phase"),
        ({"echo_times": (1.15e-3, 3.45e-3)}, "mirror"),
        ({"field_strength": 1500}, "tesla"),
        ({"field_strength": 63.87}, "megahertz"),
        ({"field_strength": 0}, "tesla"),
        ({"field_strength": None}, "field strength"),
        ({"voxel_size": (0.0015, 0.0015, 0.005)}, "millimetres"),
        ({"voxel_size": (1, 1)}, "three lengths"),
        ({"images": scan()[..., :1]}, "two or more"),
        ({"precession": "left"}, "anticlockwise"),
        ({"method": "other"}, "best or paper"),
    ],
)
def test_bad_input_is_refused_with_its_cause(change, cause):
    with pytest.raises(InputError, match=cause):
        separate_water_fat(**{"images": scan(), "echo_times": TIMES, "field_strength": 1.5, **change})


def test_a_click_does_not_leak_from_a_swapped_liver_into_the_heart(data):
    real = loadmat(data / "dixon" / "ismrm2012_12_liver.mat", simplify_cells=True)["imDataParams"]
    problem = DixonProblem(real["images"][..., :2], real["TE"][:2], real["FieldStrength"])
    choice = list(problem.settle("paper"))[-1].choice()
    liver, heart = (80, 42, 1), (45, 145, 1)
    assert choice[liver]
    assert not choice[heart]
    mended = problem.separate(choice ^ problem.region_at(choice, liver)).fat_fraction
    assert max(mended[liver], mended[heart]) < 0.2
