"""DIPY's tensor fit and ducc0's harmonic fit of scattered points, one thread each.

python peer_volumes.py INPUTS.npz OUT.npz
"""

import sys
import time

import ducc0
import numpy as np
from dipy.core.gradients import gradient_table
from dipy.reconst.dti import TensorModel

given, out = np.load(sys.argv[1]), {}
for name in ("made", "real"):
    signal, start = given[f"{name}_signal"], time.perf_counter()
    fit = TensorModel(gradient_table(given[f"{name}_bvals"], bvecs=given[f"{name}_bvecs"]), fit_method="WLS").fit(
        signal
    )
    out |= {f"{name}_fa": fit.fa, f"{name}_md": fit.md, f"{name}_seconds": time.perf_counter() - start}

rng = np.random.default_rng(0)
polar, turn = np.arccos(rng.uniform(-1, 1, 10_000)), rng.uniform(0, 2 * np.pi, 10_000)
rays = np.array([np.sin(polar) * np.cos(turn), np.sin(polar) * np.sin(turn), np.cos(polar)])
surface = rays * np.array([[24], [14], [9]]) + rng.normal(0, 0.3, rays.shape)
start = time.perf_counter()
for coordinate in surface:
    ducc0.sht.pseudo_analysis_general(
        map=coordinate[None], loc=np.column_stack([polar, turn]), lmax=84, spin=0, epsilon=1e-5, maxiter=300, nthreads=1
    )
np.savez(sys.argv[2], **out, harmonics_seconds=time.perf_counter() - start)
