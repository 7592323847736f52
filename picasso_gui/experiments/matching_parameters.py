"""The settings of the Matching panel."""

from pathlib import Path
from typing import Any, Literal

from picasso_gui.experiments.parameters import Parameters, columns_setting, setting
from picasso_gui.files.landmarks import SUFFIXES


def _of_house(default: float, label: str, help: str, **control: Any) -> Any:
    return setting(default, label, help, group="Toy house", when=lambda p: p.data is None, **control)


class MatchingParameters(Parameters):
    data: Path | None = setting(
        None,
        "Landmarks",
        "A folder with a landmark file for each frame, or one table or .tps file of all frames.",
        empty="Toy house",
        suffixes=("/", *SUFFIXES),
    )
    columns: str | None = columns_setting("t=frame, u=x, v=y")
    same_order: bool = setting(
        False,
        "Rows are in the same order",
        "Rows are in the same order in every file. They are shuffled, and the order scores the matches.",
        when=lambda p: p.data is not None,
    )
    method: Literal["best", "paper"] = setting(
        "best",
        "Method",
        "The published one compares shape contexts, and needs every landmark. The default fits geometry too.",
        names={"best": "Default", "paper": "Published"},
    )
    rotated: bool = setting(
        False,
        "Expect rotated frames",
        "Describe points in a way that ignores rotation. The default method also finds this out itself.",
    )
    mirrors: bool = setting(
        False,
        "Match mirror images",
        "Also match frames that are mirror images of the others, such as left and right wings.",
    )
    count: int = _of_house(
        30, "Frames", "How many views of the house.", symbol="n", bounds=(3, 1000), slider=(3, 120)
    )
    noise: float = _of_house(
        3.0,
        "Noise",
        "Gaussian noise on each landmark. The house is about 300 pixels wide.",
        symbol="σ",
        unit="px",
        bounds=(0, 100),
        slider=(0, 15),
    )
    missing: float = _of_house(
        0.1, "Missing", "The share of the 30 landmarks that each frame lacks.", bounds=(0, 0.8)
    )
    clutter: int = _of_house(0, "Clutter", "Stray points in each frame.", bounds=(0, 200), slider=(0, 20))
    rotation: float = _of_house(
        15.0, "Rotation", "Each frame is turned by up to this angle, either way.", unit="°", bounds=(0, 180)
    )
