"""Faults in what the user gave us, as opposed to faults in the program."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path


class InputError(ValueError):
    """Bad input. The message names the cause and the remedy; the command exits with status 2."""


class DownloadError(InputError):
    """Weights that cannot be fetched."""


@dataclass(frozen=True)
class Fault:
    """Why one case cannot be used."""

    case: str
    file: Path | None
    problem: str

    def __str__(self) -> str:
        where = f" ({self.file})" if self.file and str(self.file) != self.case else ""
        return f"{self.case}{where}: {self.problem}"


class BadCasesError(InputError):
    """All of a cohort's faulty cases, reported together."""

    def __init__(self, faults: Sequence[Fault], skippable: bool) -> None:
        super().__init__(faults, skippable)
        self.faults, self._skippable = list(faults), skippable

    def __str__(self) -> str:
        lines = [f"{counted(len(self.faults), 'case')} cannot be used:", *(f"  {fault}" for fault in self.faults)]
        return "\n".join(lines + ["Fix these, or pass --skip-bad to go on without them."] * self._skippable)


class PrivateNote(str):
    """A note that names a case, a patient or a file. The report shows `shareable` in its place."""

    shareable: str


def private_note(text: str, shareable: str) -> str:
    note = PrivateNote(text)
    note.shareable = shareable
    return note


def shareable_notes(notes: Sequence[str]) -> list[str]:
    return list(dict.fromkeys(note.shareable if isinstance(note, PrivateNote) else note for note in notes))


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listed(names: Sequence[str], most: int = 8) -> str:
    """Names for a message, cut short where there are many."""
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(f"'{name}'" for name in names[:most]) + more


def in_brief(error: BaseException) -> str:
    """A library's complaint, to quote within one line."""
    return " ".join(str(error).split())[:200].rstrip(".")


def printable(text: str) -> str:
    """Text from a user's file, without the control codes that a terminal would obey."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]", "\N{REPLACEMENT CHARACTER}", text)
