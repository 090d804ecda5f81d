"""adml beside its peers on the same five folds: python -m benchmarks.accuracy [TABLE ...]

CPU seconds are those of fitting and predicting five folds on one thread, without imports.
"""

import argparse
import sys
from pathlib import Path

import pandas as pd
from joblib import Parallel, delayed

from adml.errors import UserError
from benchmarks.accuracy import markdown
from benchmarks.accuracy.models import create_models, default_labels, model_results, warm_up
from benchmarks.accuracy.peers import catalog
from benchmarks.accuracy.peers.cache import peer_result
from benchmarks.accuracy.tables import MOST_REPEATS, TABLES, Dataset, load

FOLDER = Path("build/accuracy")


def measure(table: Dataset, models: dict, peers: list[catalog.Peer], seed: int, repeats: int) -> list[dict]:
    """A row of scores for each model or peer in each repeat."""
    warm_up(models)
    rows = []
    for repeat in range(repeats):
        fold = table.folds(seed, repeat)
        results = model_results(models, table, fold)
        results |= {peer.name: peer_result(peer, table, fold, FOLDER) for peer in peers}
        for model, result in results.items():
            about = {"table": table.name, "model": model, "repeat": repeat}
            rows.append(about | result.scored(table.y, fold))
        print(f"{table.name}: repeat {repeat + 1} of {repeats} is done.", file=sys.stderr)
    return rows


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.accuracy", description=__doc__)
    add = parser.add_argument
    add("tables", nargs="*", default=TABLES, metavar="TABLE", help=f"by default {', '.join(TABLES)}")
    add("--seed", type=int, default=0, help="of the folds and of adml's models")
    add("--repeats", type=int, default=1, help="how many sets of five folds")
    add("--models", nargs="*", default=default_labels(), help="from models.yaml; by default stack and parts")
    add("--peers", nargs="*", default=catalog.PEERS, choices=catalog.PEERS, help="by default all")
    add("--autogluon", metavar="PYTHON", help=f"an interpreter that has it; else it is installed in {FOLDER}")
    add("--release", type=Path, metavar="PATH", help="another checkout of adml, whose stack is one more peer")
    add("--jobs", type=int, default=1, help="how many tables are measured at once")
    add("--scores", type=Path, metavar="CSV", help="also write every model's scores on every table here")
    given = parser.parse_args()
    if given.seed < 0 or given.jobs < 1 or not 1 <= given.repeats <= MOST_REPEATS:
        parser.error(f"--seed must be 0 or more, --jobs 1 or more, and --repeats from 1 to {MOST_REPEATS}.")
    if not (given.models or given.peers or given.release):
        parser.error("There is nothing to measure. Name a model or a peer.")
    return given


def chosen_peers(given: argparse.Namespace) -> list[catalog.Peer]:
    peers = [catalog.release(given.release, given.seed)] if given.release else []
    if "autogluon" in given.peers:
        peers.append(catalog.autogluon(given.autogluon or catalog.installed_autogluon(FOLDER / "autogluon")))
    return peers + [catalog.scikit_learn(name) for name in catalog.SCIKIT_LEARN if name in given.peers]


def main() -> None:
    given = arguments()
    tables = [load(name) for name in dict.fromkeys(given.tables)]
    models, peers = create_models(given.models, given.seed), chosen_peers(given)
    FOLDER.mkdir(parents=True, exist_ok=True)
    measured = Parallel(given.jobs, batch_size=1)(
        delayed(measure)(table, models, peers, given.seed, given.repeats) for table in tables
    )
    scores = pd.DataFrame([row for rows in measured for row in rows])
    print(markdown.by_table(scores), markdown.by_model(scores), sep="\n\n")
    if given.scores:
        scores.to_csv(given.scores, index=False)


if __name__ == "__main__":
    try:
        main()
    except UserError as error:
        sys.exit(f"Error: {error}")
