"""Knowing which files are ours to replace, so that a user's own work is never lost."""

import hashlib
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import BinaryIO

import xxhash

from secondread.errors import InputError
from secondread.output import replacing
from secondread.terminal import Terminal

RECORDS = ".secondread"


@dataclass(frozen=True)
class OutputFolder:
    """A folder that we write to. A hidden folder inside it keeps a checksum of each file as we wrote it."""

    path: Path
    kind: str
    """What is written, such as a study or a table. A file of one kind never replaces one of another."""
    terminal: Terminal

    def may_replace(self, name: str, content: bytes | None = None) -> bool:
        """Whether writing `name` loses nothing: it is absent, empty, as we wrote it, or already holds `content`."""
        if not os.path.lexists(path := self.path / name):
            return True
        harmless = {*self._recorded(name), *(xxhash.xxh3_128_hexdigest(same) for same in (b"", content or b""))}
        return path.is_file() and _checksum(path) in harmless

    @contextmanager
    def writing(self, name: str) -> Iterator[BinaryIO]:
        """Yields a file that takes the place of `name` once it is complete. A user's file there is first renamed."""
        with replacing(path := self.path / name) as file:
            yield file
            file.flush()
            new, old = _checksum(Path(file.name)), _checksum(path) if path.is_file() else ""
            if new != old and not self.may_replace(name):
                self._set_aside(path)
                old = ""
            # The old checksum stays, in case the program stops before the file is replaced.
            with replacing(self._record(name)) as record:
                record.write(f"{new}\n{old}".encode())

    def write(self, name: str, content: Iterable[bytes]) -> None:
        with self.writing(name) as file:
            file.writelines(content)

    def remove(self, name: str) -> None:
        """Deletes a file that is out of date, if it is as we wrote it."""
        if self._recorded(name) and self.may_replace(name):
            (self.path / name).unlink(missing_ok=True)
            self._record(name).unlink(missing_ok=True)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keeps other studies out of the folder. The system frees the lock if the program is killed."""
        import filelock  # slow to import

        (self.path / RECORDS).mkdir(parents=True, exist_ok=True)
        lock = filelock.FileLock(self.path / RECORDS / "lock", timeout=0)
        try:
            lock.acquire()
        except filelock.Timeout:
            raise InputError(
                f"Another study is running in '{self.path}'. Wait for it, or choose another --out."
            ) from None
        try:
            yield
        finally:
            lock.release()

    def _set_aside(self, path: Path) -> None:
        names = (path.with_stem(f"{path.stem}.kept-{number}") for number in count(1))
        path.rename(aside := next(name for name in names if not os.path.lexists(name)))
        self.terminal.say(f"'{path}' was not as SecondRead wrote it, and is kept as '{aside.name}'.")

    def _record(self, name: str) -> Path:
        return self.path / RECORDS / hashlib.sha256(os.fsencode(f"{self.kind} {name}")).hexdigest()[:32]

    def _recorded(self, name: str) -> list[str]:
        with suppress(FileNotFoundError):
            return self._record(name).read_text("latin-1").split()
        return []


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, xxhash.xxh3_128).hexdigest()
