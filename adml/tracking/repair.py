"""Putting a store right after a move or a kill."""

import sqlite3
from contextlib import closing
from pathlib import Path

from adml.tracking.owners import close_abandoned
from adml.tracking.store import HOME, Store, location, old_homes


def repair(store: Store) -> list[str]:
    """Put right what can be, and say what was done."""
    client, path, done = store.connect(moved_ok=True), store.database, []
    if path:
        done += _repair_paths(path, old_homes(client, path.parent))
    if count := close_abandoned(client):
        done.append(f"Closed {count} run(s) that a killed process had left running.")
    return done


def _repair_paths(path: Path, homes: set[str]) -> list[str]:
    # MLflow has no interface for changing a location, so this goes to its tables.
    located = {
        "experiments": ["artifact_location"],
        "runs": ["artifact_uri"],
        "logged_models": ["artifact_location"],
        "model_versions": ["storage_location", "source"],
    }
    done = [f"Pointed the paths under {home} to {path.parent}." for home in sorted(homes)]
    with closing(sqlite3.connect(path)) as db, db:
        for home in homes:
            paths = {"old": location(Path(home, "mlruns")), "new": location(path.parent / "mlruns")}
            for table, columns in located.items():
                for column in columns:
                    db.execute(f"UPDATE {table} SET {column} = replace({column}, :old, :new)", paths)
        db.execute("UPDATE experiment_tags SET value = ? WHERE key = ?", (str(path.parent), HOME))
        # `mlflow ui` in an empty folder gives the Default experiment a location that only it can reach.
        if db.execute(
            "UPDATE experiments SET artifact_location = ? "
            "WHERE experiment_id = 0 AND artifact_location LIKE 'mlflow-artifacts:%'",
            (location(path.parent / "mlruns" / "0"),),
        ).rowcount:
            done.append("Gave the Default experiment a local artifact folder.")
    return done
