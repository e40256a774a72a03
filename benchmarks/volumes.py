"""The tensor fit beside DIPY, and the 85 harmonic markers beside ducc0, one thread each."""

import tempfile
from pathlib import Path

import nibabel
import numpy as np
from threadpoolctl import threadpool_limits
from timing import DATA, HERE, PEER_PYTHON, duration, head, measure, milliseconds, ratio, row

from secondread.features.shape.harmonics import expand
from secondread.features.tensor import tensor_maps
from secondread.imaging.volumes.gradients import Gradients, read_gradients
from secondread.imaging.volumes.region import Region
from secondread.imaging.volumes.volume import bounding_box

rng, scan = np.random.default_rng(0), DATA / "dwi-philips/WIP_dti_ax_601"
bvecs = rng.standard_normal((33, 3))
made = Gradients(np.arange(33), np.r_[0, [1000.0] * 32], bvecs / np.linalg.norm(bvecs, axis=1, keepdims=True))
decay = np.exp(-made.bvals * (rng.uniform(3e-4, 1.7e-3, (92 * 88 * 48, 3)) @ made.bvecs.T**2))
real = nibabel.load(scan.with_suffix(".nii.gz")).get_fdata(dtype=np.float32).reshape(-1, 16)
jobs = {
    "made": (np.abs(900 * decay + rng.normal(0, 20, decay.shape)).astype(np.float32), made),
    "real": (
        real[real[:, 0] > np.quantile(real[:, 0], 0.65)],
        read_gradients(*map(scan.with_suffix, [".bval", ".bvec"]), 16),
    ),
}
inputs = {}
for name, (signal, gradients) in jobs.items():
    inputs |= {f"{name}_signal": signal, f"{name}_bvals": gradients.bvals, f"{name}_bvecs": gradients.bvecs}
with tempfile.TemporaryDirectory() as folder:
    np.savez(source := Path(folder, "inputs.npz"), **inputs)
    measure([PEER_PYTHON, HERE / "peer_volumes.py", source, out := Path(folder, "out.npz")], OPENBLAS_NUM_THREADS=1)
    theirs = dict(np.load(out))

threadpool_limits(1)
head("Job", "Ours", "Peer", "Ratio")
for name, title in {"made": "92 x 88 x 48 x 33", "real": "the brain of `dwi-philips`"}.items():
    maps, peer = tensor_maps(*jobs[name]), theirs[f"{name}_seconds"]
    ours = milliseconds(lambda job: tensor_maps(*job), [jobs[name]], 3) / 1e3
    fa, md = (np.abs(maps[key] - theirs[f"{name}_{key}"]) for key in ("fa", "md"))
    assert np.quantile(fa, 0.999) < 1e-5 and md.max() < 1e-8
    row(f"Tensor fit, {title}", duration(ours), f"{duration(peer)}, DIPY", f"**{ratio(peer, ours)}**")


def markers(mask):
    labels, spacing = mask
    pieces = Region(labels[..., None], labels, spacing).pieces()[0]
    return [expand(piece[bounding_box(piece)], spacing).errors() for piece in pieces]


x, y, z = np.mgrid[-5:6, -10:11, -2:3]
tumours = [nibabel.load(path) for path in sorted(DATA.glob("sts-sarcoma-mri/nifti/*/*mask*"))]
tumours = [(np.asarray(one.dataobj) > 0, np.array(one.header.get_zooms(), float)) for one in tumours]
largest = max(tumours, key=lambda mask: mask[0].sum() * mask[1].prod())
masks = {"a bulb": ((x / 4) ** 2 + (y / 9) ** 2 + (z / 1.3) ** 2 <= 1, np.array([0.8, 0.8, 2.5]))}
masks[f"a tumour of {largest[0].sum() * largest[1].prod() / 1e6:.1f} litres"] = largest
peer = 1e3 * theirs["harmonics_seconds"]
times = {name: milliseconds(markers, [mask], 3) for name, mask in masks.items()}
each = [milliseconds(markers, [mask], 1) for mask in tumours]
for name, ours in (times | {"the median of 49 tumours": np.median(each), "the slowest of them": max(each)}).items():
    row(f"85 harmonic markers of {name}", f"{ours:.0f} ms", f"{duration(peer / 1e3)}, ducc0", ratio(peer, ours))
