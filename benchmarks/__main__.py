"""``python -m benchmarks [NAME ...]`` prints one table of the named benchmarks, or of all."""

import sys
from importlib import import_module
from pathlib import Path

from benchmarks.measure import print_table

if __name__ == "__main__":
    found = sorted(Path(__file__).parent.glob("bench_*.py"))
    names = sys.argv[1:] or [path.stem.removeprefix("bench_") for path in found]
    print_table(row for name in names for row in import_module(f"benchmarks.bench_{name}").rows())
