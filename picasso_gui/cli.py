"""The `picasso-gui` command. Each branch imports only what it needs, so that the window opens at once."""

import os
import sys
from argparse import SUPPRESS, ArgumentParser, BooleanOptionalAction, RawDescriptionHelpFormatter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, get_args, get_origin

from picasso_gui import __version__
from picasso_gui.errors import InputError, explain
from picasso_gui.experiments import EXPERIMENTS, PANELS, experiment_named

if TYPE_CHECKING:
    from picasso_gui.experiments.parameters import Parameters


def main(arguments: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if arguments is None else arguments)
    try:
        if words and words[0] in COMMANDS:
            return COMMANDS[words[0]](words[1:])
        return open_app(words)
    except (InputError, OSError, MemoryError) as error:
        print(f"picasso-gui: {explain(error)}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130


def open_app(words: list[str]) -> int:
    commands = "\n".join(f"  {name:8}{command.__doc__}" for name, command in COMMANDS.items())
    parser = ArgumentParser(
        "picasso-gui",
        usage="picasso-gui [PATH]\n       picasso-gui COMMAND ...",
        description="Watch, steer and use PICASSO and the projected power method.",
        epilog=f"commands (each has --help):\n{commands}",
        formatter_class=RawDescriptionHelpFormatter,
    )
    parser.add_argument("path", nargs="?", type=Path, metavar="PATH", help="a preset or data to open")
    parser.add_argument("--version", action="version", version=f"picasso-gui {__version__}")
    path = parser.parse_args(words).path
    if path and not path.exists():
        raise InputError(f"{path} is neither a file nor a command ({', '.join(COMMANDS)}).")
    _require_screen()
    from picasso_gui.gui.app import open_window

    return open_window(path)


def run(words: list[str]) -> int:
    """Run a panel's job with no screen and print a JSON summary."""
    from picasso_gui.experiments.presets import load_preset
    from picasso_gui.experiments.results import run_to_end, summary_json, write_results

    parser = ArgumentParser("picasso-gui run", description=run.__doc__)
    panels = parser.add_subparsers(dest="panel", required=True, metavar="PANEL")
    for name in EXPERIMENTS:
        listing = PANELS[name]
        flags = panels.add_parser(name, help=listing.purpose, description=listing.purpose, allow_abbrev=False)
        if words[:1] == [name]:
            flags.add_argument(
                "--preset", type=Path, metavar="FILE", help="start from this; flags override it"
            )
            flags.add_argument("--out", type=Path, metavar="DIR", help="write the results into this folder")
            _add_flags(flags, experiment_named(name).parameters)
    given = vars(parser.parse_args(words))
    panel, preset, out = given.pop("panel"), given.pop("preset"), given.pop("out")
    if preset:
        saved_panel, saved = load_preset(preset)
        if saved_panel != panel:
            raise InputError(f"{preset.name} is a preset for “{saved_panel}”, not “{panel}”.")
        given = dict(saved) | given
    parameters = experiment_named(panel).parameters.checked(given)
    frame = run_to_end(panel, parameters)
    if out:
        write_results(out, panel, parameters, frame, *filter(None, [preset]))
    print(summary_json(panel, frame))
    return 0


def _add_flags(parser: ArgumentParser, model: "type[Parameters]") -> None:
    """One flag a parameter. Values stay text, for the model to validate."""
    for name, control in model.controls().items():
        field = model.model_fields[name]
        default = control.empty if field.default is None else field.default
        details: dict[str, Any] = {"metavar": "PATH" if control.suffixes else "VALUE"}
        if field.annotation is bool:
            details = {"action": BooleanOptionalAction}
        elif get_origin(field.annotation) is Literal:
            details = {"choices": get_args(field.annotation)}
        text = f"{control.title}. {control.help} Default: {default}.".replace("%", "%%")
        parser.add_argument("--" + name.replace("_", "-"), default=SUPPRESS, help=text, **details)


def _require_screen() -> None:
    """Without one, Qt aborts the process."""
    if sys.platform == "linux" and not any(map(os.getenv, ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM"))):
        raise InputError("There is no screen to open the window on. `picasso-gui run` works without one.")


COMMANDS: dict[str, Callable[[list[str]], int]] = {"run": run}
