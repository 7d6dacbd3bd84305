"""The daemon's life: starting, reloading, overload, systemd's protocol and stopping."""
import json
import os
import shutil
import socket
import subprocess
import time

import numpy
import pytest
import soundfile

from daemon import Daemon
from programs import BIN, ROOT, run, wait_for
from simulator import Simulator, simulated_recording


def assert_unbroken(messages):
    numbers = [message["seq"] for message in messages]
    assert numbers == list(range(numbers[0], numbers[-1] + 1))


def test_a_reload_loses_no_sample_and_no_window(tmp_path):
    shutil.copy(ROOT / "etc/models/demo.safetensors", tmp_path / "site.safetensors")
    with Simulator() as first, Simulator("--fault", "outer") as second:
        with Daemon(tmp_path, [first.source({"name": "pump", "model": "demo"})]) as daemon:
            daemon.heard.wait("condition", point="pump")
            daemon.config["sources"][0]["points"][0].update(model="site.safetensors", rpm=1800,
                                                            bearing="6205")
            daemon.config["sources"].insert(0, second.source({"name": "fan", "model": "demo"}))
            for _ in range(3):
                assert daemon.reload()
            daemon.heard.wait("condition", lambda c: c["evidence"]["defects"], point="pump")
            daemon.heard.wait("condition", point="fan", fault="outer")
    status = daemon.heard.of("status", point="pump")[-1]
    counters = status["counters"]
    assert status["model"].endswith("site.safetensors")
    assert counters["samples_lost"] == counters["gaps"] == 0
    assert counters["windows"] == (counters["samples"] - 400) // 200 + 1
    assert_unbroken(daemon.heard.of("label", point="pump"))
    assert_unbroken(daemon.heard.of("condition", point="pump"))


def test_reopening_a_source_counts_its_gap(tmp_path):
    with Simulator() as sim, Daemon(tmp_path, [sim.source({"name": "pump"})]) as daemon:
        daemon.heard.wait("condition")
        daemon.config["sources"][0]["rate_hz"] = 20480
        assert daemon.reload()
        counters = daemon.heard.wait("status", lambda s: s["counters"]["gaps"])["counters"]
        assert counters["gaps"] == 1 and 0 < counters["samples_lost"] < 5 * 20480


def test_a_bad_reload_leaves_the_old_configuration_running(tmp_path):
    (tmp_path / "bad.safetensors").write_bytes(b"\0" * 100)
    with socket.create_server(("127.0.0.1", 0)) as taken, Simulator() as sim:
        with Daemon(tmp_path, [sim.source({"name": "pump", "model": "demo"})]) as daemon:
            busy = f"tcp://127.0.0.1:{taken.getsockname()[1]}"
            for part, key, value, words in [
                    (daemon.config["sources"][0]["points"][0], "model", "bad.safetensors", "bad."),
                    (daemon.config["sources"][0], "device", ["x"], "single value"),
                    (daemon.config, "state_dir", "elsewhere", "restart"),
                    (daemon.config["sinks"][0], "bind", busy, "in use")]:
                good, part[key] = part[key], value
                assert not daemon.reload()
                assert words in daemon.ctl_json("status")[0]["problems"][0]
                daemon.heard.wait("label", new=True)
                part[key] = good
            assert daemon.reload()
            [status] = daemon.ctl_json("status")
            assert not status["problems"] and status["counters"]["samples_lost"] == 0


def test_removing_a_point_ends_its_alarm_on_the_record(tmp_path):
    pump = {"name": "pump", "model": "demo", "alarm_delay": 1}
    with Simulator("--fault", "inner") as sim, Daemon(tmp_path, [sim.source(pump)]) as daemon:
        daemon.heard.wait("alarm", point="pump")
        daemon.config["sources"] = [sim.source({"name": "fan"})]
        assert daemon.reload()
        assert "removed" in daemon.heard.wait("alarm", point="pump", state="normal")["note"]
        assert daemon.heard.wait("condition", point="fan")["levels"]["rms"] > 0
    assert not daemon.query("SELECT * FROM active_alarms WHERE point = 'pump'")


def test_a_limit_that_cannot_be_applied_is_a_problem(tmp_path):
    soundfile.write(tmp_path / "bare.wav", numpy.random.default_rng(1).normal(0, 0.1, 8000), 8000)
    points = [{"name": "plain"}, {"name": "limited", "acceleration_limits_g": [1, 2]},
              {"name": "biased", "bias_volts": [8, 14]},
              {"name": "scaled", "iso_group": "2", "unit": "g", "scale": 1e-5}]
    source = {"plugin": "file", "path": "bare.wav", "real_time": True, "loop": True,
              "points": points}
    with Daemon(tmp_path, [source]) as daemon:
        wait_for(lambda: all(each["rate_hz"] for each in daemon.ctl_json("status")), "samples")
        plain, limited, biased, scaled = (each["problems"] for each in daemon.ctl_json("status"))
    assert plain == scaled == [] and "not in g" in limited[0] and "bias_volts" in biased[0]


def test_it_refuses_to_start_and_says_why(tmp_path):
    with Simulator() as sim, Daemon(tmp_path, [sim.source({"name": "pump"})]) as daemon:
        def refusal():
            daemon.write_config()
            return run("bearingd", "--config", daemon.path, expect=1).stderr

        assert "another bearingd" in refusal()
        daemon.config["state_dir"] = "other"
        assert "in use" in refusal()
        daemon.config["sources"] = [
            {"plugin": "file", "path": "gone.wav", "points": [{"name": "a"}]}]
        assert "gone.wav" in refusal()
        daemon.heard.wait("condition", new=True)
    assert "absent.yaml" in run("bearingd", "--config", tmp_path / "absent.yaml", expect=1).stderr


def test_systemd_hears_of_readiness_and_progress_while_the_sensor_is_absent(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with Simulator() as sim:
        source = sim.source({"name": "pump"})
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        name = f"bearingd-test-{os.getpid()}"
        systemd.bind(f"\0{name}")
        systemd.settimeout(10)
        told = []
        env = {**os.environ, "NOTIFY_SOCKET": f"@{name}", "WATCHDOG_USEC": "2000000"}
        with Daemon(tmp_path, [source], env=env) as daemon:
            while told.count("WATCHDOG=1") < 16:  # for longer than a hung thread is put up with
                told.append(systemd.recv(4096).decode())
            daemon.process.terminate()
            wait_for(lambda: systemd.recv(4096) == b"STOPPING=1", "the last notice")
            daemon.wait()
    assert told[0] == "READY=1"
    assert any(notice.startswith("STATUS=1 points, 1 degraded") for notice in told)


def test_an_overloaded_daemon_stays_current_and_skips_evenly(tmp_path):
    points = [{"name": f"p{i}", "model": "demo"} for i in range(24)]
    slow = {**os.environ, "BEARINGD_ISA": "portable"}
    with Simulator("--channels", len(points)) as sim:
        with Daemon(tmp_path, [sim.source(*points)], sinks=[], env=slow, workers=1) as daemon:
            daemon.heard.wait("condition", point="p0", seq=8)
    conditions = [daemon.heard.of("condition", point=point["name"]) for point in points]
    shares = [sum(c["classified"] for c in each[3:7]) / 4 for each in conditions]
    if min(shares) == 1:
        pytest.skip("this machine is not overloaded by the test")
    assert max(shares) - min(shares) < 0.15
    for each in conditions:
        assert_unbroken(each)
        assert all(condition["levels"]["rms"] > 0 for condition in each)
    counters = daemon.heard.of("status", point="p0")[-1]["counters"]
    assert counters["samples_lost"] == 0 < counters["windows_skipped"]


def test_a_recording_that_has_ended_does_not_read_as_healthy(tmp_path):
    short = {"plugin": "file", "path": str(simulated_recording(tmp_path / "run.wav", 2)),
             "points": [{"name": "played", "model": "demo"}]}
    with Simulator() as sim, Daemon(tmp_path, [short, sim.source({"name": "live"})]) as daemon:
        ended = daemon.heard.wait("condition", point="played", state="sensor_fault")
        assert "has ended" in ended["reason"]


def test_the_number_of_threads_changes_no_label(tmp_path):
    path = simulated_recording(tmp_path / "run.wav", 1, "--fault", "outer", "--fault-at", "0.5")
    source = {"plugin": "file", "path": str(path), "loop": True,
              "points": [{"name": name, "model": "demo"} for name in "ab"]}

    def daemon(workers):
        (tmp_path / str(workers)).mkdir()
        return Daemon(tmp_path / str(workers), [source], sinks=[], workers=workers)

    def labels(daemon):
        return {(label["point"], label["seq"]): (label["class"], label["confidence"])
                for label in daemon.heard.of("label")}

    with daemon(1) as alone, daemon(6) as helped:
        wait_for(lambda: len(labels(alone).keys() & labels(helped).keys()) > 220, "labels", 60)
    assert_unbroken(helped.heard.of("label", point="a"))
    expected, actual = labels(alone), labels(helped)
    both = expected.keys() & actual.keys()
    assert len({expected[key][0] for key in both}) > 1
    assert [key for key in both if actual[key] != expected[key]] == []


def test_a_slow_reader_does_not_change_a_verdict(tmp_path):
    command = [BIN / "bearingctl", "analyze", simulated_recording(tmp_path / "run.wav", 8),
               "--model", "demo", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as analysis:
        time.sleep(4)
        messages = [json.loads(line) for line in analysis.stdout]
    assert {message["state"] for message in messages if message["type"] != "label"} == {"normal"}
