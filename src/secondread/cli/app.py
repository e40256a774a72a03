"""The commands: thin calls on the Python interface, which is imported only when one runs."""

import atexit
import gc
import shlex
import sys
import threading
import warnings
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option, Typer

import secondread
from secondread.cli import options as o
from secondread.cli.printing import print_phantom_note, print_prediction, print_study, say
from secondread.errors import InputError, counted, printable

app = Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)


def _version(asked: bool) -> None:
    if asked:
        print(f"secondread {secondread.__version__}")
        raise Exit


@app.callback()
def root(version: Annotated[bool, Option("--version", callback=_version, help="Print the version.")] = False) -> None:
    """From labelled medical images to a classifier, an honest estimate of how well it works, and a report.

    Research software, not a medical device.
    """


@app.command()
def demo(
    out: Annotated[Path, Option(metavar="DIR", help="Where the phantoms and their study go.")] = Path(
        "secondread-demo"
    ),
    recipe: Annotated[str, Option(metavar="NAME|FILE", help="anosmia draws MRI, the rest chest films.")] = "auto",
    budget: o.Budget = None,
    overwrite: o.Overwrite = False,
) -> None:
    """Run a whole study on generated phantoms."""
    print_study(secondread.demo(**_given(locals())))


@app.command()
def index(
    folder: Annotated[Path, Argument(help="A folder of DICOM files, at any depth.")],
    out: o.CsvOut,
    jobs: o.Jobs = None,
    quiet: o.Quiet = False,
) -> None:
    """List the series of a DICOM export, each with its RTSTRUCT or SEG and their regions."""
    from secondread.study.index import list_series

    rows = list_series(folder, out, jobs, quiet)
    say(f"Wrote {len(rows):,} series of {counted(len({row['patient'] for row in rows}), 'patient')} to {out}")


@app.command()
@o.with_cohort_options
def check(
    cohort: o.Cohort,
    out: Annotated[Path, Option(metavar="DIR", help="Where masks are drawn, for volumes.")] = Path("secondread-check"),
    recipe: o.Recipe = None,
    **cohort_options: Any,
) -> None:
    """Read every file of a cohort, list its faults, patients and duplicates, and draw its masks."""
    summary = secondread.check(**_given(locals()))
    for first, second in summary["duplicates"]:
        say(f"Duplicate: {first} = {second}")
    counts = summary["cohort"]
    say(f"Read {counted(counts['cases'], 'case')} of {counted(counts['patients'], 'patient')}.")
    if summary["folds"]:
        say(f"Next, with the same options: secondread run {shlex.quote(str(cohort))} --out study")


@app.command()
def extract(
    inputs: o.Inputs,
    out: o.CsvOut,
    features: o.Features = None,
    backbone: o.Backbone = None,
    weights: o.Weights = None,
    mask: o.MaskFile = None,
    bins: Annotated[int | None, Option(metavar="N", help="Grey levels within a mask; 32 by default.")] = None,
    bin_width: Annotated[
        float | None, Option(metavar="W", help="The width of a grey level, in place of --bins.")
    ] = None,
    mask_labels: o.MaskLabels = None,
    mask_name: o.MaskName = None,
    recipe: Annotated[str | None, Option(metavar="NAME|FILE", help="Prepare the images as this recipe does.")] = None,
    resample: Annotated[str | None, o.radiomics("2 for all axes, 2,2 for the slices' plane, or 1,1,3.", "MM")] = None,
    interpolation: Annotated[str | None, o.radiomics("linear (the default), cubic or nearest.", "KIND")] = None,
    resegment: Annotated[
        str | None, o.radiomics("Keep these intensities, as in -500,400 or 0,inf.", "LOW,HIGH")
    ] = None,
    outliers: Annotated[float | None, o.radiomics("Keep intensities within so many deviations.", "N")] = None,
    ivh_bins: Annotated[int | None, o.radiomics("Of the intensity-volume histogram.", "N")] = None,
    ivh_bin_width: Annotated[float | None, o.radiomics("In place of --ivh-bins.", "W")] = None,
    aggregations: Annotated[list[str] | None, o.radiomics("Such as 2D_avg, 2_5D_comb or all.", "NAMES")] = None,
    filters: Annotated[list[str] | None, o.radiomics("Such as log:2,log:4,wavelet:coif1.", "NAMES")] = None,
    families: Annotated[list[str] | None, o.radiomics("Such as morphology,glcm; all by default.", "NAMES")] = None,
    diagnostics: Annotated[bool, o.radiomics("Add IBSI's checks of each step.", None, "--diagnostics")] = False,
    jobs: o.Jobs = None,
    scheduler: o.Scheduler = None,
    quiet: o.Quiet = False,
    images: o.Images = None,
    series: o.Series = None,
    image: o.Image = None,
    case: o.Case = None,
    skip_bad: o.SkipBad = False,
) -> None:
    """Write a table of features, one row per image."""
    table = secondread.extract(**_given(locals()))
    say(f"Wrote {counted(table.shape[1] - 1, 'feature')} of {counted(len(table), 'case')} to {out}")


@app.command()
@o.with_cohort_options
def run(
    cohort: o.Cohort,
    out: Annotated[Path, Option(metavar="DIR", help="Where the report, the results and the model go.")],
    recipe: o.Recipe = None,
    budget: o.Budget = None,
    features: o.Features = None,
    backbone: o.Backbone = None,
    weights: o.Weights = None,
    repeats: o.Repeats = None,
    seed: o.Seed = None,
    subgroups: Annotated[
        list[str] | None, Option(metavar="COLUMNS", help="Also score within these, such as sex,age.")
    ] = None,
    sensitivity: Annotated[
        float | None, Option(metavar="SHARE", help="Catch this share of the ill, such as 0.95.")
    ] = None,
    coverage: Annotated[float | None, Option(metavar="SHARE", help="Of the prediction sets; 0.9 by default.")] = None,
    leaky: Annotated[
        bool, Option("--leaky", help="Also show the inflated score of the papers' order of steps.")
    ] = False,
    no_audit: Annotated[bool, Option("--no-audit", help="Skip the search for leaks and confounds.")] = False,
    no_pictures: Annotated[bool, Option("--no-pictures", help="Draw no case on the private page.")] = False,
    scheduler: o.Scheduler = None,
    overwrite: o.Overwrite = False,
    **cohort_options: Any,
) -> None:
    """Estimate how well a recipe does on a cohort, audit that, and save the model and a report."""
    print_study(secondread.run(**_given(locals())))


@app.command()
@o.with_cohort_options
def compare(
    cohorts: Annotated[
        list[Path], Argument(metavar="COHORT...", help="Folders with a subfolder per class, or sheets.")
    ],
    out: Annotated[Path, Option(metavar="DIR", help="Where the page and the tables go.")],
    recipe: Annotated[list[str] | None, o.choices("The recipe to vary, or several to compare.", "NAMES|FILES")] = None,
    selectors: Annotated[list[str] | None, o.choices("Optimisers, or all nine. Four baselines join them.")] = None,
    classifiers: Annotated[list[str] | None, o.choices("Classifiers, or all of the recipe's, and their vote.")] = None,
    backbones: Annotated[list[str] | None, o.choices("timm names, NAME=WEIGHTS, or all of the paper's four.")] = None,
    families: Annotated[list[str] | None, o.choices("Such as glcm,hog or all: alone and together.")] = None,
    modalities: Annotated[list[str] | None, o.choices("Such as flair,dti or all: alone and together.")] = None,
    copies: Annotated[list[str] | None, o.choices("Augmented copies of each image, such as 0,1.", "COUNTS")] = None,
    metric: Annotated[str, Option(metavar="NAME", help="Rank by auc, accuracy, balanced_accuracy or mcc.")] = "auc",
    budget: o.Budget = None,
    agents: Annotated[int | None, Option(metavar="N", help="Of every swarm.")] = None,
    iterations: Annotated[int | None, Option(metavar="N", help="Of every swarm.")] = None,
    repeats: o.Repeats = None,
    seed: o.Seed = None,
    scheduler: o.Scheduler = None,
    overwrite: o.Overwrite = False,
    **cohort_options: Any,
) -> None:
    """Run every combination of some choices on the same folds, and rank them. Separate choices by commas."""
    comparison = secondread.compare(**_given(locals()))
    say(comparison.ranks.to_string(index=False, float_format="{:.3f}".format, na_rep=""))
    say(" ".join(comparison.results["conclusion"]))
    print_phantom_note(any(cohort["phantom"] for cohort in comparison.results["cohorts"]))
    say(f"Report: {comparison.report.absolute()}")


@app.command()
def predict(
    model: Annotated[Path, Argument(help="A model.secondread written by run.")],
    inputs: o.Inputs,
    out: o.CsvOut,
    heat_maps: Annotated[Path | None, Option(metavar="DIR", help="Draw where a network found each class.")] = None,
    mask: o.MaskFile = None,
    mask_name: o.MaskName = None,
    jobs: o.Jobs = None,
    quiet: o.Quiet = False,
    images: o.Images = None,
    series: o.Series = None,
    image: o.Image = None,
    case: o.Case = None,
    site: o.Site = None,
    skip_bad: o.SkipBad = False,
) -> None:
    """Classify new images, or new rows of a feature table."""
    given = _given(locals())
    predictions = secondread.load_model(given.pop("model")).predict(**given)
    for _, row in predictions.head(10).iterrows():
        print_prediction(row)
    say(f"Wrote {counted(len(predictions), 'prediction')}, {predictions['refer'].sum():,} referred, to {out}")


@app.command()
def serve(
    model: Annotated[Path, Argument(help="A model.secondread written by run.")],
    port: Annotated[int, Option(metavar="N", help="0 takes any that is free.")] = 8000,
    host: Annotated[str, Option(metavar="ADDRESS", help="Any but loopback needs a token.")] = "127.0.0.1",
    token: Annotated[str | None, Option(envvar="SECONDREAD_TOKEN", help="What every request must then give.")] = None,
    max_upload: Annotated[int, Option(metavar="MIB", min=1, help="The limit on one request.")] = 512,
    jobs: o.Jobs = None,
) -> None:
    """Give a model's second opinion in a browser, and at POST /predict."""
    secondread.serve(**_given(locals()))


@app.command()
def recipe(name: Annotated[str, Argument(help="auto, acos, anosmia, aquila or slices.")]) -> None:
    """Print a recipe's TOML, to copy and edit."""
    print(secondread.recipe_text(name), end="")


def _given(arguments: dict[str, Any]) -> dict[str, Any]:
    """A command's options carry the names of its Python call's. Those not given leave the recipe in charge."""
    arguments = arguments | arguments.get("cohort_options", {}) | {"cohort_options": None}
    given = {name: value for name, value in arguments.items() if value is not None and value is not False}
    repeated = {name: value for name, value in given.items() if isinstance(value, list) and isinstance(value[0], str)}
    for name in [name for name in given if name.startswith("no_")]:
        given[name.removeprefix("no_")] = not given.pop(name)
    return given | {name: ",".join(values) for name, values in repeated.items()}


def _thread_failed(failure: threading.ExceptHookArgs) -> None:
    # joblib's process pool trips over its own cancelled work on Ctrl-C.
    if not (failure.exc_type is KeyError and failure.thread and failure.thread.name == "ExecutorManagerThread"):
        threading.__excepthook__(failure)


def main() -> None:
    # The libraries' half a million objects live to the end. Searching them for cycles costs a quarter of a start.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    threading.excepthook = _thread_failed
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    # Their remarks on files that read rightly all the same mean nothing to the user.
    warnings.filterwarnings("ignore", module="pydicom|PIL")
    try:
        app()
    except (InputError, OSError) as error:
        _fail(str(error))
    except MemoryError:
        _fail(
            "The memory ran out. Give --jobs 1, so that one case or fold is held at a time, or make the input smaller."
        )


def _fail(cause: str) -> None:
    print(printable(f"Error: {cause}"), file=sys.stderr)
    sys.exit(2)
