"""The few sentences that say what a study has shown, and no more."""

from typing import Any, NamedTuple, TypedDict

from secondread.errors import counted, listed
from secondread.report.sharing import FEWEST_PATIENTS, small_classes
from secondread.study.audit.controls import WORTH_TELLING

_POOR_SENSITIVITY = 0.6
_WEAK_AUC = 0.7
_SIGNIFICANT = 0.05


class StudyVerdict(TypedDict):
    """It names no case, and gives no score of a small group."""

    headline: str
    details: list[str]
    doubtful: bool


class _Doubt(NamedTuple):
    headline: str
    """For when it is the gravest."""
    detail: str = ""
    """Always given."""


def verdict_of(results: dict[str, Any]) -> StudyVerdict:
    """The gravest doubt makes the headline, and each of the others still gets its sentence."""
    doubts = _doubts(results)
    details = [doubt.detail for doubt in doubts if doubt.detail]
    if not results["audit"]:
        details.append("The audit was not run.")
    elif results["findings"]:
        details.append(f"The audit has {counted(len(results['findings']), 'finding')}.")
    elif doubts:
        details.append("The audit raised no finding of its own.")
    else:
        details.append("The audit found nothing, which does not rule out a confound.")
    if not results["validation"]["given_split"]:
        details.append("Cross-validation within one cohort shows nothing about another hospital.")
    headline = doubts[0].headline if doubts else "The model separates the classes on patients that it has not seen."
    return StudyVerdict(headline=headline, details=details, doubtful=bool(doubts))


def _doubts(results: dict[str, Any]) -> list[_Doubt]:
    auc, doubts = results["metrics"]["auc"], []
    if not auc:
        doubts.append(_Doubt("The scored cases are all of one class, so the model's ranking of them cannot be judged."))
    if small := small_classes(results["cohort"]):
        detail = f"Under {FEWEST_PATIENTS} patients were scored of {listed(small)}."
        doubts.append(_Doubt("Too few patients were scored to judge the model.", detail))
    if auc and auc["low"] <= 0.5:
        doubts.append(_Doubt("The model cannot be told from chance on these cases."))
    if auc and (absent := [name for name, scores in results["per_class"].items() if not scores["recall"]]):
        doubts.append(_Doubt("The model was not tested on every class.", f"No scored case is of {listed(absent)}."))
    doubts += _about_decisions(results, small)
    doubts += [] if small else _about_clinical_columns(results)
    if results["findings"]:
        doubts.append(_Doubt("The model tells the classes apart, but perhaps not by the disease."))
    if unknown := results["cohort"]["without_patient_id"]:
        which = "No case has a patient id"
        if unknown < results["cohort"]["cases"]:
            which = f"There is no patient id for {counted(unknown, 'case')}"
        detail = f"{which}, so one person may be both trained on and scored, which would make the scores too high."
        doubts.append(_Doubt("The model tells held-out cases apart, but they may not be new patients.", detail))
    if auc and auc["value"] < _WEAK_AUC:
        doubts.append(_Doubt("The model ranks the cases better than chance, but only weakly."))
    return doubts


def _about_decisions(results: dict[str, Any], small: list[str]) -> list[_Doubt]:
    """A model may rank the cases well and still miss a class at its threshold, as it often does at a new site."""
    headline = "The model ranks the cases better than chance, but its decisions"
    recalls = {name: one["recall"]["value"] for name, one in results["per_class"].items() if one["recall"]}
    poor = sorted(
        (name for name in recalls if recalls[name] < _POOR_SENSITIVITY and name not in small), key=recalls.__getitem__
    )
    doubts = []
    if poor:
        found = " and ".join(f"{recalls[name]:.0%} of the '{name}' cases" for name in poor[:3])
        doubts.append(_Doubt(f"{headline} miss many cases of '{poor[0]}'.", f"It recognises only {found}."))
    point, balanced = results["certainty"]["operating_point"], results["metrics"]["balanced_accuracy"]
    if point and point["sensitivity"] and point["sensitivity"]["high"] < point["asked"]:
        detail = f"Its sensitivity is below the {point['asked']:.0%} that was asked for."
        doubts.append(_Doubt(f"{headline} fall short of the sensitivity that was asked for.", detail))
    if balanced and balanced["low"] <= 1 / len(recalls):
        doubts.append(_Doubt(f"{headline} cannot be told from chance."))
    return doubts


def _about_clinical_columns(results: dict[str, Any]) -> list[_Doubt]:
    control = results["audit"] and results["audit"]["clinical"]
    if not control or control["auc"] < WORTH_TELLING or (control["gain"] > 0 and control["p"] < _SIGNIFICANT):
        return []
    columns, rest = listed(control["columns"]), "images" if results["cohort"]["feature_set"] else "other features"
    detail = f"A model of {columns} alone has AUC {control['auc']:.2f}, and the {rest} are not shown to add to that."
    return [_Doubt(f"The model is not shown to do better than {columns} alone.", detail)]
