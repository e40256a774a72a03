"""Whether the model does better than the clinical columns alone, or than age and sex."""

from typing import Any

import numpy as np

from secondread.cohort.clinical import as_numbers
from secondread.errors import listed
from secondread.evaluation.paired import delong
from secondread.study.audit.controls import WORTH_TELLING, Logistic
from secondread.study.audit.trial import Finding, Trial
from secondread.study.dataset import Dataset

_SIGNIFICANT = 1.96  # the z of a gain in AUC


def against_clinical(
    data: Dataset, trial: Trial, probabilities: np.ndarray, refitted: bool
) -> tuple[dict[str, Any] | None, list[Finding]]:
    """Returns the comparison, if there are such columns. `probabilities` are the model's, by repeat, case and class."""
    columns = {name: [case.facts[name] for case in data.cases] for name in data.clinical.levels}
    columns = columns or {name: [case.origin.get(name, "") for case in data.cases] for name in ("age", "sex")}
    numbers = {name: as_numbers(cells) for name, cells in columns.items()}
    numbers = {
        name: values for name, values in numbers.items() if (np.fmax.reduce(values) > np.fmin.reduce(values)).any()
    }
    if not numbers or set(data.feature_names) <= set(data.clinical.names()):
        return None, []
    values = np.hstack(list(numbers.values()))
    # Squares let the control follow a risk that is high at both ends of a range.
    model = Logistic(np.hstack([values, (values - np.nanmean(values, axis=0)) ** 2]), trial)
    tested = trial.tested
    gain = delong(
        trial.labels[tested],
        probabilities[:, trial.rows[tested]],
        model.chances[tested],
        trial.patients[tested],
        refitted,
    )
    auc, luck = model.auc(), trial.control(model.parts).luck
    measured = {"columns": list(numbers), "auc": auc, "luck": luck, "gain": gain.difference, "p": gain.p}
    if auc <= max(luck, WORTH_TELLING) or gain.z >= _SIGNIFICANT:
        return measured, []
    text = (
        f"{listed(list(numbers))} alone reach{'es' * (len(numbers) == 1)} AUC {auc:.2f}, and the model does not "
        f"clearly beat that (difference {gain.difference:+.2f}, p = {gain.p:.2f})."
    )
    advice = "The model may have learned little else. Report them as the baseline, or match the classes on them."
    return measured, [Finding(kind="clinical", value=auc, text=text, advice=advice)]
