import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from adml.data.studies.atlas import atlas
from adml.data.studies.regions import regions_of
from tests.data.exports import aparc


@pytest.mark.parametrize(("name", "regions"), [("dk68", 68), ("dkt62", 62)])
def test_freesurfer_tables_land_on_their_atlas(study, save, described, assert_read_again, name, regions):
    tables = {
        f"{h}.{m}.txt": aparc(study["subject"], h, m, name)
        for h in ("lh", "rh")
        for m in ("thickness", "volume")
    }
    tables["lh.thickness.txt"].loc[0, "lh_entorhinal_thickness"] = 0.0
    tables["aseg.txt"] = pd.DataFrame(
        {"Measure:volume": study["subject"], "Left-Hippocampus": study["tau"] * 3}
    )
    files = [save(study), *(save(table, file, sep="\t") for file, table in tables.items())]
    cohort = described(*files, label="dx", id="subject")
    mri, brain, _ = cohort.layout.modalities
    assert (mri.atlas, len(mri.nodes), len(mri.columns)) == (name, regions, 2 * regions)
    assert brain.columns == ["eTIV", "Left-Hippocampus"]
    first = cohort.X[cohort.ids == "001"].iloc[0]
    assert np.isnan(first["lh_entorhinal_thickness"])
    assert first["rh_insula_volume_over_eTIV"] == tables["rh.volume.txt"].loc[0, "rh_insula_volume"] / 1.5e6
    assert_read_again(cohort, files[::-1])


@pytest.mark.parametrize("option", ["space", "transpose", "parcid-only", "long"])
def test_the_options_of_aparcstats2table_do_not_change_the_cohort(study, save, described, option):
    table = aparc(study["subject"], "lh", "thickness")
    expected = described(save(study), save(table, "lh.txt", sep="\t"), label="dx").digest
    corner = table.columns[0]
    if option == "transpose":
        table = table.set_index(corner).T.rename_axis(corner).reset_index()
    elif option == "parcid-only":
        table.columns = [column.removeprefix("lh_").removesuffix("_thickness") for column in table.columns]
    elif option == "long":
        table[corner] = "scan" + table[corner] + ".long." + table[corner]
    path = save(table, "lh.txt", sep=" " if option == "space" else "\t")
    assert described(save(study), path, label="dx").digest == expected


@pytest.mark.parametrize("style", ["{H}_{name}_thickavg", "{side}.{name}", "ctx-{hemi}-{name}"])
def test_enigma_and_ants_names_find_their_regions(style):
    expected = {}
    for region in atlas("dk68").regions.index:
        hemi, name = region.split("_")
        side = {"lh": "left", "rh": "right"}[hemi]
        expected[style.format(H=hemi[0].upper(), hemi=hemi, side=side, name=name)] = region
    assert {column: region.name for column, region in regions_of([*expected, "age"]).items()} == expected


@pytest.mark.parametrize("name", ["dkt62", "dk68"])
def test_the_atlases_match_the_reference_tables(name):
    folder = Path(os.environ.get("ADML_DATA", "")) / "atlas"
    if not folder.is_dir():
        pytest.skip("ADML_DATA does not hold the reference atlases")
    regions = pd.read_csv(folder / f"{name}_regions.csv", index_col="region")
    edges = pd.read_csv(folder / f"{name}_edges.csv")
    pd.testing.assert_frame_equal(
        atlas(name).regions.sort_index(), regions[["hemi", "x", "y", "z"]].sort_index()
    )
    assert sorted(map(sorted, atlas(name).edges)) == sorted(
        map(sorted, zip(edges["source"], edges["target"]))
    )
    for column in regions.columns.intersection(["ants_column", "nacc_volume", "nacc_thickness"]):
        assert [region.name for region in regions_of(regions[column]).values()] == regions.index.tolist()


def test_volumes_are_divided_by_any_intracranial_volume_or_said_not_to_be(study, save, described):
    table = aparc(study["subject"], "lh", "volume").rename(columns={"eTIV": "IntraCranialVol"})
    cohort = described(save(study), save(table, "lh.txt", sep="\t"), label="dx")
    assert cohort.X["lh_insula_volume_over_IntraCranialVol"].between(1e-6, 3e-6).all()
    cohort = described(save(study), save(table.iloc[:, :-1], "lh.txt", sep="\t"), label="dx")
    assert any("not divided by head size" in note for note in cohort.notes)
