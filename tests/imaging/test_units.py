"""Geometry, physical units and named segments, against closed forms and reference objects."""

import zipfile

import nibabel
import nrrd
import numpy as np
import pandas as pd
import pytest
import tifffile
from builders import axial_series, dicom, item, measured, nifti, picture, structure_set

from secondread.errors import InputError

VOXELS = np.random.default_rng(0).integers(100, 4000, (6, 12, 12)).astype(np.uint16)
GRID = np.diag([1, 1, 2, 1])


def only(found):
    ((value,),) = found.values()
    return value


def test_the_pet_reference_objects_give_their_suv(data, tmp_path):
    objects = pd.read_csv(data / "pet-suv-dro/index.csv").set_index("ID")
    for name in objects["path"]:
        with zipfile.ZipFile(data / "pet-suv-dro" / name) as archive:
            archive.extractall(tmp_path)
    assert len(objects) == 17
    for name, row in objects.iterrows():
        for feature, column in {"stat_min": "SUVmin", "stat_median": "SUVmed", "stat_max": "SUVmax"}.items():
            tolerance = 0.03 if name == "DRO_2_3" else 0.0025
            assert only(measured(tmp_path / name, feature)) == pytest.approx(row[f"{column}_expected"], abs=tolerance)


def test_activity_becomes_suv_or_is_refused_by_name(tmp_path):
    """The scan starts one half-life after an injection on the day before."""
    tracer = item(RadionuclideTotalDose=2e8, RadionuclideHalfLife=3600, RadiopharmaceuticalStartTime="233000")
    header = {"Modality": "PT", "Units": "BQML", "DecayCorrection": "START", "CorrectedImage": ["ATTN", "DECY"]}
    header |= {"SeriesDate": "20200102", "SeriesTime": "003000", "RadiopharmaceuticalInformationSequence": [tracer]}
    found = measured(axial_series(tmp_path / "a", VOXELS, PatientWeight=80, **header))
    assert only(found) == pytest.approx(VOXELS.mean() * 80_000 / 1e8)
    with pytest.raises(InputError, match="PatientWeight is missing"):
        measured(axial_series(tmp_path / "b", VOXELS, **header))


def test_dose_and_real_world_values_are_scaled(tmp_path):
    dose = axial_series(tmp_path / "dose", VOXELS, Modality="RTDOSE", DoseGridScaling=2e-3)
    mapping = item(RealWorldValueSlope=1e-6, RealWorldValueIntercept=0.5)
    adc = axial_series(tmp_path / "adc", VOXELS, RescaleSlope=3, RealWorldValueMappingSequence=[mapping])
    assert only(measured(dose)) == pytest.approx(VOXELS.mean() * 2e-3)
    assert only(measured(adc)) == pytest.approx(VOXELS.mean() * 1e-6 + 0.5)


def test_a_ball_under_gantry_tilt_is_round(tmp_path):
    positions = np.array([(0, 0.5 * k, k) for k in range(28)])
    k, y, x = np.indices((28, 44, 28))
    ball = (x - 14) ** 2 + (y + 0.5 * k - 28) ** 2 + (k - 14) ** 2 < 121
    series = axial_series(tmp_path / "ct", (ball * 100 + x).astype(np.uint16), positions)
    mask = nifti(
        tmp_path / "m.nii", ball.T.astype(np.uint8), [[-1, 0, 0, 0], [0, -1, -0.5, 0], [0, 0, 1, 0], [0, 0, 0, 1]]
    )
    assert only(measured(series, "morph_pca_flatness", mask=mask)) > 0.99
    assert only(measured(series, "morph_vol_approx", mask=mask)) == pytest.approx(4 / 3 * np.pi * 11**3, rel=0.02)


def test_a_region_keeps_the_spacing_of_its_own_stretch(tmp_path):
    heights = [0, 1, 2, 3, 6, 9, 12, 15]
    series = axial_series(tmp_path / "ct", np.vstack([VOXELS, VOXELS[:2]]), [(0, 0, z) for z in heights])
    mask = structure_set(tmp_path / "rs.dcm", {"GTV": [6, 9, 12]})
    assert only(measured(series, "morph_vol_approx", mask=mask)) == pytest.approx(4 * 4 * 9)
    sheet = pd.DataFrame({"image": [series], "mask_tumour": [mask]})
    for name in ("", "tumour", "GTV"):
        assert only(measured(sheet, "morph_vol_approx", mask_name=name)) == pytest.approx(4 * 4 * 9)


def test_a_radiograph_has_its_detectors_pixel_size(tmp_path):
    film = dicom(tmp_path / "a.dcm", VOXELS[0], ImagerPixelSpacing=[0.5, 0.5])
    mask = picture(tmp_path / "m.png", np.pad(np.full((4, 4), 255, np.uint8), 4))
    assert only(measured(film, "morph_vol_approx", mask=mask)) == pytest.approx(4)


def test_stacks_pairs_phases_and_other_units(tmp_path):
    inside = np.zeros(VOXELS.shape, np.uint8)
    inside[1:4, 2:6, 3:8] = 1
    mean = VOXELS[inside > 0].mean()
    for name, voxels in {"image": VOXELS, "mask": inside}.items():
        tifffile.imwrite(tmp_path / f"{name}.tif", voxels, photometric="minisblack")
        nibabel.save(nibabel.Nifti1Pair(voxels, GRID), tmp_path / f"{name}.img")
        header = {"space": "left-posterior-superior", "space directions": np.eye(3), "space units": ["cm"] * 3}
        nrrd.write(str(tmp_path / f"{name}.nrrd"), voxels, header)
    for ending, voxel in {"tif": 1, "img": 2, "nrrd": 1000}.items():
        image, mask = tmp_path / f"image.{ending}", tmp_path / f"mask.{ending}"
        assert only(measured(image, mask=mask)) == pytest.approx(mean)
        assert only(measured(image, "morph_vol_approx", mask=mask)) == pytest.approx(60 * voxel)
    dynamic = nifti(tmp_path / "dce.nii", np.stack([VOXELS, 2 * VOXELS], axis=3), GRID)
    assert list(measured(dynamic, mask=tmp_path / "mask.img").values()) == [pytest.approx([mean, 2 * mean])]


def test_slicers_segments_are_chosen_by_name_across_layers(tmp_path):
    layers = np.zeros((2, *VOXELS.shape), np.uint8)
    layers[0, :3], layers[0, 3:], layers[1, 2:4, 3:6] = 1, 2, 1
    segments = [("left lung", 0, 1), ("right lung", 0, 2), ("Läsion", 1, 1)]
    space = {"space": "left-posterior-superior", "space directions": np.eye(3)}
    header = space | {"space directions": np.vstack([[np.nan] * 3, np.eye(3)]), "kinds": ["list", *["domain"] * 3]}
    for n, (name, layer, value) in enumerate(segments):
        header |= {
            f"Segment{n}_Name": name.replace("ä", "@"),
            f"Segment{n}_Layer": layer,
            f"Segment{n}_LabelValue": value,
        }
    image, mask = tmp_path / "ct.nrrd", tmp_path / "a.seg.nrrd"
    nrrd.write(str(image), VOXELS, space)
    nrrd.write(str(mask), layers, header)
    mask.write_bytes(mask.read_bytes().replace(b"L@sion", "Läsion".encode()))  # pynrrd writes only ASCII
    for name, layer, value in segments:
        assert only(measured(image, mask=mask, mask_name=name)) == pytest.approx(VOXELS[layers[layer] == value].mean())
    sheet = pd.DataFrame({"image": [image], "mask_läsion": [mask]})
    assert only(measured(sheet, mask_name="läsion")) == pytest.approx(VOXELS[layers[1] == 1].mean())
    with pytest.raises(InputError, match="no region 'liver', only 'left lung'"):
        measured(image, mask=mask, mask_name="liver")


def test_a_mask_that_follows_the_qform_stays_in_place(tmp_path):
    shifted, image = nibabel.affines.from_matvec(GRID[:3, :3], [2, 0, 0]), nibabel.Nifti1Image(VOXELS, None)
    image.set_qform(GRID, 1), image.set_sform(shifted, 2)
    nibabel.save(image, tmp_path / "t1.nii")
    inside = np.pad(np.ones((2, 4, 4), np.uint8), [(2, 2), (4, 4), (4, 4)])
    found = measured(tmp_path / "t1.nii", mask=nifti(tmp_path / "m.nii", inside, GRID))
    assert only(found) == pytest.approx(VOXELS[inside > 0].mean())
