"""Water-fat separation.

Scans are from the ISMRM 2012 Fat-Water Challenge. A voxel is swapped if it is clearly water or fat in a
reference made from all echoes, and comes out on the other side of one half.
The baseline is `method="paper"`.
"""

import tracemalloc
from functools import partial

import numpy as np
from scipy.io import loadmat

from benchmarks.common import DATA, Row, timed
from picasso_gui.experiments.dixon_phantom import VOXEL_SIZE, phantom
from picasso_gui.ppm.dixon import separate_water_fat


def scored(separate, truth, mask, repeats=1):
    seconds, result = timed(separate, repeats)
    return f"{((result.fat_fraction > 0.5) != (truth > 0.5))[mask].mean():.2%} swapped, {seconds:.2f} s"


def challenge():
    for path in sorted((DATA / "dixon").glob("*_ref.mat")):
        reference = loadmat(path)
        scan = loadmat(path.with_name(path.name.replace("_ref", "")), simplify_cells=True)["imDataParams"]
        _, case, anatomy, _ = path.stem.split("_")
        score = partial(scored, truth=reference["fat_fraction"], mask=reference["score_mask"] > 0, repeats=3)
        for first in range(len(scan["TE"]) - 1):
            pair = slice(first, first + 2)
            separate = partial(
                separate_water_fat, scan["images"][..., pair], scan["TE"][pair], scan["FieldStrength"]
            )
            yield Row(
                f"Case {case} ({anatomy}), echoes {first + 1}+{first + 2}",
                score(separate),
                score(partial(separate, method="paper")),
                "5%" if first else "1%, 0.5 s",
            )


def large_scan():
    """Copies of the phantom, so noisy that the background is solved too."""
    times = (1.8e-3, 4.4e-3)
    images, truth = (
        np.pad(part, [(0, 128), (0, 80), (0, 56), (0, 0)][: part.ndim], "symmetric")
        for part in phantom(times, 1.5, 200, 0, 0)
    )
    images += 0.04 * np.random.default_rng(0).standard_normal((*truth.shape, 4), np.float32).view(
        np.complex64
    )
    return (images, times, 1.5, VOXEL_SIZE), truth


def at_scale():
    scan, truth = large_scan()
    score = partial(scored, truth=truth, mask=np.abs(truth - 0.5) > 0.3)
    tracemalloc.start()
    separate_water_fat(*scan)
    peak = tracemalloc.get_traced_memory()[1] + scan[0].nbytes
    tracemalloc.stop()
    yield Row(
        "Phantom, 256×256×64",
        f"{score(partial(separate_water_fat, *scan))}, {peak / 1e9:.2f} GB at the peak with the input",
        score(partial(separate_water_fat, *scan, method="paper")),
        "15 s, 2.5 GB",
    )


def measure():
    yield from challenge()
    yield from at_scale()
