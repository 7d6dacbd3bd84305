#!/usr/bin/python3
"""Measures the diagnosis with its defaults, and prints the table of docs/diagnosis.md.

It needs a build, and a folder of recordings with records.csv at its top. The exit code is 1 if a
requirement is missed.
"""
import argparse
import csv
import json
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import soundfile

ROOT = Path(__file__).resolve().parents[2]
MFPT_DEFECTS = "3.245,4.755,2.556,0.406"

Message = dict[str, Any]
Record = dict[str, str]


@dataclass
class Row:
    case: str
    required: str
    measured: str
    met: bool


@dataclass
class Analysis:
    messages: list[Message]

    def of(self, kind: str) -> list[Message]:
        return [message for message in self.messages if message["type"] == kind]

    @property
    def summary(self) -> Message:
        return self.messages[-1]

    def ever(self, state: str) -> bool:
        return any(message["state"] == state for message in [*self.of("condition"), self.summary])


@dataclass
class Bench:
    build: Path
    data: Path
    scratch: Path
    hours: float

    def run(self, program: str, *arguments: object) -> str:
        command = [str(self.build / program), *map(str, arguments)]
        return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout

    def analyze(self, path: Path, *options: object) -> Analysis:
        output = self.run("bin/bearingctl", "analyze", path, *options, "--json")
        return Analysis([json.loads(line) for line in output.splitlines()])

    def records(self, *folders: str) -> list[Record]:
        with open(self.data / "records.csv", newline="") as table:
            return [row for row in csv.DictReader(table) if row["file"].split("/")[0] in folders]

    def play(self, record: Record, *options: object) -> Analysis:
        return self.analyze(self.data / record["file"], "--channel", record["channel"],
                            "--rate", record["rate_hz"], *options)

    def diagnose(self, record: Record, *options: object) -> Analysis:
        """Plays a record with its speed and geometry. UESTC gives none, and is taken as a 6203."""
        geometry = ["--bearing", record["bearing"] or "6203"]
        if record["file"].startswith("mfpt"):
            geometry = ["--defects", MFPT_DEFECTS]
        return self.play(record, "--rpm", record["rpm"], *geometry, *options)


def locate(bench: Bench, *folders: str) -> tuple[int, int, int, int]:
    """Counts the fault records, those placed rightly and wrongly, and those ever called normal."""
    records = [record for record in bench.records(*folders) if record["fault"] != "normal"]
    analyses = [bench.diagnose(record) for record in records]
    named = [analysis.summary["fault"] for analysis in analyses]
    right = sum(fault == record["fault"] for fault, record in zip(named, records))
    wrong = sum(fault is not None for fault in named) - right
    return len(records), right, wrong, sum(analysis.ever("normal") for analysis in analyses)


def cwru(bench: Bench) -> Row:
    count, right, wrong, normal = locate(bench, "cwru")
    return Row(f"{count} CWRU fault records, no model",
               "right on 33 of 48, wrong on at most 2, never `normal`",
               f"{right} right, {wrong} wrong, {normal} `normal`",
               48 * right >= 33 * count > 0 and 48 * wrong <= 2 * count and not normal)


def other_rigs(bench: Bench) -> Row:
    count, right, _, _ = locate(bench, "hit", "mfpt")
    return Row(f"{count} HIT and MFPT fault records, no model", "all right", f"{right} right",
               right == count > 0)


def healthy(bench: Bench) -> Row:
    analyses = [bench.diagnose(record) for record in bench.records("cwru", "hit", "uestc", "mfpt")
                if record["fault"] == "normal"]
    flagged = sum(analysis.ever("fault") for analysis in analyses)
    highest = max(line["score"] for analysis in analyses for second in analysis.of("condition")
                  for line in (second["evidence"]["defects"] or {}).values())
    return Row(f"{len(analyses)} healthy records (CWRU, HIT, UESTC)", "no `fault`",
               f"{flagged} with a `fault` second; highest score {highest:.2f}", not flagged)


def run_to_failure(bench: Bench) -> Row:
    analysis = bench.diagnose(bench.records("ims")[0], "--baseline-seconds", 144,
                              "--unit", "g", "--scale", 0.001)
    seconds = analysis.of("condition")

    def first(messages: list[Message], test: Callable[[Message], bool]) -> float:
        return min((message["offset_s"] for message in messages if test(message)), default=np.inf)

    alarm = first(analysis.of("alarm"), lambda _: True)
    finding = first(seconds, lambda second: second["state"] in ("abnormal", "fault"))
    outer = first(seconds, lambda second: bool(second["fault"] == "outer"))
    normal = float(np.mean([second["state"] == "normal" for second in seconds
                            if 150 <= second["offset_s"] <= 520]))
    end = {second["state"] for second in seconds[-2:]}
    return Row("IMS run to failure, baseline of 144 s",
               "no alarm before 520 s, `normal` in 99% of 150–520 s, a finding by 537 s, "
               "`outer` by 545 s, the end not `normal`",
               f"alarm at {alarm:.0f} s, {normal:.1%} `normal`, finding at {finding:.0f} s, "
               f"`outer` at {outer:.0f} s, ends `{seconds[-1]['state']}`",
               alarm >= 520 and normal >= 0.99 and finding <= 537 and outer <= 545
               and "normal" not in end)


def synthetic_signals(folder: Path) -> list[Path]:
    rate_hz = 12000
    time = np.arange(3 * rate_hz) / rate_hz
    noise = np.random.default_rng(1).standard_normal(len(time))

    def tones(*frequencies: float) -> Any:
        return sum(np.sin(2 * np.pi * hz * time) / (1 + i) for i, hz in enumerate(frequencies))

    signals = {"white": noise, "low": np.convolve(noise, np.hanning(9), "same") / 2,
               "hum": tones(50, 150, 250) + 0.05 * noise, "tone": tones(1037),
               "tones": tones(1037, 2100, 360) + 0.2 * noise}
    for name, signal in signals.items():
        soundfile.write(folder / f"{name}.wav", 0.07 * signal, rate_hz, "FLOAT")
    return [folder / f"{name}.wav" for name in signals]


def foreign(bench: Bench) -> Row:
    analyses = [bench.play(record, "--model", "cwru")
                for record in bench.records("hit", "mfpt", "uestc")]
    analyses += [bench.analyze(path, "--model", "cwru")
                 for path in synthetic_signals(bench.scratch)]
    unknown = float(np.mean([window["label"] == "unknown"
                             for analysis in analyses for window in analysis.of("label")]))
    normal = sum(analysis.ever("normal") for analysis in analyses)
    return Row("`cwru` model on other rigs, noise, hum and tones",
               "`unknown` on 99% of windows, never `normal`",
               f"{unknown:.2%} `unknown`, {normal} of {len(analyses)} signals `normal`",
               unknown >= 0.99 and not normal)


def other_bearing(bench: Bench) -> Row:
    seconds = [(record["fault"], second)
               for record in bench.records("cwru") if record["set"] == "other-bearing"
               for second in bench.diagnose(record, "--model", "cwru").of("condition")]
    right = sum(second["fault"] == fault for fault, second in seconds)
    wrong = sum(second["fault"] not in (None, fault) for fault, second in seconds)
    normal = sum(second["state"] == "normal" for _, second in seconds)
    return Row("`cwru` model on other bearings of its rig, with speed and bearing",
               "wrong in at most 2% of seconds, never `normal`",
               f"of {len(seconds)} seconds, {right} right, {wrong} wrong, {normal} `normal`",
               wrong <= 0.02 * len(seconds) > 0 and not normal)


def third_load(bench: Bench) -> Row:
    model, manifest = bench.scratch / "two-loads.safetensors", bench.data / "records.csv"
    bench.run("bin/bearingctl", "train", manifest, "--out", model,
              "--where", "set=ten-class,load_hp=0,load_hp=1")
    unknown = json.loads(bench.run("bin/bearingctl", "eval", model, manifest, "--json",
                                   "--where", "set=ten-class,load_hp=2"))["window"]["unknown"]
    return Row("A model trained at 0 and 1 hp, at 2 hp", "`unknown` on at most 3% of windows",
               f"{unknown:.2%} `unknown`", unknown <= 0.03)


def day(bench: Bench) -> Row:
    done = subprocess.run([bench.build / "tests/test_day", str(bench.hours)],
                          stdout=subprocess.PIPE, text=True)
    alarms = re.findall(r"(\w+) tachometer: .* (\d+) alarms", done.stdout)
    return Row(f"{bench.hours:g} simulated hours with starts, stops and speed changes", "no alarm",
               ", ".join(f"{count} {how} a tachometer" for how, count in alarms),
               done.returncode == 0 and len(alarms) == 2)


def first_start(bench: Bench) -> Row:
    parts = []
    for options in (["--rpm", "0"], ["--rpm", "1800"], ["--fault", "outer"]):
        bench.run("bin/bearing-iiosim", "--write", bench.scratch / "part.wav",
                  "--seconds", 30, *options)
        samples, rate_hz = soundfile.read(bench.scratch / "part.wav")
        parts.append(samples)

    def start_on(samples: Any) -> Analysis:
        soundfile.write(bench.scratch / "start.wav", samples, rate_hz, "FLOAT")
        return bench.analyze(bench.scratch / "start.wav", "--unit", "g", "--baseline-seconds", 10)

    stopped, damaged = start_on(np.concatenate(parts[:2])), start_on(parts[2])
    alarms, running = len(stopped.of("alarm")), stopped.of("condition")[-1]["state"]
    normal = sum(second["state"] == "normal"
                 for second in stopped.of("condition")[:30] + damaged.of("condition"))
    return Row("First started on a stopped machine, and on a damaged one with no geometry",
               "no alarm at its start-up; never `normal`",
               f"simulated: {alarms} alarms, {normal} seconds `normal` while stopped or damaged, "
               f"`{running}` once started and learned",
               not alarms and not normal and running == "normal")


def first_start_damaged(bench: Bench) -> Row:
    records = [record for record in bench.records("cwru", "hit", "mfpt", "uestc")
               if record["fault"] != "normal"]
    learned = [Path(record["file"]).stem for record in records
               if bench.play(record, "--baseline-seconds", 2).ever("normal")]
    return Row(f"First started on each of {len(records)} real fault records, with no speed or "
               "geometry and a baseline of 2 s", "never `normal`",
               f"{len(learned)} reach `normal`: {', '.join(learned)}",
               bool(records) and not learned)


CASES = {case.__name__: case for case in (cwru, other_rigs, healthy, run_to_failure, foreign,
                                          other_bearing, third_load, day, first_start,
                                          first_start_damaged)}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of recordings")
    parser.add_argument("--only", nargs="+", choices=list(CASES), default=list(CASES))
    parser.add_argument("--hours", type=float, default=24, help="of the simulated day")
    arguments = parser.parse_args()
    build = Path(os.environ.get("BEARINGD_BUILD", ROOT / "build")).resolve()

    print("| Case | Required | Measured | Met |\n|---|---|---|---|")
    missed = False
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(build, arguments.data, Path(scratch), arguments.hours)
        for name in arguments.only:
            row = CASES[name](bench)
            print(f"| {row.case} | {row.required} | {row.measured} | "
                  f"{'yes' if row.met else '**no**'} |", flush=True)
            missed |= not row.met
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
