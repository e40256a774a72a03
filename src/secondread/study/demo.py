"""A whole study on generated phantoms."""

import os
from pathlib import Path

from secondread.cohort.phantoms import CLASSES, write_phantoms
from secondread.study.folder import require_writable
from secondread.study.run import Study, run


def demo(out: str | os.PathLike[str] = "secondread-demo", *, overwrite: bool = False, quiet: bool = False) -> Study:
    """Writes the phantoms to `out`/phantoms, and their study to `out`."""
    require_writable(Path(out))
    return run(write_phantoms(Path(out) / "phantoms"), out, "acos", classes=CLASSES, overwrite=overwrite, quiet=quiet)
