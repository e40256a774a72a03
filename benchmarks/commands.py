"""Every command and Python call, on the small and the large inputs of inputs.py.

Cold is with no kernel compiled and nothing cached. Warm is with the kernels, and no case's features.
"""

import json
import re
import shutil
import sys

import inputs
from timing import HERE, SECONDREAD, duration, head, main, measure, ratio, row, size

PATIENCE = 40  # seconds, for a study that is too long to wait for
LONG = {"paper", "acos standard large", "anosmia standard large", "aquila large", "slices large"}
LONG |= {"aquila standard", "slices standard"}
FILMS, VOLUMES = list(map(inputs.films, inputs.FILMS)), list(map(inputs.volumes, inputs.VOLUMES))


def warm(folder, *arguments):
    """The exported networks are large and the cases' features small, so only those are cleared."""
    for entry in folder.glob("cache/features/*/*"):
        if entry.stat().st_size < 1 << 20:
            entry.unlink()
    return measure([*SECONDREAD, *arguments], SECONDREAD_CACHE=folder / "cache")


def cold(folder, *arguments):
    for cache in ("kernels", "cache"):
        shutil.rmtree(folder / cache, ignore_errors=True)
    caches = {"NUMBA_CACHE_DIR": folder / "kernels", "SECONDREAD_CACHE": folder / "cache"}
    return measure([*SECONDREAD, *arguments], **caches)


def start(folder):
    head("Command", "Cold", "Warm", "Peak memory, warm")
    for title, arguments in {"--help": [], "recipe acos": [], "demo": ["--out", folder / "demo"]}.items():
        first = cold(folder, *title.split(), *arguments)
        best = min(warm(folder, *title.split(), *arguments) for _ in range(3))
        row(f"`{title}`", duration(first.seconds), duration(best.seconds), size(best.megabytes))


def reading(folder):
    out, tables = ["--out", folder / "out.csv"], {".csv": "CSV", ".txt": "CSV with decimal commas"}
    tables |= {".xlsx": "XLSX", ".parquet": "Parquet"}
    jobs = {"`check`, films": ("check", FILMS, []), "`check`, volumes": ("check", VOLUMES, ["--out", folder])}
    for ending, title in tables.items():
        jobs[f"`check`, {title}"] = "check", [inputs.table(rows, ending) for rows in inputs.ROWS], []
    for name in ("acos", "embedding", "ibsi", "diffusion", "anosmia"):
        cohorts = FILMS if name in ("acos", "embedding") else VOLUMES
        jobs[f"`extract`, {name}"] = "extract", cohorts, ["--features", name, *out]
    head("Command", "Small, cold", "Small, warm", "Large, warm", "Peak memory", "Only reading it", "Gap")
    for title, (command, (small, large), options) in jobs.items():
        first = cold(folder, command, small, *options)
        again, big = (warm(folder, command, cohort, *options) for cohort in (small, large))
        least = measure([sys.executable, HERE / "peer_reading.py", large]).seconds
        times = (duration(one.seconds) for one in (first, again, big))
        row(title, *times, size(big.megabytes), duration(least), ratio(big.seconds, least))


def _study(folder, cohort, recipe, budget, scale):
    """A long one is stopped, and gives the time that it has announced for its fitting."""
    command = [*SECONDREAD, "run", cohort, "--recipe", recipe, "--budget", budget, "--out", folder / "study"]
    command += ["--classes", "Normal,Focal,Diffuse"] * (cohort in FILMS)
    shutil.rmtree(folder / "study", ignore_errors=True)
    long = any(set(words.split()) <= {recipe, budget, scale} for words in LONG)
    done = measure(
        ["timeout", "-s", "INT", PATIENCE] * long + command, may_fail=long, SECONDREAD_CACHE=folder / "cache"
    )
    if not done.status:
        return f"{duration(done.seconds)}, {size(done.megabytes)}"
    assert done.status == 124, done.remarks
    told = re.findall("Fitting: expected time (about .*) in all", done.remarks)
    return f"*{told[-1] if told else f'over {PATIENCE} s'}*"


def recipes(folder):
    """Each row's features are computed by its first budget, and the others find them cached."""
    tables, budgets = list(map(inputs.table, inputs.ROWS)), ("quick", "standard", "paper")
    kinds = [("auto", "films", FILMS), ("acos", "films", FILMS), ("aquila", "films", FILMS)]
    kinds += [("anosmia", "volumes", VOLUMES), ("auto", "volumes", VOLUMES), ("slices", "volumes", VOLUMES)]
    head("Recipe", "Cohort", *(f"`{budget}`" for budget in budgets))
    for recipe, kind, cohorts in [*kinds, ("auto", "table", tables)]:
        for scale, cohort in zip(("small", "large"), cohorts, strict=True):
            row(f"`{recipe}`", f"{scale} {kind}", *(_study(folder, cohort, recipe, one, scale) for one in budgets))


def python(folder):
    head("In Python, with `auto`", "Small: first call", "Second call", "Large: first call")
    columns = [
        json.loads(measure([sys.executable, HERE / "calls.py", *given], SECONDREAD_CACHE=folder / "cache").output)
        for given in ([FILMS[0], inputs.ROWS[0], folder / "a", 2], [FILMS[1], inputs.ROWS[1], folder / "b", 1])
    ]
    for title in columns[0]:
        row(title, *(duration(seconds) for column in columns for seconds in column[title]))
    film = FILMS[0].with_name("0.jpg")
    commands = [["predict", folder / name / "model.secondread", film, "--out", folder / "p.csv"] for name in "aab"]
    row("The command `predict`, one film", *(duration(measure(SECONDREAD + one).seconds) for one in commands))


if __name__ == "__main__":
    main(start, reading, recipes, python)
