"""`python -m benchmarks` rewrites docs/figures.md; with names, it only prints those sections."""

import os
import platform
import subprocess
import sys
from importlib import import_module
from pathlib import Path

HERE = Path(__file__).parent
NAMES = ["search", "differences", "shapes", "window"]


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
        f"Python {platform.python_version()}.\n"
    )
    # A process each, so that no section inherits another's caches or memory.
    for name in NAMES:
        section = subprocess.check_output([sys.executable, "-m", "benchmarks", name], encoding="utf-8")
        print(section, flush=True)
        page += "\n" + section
    (HERE.parent / "docs" / "figures.md").write_text(page, encoding="utf-8")


if __name__ == "__main__":
    for name in sys.argv[1:]:
        print_section(name)
    if not sys.argv[1:]:
        write_page()
