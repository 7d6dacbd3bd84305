"""bearingctl bench, and through it the fast path's agreement with float32."""
import os
import platform
import shutil
import subprocess

import pytest
from programs import BIN, BUILD, ctl, ctl_json

ISAS = ["portable", "avx2", "avx512"]


def bench(*arguments, **options):
    (report,) = ctl_json("bench", "--seconds", 0.05, *arguments, **options)
    return report


def test_speed_is_given_per_window_and_as_points():
    report = bench("--model", "demo", "--threads", 2)
    assert (report["preset"], report["precision"], report["threads"]) == ("compact", "fast", 2)
    assert report["windows"] >= 2
    assert report["ms_per_window"] * report["windows_per_s"] == pytest.approx(1000, rel=1e-4)
    window_s = 2 / report["windows_per_s"] + 25e-6
    assert report["points"] == pytest.approx(2 * 0.8 / (102.4 * window_s), abs=1.01)
    assert "ms a window" in ctl("bench", "--preset", "cnn", "--seconds", 0.05).stdout


def test_the_option_and_the_environment_cap_the_instruction_set():
    assert bench("--preset", "compact", "--isa", "portable")["isa"] == "portable"
    capped = {**os.environ, "BEARINGD_ISA": "portable"}
    assert bench("--preset", "compact", env=capped)["isa"] == "portable"


@pytest.mark.parametrize("arguments, code, message", [
    ([], 2, "--model or --preset"),
    (["--model", "demo", "--preset", "cnn"], 2, "--model or --preset"),
    (["--preset", "vgg"], 2, "vgg"),
    (["--preset", "cnn", "--threads", "0"], 2, "threads"),
    (["--model", "absent.safetensors"], 1, "absent.safetensors"),
    (["--preset", "cnn", "--manifest", "absent.csv"], 1, "absent.csv"),
])
def test_mistakes_are_named(arguments, code, message):
    assert message in ctl("bench", *arguments, expect=code).stderr


@pytest.mark.parametrize("isa", ISAS)
def test_the_fast_path_agrees_with_float32_on_the_simulator(isa):
    report = bench("--model", "demo", "--fidelity", "--isa", isa)
    assert report["agreement"] == 1
    assert 0 < report["greatest_probability_change"] < 0.02


@pytest.mark.slow
@pytest.mark.parametrize("isa", ISAS)
@pytest.mark.parametrize("model", ["cwru", "cwru-idarn34"])
def test_the_fast_path_agrees_with_float32_on_recordings(data, model, isa):
    report = bench("--model", model, "--fidelity", "--isa", isa, "--threads", 2, "--manifest",
                   data / "records.csv", "--where", "set=ten-class", timeout=3600)
    assert report["windows"] > 10000
    assert report["agreement"] >= 0.999


@pytest.mark.parametrize("processor, isa", [("qemu64", "portable"), ("Snowridge", "portable"),
                                            ("Haswell", "avx2")])
def test_the_same_binary_runs_on_older_processors(processor, isa):
    if platform.machine() != "x86_64" or not shutil.which("qemu-x86_64"):
        pytest.skip("needs qemu-user on x86-64")
    if "BEARINGD_SANITIZE:STRING=\n" not in (BUILD / "CMakeCache.txt").read_text():
        pytest.skip("the sanitizers do not run under qemu-user")
    done = subprocess.run(["qemu-x86_64", "-cpu", processor, BIN / "bearingctl", "bench", "--model",
                           "demo", "--seconds", "0.05"], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert f"fast path, {isa}," in done.stdout
