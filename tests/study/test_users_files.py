"""We replace or delete only what we wrote, and only as we wrote it."""

import subprocess
import sys
import time

import pandas as pd
import pytest
from builders import FILES, light_recipe, picture, table

import secondread
from secondread.cohort.phantoms import chest


def run(out, **options):
    return secondread.run(table(), out, light_recipe(), quiet=True, **options)


def test_the_users_figures_stay_where_they_are(tmp_path):
    (tmp_path / "figures").mkdir()
    own = [tmp_path / "figures" / name for name in ("roc.svg", "learning.svg")]
    for path in own:
        path.write_text("mine")
    for options in ({}, {}, {"seed": 1, "overwrite": True}):
        run(tmp_path, **options)
        assert [path.read_text() for path in own] == ["mine", "mine"]
    assert "<svg" in (tmp_path / "figures/roc.secondread.svg").read_text()
    assert len(list(tmp_path.glob("figures/*"))) == 6


def test_our_own_stale_figure_is_deleted(tmp_path):
    secondread.run(table(), tmp_path, light_recipe(selection={"optimizer": "whale", "iterations": 1}), quiet=True)
    assert (tmp_path / "figures/convergence.svg").exists()
    run(tmp_path, overwrite=True)
    assert not (tmp_path / "figures/convergence.svg").exists()


@pytest.mark.parametrize("name", FILES)
def test_a_changed_file_stops_a_repeat_and_outlives_an_overwrite(tmp_path, name):
    run(tmp_path)
    ours = (tmp_path / name).read_bytes()
    (tmp_path / name).write_bytes(ours + b"\n")
    with pytest.raises(secondread.InputError, match=f"'{name}', changed since"):
        run(tmp_path)
    run(tmp_path, overwrite=True)
    assert [path.read_bytes() for path in tmp_path.glob("*.kept-1.*")] == [ours + b"\n"]
    assert (tmp_path / name).read_bytes() == ours


@pytest.mark.parametrize("name", ["new.csv", "new.parquet"])
def test_predict_replaces_only_its_own_unchanged_table(tmp_path, name):
    model, path = run(tmp_path).model, tmp_path / name
    model.predict(table(), path, quiet=True)
    rows = model.predict(table(seed=1), path, quiet=True).assign(predicted="ill")
    rows.to_csv(path, index=False) if name == "new.csv" else rows.to_parquet(path)
    for taken in (path, tmp_path / "predictions.csv"):
        before = taken.read_bytes()
        with pytest.raises(secondread.InputError, match="Choose another name"):
            model.predict(table(), taken, quiet=True)
        assert taken.read_bytes() == before


def test_nor_does_extract_or_the_demo_replace_a_look_alike(tmp_path):
    film = picture(tmp_path / "a.png", chest(0, "Normal"))
    pd.DataFrame({"case": ["a.png"], "glcm_mine": [1]}).to_csv(tmp_path / "a.csv", index=False)
    with pytest.raises(secondread.InputError, match="Choose another name"):
        secondread.extract(film, "acos", tmp_path / "a.csv", quiet=True)
    (tmp_path / "phantoms").mkdir()
    (tmp_path / "phantoms/index.csv").write_text("mine")
    with pytest.raises(secondread.InputError, match="the demo did not write"):
        secondread.demo(tmp_path, quiet=True)


def test_a_second_study_is_kept_out_of_a_folder_in_use(tmp_path):
    table(200).to_csv(tmp_path / "a.csv")
    command = [sys.executable, "-m", "secondread", "run", "a.csv", "--out", "out", "--repeats", "200", "--jobs", "1"]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.DEVNULL) as first:
        try:
            while not (tmp_path / "out/unfinished").exists():
                assert first.poll() is None
                time.sleep(0.01)
            with pytest.raises(secondread.InputError, match="Another study is running"):
                run(tmp_path / "out", overwrite=True)
        finally:
            first.kill()
    assert run(tmp_path / "out").report.exists()
