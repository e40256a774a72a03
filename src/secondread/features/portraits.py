"""A case as a picture for a person."""

import cv2

from secondread.cohort.case import Case
from secondread.features.sets import Features
from secondread.imaging.files import read_image
from secondread.imaging.preparation import Preparation, resize


def portrait(case: Case, features: Features, preparation: Preparation, volumes: bool, side: int) -> bytes:
    """A JPEG: of an image, with this longest side, or of three slices through a mask."""
    if volumes:
        from secondread.features.volumes import first_region  # slow to import
        from secondread.imaging.volumes.overlay import overlay

        return overlay(first_region(case.scans[0], features, preparation))
    grey = preparation.grey(read_image(str(case.file)))
    small = resize(grey, *(max(1, own * side // max(grey.shape)) for own in grey.shape))
    return cv2.imencode(".jpg", small, [cv2.IMWRITE_JPEG_QUALITY, 85])[1].tobytes()
