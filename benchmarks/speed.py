"""Every speed benchmark, each in a process of its own: make bench"""

import subprocess
import sys

for name in ("encoder_speed", "mffgcn_speed", "default_run", "commands", "growth", "nacc_export"):
    print(f"\n## {name}\n", flush=True)
    subprocess.run([sys.executable, "-m", f"benchmarks.{name}"], check=True)
