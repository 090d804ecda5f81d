import numpy as np
import pandas as pd
import pytest

from adml.errors import UserError


def test_a_join_pairs_rows_by_id_and_reports_the_rest(study, save, described, assert_read_again):
    lab = study[["subject", "tau"]][5:].sample(frac=1, random_state=0).rename(columns={"subject": "SubjID"})
    lab.loc[99] = ["999", 1.0]
    files = [save(lab, "lab.csv"), save(study.drop(columns="tau"), "clinic.csv")]
    cohort = described(*files, label="dx", id="subject")
    np.testing.assert_array_equal(cohort.X["tau"], study.set_index("subject")["tau"][cohort.ids])
    assert cohort.dropped == {"no match in lab.csv": 5}
    assert "55 rows matched; 5 of clinic.csv and 1 of lab.csv did not" in cohort.notes[0]
    assert [modality.name for modality in cohort.layout.modalities] == ["clinic", "lab"]
    assert_read_again(cohort, files)
    assert_read_again(cohort, [save(study.drop(columns="dx"))])


def test_many_to_many_is_refused_until_the_visit_is_named(study, save, described):
    study = study.assign(subject=np.arange(60) // 2, wave=np.arange(60) % 2)
    files = [save(study.drop(columns="tau"), "a.csv"), save(study[["subject", "wave", "tau"]], "b.csv")]
    with pytest.raises(UserError, match=r"row 3 of a\.csv.*many-to-many"):
        described(*files, label="dx")
    summary = described(*files, label="dx", visit="wave").summary()
    assert (summary["subjects"], summary["rows"], summary["features"]) == (30, 60, 5)


def test_ids_that_never_match_are_shown_by_their_shape(study, save, described):
    lab = pd.DataFrame({"subject": "sub-" + study["subject"], "nfl": study["tau"] / 7})
    files = [save(study), save(lab, "lab.csv")]
    with pytest.raises(UserError, match="'sub-999' and '999'"):
        described(*files, label="dx")
    assert len(described(*files, label="dx", id_pattern=r"\d+").X) == 60


def test_one_header_over_different_values_is_refused(study, save, described):
    files = [save(study), save(study[["subject", "age", "tau"]].assign(tau=1.0), "lab.csv")]
    with pytest.raises(UserError, match="both have a column 'tau'"):
        described(*files, label="dx")
