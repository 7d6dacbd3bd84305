"""Reads a source plugin's very samples, through tests/unit/sources/tap.c."""
import json
import subprocess
from dataclasses import dataclass

import numpy as np

from programs import BUILD


@dataclass
class Tapped:
    stream: dict  # empty if the source did not open
    samples: np.ndarray  # [channel][sample]
    errors: str


def tap_command(plugin, count, points, **keys):
    def words(settings):
        return [f"{key}={value}" for key, value in settings.items() if value is not None]

    command = [BUILD / "tests/tap", BUILD / f"lib/bearingd/{plugin}.so", str(count), *words(keys)]
    for point in points:
        command += ["point", *words(point)]
    return command


def run_tap(command, fails=False):
    done = subprocess.run(command, capture_output=True, timeout=120)
    errors = done.stderr.decode(errors="replace")
    assert done.returncode == int(fails) and "Sanitizer" not in errors, errors
    line, _, raw = done.stdout.partition(b"\n")
    stream = json.loads(line or "{}")
    samples = np.frombuffer(raw, np.float32).reshape(-1, len(stream.get("channels", [None]))).T
    return Tapped(stream, samples, errors)


def tap_file(path, rate_hz=None, fails=False, **point):
    return run_tap(tap_command("file", 1 << 40, [point], path=path, rate_hz=rate_hz), fails)
