"""What can be set when a person answers. A study file is a preset of these."""

from typing import Any, Literal

from pydantic import model_validator

from picasso_gui.experiments.parameters import setting
from picasso_gui.experiments.sources import ItemsParameters

Task = Literal["find", "study", "collect"]


def _during(*tasks: Task) -> Any:
    return lambda parameters: parameters.task in tasks


class LabelParameters(ItemsParameters):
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
        True, "It is one of the items", "Turn this off to look for the nearest to something that is not.",
        group="Task", when=_during("find"),
    )  # fmt: skip
    show_guesses: bool = setting(
        True, "Show guesses", "Show the probabilities and best guesses. Off in a study, as they may sway.",
        group="Task", when=_during("find", "study"),
    )  # fmt: skip
    sampling: Literal["balanced", "random"] = setting(
        "balanced", "Sampling", "Balanced shows every item equally often, as reference and as choice.",
        group="Task", names={"balanced": "Balanced", "random": "Random"}, when=_during("collect"),
    )  # fmt: skip
    normalise: bool | None = setting(
        None, "Normalise", "Scale each item's features to unit length before comparing them.",
        group="Task", empty="Automatic", advanced=True, when=_during("find", "study"),
    )  # fmt: skip
    participant: str = setting(
        "", "Participant", "The ID that is exported as puid. Left empty, the session's own ID is.",
        group="Participant", when=_during("study", "collect"),
    )  # fmt: skip
    trials: int = setting(
        5, "Trials", "How many targets to find. The seed picks them, the same for every participant.",
        group="Participant", bounds=(1, 10_000), slider=(1, 30), when=_during("study"),
    )  # fmt: skip
    limit: int | None = setting(
        None, "Question limit", "The most questions for each target of a study, or in all when collecting.",
        group="Participant", bounds=(1, 1_000_000), slider=(5, 500), log=True, empty="No limit",
        when=_during("study", "collect"),
    )  # fmt: skip
    repeats: float = setting(
        0.1, "Share repeated", "The share of questions that repeat an earlier one, to measure consistency.",
        group="Participant", bounds=(0, 0.5), when=_during("study", "collect"),
    )  # fmt: skip
    instructions: str = setting(
        "", "Instructions", "Shown before the first question, unless empty.", long=True,
        group="Participant", when=_during("study", "collect"),
    )  # fmt: skip
    closing: str = setting(
        "Thank you. Your answers are saved.", "Closing words", "Shown after the last question.", long=True,
        group="Participant", when=_during("study", "collect"),
    )  # fmt: skip

    @model_validator(mode="before")
    @classmethod
    def _study_hides_guesses(cls, values: Any) -> Any:
        return {"show_guesses": values.get("task") != "study", **values}


PARAMETERS = LabelParameters
