"""RTSTRUCT and DICOM-SEG masks."""

import numpy as np
import pydicom
import pytest
from builders import dicom_object, item, nifti
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.path import Path as Polygon
from pydicom import uid

from secondread.errors import InputError
from secondread.imaging.scan import Scan
from secondread.imaging.volumes.mask_files import MaskChoice
from secondread.imaging.volumes.reading import read_regions

SHAPE = (21, 17, 8)
AFFINE = np.array([[-0.8, 0, 0, 10], [0, -1.25, 0, 4], [0, 0, 3, -6], [0, 0, 0, 1]])


def patient(indices):
    return ((np.asarray(indices) @ AFFINE[:3, :3].T + AFFINE[:3, 3]) * [-1, -1, 1]).round(6).ravel().tolist()


def rtstruct(path, regions):
    """Each region is a list of (slice, polygon) in voxels."""
    contours = [
        [
            item(
                ContourGeometricType="CLOSED_PLANAR" if len(p) > 1 else "POINT",
                ContourData=patient([(*xy, k) for xy in p]),
            )
            for k, p in one
        ]
        for one in regions.values()
    ]
    return dicom_object(
        path,
        uid.RTStructureSetStorage,
        StructureSetROISequence=[item(ROINumber=7 + n, ROIName=name) for n, name in enumerate(regions)],
        ROIContourSequence=[item(ReferencedROINumber=7 + n, ContourSequence=one) for n, one in enumerate(contours)][
            ::-1
        ],
    )


def seg(path, segments, kind):
    """Empty frames are left out, the rest run backwards, and no spacing between them is stated."""
    layers = (
        {0: sum(n * m for n, m in enumerate(segments.values(), 1))}
        if kind == "LABELMAP"
        else dict(enumerate(segments.values(), 1))
    )
    frames = [(n, k) for n, mask in layers.items() for k in reversed(range(SHAPE[2])) if mask[..., k].any()]
    pixels, bits = np.array([layers[n][..., k].T for n, k in frames], np.uint8), 1 if kind == "BINARY" else 8
    extra = {"MaximumFractionalValue": 200} if kind == "FRACTIONAL" else {}
    return dicom_object(
        path,
        uid.SegmentationStorage,
        SegmentationType=kind,
        SegmentSequence=[item(SegmentNumber=n, SegmentLabel=name) for n, name in enumerate(segments, 1)],
        SharedFunctionalGroupsSequence=[
            item(
                PixelMeasuresSequence=[item(PixelSpacing=[1.25, 0.8])],
                PlaneOrientationSequence=[item(ImageOrientationPatient=[1, 0, 0, 0, 1, 0])],
            )
        ],
        PerFrameFunctionalGroupsSequence=[
            item(
                PlanePositionSequence=[item(ImagePositionPatient=patient([0, 0, k]))],
                SegmentIdentificationSequence=[item(ReferencedSegmentNumber=n)],
            )
            for n, k in frames
        ],
        PixelData=pydicom.pixels.pack_bits(pixels) if bits == 1 else (pixels * 90 + 30 if extra else pixels).tobytes(),
        **{"Rows": SHAPE[1], "Columns": SHAPE[0], "NumberOfFrames": len(frames), "SamplesPerPixel": 1},
        **{
            "BitsAllocated": bits,
            "BitsStored": bits,
            "PixelRepresentation": 0,
            "PhotometricInterpretation": "MONOCHROME2",
        },
        **extra,
    )


def labels(image, mask, name=""):
    return read_regions(Scan(image=image, mask=mask), None, [], MaskChoice(name), lambda spacing: 999)[0].image.labels


@pytest.fixture(scope="module")
def image(tmp_path_factory):
    return nifti(tmp_path_factory.mktemp("image") / "image.nii", np.zeros(SHAPE, np.int16), AFFINE)


def square(low, high):
    return [(low, low), (high, low), (high, high), (low, high)]


@given(st.integers(0, 9999), st.integers(3, 12))
def test_a_polygon_marks_the_centres_inside_it(image, tmp_path, seed, corners):
    rng = np.random.default_rng(seed)
    angles = np.linspace(0, 2 * np.pi, corners, endpoint=False) + rng.uniform()
    points = [10, 8] + rng.uniform(2, 7.9, (corners, 1)) * np.column_stack([np.cos(angles), np.sin(angles)])
    found = labels(image, rtstruct(tmp_path / "rs", {"GTV": [(2, points)]}))[::-1, ::-1]
    expected = Polygon(points).contains_points(list(np.ndindex(SHAPE[:2]))).reshape(SHAPE[:2])
    assert np.array_equal(found[..., 2], expected) and found.sum() == expected.sum()


def test_holes_names_and_contours_off_the_slices(image, tmp_path):
    regions = {
        "GTV-1": [(1, square(1.5, 9.5)), (1, square(3.5, 5.5))],
        "gtv+2mm": [(1, square(0.5, 10.5))],
        "Cord": [(4, square(12, 13))],
        "Isocentre": [(4, [(3, 3)])],
        "Between": [(2.5, square(1.5, 4.5))],
    }
    mask = rtstruct(tmp_path / "rs.dcm", regions)
    sizes = {"gtv-1": 60, "GTV+2mm": 100, "CTV, c?rd": 4, "GTV-1+Cord": 64, " *-1": 60}
    assert {name: np.count_nonzero(labels(image, tmp_path, name)) for name in sizes} == sizes
    assert labels(image, mask, "Cord+GTV-1")[..., 1].max() == 2
    for name, cause in [
        ("", "'GTV-1', 'gtv\\+2mm', 'Cord', 'Between'. Choose"),
        ("GTV*", "'GTV-1', 'gtv\\+2mm'. Choose"),
        ("Liver", "no region 'Liver', only 'GTV-1'"),
        ("Between", "do not lie on the image's slices"),
    ]:
        with pytest.raises(InputError, match=cause):
            labels(image, mask, name)
    with pytest.raises(InputError, match="which is a mask"):
        labels(mask, mask)


def test_regions_drawn_on_thicker_slices_fill_the_finer_ones(tmp_path):
    """Three planes 3 mm apart stand for 9 mm, which is nine slices of 1 mm."""
    fine = nifti(tmp_path / "fine.nii", np.zeros((21, 17, 24), np.int16), AFFINE @ np.diag([1, 1, 1 / 3, 1]))
    block = np.zeros(SHAPE, bool)
    block[2:6, 2:6, 2:5] = True
    contours = rtstruct(tmp_path / "rs.dcm", {"GTV": [(k, square(1.5, 5.5)) for k in (2, 3, 4)]})
    for mask in (contours, seg(tmp_path / "seg.dcm", {"GTV": block}, "BINARY")):
        assert np.count_nonzero(labels(fine, mask), axis=(0, 1)).tolist() == [0] * 5 + [16] * 9 + [0] * 10


@pytest.mark.parametrize("kind", ["BINARY", "FRACTIONAL", "LABELMAP"])
def test_segments_are_chosen_by_name_and_their_empty_slices_stay_empty(image, tmp_path, kind):
    marked = np.random.default_rng(0).integers(3, size=SHAPE) * np.isin(np.arange(8), [1, 3, 7])
    mask = seg(tmp_path / "seg.dcm", {"Liver": marked == 1, "Tumour": marked == 2}, kind)
    assert np.array_equal(labels(image, mask, "tumour")[::-1, ::-1], marked == 2)
    assert np.array_equal(labels(image, mask, "Liver+Tumour")[::-1, ::-1], marked)
    with pytest.raises(InputError, match="'Liver', 'Tumour'"):
        labels(image, mask)
    mask.write_bytes(mask.read_bytes()[:-300])
    with pytest.raises(InputError, match="truncated"):
        labels(image, mask, "Tumour")


@pytest.mark.parametrize("case", ["phantom", "STS_008", "STS_025"])
def test_real_structure_sets_give_their_nifti_regions(data, case):
    phantom, sarcomas = data / "ibsi-1/ibsi_1_ct_radiomics_phantom", data / "sts-sarcoma-mri"
    dicom = phantom / "dicom" if case == "phantom" else sarcomas / "dicom" / case / "MR_T1"
    plain = [sarcomas / "nifti" / case / f"MR_T1_{role}.nii.gz" for role in ("image", "mask")]
    plain = [phantom / "nifti/image/phantom.nii.gz", phantom / "nifti/mask/mask.nii.gz"] if case == "phantom" else plain
    scans = [
        Scan(image=image, mask=mask)
        for image, mask in (plain, (dicom / "image", dicom / "mask"), (plain[0], dicom / "mask"))
    ]
    first, *others = (read_regions(scan, None, [])[0].image.only() for scan in scans)
    for other in others:
        assert np.array_equal(other.labels != 0, first.labels != 0)
        assert other.values() == pytest.approx(first.values(), abs=0.5)


def test_the_real_seg_whose_frames_do_not_end_on_a_byte(data):
    found = labels(data / "dicom-seg-example/image", data / "dicom-seg-example/mask/mask.dcm")
    assert found[np.ix_([0, -1], [0, -1])].all()
    assert (found[..., 0].sum(), found[..., 2].sum(), found[..., 1].sum() > 100) == (4, 4, True)
    assert found.sum() == pydicom.dcmread(data / "dicom-seg-example/mask/mask.dcm").pixel_array.sum()
