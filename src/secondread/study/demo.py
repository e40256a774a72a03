"""A whole study on generated phantoms."""

import os
import tempfile
from pathlib import Path

from secondread.cohort.phantoms import CLASSES, write_phantoms
from secondread.errors import InputError, listed
from secondread.output import require_writable
from secondread.ownership import OutputFolder
from secondread.recipes.loading import DEFAULT, load_recipe
from secondread.study.run import Study, run
from secondread.terminal import Terminal


def demo(
    out: str | os.PathLike[str] = "secondread-demo",
    recipe: str | os.PathLike[str] = DEFAULT,
    *,
    budget: str | None = None,
    overwrite: bool = False,
    quiet: bool = False,
) -> Study:
    """Writes phantoms that suit the recipe to `out`/phantoms, and their study to `out`."""
    require_writable(Path(out))
    with tempfile.TemporaryDirectory() as drafts:
        if load_recipe(recipe, budget).features.of_volumes(cohort_has_volumes=False):
            from secondread.cohort.bulb_phantoms import GRADES, write_bulb_phantoms

            sheet, classes = write_bulb_phantoms(Path(drafts, "phantoms")), list(GRADES)
        else:
            sheet, classes = write_phantoms(Path(drafts, "phantoms")), CLASSES
        paths = [path for path in Path(drafts).rglob("*") if path.is_file()]
        files = {path.relative_to(drafts).as_posix(): path.read_bytes() for path in paths}
    folder = OutputFolder(Path(out), "phantom", Terminal(quiet))
    with folder.locked():
        if not overwrite and (others := [name for name in files if not folder.may_replace(name, files[name])]):
            raise InputError(f"'{out}' holds {listed(others, 3)}, which the demo did not write. Choose another --out.")
        for name, content in files.items():
            folder.write(name, [content])
    cohort = Path(out, sheet.relative_to(drafts))
    return run(cohort, out, recipe, budget=budget, classes=classes, overwrite=overwrite, quiet=quiet)
