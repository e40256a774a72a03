import pytest

from secondread.cohort.classes import order_classes
from secondread.errors import InputError


@pytest.mark.parametrize(
    "ordered",
    [
        ["No_findings", "Covid-19", "Pneumonia"],
        ["Normal", "Abnormal"],
        ["CT_NonCOVID", "CT_COVID"],
        ["healthy controls", "mild", "moderate", "severe"],
        ["low", "intermediate", "high"],
        ["-1", "0", "2", "10"],
        ["grade 2", "grade 3", "grade 10"],
    ],
)
def test_an_evident_order_is_taken_and_told(ordered):
    classes, note = order_classes(ordered[::-1], [], needs_order=True)
    assert classes == ordered
    assert "--classes" in note


def test_spellings_of_one_label_are_one_class():
    assert order_classes(["Ill", "ill", "ill", "No  finding", "1.0", "1"], ["no_finding", "ILL", "1"], True)[0] == [
        "No  finding",
        "ill",
        "1.0",
    ]


@pytest.mark.parametrize(
    ("labels", "given", "cause"),
    [("abc", "", "--classes"), ("aaa", "", "2 to 50 classes"), ("ab", "az", "'z'"), ("ab", "aAb", "each once")],
)
def test_what_cannot_be_ordered_is_refused(labels, given, cause):
    with pytest.raises(InputError, match=cause):
        order_classes(list(labels), list(given), needs_order=True)
