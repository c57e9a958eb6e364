"""``python -m benchmarks [NAME ...]`` prints one table of the named benchmarks, or of all."""

import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from benchmarks.measure import print_table, rows_of

if __name__ == "__main__":
    found = sorted(Path(__file__).parent.glob("bench_*.py"))
    names = sys.argv[1:] or [path.stem.removeprefix("bench_") for path in found]
    # In one process, each would pay for collecting garbage among all that the others imported.
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        print_table(row for name in names for row in pool.submit(rows_of, name).result())
