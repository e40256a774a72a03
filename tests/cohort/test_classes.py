import pytest
from builders import light_recipe, table

import secondread


def checked(labels, **options):
    return secondread.check(table(6 * len(labels), classes=labels), quiet=True, **options)


@pytest.mark.parametrize(
    "ordered",
    [
        "No_findings,Covid-19,Pneumonia",
        "Normal,Abnormal",
        "CT_NonCOVID,CT_COVID",
        "healthy controls,mild,moderate,severe",
        "low,intermediate,high",
        "low grade,high grade",
        "-1,0,2,10",
        "grade 2,grade 3,grade 10",
        "stage II,stage IV,stage V",
        "survivor,non-survivor",
        "Survivors,Nonsurvivors",
        "NoMets,Mets",
        "survived_2y,died_2y",
        "alive,dead",
        "normal,benign",
        "normal,benign,malignant",
        "normal or benign,malignant",
        "benign tumour,malignant tumour",
        "HPV-negative,HPV-positive",
        "no effusion,effusion",
        "recurrence-free,recurrence",
        "no,yes",
        "control,case",
    ],
)
def test_an_evident_order_is_taken_and_told(ordered):
    summary = checked(ordered.split(",")[::-1])
    assert summary["classes"] == ordered.split(",")
    assert "is taken" in summary["notes"][0] or "are taken" in summary["notes"][0]


@pytest.mark.parametrize(
    "names",
    [
        "HGG,LGG",
        "responder,non-responder",
        "no response,response",
        "ambulatory,non-ambulatory",
        "good control,poor control",
        "high survival,low survival",
        "luminal,triple negative",
        "covid,pneumonia",
        "normal,control",
    ],
)
def test_the_alphabet_never_chooses_whom_to_catch(tmp_path, names):
    assert "an order that means nothing" in checked(names.split(","))["notes"][0]
    with pytest.raises(secondread.InputError, match=r"--sensitivity.*--classes"):
        secondread.run(table(classes=names.split(",")), tmp_path, sensitivity=0.9, quiet=True)


def test_an_order_that_means_nothing_is_not_passed_on_as_the_users(tmp_path):
    frame = table(classes=("HGG", "LGG"))
    study = secondread.run(frame, tmp_path / "a", light_recipe(), quiet=True)
    assert "severe" not in study.report.read_text("utf-8")
    with pytest.raises(secondread.InputError, match="--classes"):
        secondread.run(frame, tmp_path / "b", study.out / "recipe.toml", sensitivity=0.9, quiet=True)


@pytest.mark.parametrize(
    ("classes", "voters", "cause"),
    [("a,b,c", ["knn"], "cascade"), ("normal,a,b,c", ["knn"], "cascade"), ("a,b", ["knn", "tree"], "tied vote")],
)
def test_a_recipe_that_depends_on_the_order_asks_for_it(tmp_path, classes, voters, cause):
    with pytest.raises(secondread.InputError, match=f"{cause}.*--classes"):
        secondread.run(table(classes=classes.split(",")), tmp_path, light_recipe(decision={"voters": voters}))


def test_non_survivors_are_the_ones_caught(tmp_path):
    frame = table(120, signal=1, classes=("non-survivor", "survivor"))
    predictions = secondread.run(frame, tmp_path, light_recipe(), sensitivity=0.95, quiet=True).predictions
    assert (predictions.predicted[predictions.label == "non-survivor"] == "non-survivor").mean() > 0.88


def test_spellings_of_one_label_are_one_class():
    summary = checked(["Ill", "ill", "ill", "No  finding", "1.0", "1"], classes="no_finding,ILL,1")
    assert summary["classes"] == ["No  finding", "ill", "1.0"]


@pytest.mark.parametrize(
    ("labels", "given", "cause"), [("aaa", "", "2 to 50 classes"), ("ab", "az", "'z'"), ("ab", "aAb", "each once")]
)
def test_classes_that_do_not_fit_are_refused(labels, given, cause):
    with pytest.raises(secondread.InputError, match=cause):
        checked(list(labels), classes=list(given))
