"""The guided filter, GLCM and HOG by the quickest peers, one thread each.

python peer_features.py IMAGES.npy OUT.npz
"""

import json
import sys

import cv2
import numpy as np
from skimage import feature
from timing import milliseconds

cv2.setNumThreads(1)
HOG = cv2.HOGDescriptor((512, 512), (64, 64), (32, 32), (32, 32), 9, 1, 32.0, 0, 0.2, False)


def guided_by_boxes(grey):
    def box(values, function=cv2.boxFilter):
        return function(values, cv2.CV_32F, (5, 5), borderType=cv2.BORDER_REPLICATE)

    mean = box(grey)
    variance = cv2.subtract(box(grey, cv2.sqrBoxFilter), cv2.multiply(mean, mean))
    gain = cv2.divide(variance, variance + np.float32(650.25))
    offset = cv2.subtract(mean, cv2.multiply(gain, mean))
    return cv2.add(cv2.multiply(box(gain), grey, dtype=cv2.CV_32F), box(offset), dtype=cv2.CV_8U)


def glcm_by_skimage(grey):
    return feature.graycomatrix(grey >> 5, [1], -np.arange(4) * np.pi / 4, levels=8)[:, :, 0].transpose(2, 0, 1)


def glcm_by_histograms(grey):
    g = grey >> 5
    pairs = [(g[:, :-1], g[:, 1:]), (g[1:, :-1], g[:-1, 1:]), (g[1:], g[:-1]), (g[1:, 1:], g[:-1, :-1])]
    return np.array([cv2.calcHist([a * 8 + b], [0], None, [64], [0, 64]).reshape(8, 8) for a, b in pairs])


def main(source, out):
    images = np.load(source)
    filtered = [guided_by_boxes(image) for image in images]
    contenders = {
        "guided": {
            "OpenCV box filters": guided_by_boxes,
            "OpenCV contrib guidedFilter": lambda grey: cv2.ximgproc.guidedFilter(grey, grey, 2, 650.25),
        },
        "glcm": {"scikit-image graycomatrix": glcm_by_skimage, "OpenCV calcHist": glcm_by_histograms},
        "hog": {
            "OpenCV contrib HOG": HOG.compute,
            "scikit-image hog": lambda grey: feature.hog(grey, 9, (32, 32), (2, 2), "L2-Hys"),
        },
    }
    times = {
        step: {name: milliseconds(peer, images if step == "guided" else filtered) for name, peer in peers.items()}
        for step, peers in contenders.items()
    }
    # OpenCV runs through blocks and cells by column.
    hog = [HOG.compute(grey).reshape(15, 15, 2, 2, 9).transpose(1, 0, 3, 2, 4).ravel() for grey in filtered]
    np.savez(out, filtered=filtered, glcm=[glcm_by_skimage(grey) for grey in filtered], hog=hog)
    print(json.dumps(times))


if __name__ == "__main__":
    main(*sys.argv[1:])
