"""The default run: its time with one job and two, when all is reused, and the share that goes on tracking."""

import os
import sys
import threading
import time
from tempfile import TemporaryDirectory

from benchmarks.commands import timed
from tests.support import answer


def tracking_share(cohort: str) -> float:
    """The share of a run with one job that is spent inside adml.tracking, by sampling the stack."""
    main, samples, done = threading.get_ident(), [], threading.Event()

    def sample() -> None:
        last = time.perf_counter()
        while not done.wait(0.01):
            frame, inside, now = sys._current_frames()[main], False, time.perf_counter()
            while frame := frame.f_back:
                inside |= frame.f_globals.get("__name__", "").startswith("adml.tracking")
            samples.append((now - last, inside))
            last = now

    with TemporaryDirectory() as folder:
        os.chdir(folder)
        threading.Thread(target=sample, daemon=True).start()
        answer("run", cohort, "--jobs", 1)
        done.set()
        os.chdir("/")
    return sum(seconds for seconds, inside in samples if inside) / sum(seconds for seconds, _ in samples)


def main() -> None:
    cohort, seconds = sys.argv[1] if len(sys.argv) > 1 else "csf", {}
    for jobs in (1, 2):
        with TemporaryDirectory() as folder:
            seconds[jobs], reused = (timed(folder, "run", cohort, "--jobs", jobs)[0] for _ in range(2))
    print(f"| `adml run {cohort}` | |\n|---|---|")
    print(f"| `--jobs 1` | {seconds[1]:.1f} s |")
    print(f"| `--jobs 2` | {seconds[2]:.1f} s, {seconds[1] / seconds[2]:.2f}x |")
    print(f"| all reused | {reused:.1f} s |\n| tracking | {tracking_share(cohort):.0%} |")


if __name__ == "__main__":
    main()
