"""The examples in the README and the manual run as written."""

import re
import sys

import pandas as pd
import pytest

from tests.support import ROOT, finish, subjects, write_study


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


@pytest.mark.integration
def test_the_readme(tmp_path):
    write_study(tmp_path, n=80)
    subjects(5, seed=1)[0].to_csv(tmp_path / "new.csv", index=False)
    for script in blocks("README.md", "sh")[1:]:  # the first is `make`, which is running this
        finish(tmp_path, "bash", "-e", "-c", script)
    assert pd.read_csv(tmp_path / "risks.csv").p_AD.between(0, 1).tolist() == [True] * 5
    assert len(pd.read_csv(tmp_path / "synthetic.csv")) == 1000
    (script,) = blocks("README.md", "python")
    finish(tmp_path, sys.executable, "-c", f"{script}\nassert risks.shape == (5, 2)")


def test_the_new_method():
    names = {"__name__": __name__}
    exec(blocks("docs/extending.md", "python")[0], names)
    assert names["CentroidClassifier"]().fit(*subjects()).score(*subjects(seed=1)) > 0.85


def test_links_lead_somewhere():
    for page in (ROOT / "README.md", *(ROOT / "docs").glob("*.md")):
        for target, heading in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            path = page.parent / target if target else page
            assert path.exists(), (page, target)
            assert not heading or re.search(rf"(?im)^#+ {heading.replace('-', '.')}$", path.read_text()), (
                heading
            )
