"""Times bearingd's classifier beside OpenVINO and ONNX Runtime, on the same weights and threads.

Every setting of each peer is tried briefly. The quickest then take turns with bearingd, round by
round. A time is the median round's, and a ratio the median of each round's own, since a machine's
speed drifts. bearingd's time runs from samples to label; a peer is handed a ready image.
"""
import argparse
import json
import logging
import os
import statistics
import subprocess
import sys
import tempfile
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, Callable, Iterator

import networks
import numpy as np
import peers
import torch

ROOT = Path(__file__).resolve().parents[2]
# A peer whose logits are further than this share from PyTorch's is not running the same network.
MOST_ERROR = 0.25


@dataclass
class Entry:
    runtime: str
    setting: str
    batch: int
    measure: Callable[[], float]
    rounds_ms: list[float] = field(default_factory=list)

    @property
    def ms(self) -> float:
        return statistics.median(self.rounds_ms)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="tools/bench/run", description=__doc__)
    parser.add_argument("models", nargs="*", default=["cwru", "cwru-idarn34"], metavar="MODEL",
                        help="a shipped model, a file, or a preset to run with random weights "
                             "(default: cwru and cwru-idarn34)")
    parser.add_argument("--isa", choices=["best", "avx2"], default="best",
                        help="hold bearingd and OpenVINO to AVX2, and leave out ONNX Runtime, "
                             "which has no such switch")
    parser.add_argument("--threads", type=int, default=1, help="each with a session of its own")
    parser.add_argument("--batches", type=int, nargs="+", default=[1, 8],
                        help="batch sizes for the peers (default: 1 and 8); bearingd's is 1")
    parser.add_argument("--rounds", type=int, default=41)
    parser.add_argument("--seconds", type=float, default=0.3, help="of one turn in one round")
    parser.add_argument("--manifest", help="recordings for bearingd to classify")
    parser.add_argument("--where", help="use only the manifest's rows with COLUMN=VALUE")
    parser.add_argument("--json", action="store_true", help="print one object a line")
    return parser.parse_args()


def model_file(name: str, folder: Path) -> Path:
    if name in networks.PRESETS:
        torch.manual_seed(0)
        network = networks.build(networks.design(name))
        # As in `bearingctl bench --preset`: a clear lead for one class, as training would give.
        head = [part for part in network.modules() if isinstance(part, torch.nn.Linear)][-1]
        head.bias.data[0] += 5
        networks.save(network, folder / "model.safetensors")
        return folder / "model.safetensors"
    for path in (ROOT / "etc/models" / f"{name}.safetensors", Path(name)):
        if path.is_file():
            return path
    sys.exit(f"tools/bench/run: {name} is not a shipped model, a file or a preset")


def random_fields(batch: int, side: int) -> peers.Array:
    angles = np.arccos(np.random.default_rng(0).beta(4, 4, (batch, 1, side)))
    return np.asarray(np.sin(angles[..., :, None] - angles[..., None, :]), np.float32)


def time_bearingd(path: Path, arguments: argparse.Namespace) -> float:
    command = [Path(os.environ["BEARINGD_BUILD"], "bin/bearingctl"), "bench", "--model", path,
               "--threads", str(arguments.threads), "--isa", arguments.isa,
               "--seconds", str(arguments.seconds), "--json"]
    for option in ("manifest", "where"):
        if value := getattr(arguments, option):
            command += [f"--{option}", value]
    return float(json.loads(subprocess.check_output(command))["ms_per_window"])


def time_sessions(sessions: list[peers.Session], batch: int, seconds: float) -> float:
    def runs_per_s(session: peers.Session) -> float:
        session.run()
        runs, start = 0, time.perf_counter()
        while (elapsed := time.perf_counter() - start) < seconds:
            session.run()
            runs += 1
        return runs / elapsed

    with ThreadPoolExecutor(len(sessions)) as pool:
        return 1000 / (batch * sum(pool.map(runs_per_s, sessions)))


def settings(files: dict[str, Path], images: peers.Array,
             isa: str) -> Iterator[tuple[str, str, Callable[[], peers.Session]]]:
    for name, file in files.items():
        if isa == "best":
            yield "ONNX Runtime", name, partial(peers.OnnxRuntime, file, images)
        for hint in ("f32", "bf16") if isa == "best" else ("f32",):
            yield "OpenVINO", f"{name}, hint {hint}", partial(peers.OpenVino, file, images, hint)


def quickest_settings(network: Any, batch: int, folder: Path,
                      arguments: argparse.Namespace) -> list[Entry]:
    images = random_fields(batch, network.choices["side"])
    with torch.no_grad():
        expected = network(torch.from_numpy(images)).numpy().ravel()
    best: dict[str, tuple[float, Entry]] = {}
    for runtime, setting, start in settings(peers.export(network, images, folder), images,
                                            arguments.isa):
        sessions = [start() for _ in range(arguments.threads)]
        ms = min(time_sessions(sessions, batch, arguments.seconds / 3) for _ in range(3))
        error = np.linalg.norm(sessions[0].logits() - expected) / np.linalg.norm(expected)
        print(f"  {runtime}, {setting}, batch {batch}: {ms:.4g} ms, error {error:.1%}",
              file=sys.stderr)
        if error < MOST_ERROR and (runtime not in best or ms < best[runtime][0]):
            measure = partial(time_sessions, sessions, batch, arguments.seconds)
            best[runtime] = ms, Entry(runtime, setting, batch, measure)
    return [entry for _, entry in best.values()]


def compare(name: str, folder: Path, arguments: argparse.Namespace) -> list[Entry]:
    path = model_file(name, folder)
    network = networks.load(path)
    peers.fold_colours(network)
    entries = [Entry("bearingd", "default", 1, partial(time_bearingd, path, arguments))]
    for batch in arguments.batches:
        entries += quickest_settings(network, batch, folder, arguments)
    for _ in range(arguments.rounds):
        for entry in entries:
            entry.rounds_ms.append(entry.measure())
    return entries


def report(name: str, entries: list[Entry], arguments: argparse.Namespace) -> None:
    if not arguments.json:
        print(f"{name}: {arguments.threads} thread(s), instruction set {arguments.isa}\n"
              f"  {'runtime':14}{'batch':>5}{'ms/window':>11}{'rounds':>18}{'ratio':>8}  setting")
    for entry in entries:
        ratio = statistics.median(np.divide(entry.rounds_ms, entries[0].rounds_ms).tolist())
        if arguments.json:
            print(json.dumps({"model": name, "runtime": entry.runtime, "setting": entry.setting,
                              "batch": entry.batch, "ms_per_window": entry.ms, "ratio": ratio}))
        else:
            spread = f"{min(entry.rounds_ms):.3g}-{max(entry.rounds_ms):.3g}"
            print(f"  {entry.runtime:14}{entry.batch:5}{entry.ms:11.4g}{spread:>18}{ratio:8.2f}"
                  f"  {entry.setting}")


def main() -> None:
    arguments = parse_arguments()
    if arguments.isa == "avx2":
        os.environ["ONEDNN_MAX_CPU_ISA"] = "AVX2"
    torch.set_num_threads(1)
    # The exporter and the quantiser give advice on every call.
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    for name in arguments.models:
        with tempfile.TemporaryDirectory() as folder:
            report(name, compare(name, Path(folder), arguments), arguments)


if __name__ == "__main__":
    main()
