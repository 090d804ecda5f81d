"""Time and peak memory of preparing a made-up NACC export of 200,000 visits x 1,000 columns.

    python benchmarks/nacc_export.py [--rows N] [--folder DIR]

Each case runs in a fresh process, and its time includes the imports.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv

from adml.data.studies.atlas import FILES
from adml.data.studies.items import read_items

COLUMNS, VISITS, BLOCK = 1000, 4, 10_000
CASES = {
    "first visits": "tables: [uds.csv]",
    "all visits": "tables: [uds.csv]\nvisits: all",
    "with MRI": "tables: [uds.csv, mri.csv]",
}
CHILD = """
import json, resource, sys, time
from adml.data.load import load_cohort
summary = load_cohort(sys.argv[1]).summary()
peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
print(json.dumps(summary | {"cpu": time.process_time(), "peak": peak}))
"""


def visits(rows: np.ndarray, rng: np.random.Generator) -> pa.Table:
    n, person = len(rows), rows // VISITS
    status = rng.choice([1, 2, 3, 4], n, p=[0.48, 0.04, 0.18, 0.3])
    columns = {
        "NACCID": [f"NACC{i:06}" for i in person],
        "NACCADC": 100 + person % 40,
        "NACCVNUM": rows % VISITS + 1,
        "VISITYR": 2010 + rows % VISITS,
        "VISITMO": person % 12 + 1,
        "VISITDAY": person % 28 + 1,
        "NACCUDSD": status,
        "NACCALZD": np.where(status == 1, 8, rng.random(n) < 0.75),
    }
    for item in read_items(FILES / "nacc_items.csv").values():
        low, high = item.valid
        valid = [int(code) for code in item.categories] or np.arange(int(low), int(high) + 1)
        columns[item.name] = np.where(
            rng.random(n) < 0.15, rng.choice([-4, *item.missing], n), rng.choice(valid, n)
        )
    for i in range(COLUMNS - len(columns)):
        columns[f"OTHER{i}"] = rng.choice([-4, -4, -4, 0, 1, 88], n)
    return pa.table(columns)


def scans(people: int, rng: np.random.Generator) -> pd.DataFrame:
    person = np.arange(0, people, 5)
    regions = pd.read_csv(FILES / "dkt62.csv", comment="#")
    names = [side + name for side in "LR" for name in [*regions["nacc_thickness"], *regions["nacc_volume"]]]
    return pd.DataFrame(rng.uniform(2, 4, (len(person), len(names))).round(4), columns=names).join(
        pd.DataFrame(
            {"NACCID": [f"NACC{i:06}" for i in person], "MRIYR": 2011, "MRIMO": person % 12 + 1}
        ).assign(MRIDY=15, NACCMVOL=1, NACCICV=rng.normal(1400, 120, len(person)).round(2))
    )


def write_export(folder: Path, rows: int) -> None:
    rng = np.random.default_rng(0)
    with (folder / "uds.csv").open("wb") as file:
        for start in range(0, rows, BLOCK):
            block = visits(np.arange(start, min(start + BLOCK, rows)), rng)
            csv.write_csv(block, file, csv.WriteOptions(include_header=start == 0))
    scans(rows // VISITS, rng).to_csv(folder / "mri.csv", index=False)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--rows", type=int, default=200_000)
    parser.add_argument("--folder", type=Path, help="keep the export here, and reuse one that is there")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = args.folder or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        if not (folder / "mri.csv").exists():
            write_export(folder, args.rows)
        print(f"uds.csv: {(folder / 'uds.csv').stat().st_size / 1e6:.0f} MB")
        print("| case | rows kept | features | seconds | CPU seconds | peak GB |\n|---|---|---|---|---|---|")
        for case, settings in CASES.items():
            (folder / "cohort.yaml").write_text(settings)
            start = time.perf_counter()
            seen = json.loads(subprocess.check_output([sys.executable, "-c", CHILD, folder / "cohort.yaml"]))
            cost = f"{time.perf_counter() - start:.1f} | {seen['cpu']:.1f} | {seen['peak'] / 1e9:.2f}"
            print(f"| {case} | {seen['rows']:,} | {seen['features']} | {cost} |", flush=True)


if __name__ == "__main__":
    main()
