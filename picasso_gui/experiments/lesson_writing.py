"""Adding a step to the end of a lesson file."""

import json
import math
import os
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from picasso_gui.errors import InputError
from picasso_gui.experiments import parameters_of
from picasso_gui.experiments.lessons import (
    FORMAT,
    MAX_BYTES,
    Lesson,
    Step,
    is_shipped,
    parse_lesson,
    read_text,
)
from picasso_gui.experiments.presets import VERSION, preset_bytes
from picasso_gui.files.writing import write_whole


def append_step(path: Path, step: Step) -> Lesson:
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


def _step_text(step: Step, folder: Path) -> str:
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
