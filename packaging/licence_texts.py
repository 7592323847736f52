"""Finds the licence texts of whatever went into the bundle."""

import re
import shutil
import subprocess
import sys
import sysconfig
from importlib.metadata import distributions
from pathlib import Path

HERE = Path(__file__).resolve().parent
# For the distributions that ship no text: the ones in packaging/licences that apply.
SUPPLIED = {
    "latex2mathml": ["latex2mathml.txt"],
    "pyside6-essentials": ["LGPL-3.txt", "GPL-3.txt"],
    "shiboken6": ["LGPL-3.txt", "GPL-3.txt"],
}
_TEXT = re.compile(r"licen[cs]e|copying|notice|authors", re.IGNORECASE)


def licence_texts(sources):
    """(place in the folder of licences, file) for each text that the bundled files `sources` call for."""
    sources = {Path(source).resolve() for source in sources}
    yield from ((file.name, file) for file in (HERE / "licences").iterdir())
    yield "picasso-gui/LICENSE", HERE.parent / "LICENSE"
    python = sys.base_prefix if sys.platform == "win32" else sysconfig.get_path("stdlib")
    yield "python/LICENSE.txt", Path(python, "LICENSE.txt")
    for distribution in distributions():
        files = {file: Path(file.locate()).resolve() for file in distribution.files or ()}
        if sources.isdisjoint(files.values()):
            continue
        sources.difference_update(files.values())
        name = plain_name(distribution.name)
        yield from ((f"{name}/{text}", HERE / "licences" / text) for text in SUPPLIED.get(name, ()))
        for file, path in files.items():
            if _TEXT.search(str(file)) and file.suffix not in (".py", ".pyc", ".pyi"):
                yield "/".join([name, *file.parts[1:]]), path
    if shutil.which("dpkg-query"):
        yield from _debian_texts([source for source in sources if ".so" in source.suffixes])


def plain_name(name):
    return re.sub(r"[-_.]+", "-", name).lower()


def _debian_texts(libraries):
    """dpkg may know a file under /lib or under /usr/lib, so it is asked by name."""
    command = ["dpkg-query", "--search", *(f"*/{library.name}" for library in libraries)]
    lines = subprocess.run(command, capture_output=True, text=True).stdout
    for package, path in re.findall(r"^([^\s:,]+)\S*: (/.*)$", lines, re.MULTILINE):
        if (library := Path(path).resolve()) in libraries:
            yield f"system/{library.name}.txt", Path("/usr/share/doc", package, "copyright")
    yield from ((f"system/common-licenses/{x.name}", x) for x in Path("/usr/share/common-licenses").iterdir())
