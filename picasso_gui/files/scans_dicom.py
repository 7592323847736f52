"""DICOM is not read. It is recognised, so that the user learns how to convert it."""

import os
import re
from itertools import islice
from pathlib import Path

from picasso_gui.errors import InputError

_SUFFIXES = (".dcm", ".dicom", ".ima")
# “DICM” follows a preamble. Old files have neither, and start with one of the first few tags.
_START = re.compile(
    rb".{128}DICM|\x02\0\0\0UL|\x08\0(\0\0(UL|\x04\0\0\0)|[\x05\x08]\0(CS|.\0\0\0[A-Z]))", re.S
)
_COMPANIONS = (".txt", ".xml", ".json", ".htm", ".html", ".pdf", ".inf", ".ini", ".db", ".exe")
"""What discs and archives put beside the images."""
_MOST_FOLDERS, _MOST_FILES = 20, 8


def holds_dicom(path: Path) -> bool:
    """A folder is judged by a sample of its files or, if it has none, of the first subfolder that has."""
    if not path.is_dir():
        return _is_dicom(path)
    for top, folders, names in islice(os.walk(path), _MOST_FOLDERS):
        if "DICOMDIR" in map(str.upper, names):
            return True
        names = sorted(name for name in names if name[0] != "." and not name.lower().endswith(_COMPANIONS))
        if sample := names[:: len(names) // _MOST_FILES + 1]:
            return 2 * sum(_is_dicom(Path(top, name)) for name in sample) >= len(sample)
        folders[:] = sorted(name for name in folders if name[0] != ".")
    return False


def dicom_refusal(path: Path) -> InputError:
    folder = (path if path.is_dir() else path.parent).absolute()
    return InputError(
        f"{path.name or folder} {'holds' if path.is_dir() else 'is'} DICOM, so convert it to NIfTI. "
        f'Install dcm2niix, make a folder OUT and run: dcm2niix -o OUT "{folder}". '
        "Include the magnitude and the phase series, then open OUT."
    )


def _is_dicom(file: Path) -> bool:
    if not file.is_file():
        return False
    with file.open("rb") as content:
        return file.suffix.lower() in _SUFFIXES or bool(_START.match(content.read(132)))
