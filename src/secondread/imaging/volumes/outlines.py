"""Masks that DICOM keeps by name: RTSTRUCT contours and SEG objects."""

from contextlib import suppress
from pathlib import Path

from pydicom import uid
from pydicom.dataset import Dataset
from pydicom.filereader import read_partial

from secondread.errors import InputError
from secondread.imaging.dicom import parse, read_header
from secondread.imaging.files import decoding
from secondread.imaging.headers import OUTLINES
from secondread.imaging.volumes.mask import Mask, read_mask
from secondread.imaging.volumes.names import choose_regions
from secondread.imaging.volumes.rtstruct import closed_contours, filled, referenced_series
from secondread.imaging.volumes.seg import segments
from secondread.imaging.volumes.volume import Volume

_CONTOURS = 0x30060039  # the tag of ROIContourSequence, before which a SEG's names lie too


def survey_outlines(path: str) -> tuple[list[str], list[str]]:
    """Returns the names of a file's regions, and the series and frames of reference that it says they are drawn on."""
    with suppress(InputError), decoding(), open(path, "rb") as file:
        header = read_partial(file, lambda tag, _vr, _length: tag >= _CONTOURS, force=True)
        return list(_titles(header).values()), referenced_series(header) + frames_of_reference(header)
    return [], []  # the damage is reported for each case that needs the file


def read_outlines(files: list[Path], image: Volume, name: str, remarks: list[str]) -> Mask | None:
    """None if the files are plain images."""
    found = {path: header for path in files if (header := read_header(path)).get("SOPClassUID") in OUTLINES}
    if not found:
        return None
    if not image.placed:
        raise InputError("It is drawn in the patient's coordinates, and the image has none. Give the DICOM series.")
    offered = [(path, number, title) for path, header in found.items() for number, title in regions_of(header).items()]
    chosen = [offered[place] for place in choose_regions([title for _, _, title in offered], name)]
    if len({path for path, _, _ in chosen}) > 1:
        raise InputError("The regions to be joined lie in different files. Name one, or join them beforehand.")
    path, numbers = chosen[0][0], [number for _, number, _ in chosen]
    if image.frame and (frames := frames_of_reference(found[path])) and image.frame not in frames:
        remarks.append("The mask names another frame of reference than the image. Look at it with `check`")
    if found[path].SOPClassUID == uid.RTStructureSetStorage:
        return filled(found[path], numbers, image, remarks)
    return read_mask(segments(parse(path.read_bytes()), numbers, image), remarks)


def regions_of(header: Dataset) -> dict[int, str]:
    """Those of a structure set that enclose nothing, such as reference points, are no choice."""
    if header.SOPClassUID != uid.RTStructureSetStorage:
        return _titles(header)
    drawn = {int(one.ReferencedROINumber) for one in header.get("ROIContourSequence", []) if closed_contours(one)}
    return {number: title for number, title in _titles(header).items() if number in drawn}


def _titles(header: Dataset) -> dict[int, str]:
    if header.SOPClassUID == uid.RTStructureSetStorage:
        return {int(one.ROINumber): str(one.get("ROIName", "")) for one in header.StructureSetROISequence}
    labels = {int(one.SegmentNumber): str(one.get("SegmentLabel", "")) for one in header.SegmentSequence}
    return {number: title for number, title in labels.items() if number}  # 0 is a label map's background


def frames_of_reference(header: Dataset) -> list[str]:
    stated = [one.get("FrameOfReferenceUID") for one in (header, *header.get("ReferencedFrameOfReferenceSequence", []))]
    stated += [one.get("ReferencedFrameOfReferenceUID") for one in header.get("StructureSetROISequence", [])]
    return sorted({str(one) for one in stated if one})
