import csv
import gzip
import tracemalloc
from itertools import permutations

import imagecodecs
import nibabel
import numpy as np
import pydicom
import pytest
import SimpleITK
from builders import dicom, nifti, picture
from hypothesis import given
from hypothesis import strategies as st
from pydicom import uid
from pydicom.dataset import Dataset
from scipy.spatial.transform import Rotation

import secondread
from secondread.errors import InputError
from secondread.imaging.scan import Scan
from secondread.imaging.volumes.files import open_volume
from secondread.imaging.volumes.reading import read_regions

VOXELS = np.random.default_rng(0).integers(0, 4000, (20, 16, 7)).astype(np.uint16)
MASK = np.zeros(VOXELS.shape, np.uint8)
MASK[4:12, 3:9, 1:5], MASK[12:15, 3:6, 1:3] = 1, 1
SPACING, TURN = np.array([0.75, 1.25, 3]), Rotation.from_euler("xz", [12, 20], degrees=True).as_matrix()
LPS = np.diag([-1, -1, 1])
AFFINE = nibabel.affines.from_matvec(LPS @ TURN * SPACING, [30, -12, 5])
ORIGIN = LPS @ AFFINE[:3, 3]


def region(image, mask, remarks=None):
    return read_regions(Scan(image=image, mask=mask), None, [] if remarks is None else remarks)[0].image


def assert_is_the_reference(found):
    """The reference's first two axes run left and back."""
    tight = found.only()
    assert tight.spacing.tolist() == SPACING.tolist()
    assert tight.slice_axis == 2
    assert np.array_equal(tight.labels != 0, MASK[14:3:-1, 8:2:-1, 1:5])
    assert tight.voxels[..., 0] == pytest.approx(VOXELS[14:3:-1, 8:2:-1, 1:5])


@pytest.fixture
def image(tmp_path):
    return nifti(tmp_path / "image.nii.gz", VOXELS, AFFINE)


@pytest.fixture
def mask(tmp_path):
    return nifti(tmp_path / "mask.nii", MASK, AFFINE)


def itk(path, voxels, compress=True):
    volume = SimpleITK.GetImageFromArray(voxels.T)
    volume.SetSpacing(SPACING), volume.SetOrigin(ORIGIN), volume.SetDirection(TURN.ravel())
    SimpleITK.WriteImage(volume, path, compress)
    return path


def series(folder, order=range(7), number=lambda k: k + 1, compress=False, voxels=VOXELS, **elements):
    for name, k in enumerate(order):
        pixels = np.ascontiguousarray(voxels[:, :, k].T * np.uint16(1 + k) + np.uint16(k))
        header = {
            "ImagePositionPatient": (ORIGIN + TURN[:, 2] * 3 * k).round(6).tolist(),
            "ImageOrientationPatient": TURN[:, :2].T.ravel().round(9).tolist(),
            "PixelSpacing": [1.25, 0.75],
            "SliceThickness": 2.5,
            "InstanceNumber": number(k),
            "SeriesInstanceUID": "1.2.3",
            "RescaleSlope": round(1 / (1 + k), 12),
            "RescaleIntercept": round(-k / (1 + k), 12),
        }
        stream = (uid.JPEGLSLossless, imagecodecs.jpegls_encode(pixels)) if compress else ()
        dicom(folder / f"{elements.get('SeriesInstanceUID', '')}{name}", pixels, None, *stream, **header | elements)
    return folder


def multi_frame(path):
    def group(**sequences):
        outer = Dataset()
        for name, elements in sequences.items():
            (inner := Dataset()).update(elements)
            setattr(outer, name, [inner])
        return outer

    order = [3, 0, 6, 1, 5, 2, 4]
    data = pydicom.dcmread(dicom(path, VOXELS[:, :, 0].T, NumberOfFrames=7))
    data.PixelData = (VOXELS[:, :, order] + np.uint16(order)).T.tobytes()
    data.SharedFunctionalGroupsSequence = [
        group(
            PixelMeasuresSequence={"PixelSpacing": [1.25, 0.75]},
            PlaneOrientationSequence={"ImageOrientationPatient": TURN[:, :2].T.ravel().round(9).tolist()},
        )
    ]
    data.PerFrameFunctionalGroupsSequence = [
        group(
            PlanePositionSequence={"ImagePositionPatient": (ORIGIN + TURN[:, 2] * 3 * k).round(6).tolist()},
            PixelValueTransformationSequence={"RescaleSlope": 1, "RescaleIntercept": -k},
        )
        for k in order
    ]
    data.compress(uid.RLELossless)
    data.save_as(path)
    return path


def pictures(folder, voxels, name=lambda k: f"{k + 1}.png", kept=range(7)):
    for k in kept:
        picture(folder / name(k), np.ascontiguousarray(voxels[:, :, k].swapaxes(0, 1)))
    return folder


def with_strays(folder):
    series(folder, order=[*range(7), 2])  # one slice twice
    series(folder, order=[0, 1], SeriesInstanceUID="1.2.9", ImageOrientationPatient=[0, 1, 0, 0, 0, -1])
    (folder / "notes.txt").write_text("x")
    return folder


def scaled(path):
    volume = nibabel.Nifti1Image(VOXELS * np.uint16(2) + np.uint16(6), np.diag([1e-3, 1e-3, 1e-3, 1]) @ AFFINE)
    volume.header.set_slope_inter(0.5, -3), volume.header.set_xyzt_units("meter")
    nibabel.save(volume, path)
    return path


IMAGES = {
    "nifti, 4D of one": lambda f: nifti(f / "A.NII.GZ", VOXELS[..., None].astype(">f4"), AFFINE),
    "nifti, scaled and in metres": lambda f: scaled(f / "a.nii"),
    "nrrd": lambda f: itk(f / "a.nrrd", VOXELS),
    "mha": lambda f: itk(f / "a.mha", VOXELS),
    "mhd": lambda f: itk(f / "a.mhd", VOXELS, False),
    "dicom": lambda f: series(f / "s", [4, 0, 6, 2, 1, 5, 3], lambda k: 9 - k),
    "dicom, compressed and nested": lambda f: series(f / "s/deeper", compress=True).parent,
    "dicom, with strays": lambda f: with_strays(f / "s"),
    "dicom, multi-frame": lambda f: multi_frame(f / "frames.dcm"),
    "pictures": lambda f: pictures(f / "p", VOXELS, lambda k: f"scan3_slice{k + 8}_v2.tif"),
}


@pytest.mark.parametrize("form", IMAGES)
def test_every_form_of_image_gives_the_same_region(form, tmp_path, mask):
    assert_is_the_reference(region(IMAGES[form](tmp_path), mask))


@given(
    st.sampled_from(list(permutations(range(3)))),
    st.tuples(*[st.sampled_from([1, -1])] * 3),
    st.booleans(),
    st.booleans(),
)
def test_orientation_and_cropping_change_nothing(tmp_path, order, signs, both, cropped):
    def turned(name, voxels, box=np.s_[:, :, :]):
        volume = nibabel.Nifti1Image(voxels, AFFINE).slicer[box].as_reoriented(np.column_stack([order, signs]))
        return nifti(tmp_path / name, np.asarray(volume.dataobj), volume.affine)

    image = turned("i.nii", VOXELS) if both else nifti(tmp_path / "i.nii", VOXELS, AFFINE)
    assert_is_the_reference(region(image, turned("m.nii", MASK, np.s_[4:15, 2:9, 1:6] if cropped else np.s_[:, :, :])))


MASKS = {
    "255": lambda f: nifti(f / "m.nii", MASK * np.uint8(255), AFFINE),
    "float with NaN outside": lambda f: nifti(f / "m.nii", np.where(MASK, 1, np.nan), AFFINE),
    "probabilities": lambda f: nifti(f / "m.nii", MASK * 0.7 + 0.1, AFFINE),
    "finer grid": lambda f: nifti(
        f / "m.nii", MASK.repeat(3, 0), AFFINE @ nibabel.affines.from_matvec(np.diag([1 / 3, 1, 1]), [-1 / 3, 0, 0])
    ),
    "nrrd": lambda f: itk(f / "m.seg.nrrd", MASK),
    "dicom": lambda f: series(f / "m", voxels=MASK),
    "pictures": lambda f: pictures(f / "m", MASK * 255),
    "blurred 255": lambda f: nifti(f / "m.nii", np.where(MASK, 255, VOXELS % 100).astype(np.uint8), AFFINE),
    "transparent pictures": lambda f: pictures(f / "m", np.stack([0 * MASK, 255 * MASK], -1)),
    "pictures from 0": lambda f: pictures(f / "m", MASK * 255, lambda k: f"mask_{k:03}.bmp"),
    "jpeg pictures": lambda f: pictures(f / "m", MASK * 255, lambda k: f"{k + 1}.jpg"),
    "only the marked pictures": lambda f: pictures(f / "m", MASK * 255, kept=range(1, 5)),
}


@pytest.mark.parametrize("form", MASKS)
def test_every_form_of_mask_gives_the_same_region(form, tmp_path):
    assert_is_the_reference(region(series(tmp_path / "s"), MASKS[form](tmp_path)))


def test_a_picture_lies_on_the_instance_of_its_number(tmp_path):
    image = series(tmp_path / "s", number=lambda k: 7 - k)
    assert_is_the_reference(region(image, pictures(tmp_path / "m", MASK, lambda k: f"{7 - k}.png")))


def test_a_gap_among_the_marked_pictures_is_refused(tmp_path):
    with pytest.raises(InputError, match="picture is missing"):
        region(series(tmp_path / "s"), pictures(tmp_path / "m", MASK, kept=[1, 2, 4]))


def test_cubic_voxels_follow_the_plane_that_dicom_states(tmp_path):
    for k in range(7):
        place = {"ImagePositionPatient": [k, 0, 0], "ImageOrientationPatient": [0, 1, 0, 0, 0, -1]}
        dicom(tmp_path / f"{k}.dcm", VOXELS[:, :, k], PixelSpacing=[1, 1], **place)
    assert region(tmp_path, None).slice_axis == 0


def cut(path):
    path.write_bytes(path.read_bytes()[:-40])
    return path


def claiming(path, side):
    header = nibabel.Nifti1Header()
    header.set_data_shape((side,) * 3), header.set_sform(AFFINE, 1), header.set_data_offset(352)
    path.write_bytes(header.binaryblock + bytes(700))
    return path


def corrupt(path):
    content = bytearray(gzip.compress(gzip.decompress(path.read_bytes()), 0))
    content[-100] ^= 1
    path.write_bytes(content)
    return path


BAD_IMAGES = {
    "truncated": [
        lambda f: cut(nifti(f / "a.nii.gz", VOXELS, AFFINE)),
        lambda f: cut(nifti(f / "a.nii", VOXELS, AFFINE)),
        lambda f: corrupt(nifti(f / "a.nii.gz", VOXELS, AFFINE)),
        lambda f: claiming(f / "a.nii", 1200),
        *[
            lambda f, n=name, c=compress: cut(itk(f / n, VOXELS, c))
            for name in ("a.nrrd", "a.mha")
            for compress in (True, False)
        ],
        lambda f: cut(series(f / "s") / "6").parent,
    ],
    "limit": [lambda f: claiming(f / "a.nii", 30000)],
    "missing": [lambda f: series(f / "s", [0, 1, 2, 4, 5, 6]), lambda f: pictures(f / "p", VOXELS, kept=[0, 1, 3, 4])],
    "2 series": [lambda f: series(series(f / "s"), SeriesInstanceUID="1.2.4")],
    "share a position": [lambda f: series(f / "s", ImagePositionPatient=[0, 0, 0])],
    "no .bval": [lambda f: nifti(f / "dwi.nii", np.stack([VOXELS] * 2, -1), AFFINE)],
}


@pytest.mark.parametrize(("cause", "build"), [(cause, b) for cause, builds in BAD_IMAGES.items() for b in builds])
def test_a_bad_image_is_refused_with_its_cause(tmp_path, mask, cause, build):
    with pytest.raises(InputError) as refusal:
        region(build(tmp_path), mask)
    assert cause in str(refusal.value).replace(str(tmp_path), "")


@pytest.mark.parametrize(
    ("cause", "voxels", "affine"),
    [
        ("is empty", 0 * MASK, AFFINE),
        (
            "does not overlap",
            MASK,
            AFFINE + nibabel.affines.from_matvec(np.zeros((3, 3)), [500, 0, 0]) - np.diag([0, 0, 0, 1]),
        ),
        ("% outside", MASK, AFFINE @ nibabel.affines.from_matvec(np.eye(3), [0, 0, 4])),
        ("without the image's geometry", MASK, np.eye(4)),
        ("looks like an image", VOXELS, AFFINE),
        ("no background", MASK.astype(np.int16) * 2 - 1, AFFINE),
        ("2 layers", np.stack([MASK] * 2, -1), AFFINE),
    ],
)
def test_a_bad_mask_is_refused_with_its_cause(tmp_path, image, cause, voxels, affine):
    with pytest.raises(InputError, match=cause):
        region(image, nifti(tmp_path / "m.nii", voxels, affine))


def test_memory_follows_the_bounding_box(tmp_path):
    labels = np.zeros((400, 400, 200), np.uint8)
    labels[200:210, 200:210, 100:104] = 1
    image, mask = (
        nifti(tmp_path / "i.nii", labels.astype(np.int16), AFFINE),
        nifti(tmp_path / "m.nii.gz", labels, AFFINE),
    )
    tracemalloc.start()
    found = region(image, mask)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (found.values().sum(), peak < labels.size / 10) == (400, True)


def test_the_shared_cases(data):
    folder = data.parent / "cases"
    if not folder.is_dir():
        pytest.skip("the shared cases are absent")

    def extract(case):
        features = "diffusion" if "dwi" in case["image"] else "anosmia"
        return secondread.extract(folder / case["image"], features, mask=folder / case["mask"], quiet=True).iloc[0, 1:]

    cases = [case for case in csv.DictReader((folder / "cases.csv").read_text("utf-8").splitlines()) if case["mask"]]
    causes = {
        "empty_mask": "is empty",
        "no_overlap": "does not overlap",
        "single_voxel": "only 1 voxel",
        "nan_in_roi": "in 3 voxels",
    }
    causes |= {
        "missing_slice": "6 mm",
        "two_series": "2 series",
        "bval_count": "16 b-values",
        "huge_nifti_header": "limit",
    }
    reference = extract(cases[0])
    stated = [reference[f"firstorder_{name}"] for name in ("count", "mean", "minimum", "maximum")]
    assert stated == pytest.approx([558, 194.460573, -158, 689])
    for case in cases:
        kind, name = case["case"].split("/")
        if kind == "refuse":
            with pytest.raises(InputError, match=causes[name]):
                extract(case)
        else:
            expected = [0.763415, 0.0008, 0.0017, 0.00035] if kind == "dwi" else reference.tolist()
            assert extract(case).tolist() == pytest.approx(expected, rel=1e-4 if kind == "dwi" else 1e-9), name


def test_real_series_agree_with_simpleitk(data):
    folders = [*data.glob("sts-sarcoma-mri/dicom/*/*/image"), *data.glob("ibsi-1/*ct*/dicom/image")]
    assert len(folders) == 3
    for folder in folders:
        theirs = SimpleITK.ReadImage(SimpleITK.ImageSeriesReader.GetGDCMSeriesFileNames(folder), SimpleITK.sitkFloat64)
        ours = open_volume(folder)
        assert np.allclose(np.dstack([slab for *_, slab in ours.slabs()]).T, SimpleITK.GetArrayFromImage(theirs))
        last = np.subtract(ours.shape, 1)
        assert LPS @ nibabel.affines.apply_affine(ours.affine, last) == pytest.approx(
            theirs.TransformIndexToPhysicalPoint(last.tolist()), abs=0.01
        )
