"""`python -m benchmarks` rewrites docs/figures.md; with names, it only prints those sections."""

import os
import platform
import subprocess
import sys
from importlib import import_module
from pathlib import Path

from pyvirtualdisplay import Display

from picasso_gui.threads import use_one_blas_thread

HERE = Path(__file__).parent
NAMES = [
    "search",
    "joint",
    "pictures",
    "label",
    "differences",
    "shapes",
    "matching",
    "dixon",
    "sweep",
    "figures",
    "classroom",
    "render",
    "files",
    "window",
    "interfaces",
]


def print_section(name):
    module = import_module(f"benchmarks.{name}")
    title, _, method = module.__doc__.strip().partition("\n")
    print(f"## {title.rstrip('.')}\n\n{method.strip()}\n")
    print("| What | Measured | Baseline | Target |\n|---|---|---|---|")
    for row in module.measure():
        print("|", " | ".join(row), "|", flush=True)


def write_page():
    page = (
        "# Figures\n\nWritten by `python -m benchmarks`; `python -m benchmarks NAME` prints one section "
        f"({', '.join(f'`{name}`' for name in NAMES)}). Real data comes from `PICASSO_TEST_DATA` "
        "([development](development.md#test-data)).\n\n"
        f"Machine: {os.cpu_count()} {platform.machine()} cores, no GPU, {platform.system()}, "
        f"Python {platform.python_version()}, one BLAS thread as in the app.\n"
    )
    page += "".join("\n" + section(name) for name in NAMES)
    (HERE.parent / "docs" / "figures.md").write_text(page, encoding="utf-8")


def section(name):
    """Measured in a process of its own, so that it inherits no caches or memory."""
    script = f"from benchmarks.__main__ import print_section; print_section({name!r})"
    text = subprocess.check_output([sys.executable, "-c", script], encoding="utf-8", cwd=HERE.parent)
    print(text, flush=True)
    return text


if __name__ == "__main__":
    use_one_blas_thread()
    with Display(size=(1920, 1080), color_depth=24):
        for name in sys.argv[1:]:
            section(name)
        if not sys.argv[1:]:
            write_page()
