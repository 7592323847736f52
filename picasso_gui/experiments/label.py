"""The Label panel's parameters, for sessions in which a person answers. A study file is a preset of them."""

from collections.abc import Callable
from typing import Any, Literal

from pydantic import model_validator

from picasso_gui.experiments.base import Declaration, PathInfo, PathRule
from picasso_gui.experiments.parameters import setting
from picasso_gui.experiments.sources import FEATURE_RULES, FEATURE_TABLE, ItemsParameters

Task = Literal["find", "study", "collect"]


def _in_tasks(*tasks: Task) -> Callable[[Any], bool]:
    return lambda parameters: parameters.task in tasks


class LabelParameters(ItemsParameters):
    """The settings of a `Session`. Each is also a flag of ``picasso-gui label``.

    Parameters
    ----------
    data : Path, optional
        A folder of pictures, an .npz of images, or a file of features. The default is the built-in demo.
    columns : str, optional
        The role of each column of a table, such as "id=name, kind=group".
    extras : Path, optional
        A second file or folder, with the items' names, groups or pictures.
    descriptor : {"auto", "dinov2", "plain"}, default "auto"
        How pictures become features. "plain" is colour and gradients; "auto" is DINOv2 if it is installed.
    model : Path, optional
        The folder of the DINOv2 model, if it is not in the Hugging Face cache.
    task : {"find", "study", "collect"}, default "find"
        Find an item that you have in mind, study how people find a target that is shown, or collect triplets.
    choices : int, default 2
        The number of items that each question offers, from 2 to 9.
    listed : bool, default True
        In Find: whether the target is one of the items. If not, the search looks for the nearest item.
    show_guesses : bool, optional
        Whether to show the probabilities and best guesses. The default is True, except in Study.
    sampling : {"balanced", "random"}, default "balanced"
        In Collect: whether every item is shown equally often, or items are drawn independently.
    normalise : bool, optional
        Whether to scale each item's features to unit length. By default the number of features decides.
    participant : str, default ""
        The ID that is exported as puid. If it is empty, the session's ID is used.
    trials : int, default 5
        In Study: the number of targets to find.
    limit : int, optional
        The most questions per target in Study, or per session in Collect.
    repeats : float, default 0.1
        In Study and Collect: the fraction of questions that are repeats, to measure consistency.
    instructions, closing : str
        In Study and Collect: the texts shown before the first question and after the last.
    seed : int, default 0
        Fixes a Study's targets, and seeds the choice of questions.
    """

    task: Task = setting(
        "find", "Task",
        "Find what you have in mind; study how people find a target that is shown; or collect triplets.",
        group="Task", names={"find": "Find", "study": "Study", "collect": "Collect"},
    )  # fmt: skip
    choices: int = setting(
        2, "Choices", "How many items each question offers. More choices need fewer answers.",
        group="Task", bounds=(2, 9),
    )  # fmt: skip
    listed: bool = setting(
        True, "Target is one of the items", "Turn this off to find the item nearest to something else.",
        group="Task", when=_in_tasks("find"),
    )  # fmt: skip
    show_guesses: bool = setting(
        True, "Show guesses", "Show the probabilities and best guesses. They may bias a participant.",
        group="Task", when=_in_tasks("find", "study"),
    )  # fmt: skip
    sampling: Literal["balanced", "random"] = setting(
        "balanced", "Sampling", "Balanced shows every item equally often, as reference and as choice.",
        group="Task", names={"balanced": "Balanced", "random": "Random"}, when=_in_tasks("collect"),
    )  # fmt: skip
    normalise: bool | None = setting(
        None, "Normalise", "Scale each item's features to unit length before comparing them.",
        group="Task", empty="Automatic", advanced=True, when=_in_tasks("find", "study"),
    )  # fmt: skip
    participant: str = setting(
        "", "Participant", "The ID that is exported as puid. If empty, the session's ID is used.",
        group="Participant", when=_in_tasks("study", "collect"),
    )  # fmt: skip
    trials: int = setting(
        5, "Trials", "How many targets to find. The seed picks them, the same for every participant.",
        group="Participant", bounds=(1, 10_000), slider=(1, 30), when=_in_tasks("study"),
    )  # fmt: skip
    limit: int | None = setting(
        None, "Question limit", "The most questions per target in Study, or per session in Collect.",
        group="Participant", bounds=(1, 1_000_000), slider=(5, 500), log=True, empty="No limit",
        when=_in_tasks("study", "collect"),
    )  # fmt: skip
    repeats: float = setting(
        0.1, "Repeat fraction", "The fraction of questions that are repeats, to measure consistency.",
        group="Participant", bounds=(0, 0.5), when=_in_tasks("study", "collect"),
    )  # fmt: skip
    instructions: str = setting(
        "", "Instructions", "Shown before the first question, unless empty.", long=True,
        group="Participant", when=_in_tasks("study", "collect"),
    )  # fmt: skip
    closing: str = setting(
        "Thank you. Your answers are saved.", "Closing text", "Shown after the last question.", long=True,
        group="Participant", when=_in_tasks("study", "collect"),
    )  # fmt: skip

    @model_validator(mode="before")
    @classmethod
    def _study_hides_guesses(cls, values: Any) -> Any:
        return {"show_guesses": values.get("task") != "study", **values}


def _holds_pictures(info: PathInfo) -> bool:
    from picasso_gui.files.collections.image_sources import list_pictures

    return info.suffix == "/" and bool(list_pictures(info.path)[0])


def _holds_picture_stack(info: PathInfo) -> bool:
    from picasso_gui.files.collections.image_sources import is_stack

    return any(map(is_stack, info.array_headers))


_SCRIPT = """\
from picasso_gui.gui.app import open_window

values = {values}
open_window(panel="label", values=values)
"""

DECLARATION = Declaration(
    LabelParameters,
    opens=(
        PathRule(lambda info: info.suffix == ".jsonl", 90, lambda path: {"session": path}),
        PathRule(_holds_pictures, 50),
        PathRule(_holds_picture_stack, 25),
        *FEATURE_RULES,
    ),
    table=FEATURE_TABLE,
    script=_SCRIPT,
)
