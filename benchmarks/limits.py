"""Each stated limit under a cap on memory: the largest input that is taken, and one that is too large."""

import hashlib
import io
import zipfile

import cv2
import inputs
import nibabel
import numpy as np
from isal import igzip
from timing import HERE, SECONDREAD, duration, head, main, measure, row, size

CAP = 12 << 30
MODELS = HERE.parent / "tests/bundle"


def pixels(folder, over):
    side = 8944 + over
    cv2.imwrite(str(path := folder / "a.png"), np.add.outer(*[np.arange(side, dtype=np.uint16)] * 2) * 3)
    return ["predict", MODELS / "format-3/auto.secondread", path]


def _volume(path, shape, plane):
    header = nibabel.Nifti1Image(np.zeros((1, 1, 1), np.uint8), np.diag([0.5, 0.5, 0.5, 1])).header
    header.set_data_shape(shape)
    header.set_data_offset(352)
    with igzip.open(path, "wb", 0) as file:
        header.write_to(file)
        file.writelines(plane(k).astype(np.uint8).tobytes() for k in range(shape[2]))
    return path


def voxels(folder, over):
    shape, blank = (2048, 2048, 512 + over), np.zeros((2048, 2048), np.uint8)
    noise = np.pad(np.random.default_rng(0).integers(1, 256, (64, 64), np.uint8), 992)
    image = _volume(folder / "a.nii.gz", shape, lambda k: noise)
    mask = _volume(folder / "m.nii.gz", shape, lambda k: noise > 0 if 200 < k < 260 else blank)
    return ["extract", image, "--mask", mask, "--features", "ibsi"]


def region(folder, over):
    """A ball that fills its box."""
    shape, rng = (512, 512, 512 + over), np.random.default_rng(0)
    across = np.add.outer(*[(np.arange(512) - 255.5) ** 2] * 2)
    image = _volume(
        folder / "a.nii.gz", shape, lambda k: cv2.blur(rng.integers(256, size=shape[:2], dtype="u1"), (5, 5))
    )
    mask = _volume(folder / "m.nii.gz", shape, lambda k: across + (k - (shape[2] - 1) / 2) ** 2 < 257**2)
    return ["extract", image, "--mask", mask, "--features", "ibsi"]


def rows(folder, over):
    inputs.frame(200_000 + over, 20).to_csv(path := folder / "a.csv", index=False)
    return ["run", path]


def _sheet(path, count, width, digits):
    rng = np.random.default_rng(0)
    lines = [",".join(f"{value:.{digits}f}" for value in rng.uniform(0, 9, width - 1)) for _ in range(101)]
    with igzip.open(path, "wt", 0) as file:
        file.write(",".join(["label", *(f"f{column}" for column in range(2, width + 1))]) + "\n")
        file.writelines(f"{number % 2},{number}{lines[number % 101]}\n" for number in range(count))
    return ["check", path]


def cells(folder, over):
    return _sheet(folder / "a.csv.gz", 19_999 + 10 * over, 12_500, 0)


def text(folder, over):
    return _sheet(folder / "a.csv.gz", 20_000 + 100 * over, 8_250, 10)


def model(folder, over):
    """A small one, padded with arrays."""
    with zipfile.ZipFile(MODELS / "format-3/auto.secondread") as source:
        members = {name: source.read(name) for name in source.namelist() if name != "sha256"}
    np.save(padding := io.BytesIO(), np.zeros(255 << 20, np.uint8))
    members |= dict.fromkeys((f"padding/{number}.npy" for number in range(32 + over)), padding.getvalue())
    digest = hashlib.sha256()
    with zipfile.ZipFile(path := folder / "a.secondread", "w") as archive:
        for name, content in sorted(members.items()):
            archive.writestr(name, content)
            digest.update(name.encode() + content)
        archive.writestr("sha256", digest.hexdigest())
    return ["predict", path, MODELS / "format-1/acos"]


LIMITS = {
    "An image of 80 million pixels, in 16 bits": pixels,
    "A volume of 2³¹ voxels, with a small mask": voxels,
    "A mask whose box has 2²⁷ voxels": region,
    "200,000 cases, in a table of 20 columns": rows,
    "A table of 250 million cells": cells,
    "A sheet of 2 GiB": text,
    "A model of 8 GiB": model,
}


def table(folder):
    head("At the limit", "Command", "Time", "Peak memory", "Just over it: refused in", "Peak memory")
    for number, (title, make) in enumerate(LIMITS.items()):
        figures = []
        for over in (0, 1):
            arguments = [*make(folder, over), "--out", folder / f"{number}.csv"]
            command = ["prlimit", f"--data={CAP}", *SECONDREAD, *arguments]
            done = measure(command, may_fail=over, SECONDREAD_CACHE=folder / "cache")
            assert not over or (done.status == 2 and "limit" in done.remarks), done
            figures += [duration(done.seconds), size(done.megabytes)]
        row(title, f"`{arguments[0]}`", *figures)


if __name__ == "__main__":
    main(table)
