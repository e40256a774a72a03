"""Public data sets' layouts, paired as they lie."""

import json

import numpy as np
import pandas as pd
import pytest
from builders import measured, nifti, picture

import secondread
from secondread.cohort.case import CohortOptions
from secondread.cohort.reading import read_cohort
from secondread.errors import BadCasesError, InputError
from secondread.imaging.scan import Scan
from secondread.imaging.volumes.mask_files import MaskChoice
from secondread.imaging.volumes.reading import read_regions

SIDES = np.arange(8 * 8 * 6).reshape(8, 8, 6) // (4 * 8 * 6)  # 0 in one half and 1 in the other
NOISE = np.indices((8, 8, 6)).sum(axis=0) % 2 * 2 - 1


def lay(root, images, masks):
    """An image has its value in one half and one more in the other. A mask marks the half that it is given."""
    for name, value in images.items():
        nifti(root / name, (value + SIDES + NOISE).astype(np.int16), np.diag([1, 1, 2, 1]))
    for name, side in masks.items():
        nifti(root / name, (side == SIDES).astype(np.uint8), np.diag([1, 1, 2, 1]))
    return root


def test_nnunet(tmp_path):
    images = {f"imagesTr/c_00{case}_000{k}.nii.gz": 100 * case + 10 * k for case in (1, 2) for k in (0, 1)}
    lay(tmp_path, images, {"labelsTr/c_001.nii.gz": 0, "labelsTr/c_002.nii.gz": 1})
    (tmp_path / "dataset.json").write_text(json.dumps({"channel_names": {"0": "T2", "1": "ADC"}}))
    assert measured(tmp_path) == {"imagesTr/c_001": [100, 110], "imagesTr/c_002": [201, 211]}
    assert measured(pd.DataFrame({"id": ["c_002"]}), images=tmp_path, series="adc") == {"c_002": [211]}


def test_bids_with_derivatives(tmp_path):
    sessions = {(1, 1): 10, (1, 2): 20, (2, 1): 30}
    name = "sub-0{0}/ses-{1}/anat/sub-0{0}_ses-{1}_{2}.nii.gz".format
    masks = {"lesion": 1, "brain": 0}
    lay(
        tmp_path,
        {name(*key, "T1w"): value for key, value in sessions.items()},
        {f"derivatives/masks/{name(*key, f'desc-{k}_mask')}": side for key in sessions for k, side in masks.items()},
    )
    assert measured(tmp_path, mask_name="lesion") == {"sub-01/ses-1": [11], "sub-01/ses-2": [21], "sub-02/ses-1": [31]}
    assert [case.patient for case in read_cohort(tmp_path, CohortOptions(), "predict").cases] == ["sub-01"] * 2 + [
        "sub-02"
    ]
    assert list(
        measured(pd.DataFrame({"participant_id": ["sub-02"]}), images=tmp_path, mask_name="brain").values()
    ) == [[30]]
    sheet = pd.DataFrame({"id": ["sub-01_ses-1", "sub-01_ses-2"]})
    assert [case.patient for case in read_cohort(sheet, CohortOptions(images=tmp_path), "predict").cases] == [
        "sub-01"
    ] * 2


def test_one_misnamed_mask_is_one_cases_fault(tmp_path):
    images = {f"B{case}/B{case}_{name}.nii": 10 * case for case in (1, 2, 3) for name in ("flair", "t1ce")}
    lay(tmp_path, images, {"B1/B1_seg.nii": 0, "B2/B2_seg.nii": 1, "B3/W39_1998_Segm.nii": 0})
    with pytest.raises(BadCasesError, match=r"1 case cannot be used:\n  B3 .*no mask"):
        measured(tmp_path)
    assert measured(tmp_path, skip_bad=True) == {"B1": [10, 10], "B2": [21, 21]}


@pytest.mark.parametrize(
    ("image", "mask"),
    [
        ("{}/ct.nii", "{}/segmentations/{}.nii"),
        ("images/{}.nii", "masks/{}/{}.nii"),
        ("images/{}.nii", "masks/{1}/{0}.nii"),
        ("{}.nii", "{}_{}_mask.nii"),
    ],
)
def test_a_file_for_each_organ(tmp_path, image, mask):
    cases, organs = {"a1": 10, "a2": 20}, {"liver": 1, "spleen": 0}
    masks = {mask.format(case, organ): side for case in cases for organ, side in organs.items()}
    lay(tmp_path, {image.format(case): value for case, value in cases.items()}, masks)
    assert list(measured(tmp_path, mask_name="Liver").values()) == [[11], [21]]
    for name, cause in (("", "any of the regions 'liver', 'spleen'"), ("kidney", "no region 'kidney'")):
        with pytest.raises(InputError, match=cause):
            measured(tmp_path, mask_name=name)


@pytest.mark.parametrize("heading", ["mask_{}", "{}"])
def test_a_column_for_each_organ(tmp_path, heading):
    lay(tmp_path, {"ct.nii": 10}, {"1.nii": 1, "0.nii": 0})
    (tmp_path / "a.csv").write_text(f"image,{heading.format('liver')},{heading.format('spleen')}\nct.nii,1.nii,0.nii\n")
    assert [measured(tmp_path / "a.csv", mask_name=name)["ct.nii"] for name in ("liver", "spleen")] == [[11], [10]]
    with pytest.raises(InputError, match="--mask-name"):
        measured(tmp_path / "a.csv")


def test_masks_that_pair_with_nothing_never_give_the_whole_volume(tmp_path):
    lay(tmp_path, {"images/a.nii": 1, "images/b.nii": 2}, {"masks/x.nii": 0, "masks/y.nii": 1})
    with pytest.raises(InputError, match="named after no image"):
        measured(tmp_path)


def test_pictures_take_the_masks_beside_them(tmp_path):
    pixels, rows = np.arange(64, dtype=np.uint8).reshape(8, 8), np.arange(8)[:, None] + np.zeros(8, int)
    for name in ("a (1).png", "images/b.png"):
        picture(tmp_path / name, pixels)
    for name, row in {"a (1)_mask.png": 1, "a (1)_mask_1.png": 2, "masks/b.png": 5}.items():
        picture(tmp_path / name, (rows == row) * np.uint8(255))
    assert measured(tmp_path) == {"a (1).png": [pixels[1:3].mean()], "images/b.png": [pixels[5].mean()]}


def test_one_hot_labels_and_paths_as_public_sheets_give_them(tmp_path):
    for name in "abcd":
        picture(tmp_path / f"Set-v1/train/{name}.png", np.eye(8, dtype=np.uint8))
    rows = ["image,MEL,NV,BCC", "Set-v1/train/a.png,1.0,0.0,0", "train/b,0,1,0", "train/c,0,0,1", "train/d,1,1,0"]
    (tmp_path / "Set-v1/train.csv").write_text("\n".join(rows))
    cohort = read_cohort(tmp_path / "Set-v1/train.csv", CohortOptions(label="mel,nv"))
    assert [(case.file.name, case.file.exists(), case.label) for case in cohort.cases] == [
        ("a.png", True, "MEL"),
        ("b.png", True, "NV"),
    ]
    assert ["none of the classes" in cohort.faults[0].problem, "'MEL', 'NV'" in cohort.faults[1].problem] == [True] * 2


def test_one_hot_columns_are_no_features(tmp_path):
    rng, ill = np.random.default_rng(0), np.arange(30) % 2
    frame = pd.DataFrame(rng.standard_normal((30, 6))).add_prefix("f").assign(ill=ill, normal=1 - ill)
    study = secondread.run(frame, tmp_path, label="normal,ill", budget="quick", audit=False, quiet=True)
    assert study.model.feature_names == [f"f{i}" for i in range(6)]
    assert study.model.predict(frame, quiet=True)["label"].tolist() == ["normal", "ill"] * 15
    assert len(study.model.predict(frame.iloc[:, :6], quiet=True)) == 30


def test_a_case_is_never_measured_in_another_region_or_another_cases_mask(tmp_path):
    name = "bids/sub-{0}/anat/sub-{0}_{1}.nii".format
    images = {name(subject, modality): 10 for subject in "123" for modality in ("T1w", "FLAIR")}
    masks = {name(subject, "FLAIR_label-lesion_mask"): 1 for subject in "13"} | {name(2, "T1w_desc-brain_mask"): 0}
    lay(
        tmp_path,
        images | {"flat/p1.nii": 1, "flat/p3.nii": 1},
        masks | {"flat/p1_2_mask.nii": 0, "flat/p3_mask.nii": 0},
    )
    assert measured(tmp_path / "bids", skip_bad=True) == {"sub-1": [11, 11], "sub-3": [11, 11]}
    assert list(measured(tmp_path / "flat", skip_bad=True)) == ["p3.nii"]


def test_a_mask_is_never_measured_as_an_image(tmp_path):
    lay(tmp_path, {"p1/ct.nii": 10, "p2/ct.nii": 20}, {"p1/tumour.nii": 0, "p2/tumour.nii": 1})
    with pytest.raises(InputError, match="as a mask does"):
        measured(tmp_path)


@pytest.mark.parametrize(
    ("image", "mask"),
    [
        ("imagesTr/{}_0000.png", "labelsTr/{}.png"),
        ("images/{}.png", "masks/mask_{}.png"),
        ("Training_Input/{}.png", "Training_GroundTruth/{}_segmentation.png"),
    ],
)
def test_public_sets_of_pictures(tmp_path, image, mask):
    pixels = np.arange(64, dtype=np.uint8).reshape(8, 8)
    for row, name in enumerate(["c1", "c2"]):
        picture(tmp_path / image.format(name), pixels)
        picture(tmp_path / mask.format(name), (pixels // 8 == row) * np.uint8(255))
    picture(tmp_path / mask.format("c33"), (pixels < 8) * np.uint8(255))
    assert list(measured(tmp_path).values()) == [[3.5], [11.5]]
    assert measured(pd.DataFrame({"id": ["c2"]}), images=tmp_path) == {"c2": [11.5]}


def test_ready_maps_are_kept_beside_an_image_that_is_looked_up(tmp_path):
    lay(tmp_path, {"a/t1.nii": 10, "a/x.nii": 1, "a/y.nii": 2}, {})
    sheet = pd.DataFrame({"image_dti": ["t1.nii"], "fa": ["x.nii"], "md": ["y.nii"]})
    ((scan,),) = (case.scans for case in read_cohort(sheet, CohortOptions(images=tmp_path / "a"), "predict").cases)
    assert [scan.image.name, scan.fa.name, scan.md.name] == ["t1.nii", "x.nii", "y.nii"]


def test_another_organs_mask_is_not_taken_for_a_models_region(tmp_path):
    lay(tmp_path, {"ct.nii": 10}, {"0.nii": 0})
    scan = Scan(image=tmp_path / "ct.nii").masked_by([("spleen", tmp_path / "0.nii")])
    with pytest.raises(InputError, match="'liver' matches nothing"):
        read_regions(scan, None, [], MaskChoice("liver", from_model=True))
