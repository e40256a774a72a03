"""The segments of a DICOM-SEG, as a label map."""

from collections.abc import Iterator

import numpy as np
from pydicom.dataset import Dataset

from secondread.errors import InputError
from secondread.imaging.dicom import frame_count, frame_group
from secondread.imaging.dicom_codecs import decode_pixels
from secondread.imaging.volumes.stacking import drawn_spacing
from secondread.imaging.volumes.volume import LPS_TO_RAS, Volume

_OFF_PLANE = 0.25  # of a slice's thickness


def segments(data: Dataset, numbers: list[int], image: Volume) -> Volume:
    """A SEG leaves out its empty frames, so the planes are laid out again from their positions."""
    is_map = data.SegmentationType == "LABELMAP"
    frames = {
        frame: 0 if is_map else int(frame_group(data, frame, "SegmentIdentificationSequence").ReferencedSegmentNumber)
        for frame in range(frame_count(data))
    }
    frames = {frame: number for frame, number in frames.items() if is_map or number in numbers}
    if not frames:
        raise InputError("That segment is empty. Draw the region, or choose another with --mask-name.")
    first, measures = min(frames), frame_group(data, min(frames), "PixelMeasuresSequence")
    directions = np.array(frame_group(data, first, "PlaneOrientationSequence").ImageOrientationPatient, float).reshape(
        2, 3
    )
    positions = np.array([frame_group(data, k, "PlanePositionSequence").ImagePositionPatient for k in frames], float)
    normal = np.cross(*directions)
    heights = positions @ normal - (positions @ normal).min()
    gaps = np.diff(np.unique(heights.round(2)))
    of_image = np.abs(normal @ (LPS_TO_RAS @ image.affine)[:3, :3]).max()
    thickness = float(measures.get("SliceThickness") or 0)  # slices may also overlap, or have gaps between them
    stated = thickness if not len(gaps) or abs(gaps.min() - thickness) < 0.1 * thickness else None
    drawn = drawn_spacing(heights) if abs(thickness - of_image) > 0.1 * of_image else None
    steps = [measures.get("SpacingBetweenSlices"), stated, drawn, of_image, *np.sort(gaps)[:1]]
    fitting = (abs(float(step)) for step in steps if step)
    step = next((s for s in fitting if np.abs(heights / s - np.rint(heights / s)).max() < _OFF_PLANE), None)
    if step is None:
        raise InputError("Its frames are unevenly spaced. Export it again on the image's grid.")
    places = dict(zip(frames, np.rint(heights / step).astype(int).tolist(), strict=True))
    last, low, high = max(places.values()), positions[heights.argmin()], positions[heights.argmax()]
    affine = np.eye(4)
    spacing = np.array(measures.PixelSpacing, float)[::-1, None]
    affine[:3] = np.column_stack([*directions * spacing, (high - low) / last if last else step * normal, low])

    def planes() -> Iterator[np.ndarray]:
        for k in range(last + 1):
            plane = np.zeros((data.Rows, data.Columns), np.uint8)
            for frame in (frame for frame, place in places.items() if place == k):
                pixels = _frame(data, frame)
                for label, number in enumerate(numbers, 1):
                    if is_map or frames[frame] == number:
                        plane[pixels == number if is_map else pixels >= data.get("MaximumFractionalValue", 1) / 2] = (
                            label
                        )
            yield plane.T

    return Volume((data.Columns, data.Rows, last + 1), LPS_TO_RAS @ affine, planes)


def _frame(data: Dataset, frame: int) -> np.ndarray:
    """Frames of single bits follow one another without padding, so one may start in the middle of a byte."""
    if data.BitsAllocated > 1 or data.file_meta.TransferSyntaxUID.is_encapsulated:
        return decode_pixels(data, frame)
    size = data.Rows * data.Columns
    start, skipped = divmod(frame * size, 8)
    packed = np.frombuffer(data.PixelData, np.uint8, -(-(skipped + size) // 8), start)
    return np.unpackbits(packed, bitorder="little")[skipped : skipped + size].reshape(data.Rows, data.Columns)
