"""A recording streams through libiio and leaves as labels on ZeroMQ and in SQLite."""
import collections
import re
import subprocess
from datetime import datetime

import numpy
import pytest
import scipy.io
import scipy.signal
import soundfile

from daemon import Daemon
from programs import ROOT, ctl, ctl_json
from simulator import Simulator, simulated_recording

# The shipped model learned from the first 80% of each record; these are the rest, at 1 hp.
RECORDS = {"normal": ("98", 48000), "inner_007": ("106", 12000), "ball_014": ("186", 12000),
           "outer_021": ("235", 12000), "inner_021": ("210", 12000)}


def held_out(data, label):
    number, rate = RECORDS[label]
    samples = scipy.io.loadmat(data / "cwru" / f"{number}.mat")[f"X{number:0>3}_DE_time"].ravel()
    samples = samples[len(samples) * 4 // 5:]
    return scipy.signal.resample_poly(samples, 12000, rate)


@pytest.mark.parametrize("device_rate", [12000, 16000, 20480])
def test_a_real_recording_is_labelled_live(tmp_path, data, device_rate):
    parts = {label: held_out(data, label) for label in RECORDS}
    ends = numpy.cumsum([len(part) for part in parts.values()]) / 12000
    soundfile.write(tmp_path / "rig.wav", numpy.concatenate(list(parts.values())), 12000, "FLOAT")
    point = {"name": "test-rig-de", "channel": "accel_x", "model": "cwru", "rpm": 1772}
    with Simulator("--play", tmp_path / "rig.wav", "--unit", "g", "--loop",
                   "--device-rate", device_rate) as sim:
        with Daemon(tmp_path, [sim.source(point, rate_hz=device_rate)]) as daemon:
            daemon.heard.wait("label", lambda label: label["offset_s"] > ends[-1])
    labels = daemon.heard.of("label")

    assert {label["topic"] for label in labels} == {"label/test-rig-de"}
    assert [each["seq"] for each in labels] == list(range(labels[0]["seq"], labels[-1]["seq"] + 1))
    assert sum(2 <= label["offset_s"] - 0.001 < 8 for label in labels) == 6 * 60
    times = [datetime.fromisoformat(label["time"]).timestamp() for label in (labels[0], labels[-1])]
    assert (len(labels) - 1) / (times[1] - times[0]) == pytest.approx(60, rel=0.03)

    right = []
    for label in labels:
        first, last = numpy.searchsorted(ends, [label["offset_s"] - 0.034, label["offset_s"]])
        if first == last < len(ends):
            right.append(label["class"] == list(parts)[first])
    assert len(right) > 450 and numpy.mean(right) >= 0.99

    rows = daemon.query("SELECT label, sum(windows) AS n FROM labels WHERE point = ? GROUP BY 1",
                        "test-rig-de")
    stored = collections.Counter({row["label"]: row["n"] for row in rows})
    # A subscriber misses what is sent before it has joined, and `seq` says how much that was.
    heard = collections.Counter(label["label"] for label in labels)
    assert not heard - stored and (stored - heard).total() == labels[0]["seq"] - 1


def test_points_are_judged_apart(tmp_path):
    points = [{"name": f"p{i}", "model": "demo"} for i in range(3)]
    with Simulator("--fault", "inner", "--faulty-channels", 1) as sim:
        with Daemon(tmp_path, [sim.source(*points)]) as daemon:
            daemon.heard.wait("condition", point="p0", state="fault", fault="inner")
            daemon.heard.wait("condition", point="p1", state="normal")
            daemon.heard.wait("condition", point="p2", state="normal")
    assert not daemon.heard.of("condition", point="p0", state="normal")
    assert daemon.heard.of("status", point="p1")[-1]["health"] == "down"


def test_a_live_label_does_not_wait_for_the_diagnosis(tmp_path):
    with Simulator() as sim:
        source = sim.source({"name": "pump", "model": "demo"}, buffer_samples=200)
        with Daemon(tmp_path, [source]) as daemon:
            daemon.heard.wait("condition", offset_s=3)
    order = [(each["type"], round(each["offset_s"] * 20480)) for each in daemon.heard.messages
             if each["type"] in ("label", "condition")]
    at = order.index(("label", 40800))
    assert order[at + 1:at + 4] == [("label", 41000), ("condition", 40960), ("label", 41200)]


def test_a_replay_gives_the_same_messages_as_analyze(tmp_path):
    path = simulated_recording(tmp_path / "pump.wav", 12, "--fault", "outer", "--fault-at", 3)
    printed = ctl_json("analyze", path, "--model", "demo", "--rpm", 1800, "--bearing", 6205)
    point = {"name": "pump", "model": "demo", "rpm": 1800, "bearing": "6205", "baseline": 0}
    with Daemon(tmp_path, [{"plugin": "file", "path": str(path), "points": [point]}]) as daemon:
        daemon.wait()

    assert printed[-1]["type"] == "summary"
    assert (printed[-1]["state"], printed[-1]["fault"]) == ("fault", "outer")
    assert [message["state"] for message in printed if message["type"] == "condition"] == [
        row["state"] for row in daemon.query("SELECT state FROM conditions ORDER BY time")]
    labels = [message for message in printed if message["type"] == "label"]
    assert len(labels) == (12 * 20480 - 400) // 200 + 1
    assert len(labels) == daemon.query("SELECT sum(windows) AS n FROM labels")[0]["n"]
    assert labels[0]["offset_s"] == pytest.approx(400 / 20480, abs=1e-6)


@pytest.mark.parametrize("value", [0.0, 1.5, numpy.nan, numpy.inf])
@pytest.mark.parametrize("rate", [20480, 16000])
def test_a_flat_or_undefined_signal_gets_no_label(tmp_path, value, rate):
    soundfile.write(tmp_path / "dead.wav", numpy.full(3 * rate, value), rate, "FLOAT")
    printed = ctl_json("analyze", tmp_path / "dead.wav", "--model", "demo")
    assert not [message for message in printed if message["type"] == "label"]
    assert printed[-1]["state"] == "sensor_fault"


@pytest.mark.parametrize("rate", [20480, 16000])
def test_labels_stop_where_the_signal_goes_flat_and_return_after_it(tmp_path, rate):
    path = simulated_recording(tmp_path / "pump.wav", 3, "--device-rate", rate)
    samples, _ = soundfile.read(path)
    samples[rate:2 * rate] = 0.25
    samples[rate // 2] = numpy.nan
    soundfile.write(path, samples, rate, "FLOAT")
    ends = [message["offset_s"] for message in ctl_json("analyze", path, "--model", "demo")
            if message["type"] == "label"]
    assert not [end for end in ends if 0.5 < end < 0.519 or 1.02 < end < 2]
    assert len([end for end in ends if end > 2.1]) > 85


@pytest.mark.parametrize("model", sorted(path.stem for path in ROOT.glob("etc/models/*")))
def test_no_shipped_model_fits_white_noise(tmp_path, model):
    noise = numpy.random.default_rng(1).normal(0, 0.05, 5 * 20480)
    soundfile.write(tmp_path / "noise.wav", noise, 20480, "FLOAT")
    messages = ctl_json("analyze", tmp_path / "noise.wav", "--model", model)
    labels = [message["label"] for message in messages if message["type"] == "label"]
    assert labels.count("unknown") >= 0.99 * len(labels) > 0


def test_analyze_says_what_is_wrong_with_its_input(tmp_path):
    path = simulated_recording(tmp_path / "pump.wav", 1)
    model = (ROOT / "etc/models/demo.safetensors").read_bytes()
    (tmp_path / "cut.safetensors").write_bytes(model[:len(model) // 2])
    soundfile.write(tmp_path / "blip.wav", numpy.arange(100) / 100, 20480)
    for arguments, words in [([tmp_path / "absent.wav"], "absent.wav"),
                             ([tmp_path / "blip.wav"], "too short"),
                             ([path, "--model", tmp_path / "cut.safetensors"], "cut.safetensors"),
                             ([path, "--model", "dmeo"], "dmeo"),
                             ([path, "--bearing", "9999", "--rpm", 1800], "9999")]:
        done = ctl("analyze", *arguments, "--json", expect=1)
        assert words in done.stderr and "summary" not in done.stdout


def test_the_demo_shows_a_fault_and_ends_by_itself(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    shown = subprocess.run([ROOT / "tools/demo"], capture_output=True, text=True, timeout=120,
                           check=True).stdout
    assert re.search(r"demo-pump: normal.*fault \(outer\).*machine alarm", shown, re.S)
    assert re.search(r"demo-pump +outer +\d{3,}", shown)
    suggested = re.search(r"bearingctl analyze (\S+)", shown)[1]
    assert ctl_json("analyze", suggested)[-1]["fault"] == "outer"
