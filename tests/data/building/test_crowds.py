import numpy as np
import pandas as pd
import pytest

import adml
from adml.data.building import crowds


def test_three_rare_extremes_of_a_count_look_alike_and_a_common_one_stays():
    counts = np.arange(60) % 20 + 4.0
    found = {top: crowds.extremes(np.r_[counts, top][:, None], np.arange(61))[1, 0] for top in range(25, 31)}
    assert found == {25: 27, 26: 27, 27: 27, 28: 30, 29: 30, 30: 30}
    common = np.r_[counts, [25] * 5][:, None]
    assert crowds.extremes(common, np.arange(65))[1, 0] == 25
    assert crowds.extremes(common, np.arange(65).clip(max=60))[1, 0] == 27  # five visits of one person


@pytest.mark.parametrize("seed", range(20))
def test_extremes_enclose_the_values_and_keep_their_sign(seed):
    rng = np.random.default_rng(seed)
    raw = (rng.lognormal(size=(30, 8)) * 10.0 ** rng.integers(-1, 3, 8)).round(seed % 3)
    raw[:, :3] *= -1
    low, high = crowds.extremes(raw, np.arange(30))
    assert (low <= raw.min(0)).all() and (high >= raw.max(0)).all() and ((low > 0) == (raw.min(0) > 0)).all()


def test_a_recipe_keeps_only_the_order_of_magnitude_of_what_few_people_have():
    def ends(first, second):
        rng = np.random.default_rng(0)
        table = pd.DataFrame(
            {"dx": ["AD", "CN"] * 30, "tau": rng.normal(size=60), "protein": np.nan, "cag": 20}
        )
        table.loc[:1, "protein"], table.loc[0, "cag"] = (first, second), round(first / 20)
        return adml.load_cohort(table, label="dx").recipe.ends

    assert ends(731.25, 731.75) == ends(500.5, 940.1) and {"protein", "cag"} <= ends(731.25, 731.75).keys()
