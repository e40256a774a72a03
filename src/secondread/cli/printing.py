"""What the commands print."""

from typing import TYPE_CHECKING

from secondread.errors import printable

if TYPE_CHECKING:
    from secondread.study.run import Study


def print_study(study: "Study") -> None:
    results = study.results
    scores = {"Accuracy": "accuracy", "Balanced accuracy": "balanced_accuracy", "ROC AUC": "auc"}
    lines = {title: results["metrics"][name] for title, name in scores.items()}
    lines |= {f"Recall of {name}": of_class["recall"] for name, of_class in results["per_class"].items()}
    if point := results["certainty"]["operating_point"]:
        lines |= {"Sensitivity": point["sensitivity"], "Specificity": point["specificity"]}
    for title, estimate in lines.items():
        figure = "{value:.3f}  (95% interval {low:.3f} to {high:.3f})".format(**estimate) if estimate else "undefined"
        say(f"{title:<{max(map(len, lines))}}  {figure}")
    referred, covered = (results["certainty"][name] for name in ("referred", "coverage"))
    say(f"Referred {referred:.0%} of the cases; {covered:.0%} of the sets hold the true class.")
    if results["leaky"]:
        say(f"Inflated by the leaky order, and no estimate: accuracy {results['leaky']['metrics']['accuracy']:.3f}")
    for finding in results["findings"]:
        say(f"Finding ({finding['kind']}): {finding['text']} {finding['advice']}")
    if results["audit"] and not results["findings"]:
        say("The audit found nothing.")
    print_phantom_note(results["cohort"]["phantom"])
    say(f"Model:  {study.report.with_name('model.secondread').absolute()}")
    say(f"Report: {study.report.absolute()}")


def print_phantom_note(phantom: bool) -> None:
    if phantom:
        from secondread.cohort.phantoms import PHANTOM_NOTE

        say(PHANTOM_NOTE)


def say(text: str) -> None:
    print(printable(text))
