"""What the commands print."""

from typing import TYPE_CHECKING

from secondread.errors import printable

if TYPE_CHECKING:
    import pandas as pd

    from secondread.study.run import Study


def print_study(study: "Study") -> None:
    results = study.results
    metrics, classes, lines = results["metrics"], results["classes"], {}
    if len(classes) == 2:
        lines = {
            f"Sensitivity ({classes[1]})": metrics["recall"],
            f"Specificity ({classes[0]})": metrics["specificity"],
        }
    else:
        for title, key in (("Sensitivity", "recall"), ("Specificity", "specificity")):
            lines |= {f"{title} for {name}": scores[key] for name, scores in results["per_class"].items()}
        if point := results["certainty"]["operating_point"]:
            lines |= {f"Sensitivity for all but {classes[0]}": point["sensitivity"]}
    lines |= {
        "ROC AUC": metrics["auc"],
        "Accuracy": metrics["accuracy"],
        "Balanced accuracy": metrics["balanced_accuracy"],
    }
    say(" ".join([results["verdict"]["headline"], *results["verdict"]["details"]]))
    for title, estimate in lines.items():
        figure = "{value:.3f}  (95% interval {low:.3f} to {high:.3f})".format(**estimate) if estimate else "undefined"
        say(f"{title:<{max(map(len, lines))}}  {figure}")
    referred, covered = (results["certainty"][name] for name in ("referred", "coverage"))
    say(f"Referred {referred:.0%} of the cases; {covered:.0%} of the sets hold the true class.")
    if results["leaky"]:
        say(f"Inflated by the leaky order, and no estimate: accuracy {results['leaky']['metrics']['accuracy']:.3f}")
    for finding in results["findings"]:
        say(f"Finding ({finding['kind']}): {finding['text']} {finding['advice']}")
    print_phantom_note(results["cohort"]["phantom"])
    say(f"Model:  {study.report.with_name('model.secondread').absolute()}")
    say(f"Cases:  {study.report.with_name('private.html').absolute()} (private)")
    say(f"Report: {study.report.absolute()}")


def print_prediction(row: "pd.Series") -> None:
    """A class can be predicted without being the most probable one, and its threshold then says why."""
    probability = row[f"p_{row['predicted']}"]
    figures = f"p = {probability:.2f}"
    if probability < max(value for name, value in row.items() if name.startswith("p_")):
        figures = f"p = {probability:#.2g}, which reaches its threshold of {row['threshold']:#.2g}"
    referral = f". Refer. {row['reason']}" if row["refer"] else ""
    say(f"{row['case']}: {row['predicted']} ({figures}){referral}")


def print_phantom_note(phantom: bool) -> None:
    if phantom:
        from secondread.cohort.phantoms import PHANTOM_NOTE

        say(PHANTOM_NOTE)


def say(text: str) -> None:
    print(printable(text))
