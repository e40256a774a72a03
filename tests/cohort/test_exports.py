"""From a DICOM export to a study: `index`, `--images` and `--series`."""

import os
import shutil

import numpy as np
import pandas as pd
import pytest
from builders import axial_series, dicom, measured, nifti, picture, structure_set

import secondread
from secondread.cohort import dicom_index
from secondread.errors import BadCasesError, InputError

PATIENTS = [f"P{number:03}" for number in range(12)]
LABELS = pd.DataFrame({"Patient ID": PATIENTS, "Diagnosis": ["benign", "malignant"] * 6, "Age": range(12)})


def voxels(number, weighting):
    noise = np.random.default_rng([number, weighting]).integers(0, 90, (5, 12, 12))
    return (noise + 1000 * weighting + 300 * (number % 2)).astype(np.uint16)


def in_gtv(number, weighting):
    return pytest.approx(voxels(number, weighting)[1:4, 2:6, 2:6].mean())


@pytest.fixture(scope="module")
def export(tmp_path_factory):
    """Each patient's files share one folder, which is named by another patient's number."""
    root = tmp_path_factory.mktemp("export")
    for number, patient in enumerate(PATIENTS):
        folder, study = root / str(11 - number) / "study", f"1.2.{number + 1}"
        header = {"PatientID": patient, "StudyInstanceUID": study, "FrameOfReferenceUID": f"{study}.7"}
        header |= {"AccessionNumber": f"A{number}", "StudyDate": "20200416"}
        for weighting in (1, 2):
            own = {"SeriesInstanceUID": f"{study}.{weighting}", "SeriesDescription": f"AX T{weighting}"}
            axial_series(folder, voxels(number, weighting), prefix=f"T{weighting}", Modality="MR", **header, **own)
        scout = {"SeriesInstanceUID": f"{study}.3", "SeriesDescription": "T2 scout", "Modality": "MR"}
        axial_series(folder, voxels(number, 3)[:1], ImageType=["ORIGINAL", "PRIMARY", "LOCALIZER"], **header, **scout)
        structure_set(folder / "RS", {"GTV-1": [2, 4, 6], "Cord": [0]}, f"{study}.2", **header)
    return root


def test_the_index_lists_each_series_with_its_regions(export, command, tmp_path):
    assert command("index", export, "--out", "series.csv")[:2] == (0, "Wrote 36 series of 12 patients to series.csv\n")
    table = pd.read_csv("series.csv", keep_default_na=False)
    assert table["patient"].tolist() == np.repeat(PATIENTS, 3).tolist()
    assert table[["description", "slices", "regions"]][:3].to_numpy().tolist() == [
        ["AX T1", 5, "GTV-1; Cord"],
        ["AX T2", 5, "GTV-1; Cord"],
        ["T2 scout", 1, ""],
    ]
    assert (tmp_path / table["mask"][1]).samefile(export / "11/study/RS")
    assert secondread.index(export, quiet=True)["series"].tolist() == table["series"].tolist()
    assert command("index", tmp_path / "absent", "--out", "other.csv")[0] == 2


def test_only_changed_folders_are_read_again(export, tmp_path, monkeypatch):
    root, read, real = shutil.copytree(export, tmp_path / "copy"), [], dicom_index.read_summary
    first = secondread.index(root, quiet=True)
    monkeypatch.setattr(dicom_index, "read_summary", lambda path: read.append(path) or real(path))
    assert secondread.index(root, quiet=True).equals(first) and not read
    (root / "11/study/T10").unlink()
    shutil.copytree(root / "10", root / "again")
    (root / "10/up").symlink_to(root)
    assert secondread.index(root, quiet=True)["slices"].tolist() == [4, *first["slices"][1:]]
    assert {os.path.relpath(os.path.dirname(path), root) for path in read} == {"11/study", "again/study"}


def test_a_sheet_is_joined_by_any_of_its_ids(export):
    options = {"images": export, "series": "*t2*", "mask_name": "GTV*"}
    for column, cells in {"Patient ID": ["p-3", "P004"], "Accession": ["A3", "A4"], "ID": ["8", "7"]}.items():
        found = measured(pd.DataFrame({column: cells, "Age": [1, 2]}), **options)
        assert list(found.values()) == [[in_gtv(3, 2)], [in_gtv(4, 2)]]
    both = measured(LABELS[:1], **options | {"series": "a=*FLAIR*,*T1*,b=*T2*"})
    assert both == {"P000": [in_gtv(0, 1), in_gtv(0, 2)]}


def test_patients_with_no_match_or_two_are_listed_with_the_candidates(export):
    with pytest.raises(BadCasesError) as caught:
        measured(pd.DataFrame({"patient": ["P001", "P002", "P012", "5"]}), images=export)
    problems = [fault.problem for fault in caught.value.faults]
    assert (
        "'AX T1' (MR, 2020-04-16, 5 images" in problems[0] and "'AX T2'" in problems[0] and "scout" not in problems[0]
    )
    assert "'P012' is not among the DICOM patient ids" in problems[2] and "'P002'" in problems[2]
    assert "'5' is not among the DICOM patient ids" in problems[3]  # although a folder has that name
    with pytest.raises(InputError, match=r"matches none of its series: .*'AX T1'"):
        measured(LABELS[:1], images=export, series="*FLAIR*")
    with pytest.raises(InputError, match=r"'Patient ID' and 'ID' each name images|'ID' and 'Patient ID' each name"):
        measured(LABELS[:2].assign(ID=["P001", "P000"]), images=export, series="*T2*")
    with pytest.raises(InputError, match="--images goes with a sheet"):
        measured(export, images=export)


def test_numbered_folders_never_stand_for_other_patients_ids(tmp_path):
    for folder, patient in enumerate([2, 3, 1], 1):
        axial_series(tmp_path / str(folder), voxels(0, patient), PatientID=str(patient))
    found = measured(pd.DataFrame({"PatientID": [1, 2, 3]}), images=tmp_path)
    assert list(found.values()) == [[pytest.approx(voxels(0, patient).mean())] for patient in (1, 2, 3)]
    with pytest.raises(InputError, match="lead to different images"):
        measured(pd.DataFrame({"id": [1, 2, 3]}), images=tmp_path)


def test_two_studies_are_told_apart_by_date_and_share_no_mask(tmp_path):
    for number, day in enumerate(["20150101", "20200416"], 1):
        header = {"PatientID": "P1", "StudyDate": day, "StudyInstanceUID": f"1.{number}"}
        axial_series(
            tmp_path / day,
            voxels(0, number),
            SeriesDescription=f"T{number}",
            SeriesInstanceUID=f"1.{number}.1",
            **header,
        )
    structure_set(tmp_path / "RS", {"GTV": [2, 4, 6]}, "1.2.1", **header)
    sheet = pd.DataFrame({"patient": ["P1"], "Study date": [pd.Timestamp("2020-04-16")]})
    assert measured(sheet, images=tmp_path) == {"P1": [in_gtv(0, 2)]}
    for typed in ("16/04/2020", "4/16/2020", "20200416", "16 Apr 2020"):
        assert measured(sheet.assign(**{"Study date": typed}), images=tmp_path) == {"P1": [in_gtv(0, 2)]}
    with pytest.raises(InputError, match="not that of exactly one of its studies, which are of '2015-01-01'"):
        measured(sheet, images=tmp_path / "20150101")
    batch = pd.DataFrame({"Image": [tmp_path / "20200416"], "Mask": [tmp_path / "RS"], "Label": [2]})
    with pytest.raises(InputError, match="Label cannot choose"):
        measured(batch)
    with pytest.raises(InputError, match="different studies"):
        measured(sheet[["patient"]], images=tmp_path, series="a=T1,b=T2")


def test_a_test_sheet_is_joined_to_its_own_folder(export, tmp_path):
    for number in range(12):
        shutil.copytree(export / str(11 - number), tmp_path / ("ours" if number < 8 else "theirs") / str(number))
    LABELS[8:].to_csv(tmp_path / "theirs/labels.csv", index=False)
    options = {"images": tmp_path / "ours", "series": "*T2*", "mask_name": "GTV*", "out": tmp_path / "check"}
    assert (
        secondread.check(LABELS[:8], test=tmp_path / "theirs/labels.csv", quiet=True, **options)["cohort"]["cases"]
        == 12
    )


def test_a_model_keeps_its_series_and_its_region(export, tmp_path):
    options = {"series": "*T2*", "mask_name": "GTV*", "features": "ibsi", "folds": 3, "audit": False, "quiet": True}
    study = secondread.run(LABELS, tmp_path / "study", images=export, budget="quick", **options)
    assert study.results["cohort"]["patients"] == 12
    assert "P003" not in (tmp_path / "study/report.html").read_text()
    model = secondread.load_model(tmp_path / "study/model.secondread")
    by_sheet = model.predict(LABELS, images=export, quiet=True).set_index("patient")
    by_folder = model.predict(export, quiet=True).set_index("patient").loc[PATIENTS]
    assert by_sheet["p_malignant"].tolist() == by_folder["p_malignant"].tolist()
    assert by_sheet["predicted"].tolist() == LABELS["Diagnosis"].tolist()
    unmasked = shutil.copytree(export / "0", tmp_path / "new", ignore=shutil.ignore_patterns("RS"))
    with pytest.raises(InputError, match="trained within masks"):
        model.predict(unmasked, quiet=True)


def test_the_slices_of_a_series_are_one_case(export, tmp_path):
    for number, label in enumerate(LABELS["Diagnosis"]):
        shutil.copytree(export / str(11 - number), tmp_path / "classes" / label / str(number))
    options = {"out": tmp_path / "check", "mask_name": "GTV-1", "quiet": True}
    assert secondread.check(tmp_path / "classes", series="*T2*", **options)["cohort"]["cases"] == 12
    with pytest.raises(BadCasesError, match="Choose one with --series"):
        secondread.check(tmp_path / "classes", **options)
    found = measured(export / "11", mask_name="GTV-1")
    assert list(found.values()) == [[in_gtv(0, 1)], [in_gtv(0, 2)]]
    found = measured(export / "11", mask=export / "11/study/RS", series="*T1*", mask_name="GTV-1")
    assert list(found.values()) == [[in_gtv(0, 1)]]


def test_a_short_series_with_a_seg_is_one_volume(data):
    root = data / "dicom-seg-example"
    (mask,) = secondread.index(root, quiet=True)["mask"]
    assert list(measured(root).values()) == list(measured(root / "image", mask=mask).values())


def test_a_damaged_slice_is_its_series_fault(tmp_path):
    axial_series(tmp_path / "ct", voxels(0, 1))
    (tmp_path / "ct/IM4").write_bytes((tmp_path / "ct/IM4").read_bytes()[:400])
    with pytest.raises(InputError, match="'IM4' is truncated"):
        measured(tmp_path)


def test_a_mask_of_any_name_beside_a_series_is_not_passed_over(tmp_path):
    axial_series(tmp_path / "P1/dicom", voxels(0, 1), PatientID="P1")
    nifti(tmp_path / "P1/tumour.nii.gz", (voxels(0, 1).T > 1080).astype(np.uint8), np.diag([-1, -1, 2, 1]))
    sheet = pd.DataFrame({"patient": ["P1"]})
    with pytest.raises(InputError, match="named after no image"):
        measured(sheet, images=tmp_path)
    (tmp_path / "P1/tumour.nii.gz").rename(tmp_path / "P1/tumour_mask.nii.gz")
    assert measured(sheet, images=tmp_path) == {"P1": [pytest.approx(voxels(0, 1)[voxels(0, 1) > 1080].mean())]}


def test_pictures_and_radiographs_are_found_by_name(tmp_path):
    for value, name in enumerate(["a/1.png", "b/1.png", "b/ISIC_7.png", "b/P2_left.png"], 1):
        picture(tmp_path / name, (value + np.eye(8) * 8).astype(np.uint8))
    dicom(tmp_path / "c/9f3a.dcm", (5 + np.eye(8) * 8).astype(np.uint8), PatientID="P9")
    cells = {"a\\1": 2, "D:/old/b/1.png": 3, "isic_7": 4, "9f3a": 6}
    assert list(measured(pd.DataFrame({"image": list(cells)}), images=tmp_path).values()) == [
        [v] for v in cells.values()
    ]
    assert list(measured(pd.DataFrame({"patient": ["P2"]}), images=tmp_path).values()) == [[5]]
    with pytest.raises(InputError, match=r"'a/1.png'; 'b/1.png'"):
        measured(pd.DataFrame({"image": ["1.png"]}), images=tmp_path)
    with pytest.raises(InputError, match="lead to the same file"):
        measured(pd.DataFrame({"image": ["a/1.png", "b/1.png"]}), images=tmp_path / "a")


def test_the_real_sarcomas_give_the_features_of_their_nifti(data):
    root, sheet = data / "sts-sarcoma-mri", pd.DataFrame({"Patient ID": ["STS_008", "STS_025"]})
    assert secondread.index(root, quiet=True)["regions"].tolist() == ["GTV_Mass_MR_T1"] * 2
    ours = secondread.extract(sheet, "ibsi", images=root / "dicom", series="*T1*", mask_name="GTV*", quiet=True)
    pd.testing.assert_frame_equal(ours, secondread.extract(sheet, "ibsi", images=root / "nifti", quiet=True))
