#!/usr/bin/python3
"""Times the file plugin's reading of text beside numpy.loadtxt and pandas.read_csv.

Ours is timed as a whole process, its start and its look at the file included. The peers are timed
inside a running Python, and are told the separator, the column and the type.
"""
import functools
import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Callable

import numpy as np
import pandas

BUILD = Path(os.environ.get("BEARINGD_BUILD", Path(__file__).resolve().parents[2] / "build"))
BLOCK_ROWS = 100_000
SHAPES = {"1 column": (1, "%.6f"), "4 columns": (4, "%.3f"), "2 long columns": (2, "%.18e")}


def ours(path: Path) -> None:
    subprocess.run([BUILD / "tests/tap", BUILD / "lib/bearingd/file.so", str(1 << 40),
                    f"path={path}", "rate_hz=20480", "point", "channel=1"],
                   stdout=subprocess.DEVNULL, check=True)


def median_ms(readers: list[Callable[[], object]]) -> list[float]:
    times: list[list[float]] = [[] for _ in readers]
    for _ in range(3):
        for reader, taken in zip(readers, times):
            start = time.perf_counter()
            reader()
            taken.append(1e3 * (time.perf_counter() - start))
    return [statistics.median(taken) for taken in times]


def main() -> None:
    print("| File | Rows | bearingd | numpy | pandas | Against the faster |")
    print("|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "signal.csv"
        for name, (columns, style) in SHAPES.items():
            values = np.random.default_rng(1).normal(size=(BLOCK_ROWS, columns))
            np.savetxt(path, values, style, ",")
            block = path.read_bytes()
            for blocks in 2, 20:
                path.write_bytes(block * blocks)
                mine, *peers = median_ms([
                    functools.partial(ours, path),
                    functools.partial(np.loadtxt, path, np.float32, delimiter=",", usecols=0),
                    functools.partial(pandas.read_csv, path, header=None, usecols=[0], dtype="f4"),
                ])
                print(f"| {name} | {blocks * BLOCK_ROWS:,} | {mine:.0f} ms | {peers[0]:.0f} ms | "
                      f"{peers[1]:.0f} ms | {min(peers) / mine:.1f}x |")


if __name__ == "__main__":
    main()
