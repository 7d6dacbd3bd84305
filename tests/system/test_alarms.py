"""Alarms, baselines and captures, through the daemon and its control commands."""
import json
import random
import socket
import time
from pathlib import Path

import numpy
import pytest
import soundfile

from daemon import Daemon
from programs import ctl, ctl_json, wait_for
from simulator import Simulator, simulated_recording

PUMP = {"name": "pump", "rpm": 1800, "bearing": "6205", "alarm_delay": 1}


def replay(path, **point):
    return [{"plugin": "file", "path": str(path), "points": [{**PUMP, **point}]}]


def test_an_acknowledged_alarm_and_its_shelving_survive_a_kill(tmp_path):
    with Simulator("--fault", "outer") as sim, Daemon(tmp_path, [sim.source(PUMP)]) as daemon:
        raised = daemon.heard.wait("alarm", alarm="machine", state="unacknowledged")
        assert raised["fault"] == "outer" and "outer race" in raised["reason"]
        daemon.ctl("ack", "PUMP", "--by", "shift B", "--note", "order 4711")
        daemon.kill()
        daemon.start()
        [alarm] = daemon.ctl_json("alarms")
        assert (alarm["state"], alarm["by"], alarm["note"], alarm["raised"]) == (
            "acknowledged", "shift B", "order 4711", raised["raised"])
        assert "acknowledged" in daemon.ctl("ack", "pump", expect=1).stderr

        daemon.ctl("shelve", "pump", "--for", "4s")
        daemon.kill()
        daemon.start()
        assert daemon.ctl_json("alarms")[0]["state"] == "shelved"
        back = daemon.heard.wait("alarm", lambda event: event["id"] > 3, state="unacknowledged")
        daemon.heard.wait("status", lambda status: status["alarms"] == [
            {key: value for key, value in back.items() if key != "topic"}])
    history = daemon.query("SELECT state FROM alarm_history ORDER BY id")
    assert [row["state"] for row in history] == [
        "unacknowledged", "acknowledged", "shelved", "unacknowledged"]


def test_an_alarm_that_comes_while_shelved_keeps_its_evidence(tmp_path):
    with Simulator() as sim, Daemon(tmp_path, [sim.source(PUMP)]) as daemon:
        daemon.ctl("shelve", "pump", "--for", "1h")
        sim.set(fault="outer")
        hidden = daemon.heard.wait("alarm", state="shelved", active=True)
        daemon.heard.wait("capture", name=hidden["capture"])


def test_a_capture_holds_the_very_samples_and_gives_the_finding_again(tmp_path):
    path = simulated_recording(tmp_path / "run.wav", 40, "--fault", "inner", "--fault-at", 25)
    with Daemon(tmp_path, replay(path, alarm_delay=5, model="demo")) as daemon:
        daemon.wait()
    alarm = json.loads((daemon.state / "alarms.jsonl").read_text().splitlines()[0])
    capture = daemon.state / "captures" / f"{alarm['capture']}.wav"

    saved, rate = soundfile.read(capture, dtype="float32")
    end = round((alarm["offset_s"] + 2) * rate)
    assert numpy.array_equal(saved, soundfile.read(path, dtype="float32")[0][end - 10 * rate:end])
    summary = ctl_json("analyze", capture)[-1]
    assert (summary["state"], summary["fault"]) == ("fault", "inner") == (
        alarm["condition"], alarm["fault"])
    assert summary["levels"]["unit"] == "g" and summary["evidence"]["network"]


def test_a_change_from_the_baseline_shows_again_in_its_capture(tmp_path):
    path = simulated_recording(tmp_path / "run.wav", 60)
    samples, rate = soundfile.read(path)
    samples[45 * rate:] *= 4
    soundfile.write(path, samples, rate, "FLOAT")
    with Daemon(tmp_path, replay(path, baseline=30, alarm_delay=5)) as daemon:
        daemon.wait()
    [capture] = daemon.ctl_json("capture")
    assert capture["condition"]["state"] == "abnormal"
    assert ctl_json("analyze", capture["path"])[-1]["state"] == "abnormal"


def test_captures_stay_within_their_size_but_labelled_ones_stay(tmp_path):
    healthy = simulated_recording(tmp_path / "run.wav", 30)
    captures = {"before": 1, "after": 0, "every": 2, "max_size": "300kB"}
    with Daemon(tmp_path, replay(healthy), captures=captures) as daemon:
        daemon.wait()
        first = daemon.ctl_json("capture")
        assert len(first) == 3
        assert "--fault" in daemon.ctl("label", first[0]["path"], "odd", expect=1).stderr
        daemon.ctl("label", first[0]["path"], "Normal")
        daemon.start()
        daemon.wait()
    later = {capture["name"]: capture["fault"] for capture in daemon.ctl_json("capture")}
    assert len(later) == 3 and later[first[0]["name"]] == "normal"
    assert first[1]["name"] not in later


def test_a_baseline_is_kept_across_restarts_and_reset_by_command(tmp_path):
    def baseline():
        return daemon.ctl_json("baseline")[0]

    healthy = simulated_recording(tmp_path / "run.wav", 40)
    with Simulator() as sim, Daemon(tmp_path, replay(healthy, baseline=30)) as daemon:
        daemon.wait()
        daemon.config["sources"] = [sim.source({**PUMP, "baseline": 30})]
        daemon.start()
        wait_for(lambda: baseline().get("state") == "ready", "the saved baseline", timeout=10)
        daemon.heard.wait("condition", new=True, state="normal", timeout=10)
        for seconds, state in ((0, "off"), (30, "ready")):
            daemon.config["sources"][0]["points"][0]["baseline"] = seconds
            assert daemon.reload()
            wait_for(lambda: baseline()["state"] == state, f"a baseline that is {state}", 10)
        daemon.ctl("baseline", "pump", "--reset")
        daemon.kill()
        daemon.start()
        assert wait_for(lambda: baseline().get("state"), "a condition") == "learning"


@pytest.mark.parametrize("content, words", [("{", "damaged"), ('{"version": 99}', "upgrade")])
def test_an_unusable_baseline_is_kept_and_reported_until_reset(tmp_path, content, words):
    saved = tmp_path / "state/baselines/pump.json"
    saved.parent.mkdir(parents=True)
    saved.write_text(content)
    with Simulator() as sim, Daemon(tmp_path, [sim.source({**PUMP, "baseline": 1})]) as daemon:
        daemon.heard.wait("condition", seq=3)
        assert words in daemon.ctl_json("status")[0]["problems"][0]
        daemon.stop()
        assert not daemon.heard.of("condition", state="normal") and saved.read_text() == content
        daemon.start()
        daemon.ctl("baseline", "pump", "--reset")
        daemon.heard.wait("condition", state="normal")
        daemon.stop()

        backup = saved.read_text()
        saved.write_text(content)
        daemon.start()
        saved.write_text(backup)
        assert daemon.reload()
        assert not daemon.ctl_json("status")[0]["problems"]


def test_an_unusable_baseline_does_not_clear_the_alarm_that_it_raised(tmp_path):
    path = simulated_recording(tmp_path / "run.wav", 80)
    samples, rate = soundfile.read(path)
    soundfile.write(tmp_path / "loud.wav", 2 * samples, rate, "FLOAT")
    samples[60 * rate:] *= 2
    soundfile.write(path, samples, rate, "FLOAT")
    with Daemon(tmp_path, replay(path, baseline=30)) as daemon:
        daemon.wait()
        (daemon.state / "baselines/pump.json").write_text("{")
        daemon.config["sources"] = replay(tmp_path / "loud.wav", baseline=30)
        daemon.start()
        daemon.wait()
    assert daemon.query("SELECT state FROM alarm_history") == [{"state": "unacknowledged"}]


def test_speed_comes_by_command_or_from_a_tachometer(tmp_path):
    points = {"name": "told"}, {"name": "wired", "tachometer": "tachometer"}
    with Simulator("--tachometer", "--rpm", 1500) as sim:
        with Daemon(tmp_path, [sim.source(*points)]) as daemon:
            daemon.heard.wait("condition", lambda c: c["rpm"] == pytest.approx(1500, rel=0.01),
                              point="wired")
            daemon.ctl("speed", "told", 1500)
            daemon.heard.wait("condition", lambda c: c["rpm"] == pytest.approx(1500, rel=0.01),
                              point="told")


def test_bad_requests_are_refused_and_harm_nothing(tmp_path, monkeypatch):
    assert "no daemon" in ctl("status", "--state-dir", tmp_path, expect=3).stderr
    with Simulator() as sim, Daemon(tmp_path, [sim.source(PUMP)]) as daemon:
        assert 'nearest is "pump"' in daemon.ctl("ack", "pmup", expect=1).stderr
        assert "days" in daemon.ctl("shelve", "pump", "--for", "5y", expect=1).stderr
        monkeypatch.chdir(daemon.state)
        assert Path("control.sock").stat().st_mode & 0o777 == 0o660
        with socket.socket(socket.AF_UNIX) as mute:
            mute.connect("control.sock")
            for line in (b"\n", b"[]\n", b'{"command": 1}\n', b'{"command": "ack"}\n', b"\xff\n",
                         b'{"command": "label", "name": "../alarms", "label": "inner"}\n',
                         b"[" * 65536):
                with socket.socket(socket.AF_UNIX) as client:
                    client.connect("control.sock")
                    client.sendall(line)
                    assert json.loads(client.makefile().readline())["error"]
            assert ctl_json("status", "--config", daemon.path)[0]["point"] == "pump"


@pytest.mark.parametrize("kills", [6, pytest.param(200, marks=pytest.mark.slow)])
def test_nothing_published_is_lost_to_kill_9(tmp_path, kills):
    chance = random.Random(1)
    points = [{**PUMP, "model": "demo"}, {"name": "fan", "baseline": 5}]
    captures = {"before": 1, "after": 0, "every": 0.1}
    with Simulator("--fault", "outer", "--faulty-channels", 1) as sim:
        with Daemon(tmp_path, [sim.source(*points)], captures=captures) as daemon:
            daemon.heard.wait("alarm")
            for _ in range(kills):
                daemon.ctl("shelve", "pump", "--for", "1h")
                daemon.ctl("shelve", "pump", "--for", "0")
                daemon.ctl("ack", "pump")
                time.sleep(chance.uniform(0, 2.5))
                daemon.kill()
                assert daemon.query("PRAGMA integrity_check") == [{"integrity_check": "ok"}]
                daemon.start()
                assert daemon.ctl_json("alarms", "pump")[0]["state"] == "acknowledged"
            assert not daemon.ctl_json("status", "fan")[0]["problems"]

    history = {row["id"]: row["state"] for row in daemon.query("SELECT * FROM alarm_history")}
    assert list(history.values()).count("acknowledged") == kills
    assert all(history[event["id"]] == event["state"] for event in daemon.heard.of("alarm"))
    stored = daemon.query("SELECT sum(windows) AS n FROM labels")[0]["n"]
    assert stored >= len(daemon.heard.of("label")) - kills * 103
    saved = daemon.ctl_json("capture")
    assert {event["name"] for event in daemon.heard.of("capture")} <= {c["name"] for c in saved}
    for capture in saved:
        assert soundfile.info(capture["path"]).duration == pytest.approx(capture["seconds"])
