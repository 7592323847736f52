"""A lesson: steps that each set a panel, play to a moment and say what to see. See docs/lessons.md.

Adding a step to the end of a lesson file.
"""

import json
import math
import os
import re
import tomllib
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from difflib import get_close_matches
from pathlib import Path
from types import NoneType
from typing import Any, get_args

from picasso_gui.errors import InputError
from picasso_gui.experiments import PANELS, parameters_of
from picasso_gui.experiments.presets import VERSION, preset_bytes
from picasso_gui.files import RESOURCES
from picasso_gui.files.writing import write_whole

FORMAT, SUFFIX = "picasso-gui lesson", ".toml"
SHIPPED = RESOURCES / "lessons"
MAX_BYTES, MAX_TEXT = 2**20, 1000
_NULLS = {None, NoneType}
_LESSON_KEYS = ("format", "version", "title", "summary", "step")
_STEP_KEYS = ("panel", "parameters", "view", "from_frame", "to_frame", "speed", "points_at", "text")


@dataclass(frozen=True)
class LessonStep:
    panel: str
    values: Mapping[str, object]
    """Every parameter of the panel, checked."""
    options: Mapping[str, object] = field(default_factory=dict)
    """Ways of looking, as a panel keeps them. A lesson file gives `view` instead."""
    from_frame: float = 0
    to_frame: float = math.inf
    """Infinity is the run's end, here and in `from_frame`."""
    speed: float = 1.0
    points_at: str = ""
    """A plot's name, which `gui.lessons.view.bring_up` finds; empty for none."""
    text: str = ""
    view: Mapping[str, object] = field(default_factory=dict)
    """The panel's own controls by name, which `gui.lessons.view.set_view` sets after the first frame."""

    def has_same_run(self, other: "LessonStep") -> bool:
        return (self.panel, self.values) == (other.panel, other.values)


@dataclass(frozen=True)
class Lesson:
    title: str
    steps: tuple[LessonStep, ...]
    path: Path


def is_shipped(path: Path) -> bool:
    return path.resolve().is_relative_to(SHIPPED.resolve())


def shipped_lessons() -> dict[str, Path]:
    """By name, in the order of a course."""
    return {path.stem.partition("-")[2]: path for path in sorted(SHIPPED.glob(f"*{SUFFIX}"))}


def heading(path: Path) -> tuple[str, str]:
    """The title and summary, without loading any panel."""
    return _heading(_document(read_text(path), path), path)


def load_lesson(path_or_name: Path | str) -> Lesson:
    path = Path(path_or_name)
    if not path.is_file():
        path = shipped_lessons().get(str(path_or_name), path)
    if not path.is_file():
        raise InputError(f"{path} is not a lesson file, nor one of {', '.join(shipped_lessons())}.")
    return parse_lesson(read_text(path), path)


def read_text(path: Path) -> str:
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path.name} is over {MAX_BYTES // 2**20} MB, too large to be a lesson.")
    try:
        return path.read_bytes().decode()
    except UnicodeDecodeError:
        raise InputError(f"{path.name} is not UTF-8 text. Save it as UTF-8.") from None


def parse_lesson(text: str, path: Path) -> Lesson:
    document = _document(text, path)
    tables = document.get("step")
    if not tables or not isinstance(tables, list) or not all(isinstance(table, dict) for table in tables):
        raise InputError(f"{path.name} has no steps. Start each with a line that reads [[step]].")
    steps: list[LessonStep] = []
    given: dict[str, Any] = {}
    for number, table in enumerate(tables, 1):
        try:
            given = _carried_on(given, table)
            steps.append(_step(given, path.absolute().parent, document["version"]))
        except InputError as error:
            raise InputError(f"{path.name}, step {number}: {error}") from None
    return Lesson(_heading(document, path)[0], tuple(steps), path)


def unknown_name_message(kind: str, name: object, known: Collection[str]) -> str:
    """Words for a name that does not exist, with the nearest one that does."""
    near = get_close_matches(f"{name!s:.60}".lower(), known, 1)
    advice = f"Did you mean “{near[0]}”?" if near else f"Choose from: {', '.join(known) or 'none here'}."
    return f"There is no {kind} “{name!s:.60}”. {advice}"


def _document(text: str, path: Path) -> dict[str, Any]:
    try:
        document = tomllib.loads(text.removeprefix("\ufeff"))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path.name}{_step_of(error, text)}: This is not valid TOML: {error}.") from None
    if document.get("format") != FORMAT:
        raise InputError(f'{path.name} is not a lesson: it should start with format = "{FORMAT}".')
    version = document.get("version")
    if type(version) is not int or version < 1:
        raise InputError(f"{path.name} needs the line version = {VERSION} under its format.")
    if version > VERSION:
        raise InputError(
            f"{path.name} has format version {version}, and this picasso-gui reads up to "
            f"version {VERSION}. Update picasso-gui."
        )
    if unknown := [key for key in document if key not in _LESSON_KEYS]:
        raise InputError(f"{path.name}: {unknown_name_message('key', unknown[0], _LESSON_KEYS)}")
    return document


def _step_of(error: Exception, text: str) -> str:
    """The parser names a line, or else the end of the file."""
    line = re.search(r"at line (\d+)", str(error))
    before = text.split("\n")[: int(line[1]) if line else None]
    number = sum(bool(re.match(r"\s*\[\[\s*step", each)) for each in before)
    return f", step {number}" * (number > 0)


def _heading(document: Mapping[str, Any], path: Path) -> tuple[str, str]:
    return str(document.get("title", path.stem)), str(document.get("summary", ""))


def _carried_on(before: Mapping[str, Any], table: Mapping[str, Any]) -> dict[str, Any]:
    """A step that names no panel keeps the last one's, with its parameters and view."""
    if unknown := [key for key in table if key not in _STEP_KEYS]:
        raise InputError(unknown_name_message("key", unknown[0], _STEP_KEYS))
    kept = {} if "panel" in table else before
    given = {"panel": kept.get("panel"), **table}
    for key in ("parameters", "view"):
        if not isinstance(table.get(key, {}), dict):
            raise InputError(f"{key} should hold names and values, as in {key} = {{ name = 1 }}.")
        given[key] = kept.get(key, {}) | table.get(key, {})
    return given


def _step(given: Mapping[str, Any], folder: Path, version: int) -> LessonStep:
    panel, speed = given["panel"], given.get("speed", 1)
    if panel is None:
        raise InputError('The first step needs a panel, as in panel = "search".')
    if not isinstance(panel, str) or panel not in PANELS:
        raise InputError(unknown_name_message("panel", panel, PANELS))
    if type(speed) not in (int, float) or not 0.01 <= speed <= 100:
        raise InputError(f"speed should be a number from 0.01 to 100, not {speed!r:.60}.")
    first, last = _moment(given, "from_frame", 0), _moment(given, "to_frame", "end")
    if first > last:
        raise InputError("from_frame lies after to_frame. Swap them.")
    text = " ".join(_words(given, "text").split())
    if not 0 < len(text) <= MAX_TEXT:
        raise InputError(f"text should say what to see, in at most {MAX_TEXT:,} characters.")
    values = _values(panel, given["parameters"], folder, version)
    plot = _words(given, "points_at")
    return LessonStep(panel, values, {}, first, last, float(speed), plot, text, given["view"])


def _words(given: Mapping[str, Any], key: str) -> str:
    if not isinstance(words := given.get(key, ""), str):
        raise InputError(f"{key} should be text in quotes, not {words!s:.60}.")
    return words


def _moment(given: Mapping[str, Any], key: str, default: object) -> float:
    moment = given.get(key, default)
    if moment == "end":
        return math.inf
    if type(moment) is not int or not 0 <= moment < 2**31:
        raise InputError(f'{key} should be a frame number from 0 up, or "end", not {moment!r:.60}.')
    return moment


def _values(panel: str, given: Mapping[str, object], folder: Path, version: int) -> dict[str, object]:
    model = parameters_of(panel)
    if unknown := [name for name in given if name not in model.model_fields]:
        raise InputError(unknown_name_message("parameter", unknown[0], model.model_fields))
    # TOML has no null, so "" stands for an empty field.
    optional = {name for name, info in model.model_fields.items() if _NULLS & {*get_args(info.annotation)}}
    values = {name: None if value == "" and name in optional else value for name, value in given.items()}
    parameters = model.from_stored(values, version)
    return dict(parameters.changed(**{name: folder / file for name, file in parameters.paths().items()}))


def append_step(path: Path, step: LessonStep) -> Lesson:
    """Bytes are only added, and only if the result opens, so what the teacher wrote stays as it is."""
    if is_shipped(path):
        raise InputError(
            "The lessons that come with picasso-gui stay as they are. Choose a file of your own."
        )
    before = read_text(path) if path.exists() else ""
    title = path.stem.replace("-", " ").capitalize()
    head = "" if before.strip() else _lines({"format": FORMAT, "version": VERSION, "title": title})
    added = head + "\n" * (before[-1:] not in "\n") + _step_text(step, path.absolute().parent)
    if "\r\n" in before:
        added = added.replace("\n", "\r\n")
    content = added.encode(errors="replace")
    if len(before.encode()) + len(content) > MAX_BYTES:
        raise InputError(f"{path.name} is full. Choose a new file.")
    lesson = parse_lesson(before + content.decode(), path)
    _replace(path, before.encode() + content)
    return lesson


def _replace(path: Path, content: bytes) -> None:
    """Whole or not at all. A link stays a link, and the file keeps its permissions."""
    if path.exists() and not os.access(path, os.W_OK):
        raise InputError(f"{path.name} is read-only. Choose another file.")
    mode = path.stat().st_mode if path.exists() else None
    write_whole(path.resolve(), content)
    if mode:
        with suppress(OSError):  # Some disks keep no permissions.
            path.chmod(mode)


def _step_text(step: LessonStep, folder: Path) -> str:
    """Every parameter is stored, so that a later change of default cannot change the step."""
    preset = json.loads(preset_bytes(step.panel, parameters_of(step.panel).checked(step.values), folder))
    values = {name: "" if value is None else value for name, value in preset["parameters"].items()}
    moments = {"from_frame": step.from_frame, "to_frame": step.to_frame}
    fields = {
        "panel": step.panel,
        "text": " ".join(step.text.split()),
        "points_at": step.points_at,
        **{key: "end" if moment == math.inf else int(moment) for key, moment in moments.items()},
        "speed": step.speed,
        "view": dict(step.view),
    }
    return f"\n[[step]]\n{_lines(fields)}\n[step.parameters]\n{_lines(values)}"


def _lines(table: Mapping[str, object]) -> str:
    return "".join(f"{_pair(key, value)}\n" for key, value in table.items())


def _pair(key: str, value: object) -> str:
    return f"{key if re.fullmatch(r'[A-Za-z0-9_]+', key) else _toml(key)} = {_toml(value)}"


def _toml(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(_pair(key, part) for key, part in value.items() if part is not None) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_toml, value)) + "]"
    # JSON's numbers and strings are TOML's too, except that TOML has DEL escaped.
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
