"""The check of the "format" and "version" with which presets, lessons and journals start."""

from collections.abc import Mapping

from picasso_gui.errors import InputError


def require_format(header: Mapping[str, object], name: str, newest: int, wrong_format: str) -> int:
    """Return the header's version, from 1 to `newest`. The caller adds the file's name to an error.

    `wrong_format` is the message for a header that does not declare the format `name`.
    """
    if header.get("format") != name:
        raise InputError(wrong_format)
    version = header.get("version")
    if type(version) is not int or version < 1:
        raise InputError(f"It needs a version beside its format: a whole number from 1 to {newest}.")
    if version > newest:
        raise InputError(
            f"It has format version {version!s:.20}, and this picasso-gui reads up to version {newest}. "
            "Update picasso-gui."
        )
    return version
