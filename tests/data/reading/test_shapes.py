"""Long, transposed and REDCap tables, headers, sheets and totals."""

import zipfile

import numpy as np
import pandas as pd
import pytest
from openpyxl import Workbook, load_workbook

from adml.data.building.template import describe
from adml.data.load import load_cohort
from adml.errors import UserError


@pytest.fixture
def wide(study):
    values = np.random.default_rng(0).normal(size=(60, 12)).round(4)
    return study[["subject", "dx"]].join(pd.DataFrame(values).add_prefix("G"))


def long_of(wide, names="Assay", values="NPX"):
    return (
        wide.drop(columns="dx")
        .melt("subject", var_name=names, value_name=values)
        .sample(frac=1, random_state=0)
    )


@pytest.mark.parametrize("header", [("Assay", "NPX"), ("analyte", "result"), ("Ziel", "Wert")])
def test_a_long_table_is_turned(wide, save, load, described, assert_read_again, header):
    long = long_of(wide, *header)
    long = (
        long.assign(OlinkID="OID" + long[header[0]], LOD=long[header[0]].str[1:]) if "NPX" in header else long
    )
    files = [save(long, "long.csv"), save(wide[["subject", "dx"]], "people.csv")]
    cohort = described(*files, label="dx")
    assert cohort.digest == load(wide).digest == load(long.merge(wide[["subject", "dx"]])).digest
    assert_read_again(cohort, files)
    assert_read_again(cohort, [save(wide, "joined.csv")])
    alone = cohort.read(long[(long["subject"] == "001") & (long[header[0]] != "G3")])
    np.testing.assert_array_equal(alone[["G2", "G3"]], [[wide["G2"][0], np.nan]])


def test_a_long_table_with_two_values_or_two_units_is_refused(wide, load):
    long = long_of(wide).merge(wide[["subject", "dx"]]).assign(unit="pg/ml")
    with pytest.raises(UserError, match="second value of 'G"):
        load(pd.concat([long, long[:1].assign(NPX=5)]))
    with pytest.raises(UserError, match="mixes the units"):
        load(long.assign(unit=["ng/ml"] + ["pg/ml"] * (len(long) - 1)))


def test_rows_that_may_be_measures_or_samples_are_asked_about(wide, save, described, pasted):
    long = long_of(wide[["subject", "dx", "G0", "G1"]], "side", "size").merge(wide[["subject", "dx"]])
    assert pasted(lambda: described(save(long), label="dx", id="subject"))[1].layout.columns == ["G0", "G1"]
    assert len(described(save(long), label="dx", id="subject", shape="wide").X) == 120
    assert len(described(save(long.rename(columns={"side": "wave"})), label="dx", id="subject").X) == 120


@pytest.mark.parametrize("corner", ["subject", "gene", ""])
def test_a_table_with_a_column_per_subject_is_turned(wide, save, load, described, assert_read_again, corner):
    turned = wide.set_index("subject").T.rename_axis(corner).reset_index()
    assert load(turned, id="subject").digest == load(wide).digest
    files = [save(wide[["subject", "dx"]], "people.csv"), save(turned[1:], "genes.csv")]
    cohort = described(*files, label="dx")
    assert cohort.digest == load(wide).digest
    assert_read_again(cohort, files[1:])


@pytest.fixture
def redcap(study):
    first = study[["dx", "age"]].assign(record_id=range(1, 61), phone=5550100000 + 731 * study.index)
    first = first.assign(demographics_complete=np.resize([2, 2, 0], 60))
    csf = first[["record_id"]].assign(
        redcap_repeat_instrument="csf", redcap_repeat_instance=1, tau=study["tau"]
    )
    return pd.concat([first, csf.assign(csf_complete=np.resize([1, 2], 60))]).sort_index(kind="stable")


def test_redcaps_forms_are_merged_and_its_bookkeeping_left_out(redcap, study, load, save, assert_read_again):
    cohort = load(redcap)
    assert cohort.digest == load(study[["dx", "age", "tau"]]).digest
    assert_read_again(cohort, [save(redcap.drop(columns="dx"))])


def test_a_form_filled_in_twice_gives_two_visits(redcap, study, save, load, described):
    again = redcap[redcap["tau"].notna()][:10].assign(redcap_repeat_instance=2, tau=1000.5)
    cohort = described(path := save(pd.concat([again, redcap]), "twice.csv"), label="dx")
    assert (len(cohort.X), cohort.summary()["subjects"], cohort.X["age"].isna().sum()) == (70, 60, 0)
    assert described(path, label="dx", visits="first").digest == load(redcap).digest
    path = save(pd.concat([again, redcap, again.assign(redcap_repeat_instrument="mri", tau=None)]))
    with pytest.raises(UserError, match="'csf', 'mri' repeat"):
        described(path, label="dx")
    assert len(described(path, label="dx", visits="all").X) == 70


def workbook(path, **sheets):
    book = Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        sheet.sheet_state = "hidden" if name == "backup" else "visible"
        for row in rows:
            sheet.append([None if pd.isna(cell) else cell for cell in row])
    book.save(path)
    return path


def rows_of(frame):
    return [list(frame.columns), *frame.to_numpy().tolist()]


def test_the_visible_sheet_is_read_and_two_candidates_are_asked_about(study, load, described, tmp_path):
    data, old = rows_of(study), rows_of(study.assign(tau=study["tau"][::-1].to_numpy(), extra=study["age"]))
    codebook = [["variable", "meaning"], *([name, "text"] for name in study.columns)] * 3
    path = workbook(tmp_path / "book.xlsx", backup=old, codes=codebook, final=data)
    assert described(path, label="dx").digest == load(study).digest
    path = workbook(tmp_path / "book.xlsx", draft=old, final=data)
    with pytest.raises(UserError, match=r"(?s)sheet: draft.*sheet: final"):
        described(path, label="dx")
    cohort = described(path, label="dx", sheet="Final")
    assert cohort.digest == load(study).digest and cohort.read(path)["tau"].tolist() == study["tau"].tolist()


def test_two_sheets_of_one_workbook_are_joined(study, load, described, tmp_path, assert_read_again):
    parts = {"people": study.drop(columns="tau"), "lab": study[["subject", "tau"]]}
    path = workbook(tmp_path / "book.xlsx", **{name: rows_of(part) for name, part in parts.items()})
    cohort = described(*({"file": path.name, "sheet": name} for name in parts), label="dx")
    assert cohort.digest == load(study).digest
    assert_read_again(cohort, [path])


@pytest.mark.parametrize(
    "header",
    [
        ["subject dx age sex Tests . .", ". . . . tau ratio town"],
        ["subject dx Details . . . .", ". . age sex tau ratio town"],
        ["Who . Details . Tests . .", "subject dx age sex tau ratio town"],
        ["subject dx age sex Tests Tests Tests", "subject dx age sex tau ratio town"],
        ["subject dx age sex tau Other .", ". . . . . ratio town"],
        ["subject dx age sex tau ratio town", ". . years . pg/mL (z) ."],
    ],
)
def test_a_header_of_two_rows_gives_each_column_its_own_name(study, load, described, tmp_path, header):
    top = [[None if name == "." else name for name in row.split()] for row in header]
    path = workbook(tmp_path / "book.xlsx", data=[["Export"], [], *top, *rows_of(study)[1:]])
    cohort = described(path, label="dx")
    assert cohort.digest == load(study).digest and not cohort.dropped and len(cohort.read(path)) == 60


def test_a_name_under_two_groups_takes_their_titles(study, described, tmp_path):
    top = [[None, "Left", None, "Right", None], ["dx", "volume", "area", "volume", "area"]]
    path = workbook(
        tmp_path / "book.xlsx", data=[*top, *rows_of(study[["dx", "tau", "age", "ratio", "age"]])[1:]]
    )
    assert described(path, label="dx").layout.columns == [
        "Left area",
        "Left volume",
        "Right area",
        "Right volume",
    ]


@pytest.mark.parametrize("separator", [" ", "\t", ","])
def test_rs_header_without_a_name_for_the_rows_is_read(study, load, tmp_path, separator):
    path = tmp_path / "r.txt"
    study.rename(str).to_csv(path, sep=separator, index_label=False, quoting=2, na_rep="NA")
    assert load_cohort(path, label="dx").digest == load(study).digest


def test_an_unquoted_comma_is_not_taken_for_row_names(study, load, tmp_path):
    (tmp_path / "new.csv").write_text("subject,age,tau\nN1,70,1200,5\n")
    with pytest.raises(UserError, match=r"Row 2 of new\.csv has 4 cells"):
        load(study).read(tmp_path / "new.csv")


def test_a_zip_named_like_a_workbook_gets_a_message(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.xlsx", "w") as archive:
        archive.writestr("a.csv", "dx,age\n")
    with pytest.raises(UserError, match=r"a\.xlsx cannot be read"):
        load_cohort(tmp_path / "a.xlsx", label="dx")


@pytest.mark.parametrize("others", [["low", "average", "high"], ["low", "high", "high"]])
def test_an_answer_such_as_average_is_no_row_of_totals(study, load, save, others):
    table = study[["dx", "age", "tau"]].copy()
    table.insert(0, "income", [*np.resize(others, 59), "average"])
    cohort = load(table)
    assert len(cohort.X) == len(cohort.read(save(table.drop(columns="dx")))) == 60
    totals = pd.DataFrame(
        {"income": ["Total"], "age": table["age"].sum(), "tau": table["tau"].sum().round(1)}
    )
    assert len(cohort.read(save(pd.concat([table, totals]).drop(columns="dx")))) == 60


def test_only_a_star_is_special_in_a_pattern_and_a_comma_may_be_in_a_name(study, load):
    names = {"ptau [pg/mL]": 1, "abeta [pg/mL]": 2, "nfl": 3, "why?": 4, "whys": 5, "a, b": 6}
    cohort = load(
        study.assign(**{n: study["tau"] % (7 + k) for n, k in names.items()}),
        exclude=["*[pg/mL],why?", "a, b"],
    )
    assert set(cohort.left_out) == {"ptau [pg/mL]", "abeta [pg/mL]", "why?", "a, b"}


def test_each_table_has_its_own_id_header_and_names(study, save, load, described, pasted, assert_read_again):
    lab = study[["subject", "tau"]].rename(columns={"subject": "Probe", "tau": "age"})
    files = [save(study.drop(columns="tau")), save(lab, "lab.csv")]
    files[1].write_text("Run,7\n" + files[1].read_text())
    own = {"file": "lab.csv", "header": 2, "rename": {"age": "tau"}}
    stop, cohort = pasted(lambda: described(files[0], own, label="dx", id="subject"))
    assert "tables: [{file: lab.csv, id: Probe}]" in stop and cohort.digest == load(study).digest
    assert_read_again(cohort, files[::-1])


@pytest.mark.parametrize("later", ["m12", "Month 12"])
def test_a_join_that_fails_on_the_visit_shows_both_spellings(study, save, described, pasted, later):
    study = study.assign(subject=np.arange(60) // 2, visit=np.resize(["bl", "m12"], 60))
    lab = study[["subject", "visit", "tau"]].replace({"bl": "baseline", "m12": later})
    files = save(study.drop(columns="tau")), save(lab, "lab.csv")
    stop, cohort = pasted(lambda: described(*files, label="dx", id="subject"))
    assert "'bl'" in stop and "'baseline'" in stop and sorted(cohort.X["tau"]) == sorted(study["tau"])


def test_init_shows_decisions_that_can_be_uncommented(wide, study, save, tmp_path):
    people = study.assign(amyloid=np.resize(["+", "-", "-"], 60), nfl=study["age"].astype("str") + " pg/ml")
    files = [save(people, sep=";", decimal=",", encoding="cp1252"), save(long_of(wide), "long.csv")]
    text = describe(files, folder=tmp_path)
    for decision in ("encoding: cp1252", "separator: ;", "decimal: ','", "names_from: Assay", "pg/ml", "neg"):
        assert decision in text
    top, _, decided = text.partition("edit the line.\n")
    digests = []
    for version in (text, top + "\n" + "\n".join(line[2:] for line in decided.splitlines())):
        (tmp_path / "cohort.yaml").write_text(version)
        digests.append(load_cohort(tmp_path / "cohort.yaml").digest)
    assert digests[0] == digests[1]


def test_a_long_tables_units_and_signs_belong_to_its_values(wide, load, save):
    long = long_of(wide, "LBTESTCD", "LBSTRESN").merge(wide[["subject", "dx"]]).assign(unit="pg/mL")
    lowest = long["LBSTRESN"] < -1.5
    signed = long.assign(LBSTRESN=long["LBSTRESN"].mask(lowest, -1.5), operator=np.where(lowest, "<", "="))
    cohort = load(signed)
    assert (
        cohort.digest == load(wide.map(lambda v: "<-1.5" if isinstance(v, float) and v < -1.5 else v)).digest
    )
    assert len(cohort.read(save(signed.assign(unit="pg/ml"), "new.csv"))) == 60
    with pytest.raises(UserError, match=r"was in pg/ml in training.*'ng/ml'"):
        cohort.read(save(signed.assign(unit="ng/ml"), "new.csv"))


def test_redcaps_enrolment_and_baseline_are_one_visit(study, load, save, described, assert_read_again):
    people = study.assign(record_id=range(1, 61))
    events = {
        "enrollment_arm_1": people[["record_id", "dx", "age"]].assign(tau=people["tau"][:9] + 50),
        "baseline_arm_1": people[["record_id", "tau"]],
        "year_1_arm_1": people[["record_id"]].assign(tau=1.5, dx="AD"),
    }
    export = pd.concat([rows.assign(redcap_event_name=name) for name, rows in events.items()])
    cohort = described(save(export.sort_index(kind="stable"), "export.csv"), label="dx", visits="first")
    assert cohort.digest == load(study[["dx", "age", "tau"]]).digest
    assert_read_again(cohort, [save(export[:120])])


def test_an_answered_question_does_not_hide_an_error(redcap, save, described):
    again = redcap[redcap["tau"].notna()][:10].assign(redcap_repeat_instance=2)
    path = save(pd.concat([again, redcap, again.assign(redcap_repeat_instrument="mri", tau=None)]))
    with pytest.raises(UserError, match="no column 'absent'"):
        described(path, label="absent", visits="all")


def test_a_second_header_in_another_order_stops_the_run(study, tmp_path):
    swapped = study[30:][["subject", "dx", "tau", "sex", "age", "ratio", "town"]]
    (tmp_path / "a.csv").write_text(study[:30].to_csv(index=False) + swapped.to_csv(index=False))
    with pytest.raises(UserError, match=r"Row 32 .* second header"):
        load_cohort(tmp_path / "a.csv", label="dx")


@pytest.mark.parametrize(
    ("lower", "names"), [(["L", "R"], ["L", "R"]), ([2019, 2020], ["size 2019", "size 2020"])]
)
def test_short_and_numeric_names_under_a_title_are_names(study, described, tmp_path, lower, names):
    top = [["subject", "dx", "size", None], [None, None, *lower]]
    path = workbook(tmp_path / "a.xlsx", data=[*top, *rows_of(study[["subject", "dx", "tau", "age"]])[1:]])
    cohort = described(path, label="dx")
    assert cohort.layout.columns == names and not cohort.dropped


def test_a_cell_merged_downwards_stands_in_each_of_its_rows(study, load, described, tmp_path):
    book = load_workbook(path := workbook(tmp_path / "a.xlsx", data=rows_of(study.sort_values("dx"))))
    for cells in ("B2:B31", "B32:B61"):
        book.active.merge_cells(cells)
    book.save(path)
    assert described(path, label="dx").digest == load(study).digest


def test_ids_match_without_their_leading_zeros(study, save, load, described):
    study["subject"] = [f"{i:03}" for i in range(70, 130)]
    lab = study[["subject", "tau"]].astype({"subject": int})
    cohort = described(save(study.drop(columns="tau"), "people.csv"), save(lab, "lab.csv"), label="dx")
    assert cohort.digest == load(study).digest and "070" in cohort.ids


def test_a_tables_own_row_number_is_not_taken_for_the_person(study, save, load, described, pasted):
    study = study.drop(columns="subject").assign(id=range(1, 61))
    lab = study[["id", "tau"]][::-1].rename(columns={"id": "patient_id"}).assign(id=range(1, 61))
    files = save(study.drop(columns="tau"), "people.csv"), save(lab, "lab.csv")
    assert pasted(lambda: described(*files, label="dx", id="id"))[1].digest == load(study).digest


def test_tables_with_the_same_columns_are_not_stacked(study, save, described):
    with pytest.raises(UserError, match="put these rows into one file"):
        described(save(study[:30], "a.csv"), save(study[30:], "b.csv"), label="dx")


def test_initials_are_no_row_of_totals(study, load):
    initials = [a + b for a in "ABCDEFGH" for b in "KLMNOPQR"][:59]
    assert len(load(study.assign(subject=[*initials, "SD"])).X) == 60
