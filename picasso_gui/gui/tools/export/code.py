"""The Python, or the command line, that repeats what a panel shows."""

import json
import shlex
import subprocess
import sys
from pathlib import Path
from pprint import pformat
from typing import Any

from picasso_gui.experiments import PANELS
from picasso_gui.experiments.parameters import ParameterError, Parameters

_RUN = """\
from picasso_gui.experiments import parameters_of
from picasso_gui.experiments.results import run_to_end, summary_json

values = {values}
frame = run_to_end({panel!r}, parameters_of({panel!r}).checked(values))
print(summary_json({panel!r}, frame))
"""
_LABEL = """\
from picasso_gui.gui.app import open_window

values = {values}
open_window(panel="label", values=values)
"""
_SWEEP = """\
from picasso_gui.experiments.sweep import SweepParameters
from picasso_gui.experiments.sweep.pools import open_pool
from picasso_gui.experiments.sweep.run import Sweep
from picasso_gui.experiments.sweep.tally import table_bytes

values = {values}
if __name__ == "__main__":
    sweep = Sweep(SweepParameters.checked(values))
    with open_pool(None, None) as pool:
        for _ in sweep.run(pool):
            pass
    print(table_bytes(sweep.parameters, sweep.snapshot()).decode(), end="")
"""


def as_python(panel: str, parameters: Parameters) -> str:
    script = _RUN if PANELS[panel].plays else {"label": _LABEL, "sweep": _SWEEP}[panel]
    values = pformat(_changes(parameters), width=100, sort_dicts=False).replace("\n", "\n" + " " * 9)
    return script.format(panel=panel, values=values)


def as_command(panel: str, parameters: Parameters) -> str:
    """What no flag can say, such as edits or an emptied field, goes into --json."""
    words, rest = ["run", panel] if PANELS[panel].plays else [panel], {}
    for name, value in _changes(parameters).items():
        flag = name.replace("_", "-")
        if name not in parameters.controls() or not isinstance(value, str | int | float):
            rest[name] = value
        elif type(parameters).model_fields[name].annotation is bool:
            words.append(f"--{flag}" if value else f"--no-{flag}")
        else:
            words += [f"--{flag}={value}"] if str(value).startswith("-") else [f"--{flag}", str(value)]
    return _line(*words, *["--json", json.dumps(rest)] * bool(rest))


def sweep_command(preset: Path) -> str:
    """A sweep has too much structure for flags, so its command names a preset."""
    preset = preset.absolute()
    return _line("sweep", str(preset), "--out", str(preset.with_name(f"{preset.stem}-results")))


def _line(*words: str) -> str:
    return (subprocess.list2cmdline if sys.platform == "win32" else shlex.join)(["picasso-gui", *words])


def _changes(parameters: Parameters) -> dict[str, Any]:
    """As JSON values, with absolute paths: those that are not defaults, if they say it all."""
    parameters = parameters.changed(**{name: path.absolute() for name, path in parameters.paths().items()})
    everything: dict[str, Any] = json.loads(parameters.model_dump_json())
    fields = type(parameters).model_fields
    changes = {name: everything[name] for name, value in parameters if value != fields[name].default}
    try:
        return changes if parameters.checked(changes) == parameters else everything
    except ParameterError:
        return everything
