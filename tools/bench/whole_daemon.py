#!/usr/bin/python3
"""Measures the whole daemon through its public interfaces. Run it on a quiet machine."""
import argparse
import json
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import zmq

ROOT = Path(__file__).resolve().parents[2]
BIN = Path(os.environ.get("BEARINGD_BUILD", ROOT / "build")) / "bin"
POINT = {"rpm": 1800, "bearing": "6205"}


@dataclass
class Plant:
    """A simulator, a daemon with both default sinks, and a subscriber to everything."""
    folder: Path
    uri: str
    daemon: "subprocess.Popen[bytes]"
    subscriber: Any

    def status(self) -> list[dict[str, Any]]:
        lines = subprocess.check_output([BIN / "bearingctl", "status", "--json", "--state-dir",
                                         self.folder / "state"])
        return [json.loads(line) for line in lines.splitlines()]

    def resident_mb(self) -> float:
        pages = int(Path(f"/proc/{self.daemon.pid}/statm").read_text().split()[1])
        return pages * os.sysconf("SC_PAGE_SIZE") / 1e6

    def cpu_s(self) -> float:
        fields = Path(f"/proc/{self.daemon.pid}/stat").read_text().rsplit(")", 1)[1].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


@contextmanager
def running(*command: str | Path) -> Iterator["subprocess.Popen[bytes]"]:
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        try:
            yield process
        finally:
            process.terminate()


@contextmanager
def plant(points: int, model: str, **source_keys: int) -> Iterator[Plant]:
    with (tempfile.TemporaryDirectory() as name, zmq.Context() as context,
          context.socket(zmq.SUB) as subscriber,
          running(BIN / "bearing-iiosim", "--port", "0", "--channels", str(points)) as simulator):
        assert simulator.stdout
        folder, uri = Path(name), simulator.stdout.readline().split()[-1].decode()
        endpoint = "tcp://127.0.0.1:25556"
        (folder / "plant.yaml").write_text(json.dumps({
            "state_dir": "state",
            "sources": [{"plugin": "iio", "uri": uri, "device": "bearing-sim", **source_keys,
                         "points": [{"name": f"p{i}", "channel": i + 1, "model": model, **POINT}
                                    for i in range(points)]}],
            "sinks": [{"plugin": "zmq", "bind": endpoint}, {"plugin": "sqlite"}]}))
        subscriber.setsockopt(zmq.RCVHWM, 0)
        subscriber.setsockopt(zmq.RCVTIMEO, 10000)
        subscriber.subscribe("")
        subscriber.connect(endpoint)
        with running(BIN / "bearingd", "--config", folder / "plant.yaml") as daemon:
            while not subscriber.recv_multipart()[0].startswith(b"condition/"):
                pass
            yield Plant(folder, uri, daemon, subscriber)


def capacity(options: argparse.Namespace) -> None:
    """Runs many points, and counts what is skipped or lost."""
    with plant(options.points, options.model) as site:
        started_s, cpu_s = time.monotonic(), site.cpu_s()
        memory_mb = []
        frames = 0
        for quarter in range(1, 5):
            while time.monotonic() - started_s < options.seconds * quarter / 4:
                for _ in range(100):
                    site.subscriber.recv()
                frames += 100
            memory_mb.append(f"{site.resident_mb():.1f}")
        elapsed_s = time.monotonic() - started_s
        cores = (site.cpu_s() - cpu_s) / elapsed_s
        points = site.status()
    total = {key: sum(point["counters"][key] for point in points) for key in points[0]["counters"]}
    print(f"{options.points} points of {options.model} for {elapsed_s:.0f} s: "
          f"{total['windows']} windows, {total['windows_skipped']} skipped, "
          f"{total['samples_lost']} samples lost, "
          f"{points[0]['counters']['messages_dropped']} messages dropped, "
          f"{frames / 2 / elapsed_s:.0f} received a second\n"
          f"the daemon used {cores:.2f} cores; resident MB by quarter: {', '.join(memory_mb)}")


def latency(options: argparse.Namespace) -> None:
    """Times each label from the moment at which its last sample was due to leave the device."""
    with plant(1, options.model, buffer_samples=200) as site:
        device_started_s = float(subprocess.check_output(
            ["iio_attr", "-u", site.uri, "-d", "bearing-sim", "started_s"]))
        while site.subscriber.poll(0):
            site.subscriber.recv_multipart()
        delays_ms = []
        until_s = time.monotonic() + options.seconds
        while True:
            topic, body = site.subscriber.recv_multipart()
            if (now_s := time.monotonic()) > until_s:
                break
            if topic.startswith(b"label/"):
                delays_ms.append(1e3 * (now_s - device_started_s - json.loads(body)["offset_s"]))
        memory_mb = site.resident_mb()
    cuts = statistics.quantiles(delays_ms, n=100)
    print(f"{len(delays_ms)} labels: median {cuts[49]:.2f} ms, p99 {cuts[98]:.2f} ms, "
          f"worst {max(delays_ms):.2f} ms; resident {memory_mb:.1f} MB")


def analyze(options: argparse.Namespace) -> None:
    """Times `analyze --json` on a short, a usual and a long recording."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "machine.wav"
        for seconds in (0.2, options.seconds, 10 * options.seconds):
            subprocess.run([BIN / "bearing-iiosim", "--write", path, "--seconds", str(seconds),
                            "--fault", "outer", "--fault-at", str(seconds / 2)], check=True)
            runs = []
            for _ in range(3):
                started_s = time.monotonic()
                # A child's peak memory counts its parent's until it execs, hence GNU time.
                done = subprocess.run(
                    ["time", "-f", "%M", BIN / "bearingctl", "analyze", path, "--json", "--model",
                     options.model, *(f"--{key}={value}" for key, value in POINT.items())],
                    stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, check=True)
                runs.append(time.monotonic() - started_s)
            taken_s = statistics.median(runs)
            print(f"{seconds:g} s of signal in {taken_s:.3f} s, {seconds / taken_s:.0f} times real "
                  f"time; peak {int(done.stderr) * 1024 / 1e6:.1f} MB")


def main() -> None:
    measures = {measure.__name__: measure for measure in (capacity, latency, analyze)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=measures)
    parser.add_argument("--model", default="demo")
    parser.add_argument("--points", type=int, default=64)
    parser.add_argument("--seconds", type=float, default=60)
    options = parser.parse_args()
    measures[options.measure](options)


if __name__ == "__main__":
    main()
