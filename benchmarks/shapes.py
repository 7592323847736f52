"""Shape alignment.

ModelNet shapes, turned by random continuous angles; errors are up to a turn of the whole set. The view
runs under Xvfb with Mesa's software renderer at 1280×720, and the player's timer caps it near 62 frames/s.
"""

import time
from itertools import combinations

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from benchmarks.common import DATA, Row, timed
from picasso_gui import align_shapes
from picasso_gui.ppm.shape_poses import degrees_off

CATEGORIES = ("chair", "sofa", "toilet", "bed", "monitor")
PUBLISHED_ANGLES = 32
TIMED_PAIRS = 20
SCENES = {
    "50 generated chairs": {},
    "20 real chair meshes": {"data": DATA / "shapes" / "chair_meshes", "scramble": True},
    "50 real clouds of 3,000 points": {"data": DATA / "shapes" / "chair.npz", "scramble": True},
    "1,000 generated chairs": {"count": 1000},
}


def turn(angle):
    return Rotation.from_rotvec([0, 0, angle]).as_matrix()


def scrambled(points, seed, noise=0.02):
    """Clouds of RMS radius 1 with noise, each turned at random, and the angles that turn them back."""
    random = np.random.default_rng(seed)
    points = points - points.mean(1, keepdims=True, dtype=float)
    points /= np.sqrt(points.var(1).sum(1))[:, None, None]
    angles = random.uniform(0, 2 * np.pi, len(points))
    turned = np.array([cloud @ turn(angle).T for cloud, angle in zip(points, angles, strict=True)])
    return turned + random.normal(0, noise, points.shape), -angles


def kd_tree_costs(tree, cloud):
    """The published cost of one pair: the mean squared distance to the nearest point, at 32 angles."""
    angles = np.arange(PUBLISHED_ANGLES) * 2 * np.pi / PUBLISHED_ANGLES
    return [np.mean(tree.query(cloud @ turn(angle).T)[0] ** 2) for angle in angles]


def kd_tree_seconds(clouds):
    """Scaled from a sample of pairs. Each pair counts once, and trees and PPM count nothing."""
    trees, pairs = [KDTree(cloud) for cloud in clouds], list(combinations(range(len(clouds)), 2))
    sample = np.random.default_rng(0).choice(pairs, TIMED_PAIRS, replace=False)
    seconds, _ = timed(lambda: [kd_tree_costs(trees[i], clouds[j]) for i, j in sample])
    return seconds * len(pairs) / TIMED_PAIRS


def accuracy():
    for category in CATEGORIES:
        points = np.load(DATA / "shapes" / f"{category}.npz")["points"]
        trials = [scrambled(points, seed) for seed in range(10)]
        errors = np.array([degrees_off(align_shapes(clouds).angles, truth) for clouds, truth in trials])
        close = (errors <= 10).mean(1)
        yield Row(
            f"50 real shapes ({category}), noise 0.02, 10 scrambles",
            f"{close.mean():.0%} within 10° (worst {close.min():.0%}), median error {np.median(errors):.2f}°",
            target="95% within 10°" if category == "chair" else "",
        )


def speed():
    clouds, _ = scrambled(np.load(DATA / "shapes" / "chair.npz")["points"], 0)
    ours, theirs = timed(lambda: align_shapes(clouds), 5)[0], kd_tree_seconds(clouds)
    yield Row(
        "Aligning 50 real chairs",
        f"{ours:.3f} s, {theirs / ours:,.0f}× faster",
        f"KD-tree costs: {theirs:.0f} s, scaled from {TIMED_PAIRS} of the 1,225 pairs",
        "500× faster",
    )


def frame_rates():
    """The view paints on its own thread and may skip pictures, so count its repaints, not the window's."""
    from PySide6.QtCore import QEvent, QObject

    from benchmarks.screen import timed_window

    class Counter(QObject):
        paints = 0

        def eventFilter(self, watched, event):
            self.paints += event.type() == QEvent.Type.Paint
            return False

    with timed_window() as window:
        for what, values in SCENES.items():
            freezes, rates = [window.start("shapes", **values)], []
            panel, player = window.page.panel, window.page.player
            for layout in ("grid", "overlaid"):
                panel.layout_choice.choose(layout)
                player.seek(0)
                counter, start = Counter(), time.perf_counter()
                panel.view.installEventFilter(counter)
                freezes.append(window.spin(seconds=3, action=player.play))
                panel.view.removeEventFilter(counter)
                rates.append(f"{counter.paints / (time.perf_counter() - start):.0f} frames/s {layout}")
            measured = f"{', '.join(rates)}; longest freeze {1000 * max(freezes):.0f} ms"
            yield Row(f"3D view, {what}", measured, target="25 frames/s with 50 shapes; 50 ms")


def measure():
    yield from accuracy()
    yield from speed()
    yield from frame_rates()
