import subprocess
import sys
import zipfile
from dataclasses import replace

import cv2
import numpy as np
import pandas as pd
import pytest
from builders import light_recipe, nifti, picture

import secondread
from secondread.cohort.bulb_phantoms import write_bulb_phantoms
from secondread.deep.pictures import Pictures
from secondread.imaging.volumes.masked import masked_slices
from secondread.imaging.volumes.region import Region
from secondread.study.fitting import fit_folds
from secondread.study.folds import cut_folds
from secondread.study.intake import open_cohort, take_in
from secondread.terminal import Terminal

training = pytest.importorskip("secondread.deep.training")


@pytest.fixture(scope="module")
def spots(tmp_path_factory):
    """Mottled pictures; the ill have a chequered spot in one corner."""
    folder, rng, rows = tmp_path_factory.mktemp("spots"), np.random.default_rng(0), []
    for p in range(80):
        film = cv2.resize(rng.integers(70, 150, (24, 24), np.uint8), (128, 128), interpolation=cv2.INTER_CUBIC)
        top, left = rng.choice([12, 80], 2)
        if p % 2:
            film[top : top + 36, left : left + 36] = 255 * (np.add.outer(*[np.arange(36) // 6] * 2) % 2)
        rows.append((picture(folder / f"{p}.png", film), ["normal", "ill"][p % 2], f"p{p}", top, left))
    sheet = pd.DataFrame(rows, columns=["image", "label", "patient", "top", "left"])
    return sheet.assign(split=["train"] * 60 + ["test"] * 20)


@pytest.fixture(scope="module")
def tuned(spots, pretrained, tmp_path_factory):
    recipe = secondread.load_recipe("aquila", network={"size": 112, "margin": 16, "epochs": 4, "batch": 8})
    return secondread.run(spots, tmp_path_factory.mktemp("tuned"), recipe, quiet=True)


@pytest.fixture
def tiny(tiny_weights, tmp_path, monkeypatch):
    monkeypatch.setenv("SECONDREAD_CACHE", str(tmp_path / "cache"))
    network = {"backbone": "test_efficientnet", "weights": str(tiny_weights), "size": 32, "margin": 4, "epochs": 2}
    return lambda name="aquila", **changes: secondread.load_recipe(name, network=network | {"batch": 16} | changes)


def test_real_weights_learn_and_the_report_says_how(tuned):
    assert tuned.results["metrics"]["accuracy"]["value"] >= 0.9
    account = tuned.results["network"]["model"]
    assert (account["trained_on"] + account["validated_on"], tuned.results["cohort"]["features"]) == (60, 128)
    assert account["validation_accuracy"][0][account["best_epoch"] - 1] >= 0.85
    assert all(part in tuned.report.read_text("utf-8") for part in ("Fine-tuning", "RMSprop", "mobilenetv3_large_100"))


def test_prediction_needs_no_pytorch_and_repeats_the_study(tuned, spots, tmp_path):
    spots[60:].to_csv(tmp_path / "test.csv", index=False)
    code = (
        "import sys; sys.modules.update(torch=None, timm=None, onnx=None); from secondread.cli.app import main; main()"
    )
    arguments = ["predict", tuned.out / "model.secondread", "test.csv", "--out", "out.csv", "--heat-maps", "heat"]
    subprocess.run([sys.executable, "-c", code, *arguments], cwd=tmp_path, check=True)
    found, columns = pd.read_csv(tmp_path / "out.csv"), ["predicted", "p_normal", "p_ill"]
    pd.testing.assert_frame_equal(found[columns], tuned.predictions[columns], atol=1e-9)

    on_the_spot = []
    for path, case in zip(found.heat_map[1::2], spots[61::2].itertuples(), strict=True):
        blue, _, red = cv2.resize(cv2.imread(str(tmp_path / path)), (128, 128)).astype(int).transpose(2, 0, 1)
        quarters = (red - blue).reshape(2, 64, 2, 64).mean(axis=(1, 3))
        on_the_spot.append(quarters[case.top // 64, case.left // 64] == quarters.max())
    assert np.mean(on_the_spot) >= 0.8


def test_held_out_pictures_and_labels_change_nothing_that_is_learned(spots, tiny):
    recipe = tiny()
    data = take_in(open_cohort(spots, recipe, None)[0], None, recipe, 1, Terminal(True))
    folds, spoiled = cut_folds(data, recipe), Pictures(36, [""])
    for case in range(80):
        spoiled.add(case, [data.pictures[case][None] * (case < 60)])
    other = replace(data, pictures=spoiled, labels=np.where(np.arange(80) < 60, data.labels, 0))
    (first,), (second,) = (fit_folds(one, folds, recipe, 1, abs) for one in (data, other))
    assert (first.network.graph, first.network.account) == (second.network.graph, second.network.account)
    assert first.panels_made[0][0].choices == second.panels_made[0][0].choices
    assert not np.array_equal(first.network.table, second.network.table)


def test_subsets_are_scored_on_patients_that_the_network_did_not_learn_from(spots, tiny, tmp_path, monkeypatch):
    import secondread.study.panel as panel

    seen, fine_tune, select = {}, training.fine_tune, panel.select
    monkeypatch.setattr(
        training, "fine_tune", lambda lesson, *rest: fine_tune(seen.setdefault("lesson", lesson), *rest)
    )
    monkeypatch.setattr(
        panel, "select", lambda X, y, splits, *rest: select(X, y, seen.setdefault("splits", splits), *rest)
    )
    secondread.run(spots.assign(patient=np.arange(80) // 4), tmp_path / "out", tiny(), quiet=True)
    ((reference, scored),), lesson = seen["splits"], seen["lesson"]
    assert (reference.tolist(), scored.tolist()) == (lesson.train.tolist(), lesson.validation.tolist())
    assert not set(lesson.train // 4) & set(scored // 4) and max(*lesson.train, *scored) < 60


@pytest.mark.parametrize("stop", [1, 2, 3])
def test_an_interrupted_fine_tuning_resumes_to_the_same_model(spots, tiny, tmp_path, monkeypatch, stop):
    recipe, epoch, begun = tiny(runs=2), training.Trainer.epoch, []

    def interrupted(self, number, progress):
        begun.append(number)
        if len(begun) == stop + 1:
            raise KeyboardInterrupt
        epoch(self, number, progress)

    monkeypatch.setattr(training, "_SAVING_SHARE", np.inf)
    monkeypatch.setattr(training.Trainer, "epoch", interrupted)
    with pytest.raises(KeyboardInterrupt):
        secondread.run(spots, tmp_path / "broken", recipe, quiet=True)
    (checkpoint,) = tmp_path.glob("cache/**/*.checkpoint")
    saved = training.torch.load(checkpoint)
    saved["unfinished"]["optimizer"]["param_groups"][0]["capturable"] = True  # as a CUDA card leaves it
    training.torch.save(saved, checkpoint)
    secondread.run(spots, tmp_path / "broken", recipe, jobs=1, quiet=True)
    assert begun == [*range(stop + 1), *range(stop, 4)]
    assert not list(tmp_path.glob("cache/**/*.checkpoint"))
    monkeypatch.setenv("SECONDREAD_CACHE", str(tmp_path / "another"))
    secondread.run(spots, tmp_path / "whole", recipe, quiet=True)
    assert (tmp_path / "whole/model.secondread").read_bytes() == (tmp_path / "broken/model.secondread").read_bytes()
    with zipfile.ZipFile(tmp_path / "whole/model.secondread") as file:
        assert not any(str(tmp_path.parent).encode() in file.read(name) for name in file.namelist())


def test_other_weights_in_the_same_file_are_another_study(spots, tiny, tiny_weights, tmp_path):
    import torch

    state, recipe = torch.load(tiny_weights), tiny(epochs=1, weights=str(tmp_path / "best.pth"))
    torch.save(state, tmp_path / "best.pth")
    secondread.run(spots, tmp_path / "out", recipe, quiet=True)
    torch.save(state | {"bn1.bias": state["bn1.bias"] + 1}, tmp_path / "best.pth")
    with pytest.raises(secondread.InputError, match="different study"):
        secondread.run(spots, tmp_path / "out", recipe, quiet=True)


def test_a_comparison_fine_tunes_each_backbone_once_a_fold(spots, tiny, tmp_path, monkeypatch):
    import timm
    import torch

    torch.save(timm.create_model("test_resnet").state_dict(), tmp_path / "other.pth")
    recipe, fine_tune, tuned = tiny(epochs=1), training.fine_tune, []
    monkeypatch.setattr(training, "fine_tune", lambda *given: tuned.append(given[1].backbone) or fine_tune(*given))
    backbones = [f"test_efficientnet={recipe.network.weights}", f"test_resnet={tmp_path / 'other.pth'}"]
    options = {"backbones": backbones, "selectors": "aquila,whale", "exclude": "split", "folds": 2, "quiet": True}
    done = secondread.compare(spots, tmp_path / "out", recipe, **options)
    assert (len(done.ranks), tuned) == (12, ["test_efficientnet"] * 2 + ["test_resnet"] * 2)


def test_a_frozen_network_serves_any_recipe(spots, tiny, tmp_path):
    recipe = light_recipe(features={"set": "embedding"}, network=tiny(epochs=0).network.model_dump())
    study = secondread.run(spots, tmp_path / "out", recipe, quiet=True)
    again = secondread.load_model(study.out / "model.secondread").predict(spots[60:], heat_maps=tmp_path, quiet=True)
    assert again.p_ill.tolist() == pytest.approx(study.predictions.p_ill.tolist())
    assert len(list(tmp_path.glob("*.heat.png"))) == 20


def test_the_network_on_masked_slices_is_an_entry(tiny, tmp_path):
    bulbs = write_bulb_phantoms(tmp_path / "bulbs", {"Normal": 5, "Severe": 5})
    markers = secondread.load_recipe("anosmia", "quick", decision={"voters": ["knn"]})
    slices = tiny("slices", epochs=1, slices=3)
    done = secondread.compare(bulbs, tmp_path / "out", [markers, slices], folds=2, jobs=1, quiet=True)
    assert done.ranks.set_index("entry").features_kept["slices"] == 2 * 2  # scans by classes
    given = pd.read_csv(bulbs).assign(split=["train", "train", "train", "train", "test"] * 2)
    given.to_csv(bulbs.with_name("given.csv"), index=False)
    study = secondread.run(bulbs.with_name("given.csv"), tmp_path / "study", slices, quiet=True)
    again = study.model.predict(bulbs, heat_maps=tmp_path / "heat", quiet=True)
    assert again.p_Severe[[4, 9]].tolist() == pytest.approx(study.predictions.p_Severe.tolist())


def test_a_volumes_embedding_is_the_mean_of_its_masked_slices(tiny, tmp_path):
    network, rng = tiny(epochs=0).network, np.random.default_rng(0)
    voxels, mask = rng.choice([1, 90, 255], (40, 40, 6)).astype(np.uint8), np.zeros((40, 40, 6), np.uint8)
    mask[4:36, 4:36, 1:4], mask[10:20, 10:20, 2] = 1, 0
    recipe, affine = (
        light_recipe(image={"size": 0, "guided_radius": 0}, network=network.model_dump()),
        np.diag([1, 1, 3, 1]),
    )
    files = nifti(tmp_path / "v.nii", voxels, affine), nifti(tmp_path / "m.nii", mask, affine)
    ours = secondread.extract(files[0], "embedding", mask=files[1], recipe=recipe, quiet=True)
    slices = [picture(tmp_path / f"{z}.png", (voxels * mask)[35:3:-1, 35:3:-1, z].T.copy()) for z in (1, 2, 3)]
    expected = secondread.extract(slices, "embedding", recipe=recipe, quiet=True).iloc[:, 1:].mean()
    assert ours.iloc[0, 1:].tolist() == pytest.approx(expected.tolist(), abs=1e-5)


def test_slices_keep_their_proportions_and_are_spread_evenly():
    voxels = np.broadcast_to(np.arange(9.0), (20, 20, 9))
    region = Region(voxels[..., None], np.ones(voxels.shape, np.uint8), np.array([1.0, 0.5, 4]))
    slices = masked_slices(region, voxels.ravel(), None, 3, 40, 48)
    assert masked_slices(region, voxels.ravel(), (0, 8), 3, 40, 48)[:, 24, 24].tolist() == [160, 255, 255]
    assert slices[:, 24, 24].tolist() == [round(1 + 254 * z / 8) for z in (1, 4, 7)]
    assert (np.count_nonzero(slices[0], axis=0).max(), np.count_nonzero(slices[0], axis=1).max()) == (20, 40)
