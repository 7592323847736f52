"""What a person says about shapes. It names them and relates their files, so it holds in any run."""

from collections.abc import Sequence
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import AfterValidator, BaseModel, ConfigDict, model_validator

from picasso_gui.arrays import Floats


def entries_of(rotation: Floats) -> tuple[float, ...]:
    return tuple((rotation.round(9) + 0.0).ravel().tolist())


def matrix_of(entries: Sequence[float]) -> Floats:
    return np.reshape(entries, (3, 3))


def _require_rotation(entries: tuple[float, ...]) -> tuple[float, ...]:
    is_bounded = len(entries) == 9 and all(abs(entry) < 2 for entry in entries)
    matrix = matrix_of(entries) if is_bounded else np.zeros((3, 3))
    if not np.abs(matrix @ matrix.T - np.eye(3)).max() < 1e-3:
        raise ValueError("nine numbers must give a rotation or reflection, row by row")
    return entries


Entries = Annotated[tuple[float, ...], AfterValidator(_require_rotation)]


class Answer(BaseModel):
    """The file of `shape` after `rotation` agrees with each file in `like` after its own."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    event: Literal["agree", "turn", "front", "skip", "afresh"]
    shape: str = ""
    rotation: Entries = entries_of(np.eye(3))
    like: dict[str, Entries] = {}
    """For "agree", the other shape. For "turn" and "front", a few that stand for the whole set."""
    digests: dict[str, str] = {}
    """By name, those of the shapes' coordinates when the answer was given."""
    newer: bool = False
    """Whether the digests were taken later, from files that were newer than the answer."""

    @property
    def names(self) -> list[str]:
        """The shapes whose files its rotations apply to."""
        return [*filter(None, [self.shape]), *self.like] if self.like else []

    @model_validator(mode="after")
    def _require_names(self) -> Self:
        if self.event in ("agree", "turn", "front") and not self.like:
            raise ValueError("“like” must name a shape")
        if self.event == "agree" and self.shape in self.like:
            raise ValueError("a shape cannot be compared with itself")
        return self


Answers = tuple[Answer, ...]
AFRESH = Answer(event="afresh")


def as_said(answers: Answers) -> Answers:
    """For comparing answers, of which some may have been given their digests later."""
    return tuple(answer.model_copy(update={"digests": {}, "newer": False}) for answer in answers)


def in_force(answers: Answers) -> Answers:
    """Those since the last fresh start."""
    starts = [place + 1 for place, answer in enumerate(answers) if answer.event == "afresh"]
    return answers[max(starts, default=0) :]


def latest(answers: Answers) -> Answers:
    """The last word on each shape, and on the front, oldest first."""
    said = [answer for answer in in_force(answers) if answer.event != "skip"]
    last = {answer.shape: place for place, answer in enumerate(said)}
    return tuple(said[place] for place in sorted(last.values()))
