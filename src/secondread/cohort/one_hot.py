"""Labels that are given as a column for each class, as `--label MEL,NV` names them."""

import re

from secondread.cohort.case import spelling
from secondread.cohort.columns import find
from secondread.errors import InputError, listed

_YES, _NO = {"1", "true", "yes", "y", "x"}, {"0", "false", "no", "n", ""}


def one_hot_columns(header: list[str], label: str) -> list[int]:
    """Returns the columns that `label` names between commas, or none if it names one column or another sheet's."""
    if "," not in label or find(header, label):
        return []
    places = [find(header, name.strip()) for name in label.split(",")]
    return list(dict.fromkeys(place for (place,) in places)) if all(len(found) == 1 for found in places) else []


def marked_class(header: list[str], places: list[int], cells: list[str], required: bool) -> str:
    """Returns the heading of the one column that marks this row. Without one, a label that is not required is empty."""
    values = {header[place]: re.sub(r"^([01])[.,]?0*e[+-]?0+$", r"\1", spelling(cells[place])) for place in places}
    odd = [name for name, value in values.items() if value not in _YES | _NO]
    marked = [name for name, value in values.items() if value in _YES]
    if len(marked) == 1 and not odd:
        return marked[0]
    if not required:
        return ""
    if odd:
        raise InputError(f"Its {odd[0]} is '{values[odd[0]]}'. Give 1 or 0.")
    raise InputError(f"It is marked as {listed(marked) or 'none of the classes'}. Mark exactly one.")
