"""What each panel computes, with no screen. This module stays light: the window reads it at start-up."""

from importlib import import_module
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from picasso_gui.experiments.base import Experiment


class Listing(NamedTuple):
    title: str
    purpose: str


PANELS = {
    "search": Listing("Search", "PICASSO finds a target from answers to “which is closer?”"),
    "ppm": Listing("PPM", "The projected power method recovers states from noisy differences"),
    "shapes": Listing("Shapes", "Turn 3D shapes into agreement"),
}


def experiment_named(name: str) -> "Experiment[Any, Any]":
    experiment: Experiment[Any, Any] = import_module(f"{__name__}.{name}").EXPERIMENT
    return experiment
