"""From a cohort file's settings to a cohort."""

from dataclasses import replace

import numpy as np
import pandas as pd

from adml.data.building import guards
from adml.data.building.columns import blank_impossible, draft_recipe
from adml.data.building.covariates import covariates_of, likely_columns
from adml.data.building.labels import check_classes, order_classes
from adml.data.building.modalities import arrange
from adml.data.building.subjects import read_subjects, with_study_defaults
from adml.data.cohort import Cohort, safe_name
from adml.data.layout import Layout, Modality
from adml.data.reading.cells import key, matching, one_spelling
from adml.data.reading.raw_table import RawTable
from adml.data.recipe import Recipe
from adml.data.source import PERSON_ID, STUDIES
from adml.data.spec import CohortSpec
from adml.data.studies.items import Item
from adml.data.studies.regions import ICV, regions_of
from adml.errors import UserError

_GUARD_ROWS = 20_000  # in canonical order these are a random sample, and plenty to spot a leak
_COGNITIVE = ["*mmse*", "*moca*", "adas*", "faq*"]


def _candidates(
    table: RawTable, spec: CohortSpec, items: dict[str, Item]
) -> tuple[list[str], dict[str, str]]:
    """The columns that may be features going by their names, and why others may not."""
    study = STUDIES.get(spec.format or "")
    roles = {table.id_column, *map(table.find, [spec.id, spec.label, spec.site, spec.visit])}
    columns = [column for column in table.origin if column not in roles]
    left_out = guards.by_name(columns, spec.format or "table")
    left_out |= {c: items[key(c)].opt_in for c in columns if key(c) in items and items[key(c)].opt_in}
    allowed = set(matching(spec.allow, columns))
    left_out = {column: reason for column, reason in left_out.items() if column not in allowed}
    left_out |= dict.fromkeys(matching(spec.exclude, columns), "is excluded")
    keys = set(matching([*study.BOOKKEEPING, *study.ALIASES], columns)) - allowed if study else set()
    return [c for c in columns if c in table.cells and c not in left_out and c not in keys], left_out


def _unusable(X: pd.DataFrame, table: RawTable, spec: CohortSpec, vouched_for: set[str]) -> dict[str, str]:
    """Why columns cannot be features, going by their content."""
    has_id = bool(spec.id) or len(spec.tables) > 1
    reasons = {}
    people = table.keys["person"]
    for column, values in X.items():
        if len(values.iloc[:20].unique()) == 1 and len(values.unique()) == 1:
            reasons[column] = "is blank in every row" if values.isna().all() else "has one value only"
        elif column not in vouched_for and (reason := guards.by_content(values, people, has_id)):
            reasons[column] = reason
    return reasons


def _derived(features: list[str], numbers: list[str], table: RawTable, spec: CohortSpec) -> dict[str, tuple]:
    """Cortical volumes relative to head size and, as ADNI's AGE is at baseline, the age at each visit."""
    derived: dict[str, tuple] = {}
    if spec.divide_by_icv and (icv := table.find(*ICV)) in numbers:
        volumes = [column for column, region in regions_of(features).items() if region.measure == "volume"]
        derived |= {f"{column}_over_{icv}": (column, "/", icv) for column in volumes}
    age, years = table.find("AGE"), table.find("Years_bl")
    if spec.format == "adni" and spec.visits == "all" and age in features and years in numbers:
        derived[f"{age}_plus_{years}"] = (age, "+", years)
    return derived


def _renamed(modality: Modality, names: dict[str, str]) -> Modality:
    return replace(
        modality, nodes={node: [names.get(c, c) for c in own] for node, own in modality.nodes.items()}
    )


def _final_recipe(draft: Recipe, table: RawTable, columns: list[str], derived: dict[str, tuple]) -> Recipe:
    """The draft, cut down to the raw columns that the features come from."""
    used = {*columns, *(how[side] for how in derived.values() for side in (0, 2))}
    numbers, texts = ([c for c in own if c in used] for own in (draft.numbers, draft.texts))
    source = draft.source.model_copy()
    source.keep = (
        [*numbers, *texts, *filter(None, [source.id, source.visit])] if source.format in STUDIES else []
    )
    source.not_ids = [c for c in table.origin if PERSON_ID.fullmatch(key(c)) and c != table.id_column]
    return Recipe(
        source=source,
        numbers=numbers,
        texts=texts,
        aliases=draft.aliases,
        missing={column: codes for column, codes in draft.missing.items() if column in used},
        categories={column: words for column, words in draft.categories.items() if column in used},
        possible={column: ends for column, ends in draft.possible.items() if column in used},
        derived=derived,
        stray=draft.stray,
    )


def _remarks(cohort: Cohort, table: RawTable, spec: CohortSpec) -> list[str]:
    """What else the user should know before trusting a score."""
    notes = []
    features = cohort.layout.columns
    if unread := len(table.origin.keys() - set(table.cells.columns) - cohort.left_out.keys()):
        notes.append(f"{unread} columns are not on the allow-list and were not read. Add any under 'allow:'.")
    if cohort.recipe.derived:
        name, (first, sign, second) = next(iter(cohort.recipe.derived.items()))
        notes.append(
            f"{len(cohort.recipe.derived)} features are derived, such as {name} = {first} {sign} {second}."
        )
    if merged := table.keys["person"].nunique() - len(np.unique(cohort.groups)):
        notes.append(f"Identical rows stay on one side of every split, which makes {merged} fewer subjects.")
    if matching(_COGNITIVE, features) or "cognition" in cohort.layout.parts():
        notes.append("Clinicians diagnose from cognitive scores, so compare with a run without them.")
    if not spec.site and (likely := matching(["site", "centre", "center", "scanner"], features)):
        notes.append(f"Column '{likely[0]}' is used as a feature. If it is the site, name it with --site.")
    if len(cohort.classes) > 2 and not spec.classes:
        notes.append(f"Classes are ordered {', '.join(cohort.classes)}. Set another order under 'classes:'.")
    return notes


def build(spec: CohortSpec) -> Cohort:
    spec, items = with_study_defaults(spec)
    table, source = read_subjects(spec, items)
    features, left_out = _candidates(table, spec, items)
    site = table.find(spec.site)
    study = STUDIES.get(source.format)
    usual = study.COVARIATES if study else likely_columns(list(table.cells.columns))
    covariates = {
        name: found for name, column in (usual | spec.covariates).items() if (found := table.find(column))
    }
    helpers = [site, *covariates.values(), table.find("Years_bl")]
    helpers += [icv] if (icv := table.find(*ICV)) not in left_out else []
    columns = sorted({*features, *filter(None, helpers)}, key=key)
    table.require_agreement(features)

    # A covariate that is no feature is kept as text, so that nothing in it can stop the run.
    spec.text = [*spec.text, *(column for column in covariates.values() if column not in features)]
    draft, notes = draft_recipe(table, columns, spec, source, items)
    X = draft.recode(table.typed(draft.numbers, draft.texts), table.where)
    allowed = set(matching(spec.allow, columns))
    checked = [column for column in draft.numbers if column not in allowed or key(column) in items]
    X, draft.possible, impossible = blank_impossible(X, table, checked, items)
    X[draft.texts] = pd.DataFrame({column: one_spelling(X[column]) for column in draft.texts}, index=X.index)
    vouched_for = allowed | {column for column in features if key(column) in items}
    unusable = _unusable(X[features], table, spec, vouched_for)
    constants = {column: X[column].iloc[0] for column in unusable if len(X[column].unique()) == 1}
    left_out |= unusable
    if not (features := [column for column in features if column not in left_out]):
        reasons = "; ".join(f"'{column}' {reason}" for column, reason in list(left_out.items())[:5])
        raise UserError(f"{table.name} has no column to predict from. {reasons}".strip())

    modalities = arrange(features, table, spec.modalities, items)
    placed = set(Layout(modalities).columns)
    left_out |= {column: "is in no modality" for column in features if column not in placed}
    features = [column for column in features if column in placed]
    filled = X.notna().any()
    derived = _derived(features, [c for c in draft.numbers if filled[c]], table, spec)
    names = {how[0]: name for name, how in derived.items()}
    text = [column for column in draft.texts if column in placed]
    layout = Layout([_renamed(modality, names) for modality in modalities], site, text)
    recipe = _final_recipe(draft, table, [*features, *filter(None, [site])], derived)
    X = recipe.with_derived(X)

    blank = X[layout.columns].isna().all(axis=1).to_numpy()
    table, X = table.drop(blank, "no known feature"), X[~blank]
    labels = table.keys["label"]
    check_classes(labels, spec.label or "diagnosis")
    cohort = Cohort(
        name=safe_name(spec.name),
        X=X,
        y=labels.to_numpy(dtype=str),
        classes=order_classes(labels, list(spec.classes), spec.positive),
        groups=pd.factorize(table.keys["person"])[0],
        ids=table.keys["id"].to_numpy(dtype=str),
        layout=layout,
        covariates=covariates_of(X, {name: names.get(c, c) for name, c in covariates.items()}, site),
        recipe=recipe,
        credit=spec.credit,
        dropped=table.dropped,
        left_out=left_out,
        constants=constants,
    ).canonical()
    # A leak is reported under the header that the user can exclude.
    guarded = {names.get(column, column): column for column in features if column not in allowed}
    sample = cohort.X.iloc[:_GUARD_ROWS][list(guarded)].rename(columns=guarded)
    guards.check_repeats(sample, cohort.y[:_GUARD_ROWS], cohort.groups[:_GUARD_ROWS])
    warnings = guards.check_leaks(sample, cohort.y[:_GUARD_ROWS])
    return replace(
        cohort, notes=[*table.notes, *notes, *impossible, *warnings, *_remarks(cohort, table, spec)]
    )
