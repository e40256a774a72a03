"""The part of a study's results that its report is built from: no case, and no score of a small group."""

from typing import Any

from secondread.errors import shareable_notes

FEWEST_PATIENTS = 5
# Only these keys of the results reach the report. The second kind is cut down where a class is small.
_PLAIN = (
    "version",
    "classes",
    "cohort",
    "validation",
    "plan",
    "scored_cases",
    "scored_patients",
    "selected",
    "network",
    "findings",
    "verdict",
)
_SCORED = (
    "metrics",
    "per_class",
    "confusion",
    "per_patient",
    "certainty",
    "phases",
    "pairs",
    "audit",
    "influential",
    "leaky",
)
_NO_CHECKS: dict[str, Any] = {"controls": [], "associations": [], "sites": [], "clinical": None}


def small_classes(cohort: dict[str, Any]) -> list[str]:
    """Returns the classes of which some patients were scored, but too few for a score of their own to be shared."""
    scored = cohort["parts"].get("test", cohort)
    return [name for name, counts in scored["classes"].items() if 0 < counts["patients"] < FEWEST_PATIENTS]


def shareable(results: dict[str, Any]) -> dict[str, Any]:
    """A score that is withheld is None, like one that is undefined.

    A small class's sensitivity could be worked out from nearly any other score, so then only the AUC stays, and the
    sensitivity of each large class.
    """
    classes, small, certainty = results["classes"], small_classes(results["cohort"]), results["certainty"]
    shared = {key: results[key] for key in (*_PLAIN, *_SCORED)} | irregularities(results) | {"small_classes": small}
    shared["subgroups"] = {column: _large_groups(groups) for column, groups in results["subgroups"].items()}
    if (1 - certainty["referred"]) * results["scored_patients"] < FEWEST_PATIENTS:
        shared["certainty"] = certainty = certainty | {"accuracy_unreferred": None, "wrong_unreferred": None}
    if not small:
        return shared
    has_large = any(scores["recall"] and name not in small for name, scores in results["per_class"].items())
    kept = {"auc": has_large, "specificity": classes[0] not in small, "recall": classes[1] not in small}
    covered = {name: share for name, share in certainty["coverage_per_class"].items() if name not in small}
    of_the_truth = dict.fromkeys(["coverage", "accuracy_unreferred", "wrong_unreferred", "operating_point"])
    audit = results["audit"] if has_large or not results["audit"] else results["audit"] | _NO_CHECKS
    return shared | {
        "metrics": {name: value if kept.get(name) else None for name, value in results["metrics"].items()},
        "per_class": {
            name: dict.fromkeys(scores) | {"recall": None if name in small else scores["recall"]}
            for name, scores in results["per_class"].items()
        },
        "certainty": certainty | of_the_truth | {"coverage_per_class": covered},
        "phases": [phase | {"vote": None, "voters": dict.fromkeys(phase["voters"])} for phase in results["phases"]],
        "pairs": [{"voters": pair["voters"]} for pair in results["pairs"]],
        "audit": audit,
        "influential": [],
        **dict.fromkeys(["confusion", "per_patient", "leaky"]),
    }


def irregularities(found: dict[str, Any]) -> dict[str, Any]:
    """Returns a cohort's notes without their names, and only the number of its skipped cases."""
    return {"notes": shareable_notes(found["notes"]), "skipped": len(found["skipped"])}


def _large_groups(groups: dict[str, Any]) -> dict[str, Any]:
    """Leaves out the small groups, names and all. In the others, no score rests on a class of few patients."""
    shown = {}
    for name, group in groups.items():
        if group["patients"] < FEWEST_PATIENTS:
            continue
        few = [0 < count < FEWEST_PATIENTS for count in group["patients_per_class"]]
        kept = {"specificity": not few[0], "recall": not few[1]}
        metrics = {key: value if kept.get(key, not any(few)) else None for key, value in group["metrics"].items()}
        shown[name] = {"cases": group["cases"], "patients": group["patients"], "metrics": metrics}
    return {"shown": shown, "left_out": len(groups) - len(shown)}
