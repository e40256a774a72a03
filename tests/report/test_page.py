import csv
import re

from builders import light_recipe, table

import secondread


def test_the_report_holds_the_results_and_loads_nothing(study):
    page, accuracy = study.report.read_text("utf-8"), study.results["metrics"]["accuracy"]
    assert "{value:.3f}<small>{low:.3f} to {high:.3f}</small>".format(**accuracy) in page
    for part in (
        "Confusion matrix",
        "ROC curves",
        "Polynomial SVM",
        "Majority vote",
        "Convergence",
        "never that a diagnosis",
    ):
        assert part in page
    assert [link[:11] for link in re.findall(r'(?:src|href)="([^"]*)', page)] == ["data:image/"] * 2
    assert "<script" not in page


def test_users_text_stays_text(tmp_path):
    names = ["<script>{{ 7*7 }}</script>", "=SUM(A1) $x^$ 肺炎"]
    frame = table(classes=names).assign(case=[f"@case {i}" for i in range(40)], patient=[f"-{i}" for i in range(40)])
    study = secondread.run(frame, tmp_path, light_recipe(), classes=names, quiet=True)
    page = study.report.read_text("utf-8")
    assert "<script" not in page
    assert "&lt;script&gt;{{ 7*7 }}&lt;/script&gt;" in page and names[1] in page
    row = list(csv.reader((tmp_path / "predictions.csv").read_text("utf-8").splitlines()))[2]
    assert (row[0], row[1], row[4]) == ("'@case 1", "-1", f"'{names[1]}")
