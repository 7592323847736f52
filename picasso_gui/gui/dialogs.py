"""Asking for a path."""

from collections.abc import Sequence
from pathlib import Path

from PySide6.QtWidgets import QFileDialog, QWidget


def ask_file(parent: QWidget, title: str, suffixes: Sequence[str] = ()) -> Path | None:
    patterns = " ".join(f"*{suffix} *{suffix.upper()}" for suffix in suffixes if suffix != "/")
    filters = f"Supported files ({patterns});;All files (*)" if patterns else ""
    options = QFileDialog.Option.HideNameFilterDetails
    return _path(QFileDialog.getOpenFileName(parent, title, "", filters, options=options)[0])


def ask_folder(parent: QWidget, title: str) -> Path | None:
    return _path(QFileDialog.getExistingDirectory(parent, title))


def ask_new_file(parent: QWidget, title: str, name: str) -> Path | None:
    """The dialog itself adds `name`'s suffix, so that it asks before replacing the file that is written."""
    dialog = QFileDialog(parent, title, "", f"*{Path(name).suffix}")
    dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
    dialog.setDefaultSuffix(Path(name).suffix)
    dialog.selectFile(name)
    chosen = dialog.selectedFiles()[0] if dialog.exec() else ""
    dialog.deleteLater()
    return _path(chosen)


def _path(chosen: str) -> Path | None:
    return Path(chosen) if chosen else None
