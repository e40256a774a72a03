"""Slices through a region, to look at and to recognise it by."""

import hashlib

import cv2
import numpy as np

from secondread.imaging.likeness import Sketch, sketch
from secondread.imaging.volumes.region import Region

_HEIGHT = 220
_OUTLINES = [(0, 159, 230), (233, 180, 86), (115, 158, 0), (167, 121, 204)]  # blue, green, red
_SMALLEST_SKETCH = 48  # pixels; with less, strangers would look alike


def section(region: Region, axis: int) -> tuple[np.ndarray, np.ndarray]:
    """The slice across `axis` with most of the mask, in 8 bits, and its labels; as a radiologist views it."""
    place = int(np.count_nonzero(np.moveaxis(region.labels, axis, 0), axis=(1, 2)).argmax())
    values, labels = (array.take(place, axis).T[::-1, ::-1] for array in (region.voxels[..., 0], region.labels))
    values = np.where(np.isfinite(values), values, 0)
    low, high = np.percentile(values, [0.5, 99.8])
    return np.ascontiguousarray(np.rint(np.clip((values - low) / (high - low or 1), 0, 1) * 255), np.uint8), labels


def overlay(region: Region) -> bytes:
    """A JPEG of axial, coronal and sagittal slices, with each label outlined."""
    extent = region.spacing * region.labels.shape
    panels = []
    for axis in (2, 1, 0):
        grey, labels = section(region, axis)
        size = np.maximum(np.rint(np.delete(extent, axis) * _HEIGHT / extent.max()), 1).astype(int).tolist()
        panel = cv2.cvtColor(cv2.resize(grey, size, interpolation=cv2.INTER_NEAREST_EXACT), cv2.COLOR_GRAY2BGR)
        for number, label in enumerate(region.present()):
            inside = cv2.resize((labels == label).astype(np.uint8), size, interpolation=cv2.INTER_NEAREST_EXACT)
            edges = cv2.findContours(inside, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]
            cv2.drawContours(panel, edges, -1, _OUTLINES[number % len(_OUTLINES)])
        spare = _HEIGHT + 4 - np.array([*panel.shape[:2], _HEIGHT + 4])
        panels.append(np.pad(panel, np.column_stack([spare // 2, spare - spare // 2])))
    return cv2.imencode(".jpg", np.hstack(panels), [cv2.IMWRITE_JPEG_QUALITY, 88])[1].tobytes()


def sketch_region(region: Region) -> Sketch:
    """Copies have the same order of values within the mask, whatever their format, orientation and scaling.
    A region large enough is also recognised by its central slice, under another mask too."""
    tight = region.only()
    values = np.nan_to_num(tight.voxels[tight.labels != 0][:, 0])
    distinct, ranks = np.unique(values[:: 1 + len(values) // 4096], return_inverse=True)
    digest = hashlib.sha256(np.packbits(tight.labels != 0).tobytes())
    digest.update((ranks if len(distinct) > 16 else np.ascontiguousarray(region.voxels)).data)
    grey = section(region, region.slice_axis)[0]
    sketched = sketch(grey if min(grey.shape) >= _SMALLEST_SKETCH else np.zeros((2, 2), np.uint8))
    return sketched._replace(digest=np.frombuffer(digest.digest(), np.uint8))
