"""Every snippet of the manual runs, in its page's order, on small phantoms and with lighter recipes."""

import re
import shlex
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path
from types import ModuleType
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
import tomli_w
from builders import axial_series, dicom, picture, structure_set, table

import secondread
from secondread.cohort.bulb_phantoms import write_bulb_phantoms
from secondread.cohort.phantoms import CLASSES, chest
from secondread.features.sets import PICTURE_SETS
from secondread.models.classifiers import CLASSIFIERS
from secondread.recipes.loading import BUILT_IN
from secondread.selection.optimizers import OPTIMIZERS

ROOT = Path(__file__).parents[1]
PAGES = {path.name: path.read_text("utf-8") for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
SNIPPET = re.compile(r"```(python|sh)\n(.*?)```", re.S)
OTHER_PROGRAMS = {"pip", "make", "git", "dask", "curl"}


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """All that the pages name."""
    import SimpleITK

    root, rows = tmp_path_factory.mktemp("docs"), []
    for number in range(15):
        film, label = chest(number, CLASSES[number % 3], side=96), ["Normal", "Pneumonia", "Covid-19"][number % 3]
        picture(
            root / "COVID-19/X-Ray Image DataSet" / label.replace("Normal", "No_findings") / f"{number:08}_0.png", film
        )
        rows.append(
            (picture(root / f"cohort/{label}/{number}.png", film), label, number, 40 + number, "FM"[number % 2])
        )
    for name in ("index.csv", "cohort/index.csv"):
        pd.DataFrame(rows, columns=["image", "label", "patient", "age", "sex"]).to_csv(root / name, index=False)
    dicom(root / "film.dcm", film)

    mri = pd.read_csv(write_bulb_phantoms(root / "mri", {"Normal": 5, "Mild": 5, "Severe": 5}))
    mri = mri.assign(age=40 + mri.index % 7, sex=np.resize(["F", "M"], 15))
    mri[mri.columns[4:8]] = f"{root}/mri/" + mri[mri.columns[4:8]]
    mri[mri.index % 5 > 0].to_csv(root / "mri.csv", index=False)
    mri[::5].to_csv(root / "other-hospital.csv", index=False)
    for name in ("cohort.csv", "ct.csv"):
        mri[:2].filter(like="flair").set_axis(["image", "mask"], axis=1).to_csv(root / name, index=False)
    for source, names in {
        "image_flair": "t1.nii.gz image.nrrd",
        "mask_flair": "tumour.nii.gz tumour.nrrd label.nrrd",
    }.items():
        for name in names.split():
            SimpleITK.WriteImage(SimpleITK.ReadImage(mri[source][0]), root / name)
    shutil.copy(root / "t1.nii.gz", root / "ct.nii.gz")

    for number in range(10):
        header = {"PatientID": f"P{number}", "SeriesDescription": "AX T2"}
        voxels = np.random.default_rng(number).integers(0, 999, (5, 12, 12), np.uint16)
        folder = axial_series(root / f"export/{number}", voxels, SeriesInstanceUID=f"1.{number}", **header)
        structure_set(folder / "RS", {"GTV": [2, 4, 6]}, f"1.{number}", **header)
    shutil.copytree(folder, root / "new-export")
    pd.DataFrame({"patient": [f"P{n}" for n in range(10)], "label": ["no", "yes"] * 5}).to_excel(
        root / "labels.xlsx", index=False
    )

    (root / "tables").mkdir()
    for seed, name in enumerate(["a.csv", "b.csv", "c.csv", "tables/a.csv.gz"]):
        table(20, seed=seed).to_csv(root / name)
    return root


@pytest.fixture(scope="module")
def light_recipes(files, tiny_weights):
    paths = {}
    for name, path in BUILT_IN.items():
        recipe = tomllib.loads(path.read_text("utf-8")) | {"budgets": {"quick": {}, "paper": {}}}
        recipe["validation"] |= {"folds": 2, "inner_folds": 2}
        recipe["selection"] = recipe.get("selection", {}) | {"agents": 3, "iterations": 1}
        if "network" in recipe:
            recipe["network"] |= {
                "backbone": "test_efficientnet",
                "weights": str(tiny_weights),
                "size": 32,
                "slices": 2,
            }
            recipe["network"]["epochs"] = min(1, recipe["network"].get("epochs", 0))
        if name in ("acos", "anosmia"):
            recipe["decision"] |= {"voters": {"svm_linear": {"C": 1}, "knn": {"neighbors": 1}}, "trials": 1}
        paths[name] = files / f"{name}.toml"
        paths[name].write_text(tomli_w.dumps(recipe))
    shutil.copy(paths["anosmia"], files / "mine.toml")
    return paths


def perform(line, command):
    words = shlex.split(line, comments=True)
    if words[0] == "mv":
        shutil.move(*words[1:])
    elif words[0] not in OTHER_PROGRAMS:
        assert words[0] == "secondread"
        arguments = [str(one) for word in words[1:] for one in (Path().glob(word) if "/*" in word else [word])]
        redirected = ">" in arguments
        # One process is quicker for so little work, and the cluster has tests of its own.
        jobs = ["--jobs", "1", "--scheduler", ""] * (arguments[0] in ("run", "compare"))
        status, out, told = command(*arguments[: -2 if redirected else None], *jobs)
        assert status == 0, f"{line}\n{told}"
        if redirected:
            Path(arguments[-1]).write_text(out)
        elif "--out" in arguments:
            assert Path(arguments[arguments.index("--out") + 1]).exists()


@pytest.mark.parametrize("page", [name for name, text in PAGES.items() if SNIPPET.search(text)])
def test_the_snippets_run(page, files, light_recipes, command, tmp_path, monkeypatch):
    shutil.copytree(files, tmp_path, dirs_exist_ok=True)
    monkeypatch.setattr(secondread, "serve", lambda **given: None)  # it would never return
    monkeypatch.setitem(sys.modules, "snippets", module := ModuleType("snippets"))
    with patch.dict(BUILT_IN, light_recipes), patch.dict(PICTURE_SETS), patch.dict(OPTIMIZERS), patch.dict(CLASSIFIERS):
        for language, code in SNIPPET.findall(PAGES[page]):
            if language == "python":
                exec(code, vars(module))
            for line in code.splitlines() * (language == "sh"):
                perform(line, command)
    if page == "pitfalls.md":
        assert all(module.wrong[name] > 0.6 > module.right[name] for name in module.wrong)
    if page == "architecture.md":
        assert (module.study.model.feature_names[0], module.study.model.rule.voting[0]) == ("bands_0", ["centroid"])


def test_every_link_leads_somewhere():
    for page, text in PAGES.items():
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", SNIPPET.sub("", text)):
            assert (ROOT / ("" if page == "README.md" else "docs") / target).exists(), (page, target)
            headings = re.findall("^#+ (.*)", PAGES.get(Path(target).name or page, ""), re.M)
            assert not anchor or anchor in [re.sub(r"[^\w -]", "", one.lower()).replace(" ", "-") for one in headings]


def test_every_figure_has_its_script_and_the_options_are_current():
    for script, figures in re.findall(r"<!-- figures: (\S+).*?-->\n(.*?)<!-- end -->", "".join(PAGES.values()), re.S):
        assert (ROOT / "benchmarks" / script).is_file() and figures, script
    listed = subprocess.run(
        [sys.executable, ROOT / "benchmarks/options.py"], capture_output=True, text=True, check=True
    )
    assert listed.stdout in PAGES["options.md"]
