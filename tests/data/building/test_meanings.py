"""What cells mean: signs, codes, limits, bands, units and decimal marks."""

import numpy as np
import pandas as pd
import pytest
from openpyxl import load_workbook

from adml import GraphFusionClassifier
from adml.errors import UserError

N = 60
NOISE = np.random.default_rng(1).normal(size=N)


def cycle(*values):
    return np.random.default_rng(2).permutation(np.resize(np.array(values, dtype=object), N))


@pytest.mark.parametrize("dash", ["-", "−", "–"])
def test_plus_and_minus_are_positive_and_negative(study, load, dash):
    words = load(study.assign(amyloid=cycle("pos", "neg", "neg", "n/a")))
    signs = load(study.assign(amyloid=cycle("+", dash, dash, "?")))
    assert signs.digest == words.digest
    assert signs.read(study[:1].assign(amyloid="-"))["amyloid"].tolist() == ["neg"]


@pytest.mark.parametrize(
    ("name", "typed", "expected"),
    [
        ("grade", ["-", "+", "++", "+/-"], {"neg", "pos", "++", "+/-"}),
        ("grade", ["-", "1+", "2+"], {"neg", "1+", "2+"}),
        ("stroke", ["-", "x"], {"neg", "x"}),
        ("region", ["EU", "NA", "AS"], {"EU", "NA (code)", "AS"}),
        ("snp", ["AG", "NA", "GG"], {"AG", "GG"}),
        ("smoker", ["never", "-", "former"], {"never", "former"}),
    ],
)
def test_a_blanks_spelling_is_an_answer_only_where_the_column_says_so(study, load, name, typed, expected):
    assert set(load(study.assign(**{name: cycle(*typed)})).X[name].dropna()) == expected


def test_an_estimator_too_tells_signs_and_bands_apart(study):
    X = study[["tau"]].assign(amyloid=cycle("+", "-"), band=cycle("<70", ">=70"))
    raw = GraphFusionClassifier().prepare(X, study["dx"]).preprocessor.encode(X)
    assert [len(set(column)) for column in raw.T[:2]] == [2, 2] and not np.isnan(raw).any()


def test_none_among_counts_is_asked_about_and_among_ages_is_blank(study, load, pasted, by_id):
    counts = study.assign(infarcts=cycle("None", 1, 2, 3))
    stop, cohort = pasted(lambda: load(counts))
    assert "missing: {infarcts: [None]}" in stop
    assert by_id(cohort, "infarcts").tolist() == cycle(0, 1, 2, 3).tolist()
    assert load(study.assign(age=cycle("None", *range(60, 89)))).X["age"].isna().sum() == 2


@pytest.mark.parametrize("name", ["mmse", "MMSE total", "MoCA_score", "education"])
@pytest.mark.parametrize("codes", [[99], [-1], [-999], [95, 96, 97, 98], [88] * 40])
def test_a_code_outside_an_instruments_range_is_blank(study, load, name, codes):
    typed = cycle(*codes, *range(16, 31))
    blank = np.where(np.isin(typed, codes), None, typed)
    cohort = load(study.assign(**{name: typed}), allow=[name])
    assert cohort.digest == load(study.assign(**{name: blank})).digest
    assert cohort.read(study[:1].assign(**{name: 99}))[name].isna().all()


@pytest.mark.parametrize(
    ("values", "codes"),
    [
        (range(25), [99]),
        (range(25), [-1]),
        (range(25), [95, 96, 97, 98]),
        (range(5), [99] * 20),
        ([0, 1] * 4, [9]),
        (NOISE[:19].round(2), [-999]),
        (NOISE[:19].round(2), [-9]),
        ((900 + 200 * NOISE[:57]).round(1), [999] * 3),
    ],
)
def test_another_likely_code_stops_the_run_until_it_is_declared(study, load, pasted, values, codes):
    typed = cycle(*codes, *values)
    stop, cohort = pasted(lambda: load(study.assign(score=typed)))
    assert f"missing: {{score: {sorted(set(codes))}}}" in stop
    assert cohort.digest == load(study.assign(score=np.where(np.isin(typed, codes), None, typed))).digest


@pytest.mark.parametrize(
    "values", [range(70, 100), [-1, 0, 1], range(-4, 9), range(10), [0, 0, 1, 2, 3, 5, 9]]
)
def test_ordinary_values_are_no_codes(study, load, values):
    assert load(study.assign(score=cycle(*values))).X["score"].notna().all()


def test_a_code_may_be_declared_real_and_raises_nothing_outside_the_features(study, load, save, described):
    study["score"] = cycle(99, *range(11))
    assert described(save(study), label="dx", values={"score": {99: 99}}).X["score"].max() == 99
    assert not load(study, exclude=["score"]).notes
    assert not described(save(study), label="dx", modalities={"a": {"columns": ["tau"]}}).notes


@pytest.mark.parametrize("word", ["<LOD", "< LLOQ", "BDL", "blq", "not detected", "below detection limit"])
@pytest.mark.parametrize(("share", "shift"), [(0.03, 0), (0.7, 0), (0.2, -2000)])
def test_an_undetected_value_lies_below_every_detected_one(study, load, by_id, word, share, shift):
    tau = (study["tau"] + shift).round(1)
    low, high = tau <= tau.quantile(share), tau == tau.max()
    cohort = load(study.assign(tau=tau.astype(object).mask(low, word).mask(high, ">ULOQ")))
    read = by_id(cohort, "tau")
    assert read[low].max() < read[~low].min() and read[high].min() > read[~high].max()
    assert read[~low & ~high].equals(tau[~low & ~high])
    assert cohort.read(study[:1].assign(tau=word))["tau"].item() == read[low].iloc[0]


def test_nd_is_asked_about(study, load, pasted):
    stop, cohort = pasted(lambda: load(study.assign(tau=cycle("n.d.", *study["tau"][:9]))))
    assert "not detected" in stop and (cohort.X["tau"] < study["tau"][:9].min()).sum() == 6


@pytest.mark.parametrize(
    "bands",
    [
        ["<70", ">=70"],
        ["≤70", ">70"],
        ["<1", 1, 2, ">2"],
        ["<60", "60-69", "70–79", "80+"],
        ["<0.5", 0.5, 0.7],
    ],
)
def test_bands_are_distinct_and_in_order(study, load, by_id, bands):
    cohort = load(study.assign(band=cycle(*bands)))
    rank = by_id(cohort, "band").rank(method="dense") - 1
    assert rank.tolist() == cycle(*range(len(bands))).tolist()
    assert cohort.read(study[:1].assign(band=bands[0]))["band"].item() == cohort.X["band"].min()


@pytest.mark.parametrize("form", ["{} pg/ml", "{}pg/mL", "{} mm³", "{} µg/L", "{} correct"])
def test_a_unit_in_the_cells_changes_nothing(study, load, form):
    cohort = load(study.assign(tau=study["tau"].map(form.format)))
    assert cohort.digest == load(study).digest
    assert cohort.read(study[:2].assign(tau=[form.format(900), 950]))["tau"].tolist() == [900, 950]
    with pytest.raises(UserError, match="is in 'ng/l'"):
        cohort.read(study[:1].assign(tau="900 ng/l"))


def test_two_units_stop_the_run_and_can_be_converted(study, load, pasted):
    typed = [f"{v / 1000:.4f} ng/ml" if i % 5 == 0 else f"{v} pg/ml" for i, v in enumerate(study["tau"])]
    stop, cohort = pasted(lambda: load(study.assign(tau=typed)))
    assert "mixes the units" in stop and cohort.digest == load(study).digest


def test_percentages_are_the_same_in_a_workbook_and_in_csv(study, load, described, tmp_path):
    points = cycle(*range(1, 100, 3))
    study.assign(recall=points / 100).to_excel(path := tmp_path / "book.xlsx", index=False)
    book = load_workbook(path)
    for cell in book.active["H"][1:]:
        cell.number_format = "0%"
    book.save(path)
    typed, saved = load(study.assign(recall=[f"{p}%" for p in points])), described(path, label="dx")
    assert typed.digest == saved.digest
    for cohort in (typed, saved):
        assert cohort.read(study[:3].assign(recall=["65%", "1%", 0.3]))["recall"].tolist() == [
            0.65,
            0.01,
            0.3,
        ]
    assert typed.read(study[:1].assign(recall=65))["recall"].item() == 0.65


def test_words_that_may_be_amounts_are_not_silently_blank(study, load):
    with pytest.raises(UserError, match="'tau' mixes numbers with 1 other"):
        load(study.assign(tau=["negative", *study["tau"][1:]]))


@pytest.fixture
def thickness(study):
    values = [f"{value:.3f}" for value in 2.5 + 0.2 * NOISE]
    return study[["subject", "dx", "tau"]].assign(a=values, apoe=cycle("3,3", "3,4", "4,4"))


def test_genotypes_with_commas_are_no_decimal_commas(thickness, load):
    cohort = load(thickness.drop(columns="tau"))
    assert cohort.X["a"].between(1, 4).all() and set(cohort.X["apoe"]) == {"3,3", "3,4", "4,4"}


@pytest.mark.parametrize(
    ("decimal", "a", "tau", "expected"),
    [
        (".", "2.345", "1.250", [2.345, 1.25]),
        (".", "2.345", "1,250", [2.345, 1250]),
        (".", "2,345", "1250", [2.345, 1250]),
        (".", "2,3", "1.250", [2.3, 1250]),
        (",", "2,345", "1.250", [2.345, 1250]),
        (",", "2.345", "1250", [2.345, 1250]),
        (",", "2.3", "1,250", [2.3, 1250]),
    ],
)
def test_a_new_row_follows_trainings_decimal_mark(thickness, save, described, decimal, a, tau, expected):
    thickness["a"] = thickness["a"].astype(float)
    cohort = described(save(thickness, sep=";", decimal=decimal), label="dx")
    row, other = thickness[:1].assign(a=a, tau=tau), thickness[1:2].assign(a=f"2{decimal}1", tau=900)
    for rows in (row, pd.concat([row, other])):
        assert cohort.read(save(rows, "new.csv"))[["a", "tau"]].iloc[0].tolist() == expected


def test_other_rows_cannot_change_a_value_but_can_stop_it(thickness, load, save):
    rows = thickness[:2].assign(a=["2", "2,1"], tau=["1.250", "900"])
    with pytest.raises(UserError, match=r"'1\.250'.*row 2 of new\.csv.*'decimal'"):
        load(thickness).read(save(rows, "new.csv"))


def test_every_question_comes_in_one_stop_that_can_be_pasted(study, load, pasted):
    messy = study.assign(dx=np.resize(["A", "B"], N), count=cycle("None", 1, 2), a=cycle(-99, 3, 4, 6))
    messy = messy.assign(b=cycle(999, *range(9)), **{"it's: #1, [x]": messy["dx"] == "A"})
    stop, cohort = pasted(lambda: load(messy, id="subject"))
    assert stop.startswith("5 questions are open") and cohort.classes == ("A", "B")
    assert cohort.X[["count", "a", "b"]].max().tolist() == [2, 6, 8]
    assert cohort.left_out == {"it's: #1, [x]": "is excluded"}


@pytest.mark.parametrize(
    "typed",
    [["+", "-", "equivocal"], ["+", "-", "neg"], ["Positive", "-", "Borderline"], [0, "1+", "2+", "-"]],
)
def test_a_dash_is_negative_whatever_stands_beside_the_positive(study, load, by_id, typed):
    read = by_id(load(study.assign(amyloid=cycle(*typed))), "amyloid")
    assert set(read[cycle(*typed) == "-"]) == {"neg"}


def test_a_dash_among_counts_is_blank(study, load):
    assert load(study.assign(falls=cycle(0, 1, 2, "3+", "-"))).X["falls"].isna().sum() == 12


@pytest.mark.parametrize(
    ("name", "values", "codes"),
    [
        ("score", range(200, 900, 20), [-1, -2, -3]),
        ("score", range(7), [9]),
        ("score", range(1, 6), [8]),
        ("education", range(1, 5), [9]),
        ("score", (1.3 * NOISE[:28]).round(2), [-9, -9]),
        ("score", (4000 + 1500 * NOISE[:58]).round(), [9999, 9999]),
    ],
)
def test_a_code_close_to_the_values_is_asked_about_too(study, load, pasted, name, values, codes):
    typed = cycle(*codes, *values)
    cohort = pasted(lambda: load(study.assign(**{name: typed})))[1]
    assert cohort.digest == load(study.assign(**{name: np.where(np.isin(typed, codes), None, typed)})).digest


@pytest.mark.parametrize(
    ("name", "values", "n_blank"),
    [
        ("age", [0, *range(60, 89)], 2),
        ("BMI", [0, *range(20, 34)], 4),
        ("age", [0, 1, 2], 0),
        ("spo2", [88, 95, 96, 97, 98, 99], 0),
        ("mmse_change", [-1, 0, 1, 2, 3, 4], 0),
    ],
)
def test_a_columns_name_and_scale_tell_codes_from_values(study, load, name, values, n_blank):
    assert load(study.assign(**{name: cycle(*values)})).X[name].isna().sum() == n_blank


def test_a_unit_in_just_one_cell_may_be_another_unit(study, load, save, described, by_id):
    weights = ["180 lbs", *(70 + 9 * NOISE[1:]).round(1)]
    with pytest.raises(UserError, match="1 values in 'lbs'"):
        load(study.assign(weight=weights))
    cohort = described(save(study.assign(weight=weights)), label="dx", units={"weight": {"lbs": 0.45}})
    assert by_id(cohort, "weight")[0] == 81
    assert by_id(load(study.assign(weight_kg=["81 kg", *weights[1:]])), "weight_kg")[0] == 81


@pytest.mark.parametrize(
    ("typed", "plain"),
    [("<LOD (0.5)", "<LOD"), ("less than 900", "<900"), ("1700 or more", ">=1700"), ("1234.5*", 1234.5)],
)
def test_a_limit_in_words_is_that_limit(study, load, typed, plain):
    first, second = (load(study.assign(tau=[cell, *study["tau"][1:]])) for cell in (typed, plain))
    assert first.digest == second.digest and first.X["tau"].notna().all()


@pytest.mark.parametrize("typed", [["28/30", *range(29)], ["~20", *range(29)], ["Yes", "No", *[1, 2] * 29]])
def test_a_cell_that_holds_some_amount_is_never_blanked_or_guessed(study, load, typed):
    with pytest.raises(UserError, match="'score' mixes numbers"):
        load(study.assign(score=cycle(*typed)))


def test_small_percentages_keep_one_scale(study, load):
    points = cycle(*np.arange(2, 80, 3) / 10)
    signed = load(study.assign(share=[f"{p}%" for p in points]))
    assert signed.read(study[:3].assign(share=["1.2%", 1.2, 5]))["share"].tolist() == [0.012, 0.012, 0.05]
    bare = load(study.assign(share=cycle(0.2, 0.3, 0.4, 0.6)))
    assert bare.read(study[:2].assign(share=["0.4%", "40%"]))["share"].tolist() == [0.4, 0.4]
    assert load(study.assign(share=cycle(0.2, "0.3%", "0.4%", 0.6))).digest == bare.digest


def test_a_column_may_have_any_name(study, load):
    assert load(study.assign(**{"impossible values": NOISE})).X["impossible values"].notna().all()
