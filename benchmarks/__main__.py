"""Every speed benchmark, one after another: `python -m benchmarks`."""

import subprocess
import sys

for name in ("default_mode", "inference", "throughput", "latency", "commands", "scale", "cluster"):
    print(f"\n{name}", flush=True)
    subprocess.run([sys.executable, "-m", f"benchmarks.{name}"], check=True)
