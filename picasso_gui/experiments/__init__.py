"""The list of panels. Each has a module here that computes what it shows, with no screen.

The window imports this file at start-up, so it imports no experiment until one is asked for.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from picasso_gui.experiments.base import Declaration, Experiment
    from picasso_gui.experiments.parameters import Parameters


class Listing(NamedTuple):
    """A panel's entry in the sidebar and in the command line's help.

    Attributes
    ----------
    title : str
    purpose : str
        One line that says what it is for.
    has_frames : bool
        Whether its module has an `EXPERIMENT`, which yields frames, or only a `DECLARATION`.
    group : str
        The sidebar's heading above it. Panels with no group come last.
    """

    title: str
    purpose: str
    has_frames: bool = True
    group: str = ""


PANELS = {
    "search": Listing("Search", "PICASSO finds a target from answers to “which is closer?”", group="PICASSO"),
    "label": Listing(
        "Label", "Answer comparisons yourself: find, study or collect", has_frames=False, group="PICASSO"
    ),
    "ppm": Listing("PPM", "The projected power method recovers states from noisy differences", group="PPM"),
    "shapes": Listing("Shapes", "Turn 3D shapes into agreement", group="PPM"),
    "matching": Listing("Matching", "Match landmarks through many frames at once", group="PPM"),
    "dixon": Listing("Dixon", "Separate water and fat in MRI scans", group="PPM"),
    "compress": Listing("Compress", "Store a picture as a seed and a string of answers", group="PICASSO"),
    "sweep": Listing("Sweep", "Run many trials over one or two parameters", has_frames=False),
}
FIRST_PANEL = next(iter(PANELS))
EXPERIMENTS = [name for name, listing in PANELS.items() if listing.has_frames]


def declaration_of(name: str) -> "Declaration[Any]":
    if PANELS[name].has_frames:
        return experiment_named(name)
    declaration: Declaration[Any] = import_module(f"{__name__}.{name}").DECLARATION
    return declaration


def parameters_of(name: str) -> "type[Parameters]":
    return declaration_of(name).parameters


def experiment_named(name: str) -> "Experiment[Any, Any]":
    experiment: Experiment[Any, Any] = import_module(f"{__name__}.{name}").EXPERIMENT
    return experiment
