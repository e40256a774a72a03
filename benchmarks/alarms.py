"""How often the audit raises a finding on a cohort that has no fault."""

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from timing import head, row

from secondread.study.audit.run import Achieved, run_audit
from secondread.study.folds import cut_folds
from secondread.study.intake import open_cohort, take_in
from secondread.terminal import Terminal

COHORTS = 500


def alarmed(seed, patients, paired, folds):
    """Site, scanner, view, age and sex are drawn at random. The model's own scores are too, so it beats no control."""
    rng, ids = np.random.default_rng(seed), np.repeat(np.arange(patients), 1 + paired)
    labels = np.arange(len(ids)) % 2
    frame = pd.DataFrame(rng.standard_normal((len(ids), 6)) + 0.4 * labels[:, None]).add_prefix("f")
    frame = frame.assign(
        label=labels,
        patient=ids,
        site=rng.choice(["north", "south"], patients)[ids],
        age=rng.integers(30, 90, patients)[ids],
        sex=rng.choice(["F", "M"], patients)[ids],
        scanner=rng.choice(["GE", "Philips", "Siemens"], len(ids)),
        view=rng.choice(["AP", "PA"], len(ids)),
    )
    cases, recipe = open_cohort(frame, "auto", None, validation={"folds": folds})
    data = take_in(cases, None, recipe, 1, Terminal(quiet=True))
    achieved = Achieved(0.5, rng.dirichlet([1, 1], (1, len(ids))), 0.5)
    return bool(run_audit(data, cut_folds(data, recipe), achieved, 0, 1)[1])


DESIGNS = {  # patients, whether each has a case of both classes, folds
    "10 patients, paired": (10, True, 5),
    "20 patients, paired": (20, True, 5),
    "20 patients, paired, `loso`": (20, True, "loso"),
    "10 patients, `loso`": (10, False, "loso"),
    "16 patients, `loso`": (16, False, "loso"),
    "30 patients, `loso`": (30, False, "loso"),
    "100 patients, five folds": (100, False, 5),
}

if __name__ == "__main__":
    head("Clean cohorts", "With a finding")
    for title, design in DESIGNS.items():
        count = sum(Parallel(-1)(delayed(alarmed)(seed, *design) for seed in range(COHORTS)))
        row(title, f"{count} of {COHORTS}")
