"""The text of a user's sheet, recipe or path."""

import os
from pathlib import Path

from secondread.errors import InputError

_ENCODINGS = ["ascii", "utf_8", "utf_16", "cp1252"]  # nearly any bytes are valid in the last


def decode(content: bytes) -> str:
    from charset_normalizer import from_bytes  # slow to import

    matches = from_bytes(content, cp_isolation=_ENCODINGS, threshold=1.0, preemptive_behaviour=False)
    if not matches:
        raise InputError("The file is not text in UTF-8, UTF-16 or Windows-1252. Save it again as UTF-8.")
    return str(min(matches, key=lambda match: _ENCODINGS.index(match.encoding)))


def text_of(path: Path) -> str:
    """Returns a path as text that can be written, whatever bytes it has."""
    return os.fsencode(path.as_posix()).decode(errors="backslashreplace")
