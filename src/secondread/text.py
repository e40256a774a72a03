"""The text of a user's sheet or recipe."""

from charset_normalizer import from_bytes

from secondread.errors import InputError


def decode(content: bytes) -> str:
    match = from_bytes(
        content, cp_isolation=["ascii", "utf_8", "utf_16", "cp1252"], threshold=1.0, preemptive_behaviour=False
    ).best()
    if match is None:
        raise InputError("The file is not text in UTF-8, UTF-16 or Windows-1252. Save it again as UTF-8.")
    return str(match)
