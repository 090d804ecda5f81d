import numpy as np
import pandas as pd
import pytest

from adml.data.load import load_cohort
from adml.data.reading import files as readers
from adml.data.splits import outer_splits
from adml.errors import UserError


def saved_another_way(frame, folder, rng):
    frame = frame.sample(frac=1, random_state=rng).sample(frac=1, axis=1, random_state=rng)
    frame["dx"] = [rng.choice([word, word.lower(), f" {word} "]) for word in frame["dx"]]
    frame.columns = [rng.choice([name, name.upper(), f" {name.title()} "]) for name in frame.columns]
    kind = rng.choice(["csv", "csv", "csv", "xlsx", "parquet"])
    path = folder / f"other.{kind}"
    if kind == "xlsx":
        frame.to_excel(path, index=False, startrow=rng.integers(3), startcol=rng.integers(2))
    elif kind == "parquet":
        frame.to_parquet(path)
    else:
        sep, decimal = [(",", "."), (";", ","), (";", "."), ("\t", "."), ("\t", ","), (",", ",")][
            rng.integers(6)
        ]
        blank = rng.choice(["", "NA", "n/a", ".", "#N/A", "NULL"])
        lines = frame.to_csv(index=rng.random() < 0.3, sep=sep, decimal=decimal, na_rep=blank).splitlines()
        lines.insert(rng.integers(1, len(lines)), rng.choice(["", " ", sep * 6]))
        title = [[], ["Memory clinic, 2019", ""], [f"Export{sep * 6}"]][rng.integers(3)]
        text = rng.choice(["\n", "\r\n"]).join(title + lines)
        path.write_bytes(text.encode(rng.choice(["utf-8", "utf-8-sig", "cp1252", "utf-16"])))
    return path


@pytest.mark.parametrize("seed", range(40))
def test_a_table_saved_another_way_has_the_same_digest_and_folds(study, load, tmp_path, seed):
    clean = load(study, id="subject")
    path = saved_another_way(study, tmp_path, np.random.default_rng(seed))
    other = load_cohort(str(path), label="dx", id="subject")
    assert other.digest == clean.digest
    assert other.ids[outer_splits(other)[0].test].tolist() == clean.ids[outer_splits(clean)[0].test].tolist()


@pytest.mark.parametrize(
    ("column", "value"), [("tau", 1.0), ("town", "Oslo"), ("dx", "AD"), ("subject", "002")]
)
def test_a_changed_value_label_or_person_changes_the_digest(study, load, column, value):
    before = load(study, id="subject").digest
    study.loc[0, column] = value
    assert load(study, id="subject").digest != before


def test_ids_stay_text_and_out_of_the_digest(study, load):
    cohort = load(study, id="subject")
    assert sorted(cohort.ids) == study["subject"].tolist()
    assert load(study.assign(subject="x" + study["subject"]), id="subject").digest == cohort.digest


@pytest.mark.parametrize("marks", [",.", ".,", " ,", "'."])
def test_thousands_separators_are_read(study, load, marks):
    clean = load(study).digest
    study["tau"] = [f"{value:,.1f}".translate(str.maketrans(",.", marks)) for value in study["tau"]]
    assert load(study).digest == clean


def test_a_comma_that_could_be_either_mark_needs_the_setting(study, save, described):
    path = save(study[["dx", "age"]].assign(volume=[f"1,{i:03}" for i in range(0, 600, 10)]), sep=";")
    with pytest.raises(UserError, match=r"row 2 of study.csv.*decimals or thousands"):
        described(path, label="dx")
    assert described(path, label="dx", decimal=",").X["volume"].max() == 1.59
    assert described(path, label="dx", decimal=".").X["volume"].max() == 1590


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", b"", "is empty"),
        ("a.csv", b"dx,age\n", "no rows"),
        ("a.csv", b"dx,age,Age\nAD,1,2\n", "two columns named 'age'"),
        ("a.csv", b"dx,a,b,c\nAD,1,2,3\nCN,1,2,3,5\n", "Row 3 of a.csv has 5 cells"),
        ("a.csv", b'dx,age\nAD,"1\nCN,2\nAD,3\n', "never closed"),
        ("a.csv", b"Dx2,age\nAD,1\n", "Did you mean 'Dx2'"),
        ("a.csv", b"PK\x03\x04\x00\x00\x08\x00\xff\xfe", "not text"),
        ("a.xlsx", b"dx,age\n", "cannot be read"),
        ("a.parquet", b"dx,age\n", "cannot be read"),
        ("a.sav", b"$FL2", "cannot be read"),
    ],
)
def test_a_broken_file_gets_a_message(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(UserError, match=message):
        load_cohort(str(tmp_path / name), label="dx")


@pytest.mark.parametrize(("limit", "value"), [("MAX_ROWS", 59), ("MAX_COLUMNS", 6), ("MAX_CELLS", 400)])
def test_a_file_past_a_limit_is_refused(study, load, monkeypatch, limit, value):
    monkeypatch.setattr(readers, limit, value)
    with pytest.raises(UserError, match="limit"):
        load(study)


def test_totals_and_repeated_headers_are_no_subjects(study, load):
    extra = pd.DataFrame([list(study.columns), ["Total", "60", 1, "", 2, 3, ""]], columns=study.columns)
    assert load(pd.concat([study, extra])).digest == load(study).digest


def test_a_workbook_is_read_from_its_data_sheet(study, load, tmp_path):
    with pd.ExcelWriter(tmp_path / "book.xlsx") as book:
        pd.DataFrame({"Read me": ["Exported in March"]}).to_excel(book, sheet_name="cover")
        study.to_excel(book, sheet_name="visits", index=False)
    cohort = load_cohort(str(tmp_path / "book.xlsx"), label="dx")
    assert cohort.digest == load(study).digest
    assert "only 'visits' was read" in cohort.notes[0]


def test_typographic_minus_signs_and_full_stops_change_nothing(study, load):
    typed = study.assign(ratio=study["ratio"].astype("str").str.replace("-", "−"))
    typed.loc[0, ["dx", "town"]] += "."
    assert load(typed).digest == load(study).digest
