"""A study that is stopped, or sent to a cluster, gives the predictions of one that is not."""

import errno
import os
import pickle
import subprocess
import sys
import threading
import time
import zlib

import pandas as pd
import pytest
from builders import FILES, light_recipe, table

import secondread
from secondread.cohort.phantoms import CLASSES
from secondread.study import fitting, folder


@pytest.fixture
def fitted(monkeypatch):
    """Counts the panels that this process fits."""
    calls, fit = [], fitting.fit_panel
    monkeypatch.setattr(fitting, "fit_panel", lambda *arguments: calls.append(1) or fit(*arguments))
    return calls


def assert_same_files(first, second):
    assert [name for name in FILES if (first / name).read_bytes() != (second / name).read_bytes()] == []


def test_a_killed_command_goes_on(study, phantoms, tmp_path, fitted):
    command = [sys.executable, "-m", "secondread", "run", phantoms, "--recipe", study.out / "recipe.toml"]
    with subprocess.Popen([*command, "--jobs", "1", "--quiet", "--out", tmp_path]) as process:
        while len(kept := list(tmp_path.glob("unfinished/*.fold"))) < 3:
            assert process.poll() is None
            time.sleep(0.002)
        process.kill()
    kept[0].write_bytes(kept[0].read_bytes()[:-9])
    left = 12 - (len(list(tmp_path.glob("unfinished/*.fold"))) - 1)
    secondread.run(phantoms, tmp_path, study.out / "recipe.toml", jobs=1, quiet=True)
    assert len(fitted) == left
    assert_same_files(tmp_path, study.out)
    assert sorted(path.name for path in tmp_path.iterdir()) == sorted([*FILES, "figures", ".secondread"])


def test_after_a_full_disk_only_the_same_study_is_reused(tmp_path, fitted, monkeypatch):
    def full(*arguments):
        raise OSError(errno.ENOSPC, "No space left on device")

    def run(frame, out=tmp_path / "out", **options):
        fitted.clear()
        return secondread.run(frame, out, light_recipe(), jobs=1, quiet=True, **options)

    changed = table()
    changed.loc[7, "f3"] += 1e-6
    with monkeypatch.context() as patch:
        patch.setattr(folder, "write_files", full)
        for frame, options, fits in [(table(), {}, 6), (table(), {}, 0), (changed, {}, 6), (table(), {"seed": 1}, 6)]:
            with pytest.raises(OSError, match="No space"):
                run(frame, **options)
            assert len(fitted) == fits
    assert_same_files(run(table()).out, run(table(), tmp_path / "unbroken").out)


def test_a_planted_fold_runs_no_code(tmp_path, monkeypatch):
    class Planted:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    with monkeypatch.context() as patch:
        patch.setattr(folder.journal, "clear", lambda out: None)
        first = secondread.run(table(), tmp_path, light_recipe(), quiet=True).predictions
    for path in tmp_path.glob("unfinished/*"):
        path.write_bytes(zlib.crc32(packed := pickle.dumps(Planted())).to_bytes(4) + packed)
    pd.testing.assert_frame_equal(secondread.run(table(), tmp_path, light_recipe(), quiet=True).predictions, first)
    assert not (tmp_path / "ran").exists()


def test_two_runs_share_a_cache(study, phantoms, tmp_path):
    command = [sys.executable, "-m", "secondread", "run", phantoms, "--recipe", study.out / "recipe.toml", "--quiet"]
    shared = os.environ | {"SECONDREAD_CACHE": str(tmp_path / "cache")}
    runs = [subprocess.Popen([*command, "--out", tmp_path / name], env=shared) for name in "ab"]
    assert [process.wait() for process in runs] == [0, 0]
    for name in "ab":
        assert_same_files(tmp_path / name, study.out)


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    distributed = pytest.importorskip("distributed")
    options = {
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "local_directory": str(tmp_path_factory.mktemp("dask")),
    }
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster:
        yield cluster


def test_a_cluster_gives_the_local_result_though_a_worker_is_killed(
    cluster, study, phantoms, tmp_path, fitted, monkeypatch
):
    monkeypatch.setenv("SECONDREAD_CACHE", str(tmp_path / "cache"))
    monkeypatch.chdir(phantoms.parent)  # which is not the workers' folder
    victim, killed = next(iter(cluster.workers.values())).pid, []

    def kill():
        while not list(tmp_path.glob("out/unfinished/*.fold")):
            time.sleep(0.002)
        os.kill(victim, 9)
        killed.append(len(list(tmp_path.glob("out/unfinished/*.fold"))))

    threading.Thread(target=kill, daemon=True).start()
    options = {"budget": "quick", "classes": CLASSES, "scheduler": cluster.scheduler_address, "quiet": True}
    secondread.run("index.csv", tmp_path / "out", "acos", **options)
    assert 0 < killed[0] < 12 and not fitted
    assert_same_files(tmp_path / "out", study.out)


def test_comparisons_extraction_and_fine_tuning_go_there_too(cluster, phantoms, tiny_weights, tmp_path, monkeypatch):
    network = {"backbone": "test_efficientnet", "weights": str(tiny_weights), "size": 32, "epochs": 1}
    recipes, found = [light_recipe(), secondread.load_recipe("aquila", network=network)], []
    for name, address in {"here": None, "there": cluster.scheduler_address}.items():
        monkeypatch.setenv("SECONDREAD_CACHE", str(tmp_path / "cache" / name))
        options = {"scheduler": address, "jobs": 1, "quiet": True}
        compared = secondread.compare(phantoms, tmp_path / name, recipes, folds=2, classes=CLASSES, **options)
        found.append((compared.predictions, secondread.extract(phantoms, **options)))
    for local, remote in zip(*found, strict=True):
        pd.testing.assert_frame_equal(local, remote)
