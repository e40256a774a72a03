import csv
import re
from xml.etree import ElementTree

import numpy as np
import pytest
from builders import light_recipe, table

import secondread
from secondread.report.curves import net_benefit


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
    assert [link[:11] for link in re.findall(r'(?:src|href)="([^"]*)', page)] == ["data:image/"] * page.count("<img")
    assert "<script" not in page


def test_users_text_stays_text(tmp_path):
    names = ["<script>{{ 7*7 }}</script>", "=SUM(A1) $x^$ 肺炎"]
    frame = table(classes=names).assign(case=[f"@case {i}" for i in range(40)], patient=[f"-{i}" for i in range(40)])
    study = secondread.run(frame, tmp_path, light_recipe(), classes=names, quiet=True)
    page = study.report.read_text("utf-8")
    assert "<script" not in page
    assert "&lt;script&gt;{{ 7*7 }}&lt;/script&gt;" in page and names[1] in page
    for figure in (tmp_path / "figures").iterdir():
        assert names[1] in "".join(ElementTree.parse(figure).getroot().itertext())
    row = list(csv.reader((tmp_path / "predictions.csv").read_text("utf-8").splitlines()))[2]
    assert (row[0], row[1], row[4]) == ("'@case 1", "-1", f"'{names[1]}")


@pytest.mark.parametrize("width", [1280, 375])
def test_in_a_browser_it_is_whole_offline_and_prints(study, browser, width):
    page, asked = browser.new_page(viewport={"width": width, "height": 800}), []
    page.on("request", lambda request: asked.append(request.url))
    page.goto(study.report.as_uri())
    assert [url for url in asked if not url.startswith("data:")] == [study.report.as_uri()]
    assert page.locator("#verdict").bounding_box()["y"] < 400
    assert study.results["verdict"]["headline"] in page.inner_text("#verdict")
    assert page.evaluate("document.images.length > 5 && [...document.images].every(image => image.naturalWidth > 0)")
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert f"SecondRead {secondread.__version__}" in page.inner_text("#methods")
    assert 3 <= len(re.findall(rb"/Type /Page\b", page.pdf(format="A4"))) <= 8


def test_net_benefit_by_hand():
    members, chances = np.array([1, 1, 0, 0, 0], bool), np.array([0.9, 0.2, 0.6, 0.2, 0.1])
    assert net_benefit(members, chances, np.array([0.2, 0.5])) == pytest.approx([(2 - 2 / 4) / 5, (1 - 1) / 5])
