"""The finished parts of a study, kept under its folder until it is whole, so that a stopped one goes on."""

import contextlib
import hashlib
import io
import pickle
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from secondread.fingerprint import code_digest
from secondread.models.cascade import Panel
from secondread.models.classifiers import CLASSIFIERS
from secondread.models.scaling import Scaler
from secondread.models.vote import Verdict, Voter, Voters
from secondread.output import keep, kept
from secondread.study.panel import Done, Made

FOLDER = "unfinished"
_OURS = {
    (kind.__module__, kind.__name__)
    for kind in (Done, Made, Panel, Scaler, Verdict, Voter, Voters, *CLASSIFIERS.values())
}
_NUMPYS = {"dtype", "ndarray", "_reconstruct", "_frombuffer", "scalar"}


@dataclass(frozen=True)
class Journal:
    out: Path
    study: str
    """A digest of its data and settings."""

    def read(self, part: object) -> Done | None:
        with contextlib.suppress(pickle.UnpicklingError):
            if stored := kept(self._path(part)):
                return _Reader(io.BytesIO(stored)).load()
        return None

    def write(self, part: object, done: Done) -> None:
        keep(self._path(part), pickle.dumps(done, pickle.HIGHEST_PROTOCOL))

    def _path(self, part: object) -> Path:
        name = hashlib.sha256(f"{code_digest()} {part!r} {self.study}".encode()).hexdigest()[:32]
        return self.out / FOLDER / f"{name}.fold"


def clear(out: Path) -> None:
    """Also of the drafts that a killed run left."""
    ours = "[0-9a-f]" * 32
    for path in (*out.glob(f"{FOLDER}/{ours}.fold"), *out.glob(f".{ours}.part"), *out.glob(f"*/.{ours}.part")):
        path.unlink(missing_ok=True)
    with contextlib.suppress(OSError):
        (out / FOLDER).rmdir()


class _Reader(pickle.Unpickler):
    """Builds only arrays and our plain records, so that a folder from someone else can run no code."""

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) in _OURS or (module.partition(".")[0] == "numpy" and name in _NUMPYS):
            return super().find_class(module, name)
        raise pickle.UnpicklingError(name)
