"""Runs the built programs as a user would."""
import json
import os
import socket
import subprocess
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("BEARINGD_BUILD", ROOT / "build")).resolve()
BIN = BUILD / "bin"


def run(program, *arguments, expect=0, timeout=300, **options):
    """Runs a program to its end and checks its exit code."""
    done = subprocess.run([BIN / program, *map(str, arguments)], capture_output=True, text=True,
                          timeout=timeout, **options)
    assert done.returncode == expect, f"exit {done.returncode}: {done.stderr}"
    return done


def ctl(*arguments, **options):
    return run("bearingctl", *arguments, **options)


def ctl_json(*arguments, **options):
    """The objects that a bearingctl command prints with --json."""
    return [json.loads(line) for line in ctl(*arguments, "--json", **options).stdout.splitlines()]


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_for(check, what, timeout=30):
    """Polls until `check` returns something true, and returns that."""
    deadline = time.monotonic() + timeout
    while not (result := check()):
        assert time.monotonic() < deadline, f"timed out waiting for {what}"
        time.sleep(0.05)
    return result
