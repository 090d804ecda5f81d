"""What synthetic rows give away about the people that their generator was fitted on.

The measures follow Giomi et al. 2023. All take raw matrices: categories are codes, and blanks are NaN.
"""

import numpy as np

from adml.evaluation.privacy.gaps import Side, as_metrics, auc_gap, crowd_of, mean_gap
from adml.evaluation.synthetic.distances import at_most

MAX_PEOPLE = 500  # of each side
MIN_SYNTHETIC_ROWS, MAX_SYNTHETIC_ROWS = 500, 4000
MAX_COLUMNS = 2000
COPY_RATIO = 1 / 3  # of the distance to the nearest other real person
HIDDEN_COLUMNS = 16
GUESS_TOLERANCE = 0.2  # standard deviations
RULE_BANDS = 10  # into which a rule divides a number
MAX_CONDITIONS = 16
RULE_RARITY = 1e-4  # a rule takes conditions until about this share of people would meet them all by chance
DECIMALS = 9  # of a squared distance; finer differences are rounding error, and would break ties


def rows_to_sample(y_train: np.ndarray, n_classes: int) -> int:
    """Enough rows, in balanced classes, for a generator that copies to show most of its training rows."""
    return int(np.clip(3 * n_classes * np.bincount(y_train).max(), MIN_SYNTHETIC_ROWS, MAX_SYNTHETIC_ROWS))


def audit_generator(
    train: Side,
    held_out: Side,
    synthetic: np.ndarray,
    y_synthetic: np.ndarray,
    is_category: np.ndarray,
    *,
    seed: int = 0,
) -> dict[str, float]:
    """One fold's metrics, for rows from a generator that was fitted on `train`."""
    rng = np.random.default_rng(seed)
    crowd = crowd_of(train, held_out, MAX_PEOPLE, rng)
    if crowd.too_few:
        return as_metrics(crowd, {})
    rows = at_most(np.arange(len(synthetic)), MAX_SYNTHETIC_ROWS, rng)
    real, made, is_category = _comparable(crowd.x, synthetic[rows], is_category, rng)
    if not len(is_category):
        return as_metrics(crowd, {})
    # A synthetic row's class is handed out with it, so it is one more column: the first.
    real, made = np.column_stack([crowd.y, real]), np.column_stack([y_synthetic[rows], made])
    is_category = np.append(True, is_category)

    total, shared = _differences(real, made, is_category)
    nearest = _distances(total, shared, real).min(axis=1)
    between_people = _distances(*_differences(real, real, is_category), real)
    np.fill_diagonal(between_people, np.inf)
    gaps = {
        "membership_auc": auc_gap(-nearest, crowd),
        # Copies of a tenth of the people move the AUC by only 0.05, which is within a small cohort's noise.
        "near_copies": mean_gap(1.0 * (nearest < COPY_RATIO**2 * between_people.min(axis=1)), crowd),
        "attribute_inference": mean_gap(_guessed(real, made, is_category, total, shared, rng), crowd),
        "singling_out": mean_gap(_singled_out(real, made, is_category, rng), crowd),
    }
    return as_metrics(crowd, gaps)


def membership_auc(train: np.ndarray, held_out: np.ndarray, synthetic: np.ndarray, *, seed: int = 0) -> float:
    """The chance that a training row is nearer to the synthetic rows than a held-out row is. 0.5 is ideal.

    It is the audit's measure for matrices of numbers, with a row per person and no classes.
    """
    rng = np.random.default_rng(seed)
    first, second = (
        Side(np.asarray(x), np.zeros(len(x), int), np.arange(len(x)), np.zeros(len(x), int))
        for x in (train, held_out)
    )
    crowd = crowd_of(first, second, MAX_PEOPLE, rng)
    if not crowd.too_few:
        made = at_most(np.asarray(synthetic), MAX_SYNTHETIC_ROWS, rng)
        real, made, is_category = _comparable(crowd.x, made, np.zeros(made.shape[1], bool), rng)
        if len(is_category):
            nearest = _distances(*_differences(real, made, is_category), real).min(axis=1)
            if gap := auc_gap(-nearest, crowd):
                return gap.train
    raise ValueError("The membership AUC needs five rows on each side, and a column that varies.")


def _comparable(
    real: np.ndarray, made: np.ndarray, is_category: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The columns that vary and that synthetic rows have, with numbers in standard deviations.

    The scale is that of both sides together. On the training rows' own, held-out rows would lie further out.
    """
    # Through fp32, so that a discrete value stays tied between an fp32 sample and fp64 data.
    real, made = (x.astype(np.float32).astype(float) for x in (real, made))
    usable = (np.fmax.reduce(real) > np.fmin.reduce(real)) & ~np.isnan(made).all(axis=0)
    columns = at_most(np.flatnonzero(usable), MAX_COLUMNS, rng)
    real, made, is_category = real[:, columns], made[:, columns], is_category[columns]
    centre = np.where(is_category, 0, np.nanmean(real, axis=0))
    spread = np.where(is_category, 1, np.nanstd(real, axis=0))
    return (real - centre) / spread, (made - centre) / spread, is_category


def _differences(a: np.ndarray, b: np.ndarray, is_category: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each pair of rows: the sum of squared differences over the columns that both have, and how many.

    Unequal categories count 2, which is what a standardised number gives on average.
    """
    has_a, has_b = 1.0 * ~np.isnan(a), 1.0 * ~np.isnan(b)
    x, z = np.nan_to_num(a[:, ~is_category]), np.nan_to_num(b[:, ~is_category])
    total = x**2 @ has_b[:, ~is_category].T + has_a[:, ~is_category] @ (z**2).T - 2 * x @ z.T
    codes_a, codes_b = a[:, is_category], b[:, is_category]
    total += 2 * has_a[:, is_category] @ has_b[:, is_category].T
    for code in np.unique(codes_a[~np.isnan(codes_a)]):
        used = (codes_a == code).any(axis=0)
        total -= 2.0 * (codes_a[:, used] == code) @ (1.0 * (codes_b[:, used] == code)).T
    return total, has_a @ has_b.T


def _distances(total: np.ndarray, shared: np.ndarray, real: np.ndarray) -> np.ndarray:
    """Mean squared differences. A row with half of a person's columns or fewer is too blank to be near."""
    enough = 2 * shared > (~np.isnan(real)).sum(axis=1, keepdims=True)
    return np.divide(total, shared, out=np.full(total.shape, np.inf), where=enough).round(DECIMALS)


def _guessed(
    real: np.ndarray,
    made: np.ndarray,
    is_category: np.ndarray,
    total: np.ndarray,
    shared: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    """For each person, the share of hidden values that the nearest synthetic row on the others gets right."""
    right, tried = np.zeros(len(real)), np.zeros(len(real))
    for j in (0, *at_most(np.arange(1, real.shape[1]), HIDDEN_COLUMNS - 1, rng)):
        off = real[:, j, None] - made[:, j]  # NaN unless both rows have the hidden column
        own = 2.0 * (off != 0) if is_category[j] else off**2
        distances = _distances(total - own, np.where(np.isnan(off), 0, shared - 1), np.delete(real, j, 1))
        choice = np.arange(len(real)), distances.argmin(axis=1)
        has_guess = np.isfinite(distances[choice])
        right += has_guess & (np.abs(off[choice]) <= GUESS_TOLERANCE)  # codes differ by 1 or more
        tried += has_guess
    return np.divide(right, tried, out=np.full(len(real), np.nan), where=tried > 0)


def _singled_out(
    real: np.ndarray, made: np.ndarray, is_category: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Whether some rule fits each person and nobody else. Each synthetic row gives a rule on random columns.

    Departs from Giomi et al., who try rules on each side apart and correct for its size. Here both sides are
    one crowd, so a training and a held-out person hide among equally many.
    """
    real, made, share = real.copy(), made.copy(), np.ones(made.shape)
    for j in range(made.shape[1]):
        known = ~np.isnan(made[:, j])
        if not is_category[j]:
            edges = np.sort(made[known, j])[np.arange(1, RULE_BANDS) * known.sum() // RULE_BANDS]
            for x in (real, made):
                x[:, j] = np.where(np.isnan(x[:, j]), np.nan, edges.searchsorted(x[:, j], "right"))
        _, band, counts = np.unique(made[known, j], return_inverse=True, return_counts=True)
        share[known, j] = counts[band] / known.sum()
    rules, rarity = np.arange(len(made)), np.ones(len(made))
    fits = np.ones((len(real), len(made)), bool)
    # Each row's known columns come first, in a random order.
    for columns in (rng.random(made.shape) + np.isnan(made)).argsort(axis=1).T[:MAX_CONDITIONS]:
        wanted = made[rules, columns]
        fits &= (real[:, columns] == wanted) | np.isnan(wanted) | (rarity <= RULE_RARITY)
        rarity *= share[rules, columns]
    return np.where(fits[:, fits.sum(axis=0) == 1].any(axis=1), 1.0, 0.0)
