#!/usr/bin/python3
"""Trains the shipped models, runs every experiment of docs/accuracy.md and prints its tables.

Models are kept in the work folder, so a second run only scores them, and an interrupted one goes
on from its checkpoint.
"""
import argparse
import csv
import json
import os
import subprocess
import sys
from pathlib import Path
from statistics import mean
from typing import Any, Callable

ROOT = Path(__file__).resolve().parents[1]
BUILD = Path(os.environ.get("BEARINGD_BUILD", ROOT / "build")).resolve()

Row = dict[str, Any]
Score = dict[str, Any]
Options = list[Any]
Round = tuple[str, list[Row], Options, Options]  # a model's name, rows, options and changes to them

CREDIT = ["--credit", "Trained on recordings of the Case Western Reserve University Bearing Data "
          "Center."]
CWRU_RECIPE = ["--mix-share", 0.5, "--colour-db", 2.5, "--int8"]
EXPERIMENT = [*CWRU_RECIPE, "--windows", 128_000]
# The papers add no noise, and their tests have none.
PAPERS_SPLIT = ["--split", "random", "--test-share", 0.1, "--noise-share", 0, "--jitter", 0.01,
                "--colour-db", 1]
UNVARIED = ["--jitter", 0, "--colour-db", 0]
NARROW = ["--width", 32, "--blocks", "1,1,1,1"]
# A field of half a window costs a quarter as much, and teaches the same filters.
HALF_WINDOWS = ["--window", 200, "--field", 150, "--resize", 112]
WHOLE_WINDOWS = ["--window", 400, "--field", 300, "--resize", 224]
# Windows of the healthy, inner, ball and outer classes: Table 4 of the IDARN paper, then Table 14.
CWRU_SETS = {"A": (400, 400, 400, 400), "B": (400, 100, 200, 300), "C": (400, 300, 100, 200),
             "D": (400, 200, 300, 100)}
UESTC_SETS = {"1": (250, 100, 200, 150), "2": (250, 150, 200, 100), "3": (250, 200, 100, 150)}
FAULTS = ["normal", "inner", "ball", "outer"]


class Lab:
    """Writes manifests, and trains and scores models with bearingctl."""

    def __init__(self, data: Path, work: Path) -> None:
        self.work = work
        work.mkdir(parents=True, exist_ok=True)
        with open(data / "records.csv", newline="") as table:
            self.records = [row | {"file": data / row["file"]} for row in csv.DictReader(table)]

    def rows(self, **wanted: str) -> list[Row]:
        """The records whose cells are each among the wanted words."""
        rows = [row for row in self.records
                if all(row[key] in words.split() for key, words in wanted.items())]
        if not rows:
            raise LookupError(f"records.csv has no {wanted}")
        return rows

    def manifest(self, name: str, rows: list[Row]) -> Path:
        path = self.work / f"{name}.csv"
        with open(path, "w", newline="") as table:
            writer = csv.DictWriter(table, sorted({key for row in rows for key in row}))
            writer.writeheader()
            writer.writerows(rows)
        return path

    def ctl(self, *arguments: Any) -> Score:
        command = [str(part) for part in (BUILD / "bin/bearingctl", *arguments, "--json")]
        result: Score = json.loads(subprocess.check_output(command))
        return result

    def model(self, name: str) -> Path:
        return self.work / f"{name}.safetensors"

    def train(self, name: str, rows: list[Row], options: Options) -> Score:
        """The score on held-out signal."""
        kept = self.work / f"{name}.json"
        if not kept.exists():
            print(f"== {name}", file=sys.stderr)
            resume = ["--resume"] * Path(f"{self.model(name)}.checkpoint").exists()
            result = self.ctl("train", self.manifest(name, rows), "--out", self.model(name),
                              *options, *resume)
            kept.write_text(json.dumps(result["held_out"]))
        score: Score = json.loads(kept.read_text())
        return score

    def score(self, model: Path | str, rows: list[Row], *options: Any) -> Score:
        return self.ctl("eval", model, self.manifest(f"scored-{os.getpid()}", rows), *options)


def percent(score: Score, key: str = "accuracy", level: str = "window") -> float:
    return 100 * float(score[level][key])


def show(title: str, *figures: float) -> None:
    print(f"| {title} | {', '.join(f'{figure:.2f}' for figure in figures)} |", flush=True)


def show_both(title: str, score: Score, key: str = "accuracy") -> None:
    show(f"{title}: window, second, unknown", percent(score, key), percent(score, key, "second"),
         percent(score, "unknown"))


def counted(rows: list[Row], counts: tuple[int, ...], **cells: Any) -> list[Row]:
    return [row | cells | {"windows": counts[FAULTS.index(row["fault"])]} for row in rows]


def paper_set(lab: Lab, name: str) -> list[Row]:
    """The 400 windows of 400 samples, 200 apart, that begin each record at 1 hp."""
    return counted(lab.rows(set="ten-class", load_hp="1"), CWRU_SETS[name], end_s=80200 / 12000)


def train_rounds(lab: Lab, start: Options, rounds: list[Round]) -> Score:
    """Trains the network of `start`, then each round from the one before. Scores the last."""
    for name, rows, options, changes in rounds:
        score = lab.train(name, rows, [*options, *start, *changes])
        start = ["--from", lab.model(name)]
    return score


def train_grown(lab: Lab, name: str, rows: list[Row], options: Options,
                rounds: dict[str, Options]) -> Score:
    """Trains idarn34 narrow and shallow, in rounds, and then grown to its full size."""
    return train_rounds(lab, ["--preset", "idarn34", *NARROW, "--attention", "none"], [
        *((f"{name}-{title}", rows, options, ["--batch", 32, *changes])
          for title, changes in rounds.items()),
        (name, rows, [*options, "--preset", "idarn34"],
         ["--learning-rate", 1e-5, "--windows", 3200, "--int8"])])


def demo(lab: Lab) -> None:
    table = subprocess.check_output([BUILD / "tests/demo-recordings"], cwd=lab.work, text=True)
    score = lab.train("demo", list(csv.DictReader(table.splitlines())), [
        "--split", "time", "--noise-share", 0, "--jitter", 0.03, "--windows", 96_000, "--int8",
        "--credit", "Trained on the machine that bearing-iiosim simulates."])
    show_both("`demo`, split by time", score)


def cwru(lab: Lab) -> None:
    rows = lab.rows(set="ten-class")
    show_both("`cwru`, split by time",
              lab.train("cwru", rows, ["--split", "time", *CWRU_RECIPE, "--windows", 600_000,
                                       *CREDIT]))
    for snr_db in (0, -4):
        show_both(f"`cwru`, noise at {snr_db} dB",
                  lab.score(lab.model("cwru"), rows, "--held-out", "--snr-db", snr_db))
    other = lab.score(lab.model("cwru"), lab.rows(set="other-bearing"))
    show_both("`cwru` on other bearings, location", other, "location_accuracy")
    show("The same: labelled with a wrong location, labelled normal",
         percent(other, "wrong_location"), percent(other, "false_normal"))


def other_rigs(lab: Lab) -> None:
    for name in ("fan-end", "other-rig", "speeds", "run-to-failure"):
        score = lab.score(lab.model("cwru"), lab.rows(set=name))
        show(f"`cwru` on {name}: unknown, faults labelled normal", percent(score, "unknown"),
             percent(score, "false_normal"))


def cwru_idarn34(lab: Lab) -> None:
    varied = ["--mix-share", 0.25, "--colour-db", 1.5]
    show_both("`cwru-idarn34`, split by time", train_grown(
        lab, "cwru-idarn34", lab.rows(set="ten-class"),
        ["--split", "time", "--noise-share", 0, "--colour-db", 1, *CREDIT],
        {"half": [*HALF_WINDOWS, "--learning-rate", 0.0015, "--windows", 600_000],
         "varied": [*varied, "--learning-rate", 0.001, "--windows", 1_200_000],
         "whole": [*varied, *WHOLE_WINDOWS, "--learning-rate", 0.0003, "--windows", 160_000],
         "long": ["--mix-share", 0.5, "--colour-db", 2, "--learning-rate", 0.0006,
                  "--windows", 400_000]}))


def idarn34(lab: Lab) -> None:
    show("`idarn34`, data set A", percent(train_grown(
        lab, "idarn34-A", paper_set(lab, "A"), PAPERS_SPLIT,
        {"half": [*HALF_WINDOWS, "--learning-rate", 0.0015, "--windows", 240_000],
         "plain": [*UNVARIED, "--learning-rate", 0.001, "--windows", 240_000],
         "whole": [*UNVARIED, *WHOLE_WINDOWS, "--learning-rate", 0.0004, "--windows", 96_000]})))


def compact_on(lab: Lab, name: str, variant: str = "") -> float:
    return percent(lab.train(f"compact-{name}{variant.replace(' ', '')}", paper_set(lab, name),
                             [*PAPERS_SPLIT, "--windows", 48_000, *variant.split()]))


def compact(lab: Lab) -> None:
    show("`compact`, data sets A to D", *(compact_on(lab, name) for name in CWRU_SETS))


def variants(lab: Lab) -> None:
    for variant in ("--norm batch", "--groups 4", "--groups 16", "--attention channel",
                    "--attention spatial"):
        show(f"`compact {variant}`, A and B", *(compact_on(lab, name, variant) for name in "AB"))


def uestc(lab: Lab) -> None:
    rows = lab.rows(set="speeds", fault="inner ball outer") + lab.rows(
        set="speeds", fault="normal", rpm="1000")
    show("`compact` on UESTC, sets 1 to 3",
         *(percent(lab.train(f"uestc-{name}", counted(rows, counts),
                             [*PAPERS_SPLIT, "--one-turn", "--field", 1500, *UNVARIED,
                              "--windows", 96_000]))
           for name, counts in UESTC_SETS.items()))


def loads(lab: Lab) -> None:
    scores = []
    for load in "012":
        rows = [row | {"split": "train" if row["load_hp"] == load else "test"}
                for row in lab.rows(set="ten-class")]
        scores.append(lab.train(f"only-{load}hp", rows, EXPERIMENT))
        show_both(f"Trained on {load} hp, tested on the others", scores[-1])
    show("Their mean: window, second", mean(percent(score) for score in scores),
         mean(percent(score, level="second") for score in scores))


def third_load(lab: Lab) -> None:
    for load in "201":
        rows = [row | {"split": "test" if row["load_hp"] == load else "train"}
                for row in lab.rows(set="ten-class")]
        show_both(f"Trained on two loads, tested on {load} hp",
                  lab.train(f"without-{load}hp", rows, EXPERIMENT))


def fine_tuning(lab: Lab) -> None:
    rows = lab.rows(set="speeds")
    lab.train("tuned", [row | {"end_s": 5} for row in rows],
              ["--from", lab.model("cwru"), "--by-fault"])
    show_both("`cwru` fine-tuned to UESTC",
              lab.score(lab.model("tuned"), rows, "--by-fault", "--held-out"))


def healthy_only(lab: Lab) -> None:
    healthy = lab.rows(set="speeds", fault="normal")
    run = lab.rows(set="run-to-failure")[0]
    early = run | {"label": "normal", "fault": "normal"}
    for name, taught, later in [
            ("UESTC", [row | {"end_s": 6} for row in healthy], lab.rows(set="speeds")),
            ("IMS", [early | {"end_s": 144}], [early | {"end_s": 520}, run | {"start_s": 700}])]:
        lab.train(f"healthy-{name}", taught, [])
        score = lab.score(lab.model(f"healthy-{name}"), later, "--held-out")
        show(f"Healthy-only on {name}: normal when healthy, normal on faults",
             100 - 100 * score["window"]["labels"][0]["unknown"], percent(score, "false_normal"))


def second_paper(lab: Lab) -> None:
    rows = lab.rows(set="fan-end")
    options = [*PAPERS_SPLIT, "--test-share", 0.3, "--step", 100]
    show("`cnn` on the fan end",
         percent(lab.train("cnn", rows, [*options, "--preset", "cnn", "--windows", 60_000])))
    # Pretraining on the drive end, a first round on the fan end, and the last round.
    for preset, pretraining, first, last in [
            ("resnet18", [*NARROW, "--windows", 24_000],
             [*UNVARIED, "--learning-rate", 0.002, "--windows", 160_000],
             ["--preset", "resnet18", "--learning-rate", 1e-5, "--windows", 3200]),
            ("densenet121", ["--windows", 6000], ["--windows", 12_000], ["--windows", 40_000])]:
        show(f"`{preset}` on the fan end", percent(train_rounds(lab, ["--preset", preset], [
            (f"{preset}-drive-end", lab.rows(set="ten-class"), [],
             ["--resize", 150, "--split", "none", "--noise-share", 0, *pretraining]),
            (f"{preset}-first", rows, options, first),
            (preset, rows, [*options, *UNVARIED], last)])))


EXPERIMENTS: dict[str, Callable[[Lab], None]] = {
    run.__name__.replace("_", "-"): run
    for run in (demo, cwru, other_rigs, healthy_only, fine_tuning, compact, uestc, loads,
                third_load, variants, cwru_idarn34, idarn34, second_paper)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that has records.csv")
    parser.add_argument("names", nargs="*", help=f"only these of: {', '.join(EXPERIMENTS)}")
    parser.add_argument("--work", type=Path, default=ROOT / "checkpoints")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(EXPERIMENTS):
        parser.error(f"no experiment {', '.join(unknown)}")
    lab = Lab(arguments.data.resolve(), arguments.work.resolve())
    print("| Experiment | Measured, % |\n|---|---|")
    for name in arguments.names or EXPERIMENTS:
        try:
            EXPERIMENTS[name](lab)
        except subprocess.CalledProcessError as failed:
            sys.exit(failed.returncode)
        except LookupError as missing:
            print(f"| {name} | not run: {missing} |")


if __name__ == "__main__":
    main()
