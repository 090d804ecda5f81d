"""What 50,000 subjects who lack a table cost a default run: python -m benchmarks.answers.crowd."""

import json
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.commands import table, timed

SCORED, EXTRA, COLUMNS = 1237, 50_000, 300


def main() -> None:
    everyone = table(SCORED + EXTRA, COLUMNS)
    scans = everyone.columns[COLUMNS // 2 : COLUMNS]
    for n_extra in (0, EXTRA):
        with TemporaryDirectory() as folder:
            everyone[: SCORED + n_extra].drop(columns=scans).to_csv(f"{folder}/clinic.csv", index=False)
            everyone[:SCORED][["id", *scans]].to_csv(f"{folder}/scans.csv", index=False)
            spec = {"tables": ["clinic.csv", "scans.csv"], "id": "id", "label": "dx"}
            Path(folder, "simulated.yaml").write_text(json.dumps(spec))
            seconds, peak = timed(folder, "run", "simulated.yaml")
            scores = [line for line in Path(folder, "out.txt").read_text().splitlines() if " ± 0" in line]
            print(
                f"{n_extra:,} extra subjects: {seconds:.0f} s, {peak:.1f} GB", *scores, sep="\n", flush=True
            )


if __name__ == "__main__":
    main()
