"""The part of a study's results that its report is built from: no case, and no score of a small group."""

from typing import Any

from secondread.errors import shareable_notes

FEWEST_PATIENTS = 5
# Only these keys of the results reach the report as they are.
_PLAIN = (
    *("version", "classes", "cohort", "validation", "plan", "scored_cases", "scored_patients"),
    *("selected", "network", "influential", "audit", "findings", "leaky", "verdict"),
)
_OF_THE_POSITIVE_CLASS = ("recall", "sensitivity", "precision", "f1")


def small_classes(cohort: dict[str, Any]) -> list[str]:
    """Returns the classes of which some patients were scored, but too few for a score of their own to be shared."""
    scored = cohort["parts"].get("test", cohort)
    return [name for name, counts in scored["classes"].items() if 0 < counts["patients"] < FEWEST_PATIENTS]


def shareable(results: dict[str, Any]) -> dict[str, Any]:
    """A score that is withheld is None, like one that is undefined."""
    classes, small = results["classes"], small_classes(results["cohort"])
    first_is_small, rest_is_small = classes[0] in small, any(name in small for name in classes[1:])
    withheld = {*["specificity"] * first_is_small, *_OF_THE_POSITIVE_CLASS * rest_is_small}

    def scores(metrics: dict[str, Any]) -> dict[str, Any]:
        return {name: None if name in withheld else value for name, value in metrics.items()}

    def of_a_voter(scored: dict[str, Any]) -> dict[str, Any]:
        hidden = {"specificity", *_OF_THE_POSITIVE_CLASS} if small else set()
        return {"metrics": {name: value for name, value in scored["metrics"].items() if name not in hidden}}

    certainty, point = results["certainty"], results["certainty"]["operating_point"]
    covered = {name: share for name, share in certainty["coverage_per_class"].items() if name not in small}
    return {key: results[key] for key in _PLAIN} | {
        **irregularities(results),
        "small_classes": small,
        "metrics": scores(results["metrics"]),
        "per_class": {name: dict.fromkeys(one) if name in small else one for name, one in results["per_class"].items()},
        "confusion": None if small else results["confusion"],
        "per_patient": results["per_patient"] and {"metrics": scores(results["per_patient"]["metrics"])},
        "certainty": certainty | {"coverage_per_class": covered, "operating_point": point and scores(point)},
        "subgroups": {column: _large_groups(groups) for column, groups in results["subgroups"].items()},
        "pairs": [{key: pair[key] for key in ("voters", "folds")} | of_a_voter(pair) for pair in results["pairs"]],
        "phases": [
            phase
            | {"vote": of_a_voter(phase["vote"])}
            | {"voters": {name: of_a_voter(voter) for name, voter in phase["voters"].items()}}
            for phase in results["phases"]
        ],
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
