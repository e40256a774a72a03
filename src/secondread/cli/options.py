"""Arguments and options that several commands share."""

from inspect import Signature, signature
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option


def _reading(text: str, metavar: str = "COLUMN") -> Any:
    return Option(help=text, metavar=metavar, rich_help_panel="Reading the input", show_default=False)


def radiomics(text: str, metavar: str | None = None, *names: str) -> Any:
    return Option(*names, help=text, metavar=metavar, rich_help_panel="For the set ibsi", show_default=False)


def choices(text: str, metavar: str = "NAMES") -> Any:
    return Option(help=text, metavar=metavar, rich_help_panel="What to compare", show_default=False)


Cohort = Annotated[Path, Argument(help="A folder with a subfolder per class, or a sheet (CSV, TSV, XLSX).")]
Inputs = Annotated[list[Path], Argument(metavar="INPUT...", help="Images, volumes, folders or sheets.")]
CsvOut = Annotated[Path, Option(metavar="FILE.csv", help="The table to write, as CSV or .parquet.")]
Recipe = Annotated[
    str | None,
    Option(metavar="NAME|FILE", help="auto (the default), acos, anosmia, aquila, slices or a TOML file."),
]
Budget = Annotated[str | None, Option(metavar="quick|standard|paper", help="How hard to search.")]
MaskFile = Annotated[
    Path | None, Option(metavar="FILE", help="The mask: a volume, a folder of slices, RTSTRUCT or SEG.")
]
Repeats = Annotated[int | None, Option(metavar="N", help="Cross-validate this often, reshuffled.")]
Seed = Annotated[int | None, Option(metavar="N", help="One seed gives one result.")]
Features = Annotated[str | None, Option(metavar="SET", help="acos, anosmia, diffusion, ibsi or embedding.")]
Backbone = Annotated[
    str | None, Option(metavar="NAME", help="mobilenet, vgg19, densenet, efficientnet or a timm name.")
]
Weights = Annotated[Path | None, Option(metavar="FILE", help="The backbone's weights, in place of the download.")]
Jobs = Annotated[int | None, Option(metavar="N", help="Cores to use; all by default. Results do not depend on it.")]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="A Dask scheduler to send the work to.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace the results of a different study.")]
Quiet = Annotated[bool, Option("--quiet", help="No progress bars or notes.")]
SkipBad = Annotated[
    bool, Option("--skip-bad", help="Go on without unusable cases, and list them.", rich_help_panel="Reading the input")
]
Images = Annotated[
    Path | None, _reading("Where to look up a sheet's file names, image ids or DICOM patient ids.", "FOLDER")
]
Series = Annotated[str | None, _reading("The DICOM series to take, such as '*T2*' or 't1=*T1*,t2=*T2*'.", "PATTERN")]
Image = Annotated[str | None, _reading("The column of image paths.")]
MaskLabels = Annotated[str | None, _reading("2 picks a label, 1,2 merges two, left=1,right=2 parts them.", "LABELS")]
MaskName = Annotated[str | None, _reading("The named region or organ to measure, such as 'GTV*' or liver.", "NAME")]
Case = Annotated[str | None, _reading("The column of case names.")]
Site = Annotated[str | None, _reading("The column of hospitals or sources.")]


def _cohort_options(
    classes: Annotated[
        str | None, Option(metavar="A,B,C", help="The classes: first the negative one, last the most severe.")
    ] = None,
    folds: Annotated[str | None, Option(metavar="N|loso", help="Folds by patient, or leave one patient out.")] = None,
    test: Annotated[
        Path | None, Option(metavar="COHORT", help="Score on this cohort, in place of cross-validation.")
    ] = None,
    jobs: Jobs = None,
    quiet: Quiet = False,
    images: Images = None,
    series: Series = None,
    image: Image = None,
    mask: Annotated[str | None, _reading("The column of mask paths.")] = None,
    mask_labels: MaskLabels = None,
    mask_name: MaskName = None,
    label: Annotated[str | None, _reading("The column of classes, or one for each class, such as MEL,NV.")] = None,
    patient: Annotated[str | None, _reading("The column of patient ids.")] = None,
    case: Case = None,
    split: Annotated[str | None, _reading("The column that says train, val or test.")] = None,
    site: Site = None,
    clinical: Annotated[list[str] | None, _reading("Columns to use as features beside the images.", "COLUMNS")] = None,
    harmonise: Annotated[
        bool, Option("--harmonise", "--harmonize", help="Remove the sites' differences by ComBat.")
    ] = False,
    patient_pattern: Annotated[
        str | None, _reading("Finds the patient id in a file name, as in '^([^_]+)_'.", "REGEX")
    ] = None,
    include: Annotated[
        list[str] | None, _reading("A table's times or dates that are features all the same.", "COLUMNS")
    ] = None,
    exclude: Annotated[list[str] | None, _reading("Columns to ignore, separated by commas.", "COLUMNS")] = None,
    skip_bad: SkipBad = False,
) -> None:
    """Those of every command that takes a labelled cohort."""


def with_cohort_options(command: Any) -> Any:
    """Typer reads a command's options from its signature, so these take the place of its last parameter."""
    *own, _ = signature(command).parameters.values()
    command.__signature__ = Signature([*own, *signature(_cohort_options).parameters.values()])
    return command
