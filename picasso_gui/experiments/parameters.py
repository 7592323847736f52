"""One validated model a panel. The form, the flags and the preset file are generated from it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from picasso_gui.errors import InputError


@dataclass(frozen=True)
class Control:
    """How a parameter is offered. Its widget follows from its type: int, float, bool, Literal or Path."""

    label: str
    help: str
    symbol: str = ""
    unit: str = ""
    group: str = ""
    """The heading it stands under."""
    bounds: tuple[float, float] | None = None
    """Valid values, ends included. With an upper bound of inf the form offers ∞."""
    slider: tuple[float, float] | None = None
    """The useful part of the bounds; larger values can still be typed."""
    log: bool = False
    empty: str = ""
    """What None means, such as "As assumed" or "Built-in demo"."""
    names: Mapping[str, str] = field(default_factory=dict)
    """Words for each value of a Literal."""
    suffixes: tuple[str, ...] = ()
    """The files that a Path takes, such as ".csv"; "/" stands for a folder."""
    long: bool = False
    """Whether a text may run to several lines."""
    advanced: bool = False
    describes: str = ""
    """The Path parameter whose file this one is about. Choosing another file empties it."""
    when: Callable[[Any], bool] | None = None
    """Given the parameters, whether this one has any effect. The form hides it otherwise."""

    @property
    def title(self) -> str:
        return f"{self.label} {self.symbol}".strip()


def setting(default: Any, label: str, help: str, **control: Any) -> Any:
    """Declare a parameter; the keywords are those of `Control`."""
    offered = Control(label, help, **control)
    low, high = offered.bounds or (None, None)
    info = Field(default, ge=low, le=high)
    info.metadata.append(offered)
    return info


def columns_setting(example: str, group: str = "") -> Any:
    """Declare `columns`, the roles in the table `data`. While it is empty, the window asks for them."""
    from picasso_gui.files.tables.roles import is_table

    return setting(
        None, "Columns", f"The role of each column of a table, such as “{example}”, or “auto”.",
        group=group, empty="From the headings", describes="data", when=lambda chosen: is_table(chosen.data),
    )  # fmt: skip


class ParameterError(InputError):
    def __init__(self, message: str, name: str | None = None) -> None:
        super().__init__(message)
        self.name = name
        """The parameter to change, so that the form can show the message beside it."""


class Parameters(BaseModel):
    """Subclasses check parameters against each other in a model validator that raises ParameterError."""

    model_config = ConfigDict(frozen=True, extra="forbid", ser_json_inf_nan="strings", defer_build=True)

    seed: int = setting(
        0, "Seed", "The same seed and parameters give the same run.", bounds=(0, 2**31 - 1), advanced=True
    )

    edits_depend_on: ClassVar[tuple[str, ...]] = ()
    """A model may hold what a person did in mid-run in `edits`, a tuple with no control. These void it."""

    @classmethod
    def controls(cls) -> dict[str, Control]:
        return {
            name: control
            for name, info in cls.model_fields.items()
            for control in info.metadata
            if isinstance(control, Control)
        }

    @classmethod
    def checked(cls, values: Mapping[str, object]) -> Self:
        """Validate, and put the first fault in plain words."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            fault = error.errors()[0]
            if isinstance(cause := fault.get("ctx", {}).get("error"), ParameterError):
                raise cause from None
            name = str(fault["loc"][0]) if fault["loc"] else ""
            if fault["type"] == "extra_forbidden":
                raise ParameterError(f"There is no parameter “{name}” here.") from None
            control = cls.controls().get(name)
            title, reason = control.title if control else name, fault["msg"].removeprefix("Input ")
            if control and control.bounds and fault["type"] in ("greater_than_equal", "less_than_equal"):
                low, high = (f"{end:,.10g}".replace("inf", "∞") for end in control.bounds)
                reason = f"should be from {low} to {high}"
            raise ParameterError(f"{title} {reason}, not {fault['input']!s:.60}.", name) from None

    @classmethod
    def upgrade_from_v1(cls, values: Mapping[str, Any]) -> dict[str, Any]:
        """Values from a preset or lesson of format version 1, in today's terms."""
        return dict(values)

    @classmethod
    def from_stored(cls, values: Mapping[str, Any], version: int) -> Self:
        """As `checked`, for values from a preset or lesson. The two formats share their versions."""
        return cls.checked(cls.upgrade_from_v1(values) if version == 1 else values)

    def changed(self, **changes: object) -> Self:
        return self.checked(dict(self) | changes)

    def changed_by_user(self, **changes: object) -> Self:
        """As `changed`, dropping the edits if they were made to another problem."""
        other_files = {name for name, value in changes.items() if value != getattr(self, name, None)}
        stale = [name for name, control in self.controls().items() if control.describes in other_files]
        changed = self.changed(**dict.fromkeys(stale) | changes)
        is_other = any(getattr(changed, name) != getattr(self, name) for name in self.edits_depend_on)
        return changed.changed(edits=()) if is_other and "edits" not in changes else changed

    def data_values(self) -> dict[str, object]:
        """The user's files, and how they are read: what a reset keeps."""
        about = [name for name, control in self.controls().items() if control.describes in self.paths()]
        return {name: getattr(self, name) for name in (*self.paths(), *about)}

    def paths(self) -> dict[str, Path]:
        """The user's files and folders that this run reads."""
        return {name: value for name, value in self if isinstance(value, Path)}
