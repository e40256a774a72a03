"""The guided filter and the 8,196 features of a 512 x 512 film, beside the fastest composition of peers."""

import json
import tempfile
from pathlib import Path

import numpy as np
from timing import DATA, HERE, PEER_PYTHON, head, measure, milliseconds, ratio, row

from secondread.features import first_order, glcm, hog
from secondread.features.cooccurrence import cooccurrence
from secondread.features.sets import PICTURE_SETS
from secondread.imaging.files import read_image
from secondread.imaging.guided import guided_filter
from secondread.imaging.preparation import resize

files = sorted(DATA.glob("cxr-cohen/images/*"))[::10]
images = [resize(read_image(file).to_8bit(), 512, 512) for file in files]
with tempfile.TemporaryDirectory() as folder:
    source, out = Path(folder, "images.npy"), Path(folder, "peers.npz")
    np.save(source, images)
    peers = json.loads(measure([PEER_PYTHON, HERE / "peer_features.py", source, out])[2])
    theirs = dict(np.load(out))

filtered = list(theirs["filtered"])
assert np.abs(np.array([guided_filter(image) for image in images], int) - filtered).max() <= 1
for grey, matrices in zip(filtered, theirs["glcm"], strict=True):
    totals = np.bincount(grey.ravel() >> 5, minlength=8)
    assert np.array_equal(cooccurrence((grey >> 5) + 1, totals, list(glcm.OFFSETS.values())), matrices)
agreement = min(np.corrcoef(hog.hog(grey), other)[0, 1] for grey, other in zip(filtered, theirs["hog"], strict=True))
assert agreement > 0.99

ours = {
    "guided": milliseconds(guided_filter, images),
    "glcm": milliseconds(lambda grey: glcm.glcm(grey, first_order.histogram(grey)), filtered),
    "hog": milliseconds(hog.hog, filtered),
}
whole = milliseconds(lambda image: PICTURE_SETS["acos"].compute(guided_filter(image)), images)
best = {step: min(times.values()) for step, times in peers.items()}
head("Step", "Ours", "Fastest peer", "Ratio")
for step, title in {"guided": "Guided filter", "glcm": "GLCM", "hog": "HOG"}.items():
    fastest = min(peers[step], key=peers[step].get)
    row(title, f"{ours[step]:.2f} ms", f"{best[step]:.2f} ms, {fastest}", ratio(best[step], ours[step]))
total = sum(best.values())
row("Filter and all 8,196 features", f"{whole:.2f} ms", f"{total:.2f} ms", f"**{ratio(total, whole)}**")
