"""ComBat site harmonisation (Johnson et al. 2007; Fortin et al. 2018), without the label.

Written here because it has to bear blanks and apply stored estimates to one new subject at a time.
"""

import re

import numpy as np

from adml.data.building.crowds import CROWD, headcount
from adml.data.layout import Layout
from adml.data.reading.cells import fold
from adml.models.state import State

MIN_VALUES = 10  # a column with fewer distinct values is a code, which shifting would destroy

_CLINICAL_PARTS = (
    *("demographics", "mmse", "moca", "cognition", "cognitive", "neuropsychology", "function", "depression"),
    *("neuropsychiatric", "physical", "vascular", "history", "motor", "scores", "tests"),
)
_CLINICAL_WORDS = re.compile(
    r"(nacc|pt)?(age|edu|educ|educat|education)|schooling|ses|income|bmi|height|weight|"
    r"(nacc|k)?(mmse|moca|gds)\w*|adas\w*|ravlt|cvlt|cerad|cdr\w*|faq|npiq?|ace|wais|wms|tmt[ab]?|trails?[ab]?|"
    r"bnt|dsst|stroop|fluency|recall|naming|memory|executive|cognition|cognitive|score|iq"
)


def clinical_columns(layout: Layout) -> set[str]:
    """Demographics and test scores, by their domain or their name. Sites differ in them by whom they see."""
    parts = layout.parts()
    named = {c for c in layout.columns if any(map(_CLINICAL_WORDS.fullmatch, re.findall("[a-z]+", fold(c))))}
    return named.union(
        layout.covariates.values(), *(columns for p, columns in parts.items() if fold(p) in _CLINICAL_PARTS)
    )


def fit(
    raw: np.ndarray, sites: np.ndarray, people: np.ndarray, measured: np.ndarray, covariates: np.ndarray
) -> State:
    """raw: (rows, columns) with NaN; sites: (rows,) text, empty where unknown; measured: which columns.

    The effects of `covariates`, (rows, k), centred and complete, are kept. A site of less than a crowd is
    treated like an unseen one, and a column that less than a crowd has at a site counts as blank there.
    """
    distinct = np.array([len(np.unique(column[~np.isnan(column)])) for column in raw.T])
    columns = np.flatnonzero(measured & (distinct >= MIN_VALUES))
    names = [
        str(site) for site in np.unique(sites) if site and len(np.unique(people[sites == site])) >= CROWD
    ]
    if not names or not len(columns):
        return {"sites": names, "columns": columns[:0]}
    members = [sites == name for name in names]
    raw = raw.copy()
    for at_site in members:
        raw[np.ix_(at_site, headcount(~np.isnan(raw[at_site]), people[at_site]) < CROWD)] = np.nan
    slopes = _slopes([(raw[at_site][:, columns], covariates[at_site]) for at_site in members])
    blocks = [
        np.ma.masked_invalid(raw[at_site][:, columns] - covariates[at_site] @ slopes) for at_site in members
    ]
    mean = np.ma.concatenate(blocks).mean(0).filled(0)
    spread = np.ma.concatenate([block - block.mean(0) for block in blocks]).std(0).filled(0)
    spread = np.where(spread > 0, spread, 1)
    shift, scale = np.stack([_site_effects((block - mean) / spread) for block in blocks], axis=1)
    effects = {"mean": mean, "slopes": slopes, "shift": shift * spread, "scale": scale}
    return {"sites": names, "columns": columns} | effects


def harmonise(raw: np.ndarray, sites: np.ndarray, covariates: np.ndarray, state: State) -> np.ndarray:
    """Remove each known site's shift and scale. Rows from any other site are left as they are."""
    raw = raw.copy()
    for k, name in enumerate(state["sites"] if len(state["columns"]) else ()):
        cells = np.ix_(at_site := sites == name, state["columns"])
        expected = state["mean"] + covariates[at_site] @ state["slopes"]
        raw[cells] = (raw[cells] - expected - state["shift"][k]) / state["scale"][k] + expected
    return raw


def _slopes(by_site: list[tuple[np.ndarray, np.ndarray]]) -> np.ndarray:
    """Least squares within sites, on each column's known rows: (covariates, columns)."""
    n_columns, k = by_site[0][0].shape[1], by_site[0][1].shape[1]
    gram, moments = np.zeros((n_columns, k, k)), np.zeros((n_columns, k))
    for values, x in by_site:
        known, y = (~np.isnan(values)).astype(float), np.nan_to_num(values)
        count = known.sum(0).clip(1)
        centre = known.T @ x / count[:, None]  # (columns, k)
        gram += np.einsum("nc,ni,nj->cij", known, x, x, optimize=True)
        gram -= count[:, None, None] * centre[:, :, None] * centre[:, None]
        moments += y.T @ x - centre * y.sum(0)[:, None]
    return np.linalg.solve(gram + 1e-6 * np.eye(k), moments[..., None])[..., 0].T


def _site_effects(z: np.ma.MaskedArray) -> np.ndarray:
    """Empirical Bayes shift and scale of one site's standardised columns, (2, columns)."""
    n = z.count(0)
    mean, variance = z.mean(0).filled(0), z.var(0, ddof=1).filled(1)
    prior_mean, prior_variance = mean.mean(), mean.var() + 1e-9
    a = 2 + variance.mean() ** 2 / (variance.var() + 1e-9)  # inverse-gamma prior, by moments
    b = variance.mean() * (a - 1)
    for _ in range(30):
        shift = (n * prior_variance * mean + variance * prior_mean) / (n * prior_variance + variance + 1e-12)
        variance = (b + ((z - shift) ** 2).sum(0).filled(0) / 2) / (n / 2 + a - 1)
    return np.stack([shift, np.sqrt(np.maximum(variance, 1e-6))])
