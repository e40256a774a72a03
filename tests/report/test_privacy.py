"""The report can be sent as it is. Its cases are on the private page."""

import base64
import html
import re

import numpy as np
import pandas as pd
import pytest
from builders import light_recipe, picture, table

import secondread
from secondread.cohort.bulb_phantoms import write_bulb_phantoms
from secondread.cohort.phantoms import chest


def readable(path):
    """A page, with the text of its figures."""
    page = path.read_text("utf-8")
    figures = [base64.b64decode(svg).decode() for svg in re.findall(r"svg\+xml;base64,([^\"]*)", page)]
    return html.unescape(re.sub(r"(?<=base64,)[^\"]*", "", page + "".join(figures)))


@pytest.fixture(scope="module")
def messy(tmp_path_factory):
    """A cohort that earns every note that names someone."""
    folder, rows = tmp_path_factory.mktemp("Zyxel") / "Wardroom", []
    for number in range(30):
        film = chest(number % 29, ["Normal", "Focal"][number % 2], side=128) // (40 if number == 7 else 1)
        name = f"Quentin{number}_o'Quill.png"
        picture(folder / name, film if number < 29 else chest(0, "Normal", side=128))
        rows.append((f"C:\\Zyxel\\Wardroom\\{name}", ["normal", "ill"][number % 2], f"MRN-88{number:03}", "Northern"))
    sheet = pd.DataFrame(rows, columns=["image", "label", "patient", "site"])
    sheet.loc[2, "patient"], sheet.loc[4, "image"], sheet.loc[[5, 6], "site"] = (
        "mrn88000",
        "Quentin_lost.png",
        "Tinyton",
    )
    with pd.ExcelWriter(folder / "films.xlsx") as book:
        sheet.assign(split=["train"] * 18 + ["test"] * 12).to_excel(book, index=False)
        pd.DataFrame({"Call": ["Monday"]}).to_excel(book, sheet_name="Quentin", index=False)
    return folder / "films.xlsx"


SECRETS = re.compile("quentin|quill|mrn|zyxel|wardroom|tinyton|image/jpeg", re.I)


@pytest.mark.parametrize("options", [{}, {"exclude": "split", "subgroups": "site"}, {"pictures": False}])
def test_no_id_name_path_or_picture_reaches_the_report(messy, tmp_path, options):
    study = secondread.run(messy, tmp_path, light_recipe(), audit=True, skip_bad=True, quiet=True, **options)
    assert not SECRETS.search(readable(study.report))
    assert not SECRETS.search(str(study.model.about))
    private = readable(tmp_path / "private.html")
    assert all(words in private for words in ("Private", "Quentin_lost.png", "mrn88000", "Quentin29"))
    assert ("image/jpeg" in private) == options.get("pictures", True)


def test_nor_that_of_a_comparison_a_folder_or_volumes(messy, tmp_path):
    done = secondread.compare(messy, tmp_path / "a", light_recipe(), classifiers="knn,tree", skip_bad=True, quiet=True)
    assert not SECRETS.search(readable(done.report)) and "Quentin_lost" in readable(done.out / "private.html")
    bulbs = write_bulb_phantoms(tmp_path / "Wardroom", {"Normal": 5, "Severe": 5})
    report = readable(secondread.run(bulbs, tmp_path / "b", budget="quick", quiet=True).report)
    assert not re.search("subject0|Wardroom|image/png", report)
    for number in range(10):
        picture(
            tmp_path / f"films/{['normal', 'ill'][number % 2]}/Quentin{number}.png", chest(number, "Normal", side=64)
        )
    (tmp_path / "films/Quentin.txt").touch()
    report = readable(secondread.run(tmp_path / "films", tmp_path / "c", light_recipe(), quiet=True).report)
    assert "Passed over 1 item" in report and not SECRETS.search(report)


def cells(page, title):
    row = re.search(rf"<tr><th>{title}<small>.*?</tr>", page, re.S)
    return row and [cell.strip() for cell in re.findall(r"<td>(.*?)(?:<small>.*?)?</td>", row[0], re.S)]


def test_no_score_rests_on_under_five_patients(tmp_path):
    frame = table(80).assign(ward=["Tiny"] * 4 + ["Lopsided", "Large"] * 10 + ["Lopsided"] * 4 + ["Large"] * 52)
    study = secondread.run(frame, tmp_path, light_recipe(), subgroups="ward", quiet=True)
    report, private = (readable(tmp_path / name) for name in ("report.html", "private.html"))
    specificity = study.results["subgroups"]["ward"]["Lopsided"]["metrics"]["specificity"]["value"]
    assert "Tiny" not in report and "1 group of under 5 patients" in report and cells(private, "Tiny")
    assert cells(report, "Lopsided") == ["\N{EN DASH}"] * 4 + [f"{specificity:.3f}"]
    assert "\N{EN DASH}" not in cells(report, "Large")


def test_two_test_patients_get_no_score_and_a_rare_category_no_name(tmp_path):
    frame = table(60).assign(surgeon=["Ash", "Ash", "Birch"] * 19 + ["Rarity", "Ash", "Ash"])
    study = secondread.run(frame, tmp_path / "a", budget="quick", clinical="surgeon", quiet=True)
    assert "surgeon=ash" in readable(study.report) and "rarity" not in readable(study.report).lower()
    study = secondread.run(frame[:58], tmp_path / "b", budget="quick", test=frame[58:], quiet=True)
    assert not re.search(r"\d\.\d{3}<small>", readable(study.report))


def test_a_class_of_few_scored_patients_has_no_score_of_its_own(tmp_path):
    frame = table(80).assign(split=np.where((np.arange(80) < 6) | (np.arange(80) % 8 == 0), "test", "train"))
    study = secondread.run(frame, tmp_path, light_recipe(), sensitivity=0.8, quiet=True)
    report, recall = readable(study.report), study.results["metrics"]["recall"]
    figure = "{value:.3f}<small>{low:.3f} to {high:.3f}".format(**recall)
    assert figure not in report and "Confusion matrix" not in report and "Too few patients" in report
    assert f"{study.results['metrics']['balanced_accuracy']['value']:.3f}<small>" not in report
    assert figure in readable(tmp_path / "private.html")
