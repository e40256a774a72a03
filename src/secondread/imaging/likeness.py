"""Whether two images are the same film, after brightening, recompressing, cropping, turning or mirroring.

Corners propose an alignment. The verdict comes from the fine detail left once the two are aligned,
since all chests share their coarse shape.
"""

import hashlib
from typing import NamedTuple

import cv2
import numpy as np

SIDE = 160  # a sketch has about this many pixels squared
CORNERS = 200
_MAX_CODE_DISTANCE = 64  # of 256 bits
_MIN_AGREEING_CORNERS = 6
_MIN_OVERLAP = 0.3  # of the smaller view
_WORTH_REFINING = 0.1
SAME_FILM = 0.5


class Sketch(NamedTuple):
    """What is kept of an image to recognise its copies. Corners of its mirror image follow its own."""

    digest: np.ndarray
    grey: np.ndarray
    points: np.ndarray
    codes: np.ndarray
    mirrored: np.ndarray


def sketch(grey: np.ndarray) -> Sketch:
    digest = hashlib.sha256(repr(grey.shape).encode())
    digest.update(grey.data)
    shape = np.clip(np.rint(np.multiply(grey.shape, SIDE / grey.size**0.5)), SIDE // 4, SIDE * 4).astype(int)
    method = cv2.INTER_AREA if grey.size > SIDE**2 else cv2.INTER_CUBIC
    small = cv2.resize(grey, shape[::-1].tolist(), interpolation=method)
    # Even contrast spreads the corners over the film, and makes them indifferent to brightness.
    even = np.clip(128 + 45 * _detail(small, 4.0, 1.0), 0, 255).astype(np.uint8)
    finder = cv2.ORB.create(CORNERS, scaleFactor=1.2, nlevels=6, edgeThreshold=16, fastThreshold=25)
    points, codes, mirrored = [np.empty((0, 2), np.float32)], [np.empty((0, 32), np.uint8)], []
    for flip in (False, True):
        corners, found = finder.detectAndCompute(cv2.flip(even, 1) if flip else even, None)
        if corners:
            places = np.asarray(cv2.KeyPoint.convert(corners))
            if flip:
                places[:, 0] = small.shape[1] - 1 - places[:, 0]
            points.append(places)
            codes.append(found)
            mirrored += [flip] * len(corners)
    return Sketch(
        np.frombuffer(digest.digest(), np.uint8), small, np.vstack(points), np.vstack(codes), np.array(mirrored, bool)
    )


def likeness(first: Sketch, second: Sketch, mirrored: bool = False) -> float:
    """About 1 for copies and about 0 for unrelated images; `SAME_FILM` divides them."""
    transform = _alignment(first, second, mirrored)
    if transform is None:
        return 0.0
    moving, fixed = first.grey, second.grey
    if abs(np.linalg.det(transform[:, :2])) > 1:  # compare at the coarser of the two scales
        moving, fixed, transform = fixed, moving, cv2.invertAffineTransform(transform)
    moved, shared = _overlay(moving, fixed, transform)
    score = _agreement(moved, fixed, shared)
    if _WORTH_REFINING < score < SAME_FILM:
        try:
            template, image = (_detail(image, 2.5, 0.5) for image in (fixed, moved))
            stop = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 12, 2e-3)
            _, residual = cv2.findTransformECC(
                template, image, np.eye(2, 3, dtype=np.float32), cv2.MOTION_AFFINE, stop, shared, 3
            )
        except cv2.error:  # it diverged: no better alignment is near
            return score
        transform = cv2.invertAffineTransform(residual) @ np.vstack([transform, [0, 0, 1]])
        moved, shared = _overlay(moving, fixed, transform)
        score = max(score, _agreement(moved, fixed, shared))
    return score


def coarse_pattern(one: Sketch) -> np.ndarray:
    """Returns the image's structure on a 32 x 32 grid, which noise hardly changes and the next slice of a scan shares.

    Its length is 1, or 0 for a blank image.
    """
    small = cv2.resize(one.grey.astype(np.float32), (32, 32), interpolation=cv2.INTER_AREA)
    pattern = _detail(small, 1.5, 0.3).ravel() * (np.ptp(one.grey) > 0)
    return pattern / (np.linalg.norm(pattern) or 1)


def _overlay(moving: np.ndarray, fixed: np.ndarray, transform: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`moving` in the frame of `fixed`, and the pixels where the two can be compared."""
    size = fixed.shape[::-1]
    moved = cv2.warpAffine(moving, transform, size, flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)
    shared = cv2.warpAffine(np.ones_like(moving), transform, size, flags=cv2.INTER_NEAREST)
    if shared.sum() < _MIN_OVERLAP * min(fixed.size, moving.size * abs(np.linalg.det(transform[:, :2]))):
        shared[:] = 0
    shared = cv2.erode(shared, np.ones((7, 7), np.uint8), borderType=cv2.BORDER_CONSTANT, borderValue=(0,))
    # Where either is clipped to black or white, there is nothing to compare.
    shared[(np.minimum(moved, fixed) <= 2) | (np.maximum(moved, fixed) >= 253)] = 0
    return moved, shared


def _agreement(moved: np.ndarray, fixed: np.ndarray, shared: np.ndarray) -> float:
    if shared.sum() < 0.04 * SIDE**2:
        return 0.0
    a, b = (_detail(image, 1.5, 0.25) * shared for image in (moved, fixed))
    plain = _cosine(a, b)
    return plain if plain <= _WORTH_REFINING else min(plain, _whitened_cosine(a, b))


def _alignment(first: Sketch, second: Sketch, mirrored: bool) -> np.ndarray | None:
    ours, theirs = ~first.mirrored, second.mirrored == mirrored
    if min(ours.sum(), theirs.sum()) < _MIN_AGREEING_CORNERS:
        return None
    matches = cv2.BFMatcher(cv2.NORM_HAMMING, crossCheck=True).match(first.codes[ours], second.codes[theirs])
    pairs = np.array([(m.queryIdx, m.trainIdx) for m in matches if m.distance <= _MAX_CODE_DISTANCE])
    if len(pairs) < _MIN_AGREEING_CORNERS:
        return None
    source, target = first.points[ours][pairs[:, 0]], second.points[theirs][pairs[:, 1]]
    transform, agreeing = cv2.estimateAffine2D(source, target, ransacReprojThreshold=2.0, maxIters=500)
    if transform is None or agreeing.sum() < _MIN_AGREEING_CORNERS:
        return None
    most, least = np.linalg.svd(transform[:, :2], compute_uv=False)
    return transform if least > 1 / 3 and most < min(3, 2 * least) else None


def _detail(grey: np.ndarray, scale: float, floor: float) -> np.ndarray:
    """What is finer than `scale`, in units of its local strength."""
    image = grey.astype(np.float32)
    detail = image - cv2.GaussianBlur(image, (0, 0), scale)
    return detail / (cv2.blur(np.abs(detail), (int(4 * scale) + 1,) * 2) * 1.25 + floor)


def _cosine(a: np.ndarray, b: np.ndarray) -> float:
    return float(np.vdot(a, b).real / (np.linalg.norm(a) * np.linalg.norm(b) + 1e-12))


def _whitened_cosine(a: np.ndarray, b: np.ndarray) -> float:
    """With every frequency given the same say, so that a shared grid or stripe is no match."""
    band = np.hypot(np.fft.fftfreq(a.shape[0])[:, None], np.fft.rfftfreq(a.shape[1]))
    first, second = (np.fft.rfft2(image)[(band > 0.05) & (band < 0.25)] for image in (a, b))
    strength = np.abs(first) + np.abs(second) + 1e-9
    return _cosine(first / strength, second / strength)
