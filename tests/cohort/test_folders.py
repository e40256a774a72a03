import numpy as np
import pytest
from builders import dicom, picture
from pydicom import uid

from secondread.cohort.case import CohortOptions
from secondread.cohort.reading import read_cohort
from secondread.errors import InputError

PIXELS = np.eye(8, dtype=np.uint8)


def build(root, *names, **options):
    for name in names:
        picture(root / name, PIXELS, format="PNG")
    return read_cohort(root, CohortOptions(**options))


def test_stray_files_do_no_harm(tmp_path):
    dicom(tmp_path / "ill/IM0001", PIXELS)
    (tmp_path / "ill/Thumbs.db").write_text("x")
    dicom(tmp_path / "ill/SR0001", PIXELS, SOPClassUID=uid.BasicTextSRStorage)
    (tmp_path / "ill/loop").symlink_to(tmp_path)
    cohort = build(
        tmp_path,
        "well/A.PNG",
        "well/deep/b.png",
        "well/._A.PNG",
        "well/masks/A.PNG",
        "well/A_mask.png",
        "__MACOSX/well/c.png",
    )
    assert [(case.name, case.label) for case in cohort.cases] == [
        ("ill/IM0001", "ill"),
        ("well/A.PNG", "well"),
        ("well/deep/b.png", "well"),
    ]
    assert "'ill/SR0001', 'ill/Thumbs.db'." in cohort.notes[0]
    assert [path.name for _, path in cohort.cases[1].scans[0].masks] == ["A_mask.png", "A.PNG"]


def test_stray_volumes_among_pictures_are_passed_over_but_a_class_of_them_is_not(tmp_path):
    build(tmp_path, *(f"{label}/{number}.png" for label in ("ill", "well") for number in range(3)))
    assert len(volumes(tmp_path, "x", "ill/x", "well/x")) == 6
    assert "other/x.nii.gz" in volumes(tmp_path, "other/x")


def test_train_and_test_folders_are_a_split_and_not_classes(tmp_path):
    cohort = build(tmp_path, "Train/ill/a.png", "val/ill/b.png", "test/well/c.png")
    assert {(case.label, case.part) for case in cohort.cases} == {("ill", "train"), ("well", "test")}
    with pytest.raises(InputError, match="mix train"):
        build(tmp_path, "other/d.png")


def test_an_image_outside_the_classes_is_a_fault(tmp_path):
    assert [fault.case for fault in build(tmp_path, "ill/a.png", "loose.png").faults] == ["loose.png"]


def test_patients_from_a_pattern(tmp_path):
    cohort = build(tmp_path, "ill/v1/007_a.png", "ill/v2/007_b.png", "ill/v3/odd.png", patient_pattern=r"^(\d+)_")
    assert ([case.patient for case in cohort.cases], cohort.faults[0].case) == (["007", "007"], "ill/v3/odd.png")
    assert [case.patient for case in build(tmp_path, patient_pattern="([^/]+)/[^/]+$").cases] == ["v1", "v2", "v3"]


def volumes(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / f"{name}.nii.gz").touch()
    return {
        case.name: [
            (scan.modality, *(path and path.name.split(".")[0] for path in (scan.image, scan.mask)))
            for scan in case.scans
        ]
        for case in read_cohort(root, CohortOptions()).cases
    }


def test_a_folder_stays_one_case_when_its_names_carry_its_id_or_one_is_missing(tmp_path):
    names = [f"ill/{p}/{p}_{name}" for p in ("p1", "p2", "p3") for name in ("seg", "flair", "t1")]
    found = volumes(tmp_path, *names[:-1])
    assert found["ill/p1"] == [("flair", "p1_flair", "p1_seg"), ("t1", "p1_t1", "p1_seg")]
    assert (len(found), found["ill/p3"][1]) == (3, ("t1", "t1", "p3_seg"))


@pytest.mark.parametrize("mask", ["{}/{}_mask", "{}/masks/{}"])
def test_volumes_side_by_side_are_cases(tmp_path, mask):
    pairs = [(label, name) for label in ("ill", "well") for name in ("a", "b")]
    for label in ("ill", "well"):
        picture(tmp_path / label / "preview.png", PIXELS)
    found = volumes(tmp_path, *(form.format(*pair) for pair in pairs for form in ("{}/{}", mask)))
    assert (len(found), found["well/b.nii.gz"][0][2][0]) == (4, "b")
