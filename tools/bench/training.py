"""Times bearingd's training beside PyTorch's, on the same network, batch and threads, with Adam.

Every setting of PyTorch is tried briefly. The quickest then takes turns with bearingd, round by
round, and each figure is the median round. bearingd's time includes encoding the windows; PyTorch
is handed ready images of one channel.
"""
import argparse
import ctypes
import itertools
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path
from typing import Callable

import networks
import peers
import torch
from compare import model_file, random_fields

Step = Callable[[], None]
M_TRIM_THRESHOLD, M_MMAP_MAX = -1, -4


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="tools/bench/run training", description=__doc__)
    parser.add_argument("models", nargs="*", default=["compact", "idarn34"], metavar="MODEL",
                        help="a preset, a shipped model or a file (default: compact and idarn34)")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--batch", type=int, default=32)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=1, help="of one turn in one round")
    parser.add_argument("--no-compile", action="store_true",
                        help="leave out torch.compile, which takes minutes and a C++ compiler")
    parser.add_argument("--json", action="store_true", help="print one object a line")
    return parser.parse_args()


def keep_freed_memory() -> None:
    """Without this glibc returns PyTorch's large tensors to the system at every step."""
    mallopt = ctypes.CDLL(None).mallopt
    mallopt(M_MMAP_MAX, 0)
    mallopt(M_TRIM_THRESHOLD, -1)


def pytorch_step(path: Path, batch: int, bfloat16: bool, channels_last: bool,
                 compiled: bool) -> Step:
    layout = torch.channels_last if channels_last else torch.contiguous_format
    network = networks.load(path).train()
    peers.fold_colours(network)
    network.to(memory_format=layout)
    images = torch.from_numpy(random_fields(batch, network.choices["side"]))
    images = images.to(memory_format=layout)
    labels = torch.arange(batch) % network.choices["classes"]
    optimiser = torch.optim.Adam(network.parameters(), lr=1e-4, fused=True)
    forward = torch.compile(network) if compiled else network

    def step() -> None:
        with torch.autocast("cpu", torch.bfloat16, enabled=bfloat16):
            loss = torch.nn.functional.cross_entropy(forward(images), labels)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()

    step()
    return step


def time_pytorch(step: Step, arguments: argparse.Namespace) -> float:
    windows, start = 0, time.perf_counter()
    while (elapsed := time.perf_counter() - start) < arguments.seconds:
        step()
        windows += arguments.batch
    return windows / elapsed


def time_bearingd(path: Path, arguments: argparse.Namespace) -> float:
    numbers = arguments.batch, arguments.threads, arguments.seconds
    program = Path(os.environ["BEARINGD_BUILD"], "bin/bench-training")
    return float(subprocess.check_output([program, path, *map(str, numbers)]))


def quickest_setting(path: Path, arguments: argparse.Namespace) -> tuple[str, Step]:
    def attempt(setting: tuple[bool, bool, bool]) -> tuple[float, tuple[bool, ...], str, Step]:
        words = ("float32", "bfloat16"), ("channels first", "channels last"), ("eager", "compiled")
        name = ", ".join(pair[choice] for pair, choice in zip(words, setting))
        try:
            step = pytorch_step(path, arguments.batch, *setting)
        except RuntimeError as failure:  # With channels last, a wide stem asks for 35 GB.
            print(f"  PyTorch, {name}: {failure}", file=sys.stderr)
            return 0, setting, name, lambda: None
        speed = time_pytorch(step, arguments)
        print(f"  PyTorch, {name}: {speed:.4g} windows/s", file=sys.stderr)
        return speed, setting, name, step

    best = max(attempt((bfloat16, channels_last, False))
               for bfloat16, channels_last in itertools.product((False, True), repeat=2))
    if not arguments.no_compile:
        best = max(best, attempt((best[1][0], best[1][1], True)))
    return best[2], best[3]


def compare(name: str, folder: Path, arguments: argparse.Namespace) -> None:
    path = model_file(name, folder)
    setting, step = quickest_setting(path, arguments)
    rounds = [(time_bearingd(path, arguments), time_pytorch(step, arguments))
              for _ in range(arguments.rounds)]
    ours, theirs = (statistics.median(side) for side in zip(*rounds))
    if arguments.json:
        print(json.dumps({"model": name, "bearingd_windows_per_s": ours, "setting": setting,
                          "pytorch_windows_per_s": theirs, "ratio": ours / theirs}))
    else:
        print(f"{name}: {arguments.threads} thread(s), batch {arguments.batch}\n"
              f"  bearingd {ours:8.1f} windows/s  {ours / theirs:.2f} times PyTorch\n"
              f"  PyTorch  {theirs:8.1f} windows/s  {setting}", flush=True)


def main() -> None:
    arguments = parse_arguments()
    keep_freed_memory()
    torch.set_num_threads(arguments.threads)
    warnings.simplefilter("ignore")
    for name in arguments.models:
        with tempfile.TemporaryDirectory() as folder:
            compare(name, Path(folder), arguments)


if __name__ == "__main__":
    main()
