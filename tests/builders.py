"""Inputs that tests make for themselves."""

import nibabel
import numpy as np
import pandas as pd
import PIL.Image
from pydicom import uid
from pydicom.dataset import Dataset, FileMetaDataset
from pydicom.encaps import encapsulate

import secondread

FILES = ("results.json", "predictions.csv", "recipe.toml", "model.secondread", "report.html", "private.html")


def picture(path, pixels, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    PIL.Image.fromarray(pixels).save(path, **options)
    return path


def dicom(path, pixels, bits=None, syntax=uid.ExplicitVRLittleEndian, stream=None, **elements):
    """`stream` is the compressed form of `pixels`, for a compressed `syntax`."""
    data = Dataset()
    data.file_meta = FileMetaDataset()
    data.file_meta.TransferSyntaxUID = syntax
    data.SOPClassUID, data.SOPInstanceUID = uid.SecondaryCaptureImageStorage, "1.2.3.4"
    data.Rows, data.Columns = pixels.shape[:2]
    data.SamplesPerPixel, data.PhotometricInterpretation = (3, "RGB") if pixels.ndim == 3 else (1, "MONOCHROME2")
    if pixels.ndim == 3:
        data.PlanarConfiguration = 0
    data.BitsAllocated, data.BitsStored = 8 * pixels.itemsize, bits or 8 * pixels.itemsize
    data.HighBit, data.PixelRepresentation = data.BitsStored - 1, int(pixels.dtype.kind == "i")
    data.PixelData = pixels.tobytes() if stream is None else encapsulate([bytes(stream)])
    for name, value in elements.items():
        setattr(data, name, value)
    path.parent.mkdir(parents=True, exist_ok=True)
    data.save_as(path, enforce_file_format=True)
    return path


def table(patients=40, columns=8, signal=2.0, seed=0, classes=("normal", "ill")):
    """A feature table whose first column carries the signal."""
    rng = np.random.default_rng(seed)
    labels = np.arange(patients) % len(classes)
    values = rng.standard_normal((patients, columns))
    values[:, 0] += signal * labels
    frame = pd.DataFrame(values, columns=[f"f{i}" for i in range(columns)])
    return frame.assign(label=np.array(classes)[labels], patient=[f"p{i}" for i in range(patients)])


def light_recipe(**sections):
    """For tests of the study's plumbing rather than of its learning."""
    defaults = {
        "selection": {"optimizer": "none"},
        "decision": {"voters": {"svm_linear": {"C": 1}}},
        "audit": {"enabled": False},
    }
    return secondread.load_recipe("acos", **(defaults | sections))


def nifti(path, voxels, affine):
    path.parent.mkdir(parents=True, exist_ok=True)
    nibabel.save(nibabel.Nifti1Image(voxels, np.asarray(affine, float)), path)
    return path


def item(**elements):
    data = Dataset()
    data.update(elements)
    return data


def dicom_object(path, kind, **elements):
    data = item(**{"SOPClassUID": kind, "SOPInstanceUID": "1.2.3"} | elements)
    data.ensure_file_meta()
    data.file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian
    path.parent.mkdir(parents=True, exist_ok=True)
    data.save_as(path, enforce_file_format=True)
    return path


def axial_series(folder, slices, positions=None, prefix="IM", **elements):
    """Pixels are 1 mm wide, and the slices 2 mm apart unless `positions` places them."""
    positions = [(0, 0, 2 * k) for k in range(len(slices))] if positions is None else positions
    shared = {"SeriesInstanceUID": "1.2.3", "PixelSpacing": [1, 1], "ImageOrientationPatient": [1, 0, 0, 0, 1, 0]}
    shared |= elements
    for k, (pixels, position) in enumerate(zip(slices, positions, strict=True)):
        own = {"SOPInstanceUID": f"{shared['SeriesInstanceUID']}.{k + 1}", "InstanceNumber": k + 1}
        dicom(folder / f"{prefix}{k}", pixels, ImagePositionPatient=list(map(float, position)), **shared | own)
    return folder


def structure_set(path, regions, series="1.2.3", **elements):
    """Each region has the heights of its contours, which are all one square of 4 x 4 pixels of an `axial_series`."""
    corners = [(1.5, 1.5), (5.5, 1.5), (5.5, 5.5), (1.5, 5.5)]

    def contour(height):
        return item(ContourGeometricType="CLOSED_PLANAR", ContourData=[v for xy in corners for v in (*xy, height)])

    study = item(RTReferencedSeriesSequence=[item(SeriesInstanceUID=series)])
    return dicom_object(
        path,
        uid.RTStructureSetStorage,
        SOPInstanceUID=f"{series}.999",
        ReferencedFrameOfReferenceSequence=[item(RTReferencedStudySequence=[study])],
        StructureSetROISequence=[item(ROINumber=n, ROIName=name) for n, name in enumerate(regions, 1)],
        ROIContourSequence=[
            item(ReferencedROINumber=n, ContourSequence=list(map(contour, heights)))
            for n, heights in enumerate(regions.values(), 1)
        ],
        **elements,
    )


def measured(inputs, feature="stat_mean", **options):
    """Returns each case's values of an IBSI feature, one for each modality or phase."""
    table = secondread.extract(inputs, "ibsi", families="statistics,morphology", quiet=True, jobs=1, **options)
    return dict(zip(table["case"], table.filter(regex=f"(^|_){feature}$").to_numpy().tolist(), strict=True))
