"""What each panel computes, with no screen. This module stays light: the window reads it at start-up."""

from importlib import import_module
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from picasso_gui.experiments.base import Experiment
    from picasso_gui.experiments.parameters import Parameters


class Listing(NamedTuple):
    title: str
    purpose: str
    plays: bool = True
    """Whether its module has an `EXPERIMENT` that yields frames, or only `PARAMETERS`."""
    group: str = ""
    """The sidebar's heading above it. Panels with no group come last."""


PANELS = {
    "search": Listing("Search", "PICASSO finds a target from answers to “which is closer?”", group="PICASSO"),
    "label": Listing(
        "Label", "Answer comparisons yourself: find, study or collect", plays=False, group="PICASSO"
    ),
    "ppm": Listing("PPM", "The projected power method recovers states from noisy differences", group="PPM"),
    "shapes": Listing("Shapes", "Turn 3D shapes into agreement", group="PPM"),
    "matching": Listing("Matching", "Match landmarks through many frames at once", group="PPM"),
    "dixon": Listing("Dixon", "Separate water and fat in MRI scans", group="PPM"),
    "compress": Listing("Compress", "Store a picture as a seed and a string of answers", group="PICASSO"),
    "sweep": Listing("Sweep", "Run many trials over one or two parameters", plays=False),
}
EXPERIMENTS = [name for name, listing in PANELS.items() if listing.plays]


def parameters_of(name: str) -> "type[Parameters]":
    if PANELS[name].plays:
        return experiment_named(name).parameters
    model: type[Parameters] = import_module(f"{__name__}.{name}").PARAMETERS
    return model


def experiment_named(name: str) -> "Experiment[Any, Any]":
    experiment: Experiment[Any, Any] = import_module(f"{__name__}.{name}").EXPERIMENT
    return experiment
