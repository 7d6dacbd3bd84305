"""The diagnosis as `bearingctl analyze` gives it: its levels, and its table of real recordings."""
import subprocess
import sys

import numpy as np
import pytest
import soundfile
from scipy import signal, stats

from programs import ROOT, ctl, ctl_json
from simulator import simulated_recording

G = 9806.65  # mm/s²


def analyze(path, samples, rate_hz, *options):
    soundfile.write(path, samples, rate_hz, "FLOAT")
    return ctl_json("analyze", path, *options)


def conditions(messages):
    return [message for message in messages if message["type"] == "condition"]


def sine(hz, peak, rate_hz, seconds=2):
    return peak * np.sin(2 * np.pi * hz * np.arange(int(seconds * rate_hz)) / rate_hz + 1)


@pytest.mark.parametrize("hz, rate_hz, rpm, within", [
    (10, 20480, 600, 0.02), (24.7, 12000, 1482, 0.005), (159.15, 25600, 1500, 0.002),
    (999, 51200, 1500, 0.002), (5, 16000, 300, 0.03)])
def test_levels_of_a_sine(tmp_path, hz, rate_hz, rpm, within):
    messages = analyze(tmp_path / "sine.wav", 1 + sine(hz, 0.2, rate_hz), rate_hz,
                       "--unit", "g", "--rpm", rpm)
    for message in [*conditions(messages), messages[-1]]:
        levels = message["levels"]
        assert levels["rms"] == pytest.approx(0.2 / np.sqrt(2), rel=0.005)
        assert levels["peak"] == pytest.approx(0.2, rel=0.015)
        assert levels["crest"] == pytest.approx(np.sqrt(2), rel=0.015)
        assert levels["kurtosis"] == pytest.approx(1.5, rel=0.005)
        assert levels["velocity_mm_s"] == pytest.approx(0.2 * G / (2 * np.pi * hz) / np.sqrt(2),
                                                        rel=within)


def test_velocity_leaves_out_what_is_beyond_its_band(tmp_path):
    samples = sine(4, 0.1, 20480) + sine(100, 0.1, 20480) + sine(1500, 3, 20480)
    summary = analyze(tmp_path / "three.wav", samples, 20480, "--unit", "g")[-1]
    assert summary["levels"]["velocity_mm_s"] == pytest.approx(0.1 * G / (200 * np.pi) / np.sqrt(2),
                                                               rel=0.005)


def test_levels_against_scipy(tmp_path):
    path = simulated_recording(tmp_path / "inner.wav", 4, "--fault", "inner")
    samples, rate_hz = soundfile.read(path)
    seconds = conditions(ctl_json("analyze", path, "--unit", "g"))
    assert len(seconds) == 4
    for second, part in zip(seconds, samples.reshape(4, rate_hz)):
        hz, density = signal.periodogram(part, rate_hz, "hann")
        band = (hz >= 9) & (hz <= 1001)  # A line on either edge spills into the next bin.
        velocity = G * np.sqrt(np.sum(density[band] / (2 * np.pi * hz[band]) ** 2))
        levels = second["levels"]
        assert levels["rms"] == pytest.approx(part.std(), rel=1e-3)
        assert levels["peak"] == pytest.approx(np.abs(part - part.mean()).max(), rel=1e-3)
        assert levels["kurtosis"] == pytest.approx(stats.kurtosis(part, fisher=False), rel=1e-3)
        assert levels["velocity_mm_s"] == pytest.approx(velocity, rel=0.01)


def test_an_unknown_unit_gets_no_velocity_or_zone(tmp_path):
    summary = analyze(tmp_path / "loud.wav", sine(30, 0.9, 12000), 12000)[-1]
    assert summary["state"] == "unknown"
    assert [summary["levels"][key] for key in ("unit", "velocity_mm_s", "zone")] == [None] * 3


def test_the_work_order_says_what_when_and_what_to_do(tmp_path):
    path = simulated_recording(tmp_path / "pump.wav", 20, "--fault", "outer", "--fault-at", 12)
    text = ctl("analyze", path, "--rpm", 1800, "--bearing", "SKF 6205-2RS",
               "--baseline-seconds", 8).stdout
    for words in ("fault, outer race", "107.5 Hz", "outer race named from 13 s", "normal 4 s",
                  "eplace the bearing"):
        assert words in text


def measure(data, case):
    done = subprocess.run([sys.executable, ROOT / "tools/diagnosis/table.py", data, "--only", case],
                          capture_output=True, text=True)
    assert done.returncode == 0 and "| yes |" in done.stdout, done.stdout + done.stderr


@pytest.mark.parametrize("case", [
    "cwru", "other_rigs", "healthy", "run_to_failure", "foreign", "other_bearing",
    pytest.param("third_load", marks=pytest.mark.slow)])
def test_real_recordings(data, case):
    measure(data, case)


@pytest.mark.parametrize("case", ["first_start", pytest.param("day", marks=pytest.mark.slow)])
def test_simulated_machines(tmp_path, case):
    measure(tmp_path, case)
