"""What a person does to a search in mid-run: move its target, or answer in place of the simulation."""

from collections.abc import Iterable
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, NonNegativeInt, model_validator

from picasso_gui.experiments.parameters import ParameterError


class Edit(BaseModel):
    """After `step` answers: make `item` the target, choose it among `shown`, or change who answers.

    An answer carries its question, so it keeps its meaning when the method would ask another.
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    step: NonNegativeInt
    action: Literal["target", "answer", "take_over", "hand_back"]
    item: NonNegativeInt = 0
    shown: tuple[NonNegativeInt, ...] = ()

    @model_validator(mode="after")
    def _answers_its_question(self) -> Self:
        if self.action == "answer" and self.item not in self.shown:
            raise ParameterError(f"The answer at step {self.step} must list its item, {self.item}, in shown.")
        return self


class Timeline:
    """The edits in force, by step. An edit overrules what was done further on in the run, until undone."""

    def __init__(self, edits: Iterable[Edit]) -> None:
        kept: list[Edit] = []
        for edit in edits:
            while kept and kept[-1].step + (kept[-1].action == "answer") > edit.step:
                kept.pop()
            kept.append(edit)
        self.moves = {edit.step: edit.item for edit in kept if edit.action == "target"}
        self.answers = {edit.step: edit for edit in kept if edit.action == "answer"}
        self._switches = [edit for edit in kept if edit.action in ("take_over", "hand_back")]

    def last_move(self, step: int) -> int | None:
        return max((moved for moved in self.moves if moved <= step), default=None)

    def person_answers(self, step: float) -> bool:
        return [edit.action for edit in self._switches if edit.step <= step][-1:] == ["take_over"]
