import csv
import gzip
import io

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from secondread.cohort.case import CohortOptions
from secondread.cohort.reading import read_cohort
from secondread.errors import InputError

CLEAN = "image,label,patient\nfilms/a.png,Œdème,007\nfilms/b c.png,NA,Müller\nfilms/d.png,Œdème,7\n"
EXPECTED = [("a.png", "Œdème", "007"), ("b c.png", "NA", "Müller"), ("d.png", "Œdème", "7")]
VARIANTS = {
    "clean": CLEAN.encode(),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "windows": CLEAN.replace("\n", "\r\n").replace("/", "\\").encode("cp1252"),
    "old mac": CLEAN.replace("\n", "\r").encode(),
    "unicode text": CLEAN.replace(",", "\t").encode("utf-16"),
    "semicolons": ("sep=;\n" + CLEAN.replace(",", ";")).encode(),
    "title": ("Cohort, final, v2,\nExported today\n\n" + CLEAN).encode(),
    "empty rows": CLEAN.replace("\n", "\n\n,,\n").encode(),
    "spaces": CLEAN.replace(",", " , ").encode(),
    "empty columns": "".join(f",{line},,\n" for line in CLEAN.splitlines()).encode(),
    "synonyms": CLEAN.replace("image,label,patient", "File Path,TARGET,Patient_ID").encode(),
    "total": (CLEAN + "Total,3,\n").encode(),
    "header again": CLEAN.replace("films/d", "image,label,patient\nfilms/d").encode(),
    "case of paths": CLEAN.replace("films/a.png", "Films/A.PNG").encode(),
}


@pytest.fixture
def read(tmp_path):
    (tmp_path / "films").mkdir()
    for name, *_ in EXPECTED:
        (tmp_path / "films" / name).touch()

    def read(content, name="sheet.csv", **options):
        if content is not None:
            (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_cohort(tmp_path / name, CohortOptions(**options))

    return read


def summary(cohort):
    assert not cohort.faults
    assert all(case.file.exists() for case in cohort.cases)
    return [(case.file.name, case.label, case.patient) for case in cohort.cases]


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_sheet_as_people_save_it(read, variant):
    assert summary(read(VARIANTS[variant])) == EXPECTED


def test_gzip_and_workbooks(read, tmp_path):
    assert summary(read(gzip.compress(CLEAN.encode()), "sheet.CSV.GZ")) == EXPECTED
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    sheet = book.create_sheet("cases")
    for row in [["Title"], [], *csv.reader(CLEAN.splitlines())]:
        sheet.append([7 if cell == "7" else cell for cell in row])
    book.save(tmp_path / "book.xlsx")
    assert summary(read(None, "book.xlsx")) == EXPECTED
    sheet.merge_cells("C5:C6")
    book.save(tmp_path / "book.xlsx")
    assert [patient for *_, patient in summary(read(None, "book.xlsx"))] == ["007", "Müller", "Müller"]
    book.copy_worksheet(sheet)
    book.save(tmp_path / "book.xlsx")
    with pytest.raises(InputError, match="could each be the cohort"):
        read(None, "book.xlsx")


words = st.text(st.characters(categories=["L", "N", "P", "Zs"]), min_size=1, max_size=12).map(lambda s: f"x{s}x")


@given(st.lists(st.tuples(words, words), min_size=1, max_size=5), st.sampled_from(",;\t"))
def test_any_text_survives(read, rows, separator):
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows(
        [("label", "patient", "image")] + [(*r, "films/a.png") for r in rows]
    )
    assert [(case.label, case.patient) for case in read(text.getvalue()).cases] == rows


def test_every_faulty_row_is_listed(read):
    cohort = read(
        "image,label,split\nfilms/a.png,x,Val\n,x,test\nfilms/a.png,,test\nfilms/a.png,x,?\nfilms/a.png,x,test,9\n"
    )
    assert [case.part for case in cohort.cases] == ["train"]
    causes = ["row 3. Its image", "row 4. Its label", "row 5. Its split", "row 6. It has more cells"]
    assert all(cause in fault.problem for cause, fault in zip(causes, cohort.faults, strict=True))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "empty"),
        ("image,label\n", "no cases"),
        ("image,status\nfilms/a.png,x\n", "--label"),
        ("image,class,diagnosis\nfilms/a.png,x,y\n", "could each be the label"),
        ("image,label\nelsewhere/a.png,x\n", "None of the files"),
        ("label,note\nx,words\n", "neither an image column nor numeric"),
        ("label,a,a\nx,1,2\n", "More than one column"),
        ('label,a\nx,"1,234"\ny,2\n', "could be a decimal or thousands"),
    ],
)
def test_what_is_unclear_names_its_cause(read, content, cause):
    with pytest.raises(InputError, match=cause):
        read(content)


def test_options_settle_the_columns(read):
    cohort = read("Scan,Who,Status,label\nfilms/a.png,p1,ill,0\n", image="scan", patient="who", label="status")
    assert summary(cohort) == [("a.png", "ill", "p1")]


def test_only_measurements_are_features(read):
    header = "Unnamed: 0,ID,Target,study_id,diagnostics_Mask_size,Image,site,n,sex,original_glcm_Id,age,months"
    rows = [f"{i},c{i},{i % 2},{i * 7},5,/x.nii,{i % 3},{(i * 5) % 6},F,0.{i}5,{40 + i * i % 7},3" for i in range(6)]
    cohort = read("\n".join([header, *rows]), exclude=["Months"])
    assert cohort.feature_names == ["original_glcm_Id", "age"]
    assert cohort.table[2].tolist() == [0.25, 44]
    assert all(f"'{name}'" in " ".join(cohort.notes) for name in header.split(",") if name not in cohort.feature_names)


@pytest.mark.parametrize(
    "content",
    [
        "label,a,b\nx,1234.5,-0.25\ny,1.234,\nx,2000,1e-3\n",
        "label;a;b\nx;1234,5;-0,25\ny;1,234;NA\nx;2000;1E-03\n",
        "label;a;b\nx;1.234,5;\u22120,25\ny;1,234;-\nx;2.000;0,001\n",
        'label,a,b\nx,"1,234.5",-25%\ny,1.234,#N/A\nx,"2,000",.001\n',
        "label\ta\tb\nx\t1 234,5\t-0,25\ny\t1,234\tnull\nx\t2\xa0000\t0,1 %\n",
    ],
)
def test_numbers_as_people_write_them(read, content):
    np.testing.assert_array_equal(read(content).table, [[1234.5, -0.25], [1.234, np.nan], [2000, 0.001]])


@given(st.lists(st.floats(-1e90, 1e90), min_size=1, max_size=4), st.sampled_from(".,"))
def test_any_number_survives(read, numbers, mark):
    numbers = [*numbers, 0.5]
    cohort = read("label;a\n" + "".join(f"x;{repr(number).replace('.', mark)}\n" for number in numbers[-4:]))
    assert cohort.table.ravel().tolist() == numbers[-4:]


def test_a_bad_value_is_a_fault_and_never_a_gap(read):
    cohort = read("id,label,a\nc1,x,1.5\nc2,x,<0.5\nc3,y,inf\nc4,y,2\nc5,y,\nc6,y,3\n")
    assert [fault.case for fault in cohort.faults] == ["c2", "c3", "c5"]
    assert cohort.table.ravel().tolist() == [1.5, 2, 3]


def test_serial_numbers_with_gaps_are_no_features(read):
    rows = [f"{'ab'[i > 5]},{i * i},{i * 7 % 5},{i * 3 % 5},{i * 11 % 13}" for i in range(12)]
    assert read("\n".join(["label,code,Case No,STUDYID,snr", *rows])).feature_names == ["snr"]


def test_average_as_a_value_is_no_summary_row(read):
    assert len(read("density,label,a\nlow,x,1\naverage,y,2\nAverage,,1.5\n").cases) == 2


def test_a_repeated_id_is_a_patient(read):
    assert [case.patient for case in read("ID,label,a\nA,x,1\nA,x,3\nB,y,2\n").cases] == ["A", "A", "B"]


def test_a_mask_is_the_chosen_one_else_the_modalitys_own(read):
    sheet = "label,image_t1,mask,mask_t1,reader2\nx,films/a.png,plain.nii,own.nii,second.nii\n"
    for options, mask in [({}, "own"), ({"image": "image_t1"}, "own"), ({"mask": "reader2"}, "second")]:
        assert read(sheet, **options).cases[0].scans[0].mask.stem == mask
    assert "reader2" in read(sheet).notes[0]


@pytest.mark.parametrize("root", ["C:\\Users\\me\\study", "\\\\server\\share\\study"])
def test_windows_paths_follow_a_sheet_that_was_moved(read, root):
    moved = CLEAN.replace("films/", f"{root}\\films\\")
    assert summary(read(moved)) == EXPECTED
    assert root in read(moved).notes[0]
    other = read(moved + "D:\\elsewhere\\films\\a.png,x,p\n").cases[-1]
    assert not other.file.exists()


def test_a_path_as_windows_copies_it(read):
    assert read('image,label\n"""films\\a.png""",x\n').cases[0].file.exists()


@pytest.mark.parametrize("mark", ".,")
@pytest.mark.parametrize("digits", [0, 3, 17])
def test_a_long_table_with_gaps_and_words_reads_as_in_pandas(read, mark, digits):
    rng = np.random.default_rng(digits)
    frame = (
        pd.DataFrame(rng.normal(0, 20, (1500, 50)).round(digits)).add_prefix("f").mask(rng.random((1500, 50)) < 0.05)
    )
    text = frame.assign(label="x", sex="F").to_csv(sep=";", decimal=mark, na_rep="NA", index=False)
    np.testing.assert_array_equal(read(text).table, frame)


def test_a_doubtful_number_is_refused_wherever_the_other_mark_turns_up(read):
    with pytest.raises(InputError, match="Row 202, column 'a': '1,234' could be"):
        read("label;a\n" + "x;0,5\n" * 200 + "x;1,234\n" + "x;0,5\n" * 500 + "x;0.5\n")


@given(st.integers(0, 999))
def test_a_frame_and_its_parquet_read_as_its_csv(read, tmp_path, seed):
    rng = np.random.default_rng(seed)
    columns = {
        "a": rng.normal(size=12),
        "b": rng.choice([0.5, np.nan, np.inf], 12, p=[0.7, 0.2, 0.1]),
        "count": pd.array(rng.choice([1, 2, 5, None], 12), "Int64"),
        "flag": rng.random(12) < 0.5,
        "typed": rng.choice(["1,5", "2,25", ""], 12),
        "label": rng.integers(2, size=12) / 1,
        "age": rng.integers(30, 40, 12),
    }
    frame = pd.DataFrame(columns, pd.Index([f"0{k}" for k in range(12)], name="patient"))[
        rng.permutation(list(columns))
    ]
    frame.to_parquet(tmp_path / "a.parquet")
    expected = read(frame.to_csv(sep=";"), clinical=["age"])
    for found in (read_cohort(frame, CohortOptions(clinical=["age"])), read(None, "a.parquet", clinical=["age"])):
        np.testing.assert_array_equal(found.table, expected.table)
        assert (found.feature_names, found.faults, found.notes) == (
            expected.feature_names,
            expected.faults,
            expected.notes,
        )
        assert [(c.patient, c.label, c.facts) for c in found.cases] == [
            (c.patient, c.label, c.facts) for c in expected.cases
        ]


def test_a_table_over_a_limit_is_refused(read, tmp_path, monkeypatch):
    frame = pd.DataFrame(np.eye(9)).add_prefix("f").assign(label="x")
    frame.to_parquet(tmp_path / "a.parquet")
    monkeypatch.setattr("secondread.cohort.sheet.MAX_CELLS", 50)
    for reading in (
        lambda: read(frame.to_csv()),
        lambda: read(None, "a.parquet"),
        lambda: read_cohort(frame, CohortOptions()),
    ):
        with pytest.raises(InputError, match="over 50 cells"):
            reading()
    monkeypatch.setattr("secondread.cohort.sheet.MAX_SHEET_BYTES", 300)
    with pytest.raises(InputError, match="limit of 2 GiB"):
        read(gzip.compress(b"0" * 301), "a.csv.gz")


@pytest.mark.parametrize("end", [5, 30, -3])
def test_a_cut_gzip_file_is_refused(read, end):
    with pytest.raises(InputError, match="cannot be read"):
        read(gzip.compress(CLEAN.encode())[:end], "a.csv.gz")


BASE = pd.DataFrame({"f": np.arange(12) ** 0.5, "case": list("abcdefghijkl"), "label": [0, 1] * 6})


@pytest.mark.parametrize(
    "frame",
    [
        BASE.set_index("case").set_index(pd.Index([5, 3] * 6), append=True),
        BASE.set_axis(pd.MultiIndex.from_product([["a"], BASE.columns]), axis=1),
        BASE.assign(thumb=[b"\x89PNG"] * 12, **{"": np.nan}),
        BASE.assign(label=pd.Categorical(BASE.label)),
        pd.concat([BASE.astype({"label": str}), pd.DataFrame({"case": ["Mean"], "label": "all"})]),
    ],
)
def test_frames_as_people_build_them(frame):
    cohort = read_cohort(frame, CohortOptions())
    assert (cohort.feature_names, cohort.faults, cohort.table[:, 0].tolist()) == (["f"], [], BASE.f.tolist())
    assert [(case.name, case.label) for case in cohort.cases] == list(zip(BASE.case, "01" * 6, strict=True))
