"""A whole study on generated phantoms."""

import os
from pathlib import Path

from secondread.cohort.phantoms import CLASSES, write_phantoms
from secondread.output import require_writable
from secondread.recipes.loading import DEFAULT, load_recipe
from secondread.study.run import Study, run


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
    if load_recipe(recipe, budget).features.of_volumes(cohort_has_volumes=False):
        from secondread.cohort.bulb_phantoms import GRADES, write_bulb_phantoms

        sheet, classes = write_bulb_phantoms(Path(out) / "phantoms"), list(GRADES)
    else:
        sheet, classes = write_phantoms(Path(out) / "phantoms"), CLASSES
    return run(sheet, out, recipe, budget=budget, classes=classes, overwrite=overwrite, quiet=quiet)
