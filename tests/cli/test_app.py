import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from builders import dicom, table

import secondread
from secondread.cohort.phantoms import chest


def test_demo_then_predict(command, tmp_path):
    status, out, _ = command("demo", "--out", "here", "--budget", "quick")
    assert status == 0
    assert "never that a diagnosis does" in out and "The audit found nothing" in out
    assert Path(out.splitlines()[-1].removeprefix("Report: ")).is_file()
    dicom(tmp_path / "film.dcm", chest(1, "Focal"))  # one that it was trained on
    assert command("predict", "here/model.secondread", "film.dcm", "--out", "result.csv")[0] == 0
    assert pd.read_csv(tmp_path / "result.csv")[["case", "predicted"]].values.tolist() == [["film.dcm", "Focal"]]


def test_an_edited_recipe_and_options_reach_the_study(command, tmp_path):
    table().rename(columns={"label": "state"}).to_csv(tmp_path / "table.csv")
    (tmp_path / "mine.toml").write_text(command("recipe", "acos")[1].replace('"grey_wolf"  ', '"grey_wolf_1"'))
    options = "--recipe mine.toml --budget quick --folds 3 --repeats 2 --seed 0 --label state"
    options += " --exclude f6,f7 --exclude f5 --no-pictures --no-audit"
    assert command("run", "table.csv", "--out", "out", *options.split())[0] == 0
    resolved = secondread.load_recipe(tmp_path / "out/recipe.toml")
    assert (resolved.selection.optimizer, resolved.selection.agents, resolved.validation.folds) == ("grey_wolf_1", 5, 3)
    assert (resolved.report.pictures, resolved.audit.enabled) == (False, False)
    assert secondread.load_model(tmp_path / "out/model.secondread").feature_names == ["f0", "f1", "f2", "f3", "f4"]
    assert len(pd.read_csv(tmp_path / "out/predictions.csv")) == 80


def test_compare_takes_choices_repeated_or_with_commas(command, tmp_path):
    table().to_csv(tmp_path / "table.csv")
    options = "--selectors Bat --selectors whale,firefly --classifiers knn --iterations 1 --jobs 1 --folds 2"
    status, out, _ = command("compare", "table.csv", "--out", "out", *options.split())
    assert (status, len(pd.read_csv(tmp_path / "out/ranks.csv"))) == (0, 7)
    assert Path(out.splitlines()[-1].removeprefix("Report: ")).is_file()


def test_check_warns_of_missing_patient_ids(command, phantoms):
    status, _, told = command("check", phantoms.parent)
    assert (status, "no patient ids" in told) == (0, True)
    status, out, told = command("check", phantoms.parent, "--patient-pattern", r"phantom\d+")
    assert (status, "no patient ids" in told, "of 45 patients" in out) == (0, False, True)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("run absent --out out", "no such file or folder"),
        ("run t.csv --out t.csv", "not a folder"),
        ("run t.csv --out out --folds many", "validation.folds"),
        ("run t.csv --out out --recipe absent", "no recipe 'absent'"),
        ("run t.csv --out out --budget huge", "no budget 'huge'"),
        ("run t.csv --out out --jobs 0", "--jobs"),
        ("run t.csv --out out --exclude absent", "'absent'"),
        ("extract a.png --features absent --out out.csv", "no 'absent'; choose from"),
        ("extract absent.png --out out.csv", "absent.png: There is no such file"),
        ("predict t.csv t.csv --out out.csv", "damaged"),
    ],
)
def test_bad_input_ends_with_status_2_and_its_cause(command, tmp_path, arguments, cause):
    table().to_csv(tmp_path / "t.csv")
    status, _, told = command(*arguments.split())
    assert status == 2
    assert cause in told
    assert [path.name for path in tmp_path.iterdir()] == ["t.csv"]


def test_help_does_not_import_the_numeric_stack():
    run = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "secondread", "--help"], capture_output=True, text=True
    )
    assert run.returncode == 0
    assert "numpy" not in run.stderr


def test_running_out_of_memory_ends_with_advice(command, monkeypatch):
    monkeypatch.setattr(secondread, "check", lambda **given: bytearray(1 << 60))
    status, _, told = command("check", "cohort", "--quiet")
    assert (status, "--jobs 1" in told) == (2, True)
