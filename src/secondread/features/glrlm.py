"""The 16 run-length markers of a region, averaged over 13 directions."""

import numpy as np

from secondread.features.ibsi.formulas import EMPHASES, emphases
from secondread.features.lattice import Lattice

# Ours, in the paper's order, and IBSI's.
_NAMES = {"sre": "sre", "lre": "lre", "gln": "glnu", "glnn": "glnu_norm", "rln": "rlnu", "rlnn": "rlnu_norm"}
_NAMES |= {"rp": "r_perc", "re": "rl_entr", "glv": "gl_var", "rv": "rl_var", "lglre": "lgre", "hglre": "hgre"}
_NAMES |= {"srlgle": "srlge", "srhgle": "srhge", "lrlgle": "lrlge", "lrhgle": "lrhge"}


def glrlm_markers(levels: np.ndarray, totals: np.ndarray) -> dict[str, float]:
    means = emphases(Lattice(levels, len(totals)).pairs_and_runs()[1], totals.sum()).mean(axis=0)
    return {name: means[EMPHASES["rlm"].split().index(tag)] for name, tag in _NAMES.items()}
