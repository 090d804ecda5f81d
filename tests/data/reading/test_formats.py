"""Encodings, and the files of SPSS, Stata, SAS, R and old Excel."""

import numpy as np
import pandas as pd
import pyreadstat
import pytest
import rdata
import xlwt

from adml.data.load import load_cohort
from adml.errors import UserError


@pytest.mark.parametrize(
    ("encoding", "words"),
    [
        *[
            ("gbk", ["男", "女"]),
            ("gbk", ["北京", "上海"]),
            ("gbk", ["A型", "B型"]),
            ("cp1251", ["м", "ж"]),
            ("cp1251", ["Москва", "Омск"]),
        ],
        *[("shift_jis", ["男性", "女性"]), ("euc_kr", ["남", "여"]), ("cp1250", ["Łódź", "Wrocław"])],
    ],
)
def test_text_in_another_encoding_stops_until_it_is_named(study, save, described, encoding, words):
    study["town"] = np.resize(np.repeat(words, 2), 60)
    path = save(study, encoding=encoding)
    with pytest.raises(UserError, match=f"encoding: {encoding}  # if the file says '{words[0]}'"):
        described(path, label="dx")
    cohort = described(path, label="dx", encoding=encoding)
    for new in (path, save(study, "unicode.csv")):
        assert cohort.read(new)["town"].tolist() == study["town"].tolist()


@pytest.mark.parametrize("word", ["≥5 years", "Łódź", "17 ℃, 97 µm", "Feë Gôvü"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_unicode_is_never_taken_for_anything_else(study, save, word, encoding):
    path = save(study.replace({"town": {"Köln": word}}), encoding=encoding)
    assert word in set(load_cohort(path, label="dx").X["town"])


def test_a_foreign_byte_far_down_a_large_file_is_not_replaced(study, tmp_path):
    rows = "".join(f"{'AD' if i % 2 else 'CN'},{i}.5,{'x' * 1000}\n" for i in range(4400))
    (tmp_path / "a.csv").write_bytes(f"dx,tau,note\n{rows}AD,1.5,Köln\n".encode("cp1252"))
    with pytest.raises(UserError, match="encoding: cp1252"):
        load_cohort(tmp_path / "a.csv", label="dx")


@pytest.fixture
def coded(study):
    """A table as a statistics package holds it, its value labels, and the table as it reads."""
    score = np.resize([0.0, 1, 2, 3, 4, 5, 77], 60)
    plain = study.assign(
        score=np.where(score == 77, np.nan, score), smoker=np.resize(["yes", "no", "no"], 60)
    )
    labels = {"dx": {1: "AD", 2: "CN"}, "sex": {1: "F", 2: "M"}, "smoker": {1: "Yes", 2: "No"}}
    codes = {c: plain[c].str.lower().map({w.lower(): k for k, w in own.items()}) for c, own in labels.items()}
    return plain.assign(**codes, score=score), labels | {"score": {0: "worst", 77: "Refused"}}, plain


@pytest.mark.parametrize("suffix", ["sav", "dta"])
def test_value_labels_and_missing_codes_are_read(coded, load, save, tmp_path, suffix):
    frame, labels, plain = coded
    path = tmp_path / f"study.{suffix}"
    if suffix == "sav":
        frame.loc[frame["ratio"].isna(), "ratio"] = -55.0
        missing = {"ratio": [{"lo": -60, "hi": -50}]}
        pyreadstat.write_sav(frame, path, variable_value_labels=labels, missing_ranges=missing)
    else:
        frame["ratio"] = frame["ratio"].astype(object).fillna("a")
        pyreadstat.write_dta(frame, path, variable_value_labels=labels, missing_user_values={"ratio": ["a"]})
    cohort = load_cohort(path, label="dx", id="subject")
    assert cohort.digest == load(plain).digest
    columns = cohort.layout.columns
    for new in (save(frame.replace({"ratio": {"a": ".a"}}), "codes.csv"), save(plain, "words.csv")):
        pd.testing.assert_frame_equal(cohort.read(new)[columns], cohort.read(path)[columns])


def write_xls(frame, path):
    book = xlwt.Workbook()
    sheet = book.add_sheet("data")
    for (row, column), value in np.ndenumerate(np.vstack([frame.columns, frame.to_numpy()])):
        sheet.write(row, column, None if pd.isna(value) else value)
    book.save(path)


def for_r(frame):
    text = frame.select_dtypes("str").columns
    return frame.astype(dict.fromkeys(text, "category") | {"age": "Int32"})


@pytest.mark.parametrize(
    ("suffix", "write"),
    [
        ("xls", write_xls),
        ("xpt", pyreadstat.write_xport),
        ("rds", lambda frame, path: rdata.write_rds(path, for_r(frame))),
        ("RData", lambda frame, path: rdata.write_rda(path, {"n": np.arange(3.0), "study": for_r(frame)})),
    ],
)
def test_another_format_gives_the_same_cohort(study, load, tmp_path, assert_read_again, suffix, write):
    write(study, path := tmp_path / f"study.{suffix}")
    cohort = load_cohort(path, label="dx", id="subject")
    assert cohort.digest == load(study).digest
    assert_read_again(cohort, [path])


def test_a_labelled_code_among_numbers_is_asked_about(study, tmp_path):
    frame, labels = study.assign(age=study["age"].mask(study.index < 2, 95)), {"age": {95: "No autopsy"}}
    pyreadstat.write_sav(frame, tmp_path / "a.sav", variable_value_labels=labels)
    with pytest.raises(UserError, match=r"missing: \{age: \[95\]\}"):
        load_cohort(tmp_path / "a.sav", label="dx")


def test_a_studys_own_meaning_of_a_code_outranks_its_label(uds, save, tmp_path):
    uds["DELSEV"] = np.resize([1, 8, 8, 2, 9], len(uds))
    labels = {"DELSEV": {8: "Not applicable", 9: "Unknown"}}
    pyreadstat.write_sav(uds, tmp_path / "uds.sav", variable_value_labels=labels)
    cohort = load_cohort(tmp_path / "uds.sav")
    assert set(cohort.X["DELSEV"].dropna()) == {0, 1, 2} and cohort.digest == load_cohort(save(uds)).digest


@pytest.mark.parametrize("rows", [[5, 6], [5, 20]])
def test_ditto_marks_swallow_no_rows(study, tmp_path, load, rows):
    study.loc[rows, "sex"] = "DITTO"
    (tmp_path / "a.csv").write_text(study.to_csv(index=False).replace("DITTO", '"'))
    with pytest.raises(UserError, match=r"quotation mark .* line 7"):
        load_cohort(tmp_path / "a.csv", label="dx")
    assert len(load(study.assign(remark="seen twice,\nno change, stable")).X) == 60


def test_a_dataframes_named_index_is_a_column(study, load):
    assert list(load_cohort(study.set_index("subject"), label="dx", id="subject").ids) == list(
        load(study).ids
    )


def test_a_dataframe_goes_through_the_same_guards(study, load):
    cohort = load_cohort(study.assign(CDR=study["dx"] == "AD", scan_id=range(60)), label="dx", id="subject")
    assert cohort.digest == load(study).digest and set(cohort.left_out) == {"CDR", "scan_id"}


@pytest.mark.parametrize("suffix", ["sav", "dta", "sas7bdat", "xpt", "rds", "rda", "xls", "ods"])
def test_a_damaged_file_gets_a_message(tmp_path, suffix):
    (path := tmp_path / f"a.{suffix}").write_bytes(np.random.default_rng(0).bytes(2000))
    with pytest.raises(UserError, match="cannot be read"):
        load_cohort(path, label="dx")
