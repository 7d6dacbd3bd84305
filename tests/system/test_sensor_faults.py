"""Sensors that fail in every way the simulator knows, under the real daemon."""
import signal
import time
from datetime import datetime

import pytest
import yaml

from daemon import Daemon
from programs import ctl, wait_for
from simulator import Simulator

RATE_HZ = 20480


def status(daemon, point="pump"):
    return daemon.ctl_json("status", point)[0]


def counters(daemon, point="pump"):
    return status(daemon, point)["counters"]


def wait_until_sound(daemon, point="pump"):
    return daemon.heard.wait("condition", lambda message: message["state"] != "sensor_fault",
                             new=True, point=point)


def seconds_of(message):
    return datetime.fromisoformat(message["time"]).timestamp()


TROUBLES = {
    "unplugged": (lambda sim: sim.stop(), lambda sim: sim.start()),
    "silent": (lambda sim: sim.set(silent=1), lambda sim: sim.set(silent=0)),
    "frozen": (lambda sim: sim.process.send_signal(signal.SIGSTOP),
               lambda sim: sim.process.send_signal(signal.SIGCONT)),
}


def test_after_an_outage_no_label_is_trusted_until_a_second_is(tmp_path):
    with Simulator() as sim:
        with Daemon(tmp_path, [sim.source({"name": "pump", "model": "demo"})]) as daemon:
            daemon.heard.wait("label", label="normal")
            sim.stop()
            fault = daemon.heard.wait("condition", state="sensor_fault")
            sim.start()
            sound = wait_until_sound(daemon)
            daemon.heard.wait("label", new=True, label="normal")
    messages = daemon.heard.messages
    between = messages[messages.index(fault):messages.index(sound)]
    assert {each["label"] for each in between if each["type"] == "label"} == {"unknown"}


def test_lost_sensors_are_reported_counted_and_regained_while_another_goes_on(tmp_path):
    with Simulator() as a, Simulator() as b, Simulator() as c, Simulator() as steady:
        sims = dict(zip(TROUBLES, (a, b, c)))
        sources = [sim.source({"name": name}) for name, sim in {**sims, "pump": steady}.items()]
        with Daemon(tmp_path, sources) as daemon:
            wait_for(lambda: all(counters(daemon, name)["samples"] for name in sims), "samples")
            stopped_s = time.time()
            for name, sim in sims.items():
                TROUBLES[name][0](sim)
            for name in sims:
                fault = daemon.heard.wait("condition", point=name, state="sensor_fault")
                assert seconds_of(fault) - stopped_s < 3
            wait_for(lambda: all(status(daemon, name)["problems"] for name in sims), "the causes")
            outage_s = time.time() - stopped_s
            for name, sim in sims.items():
                TROUBLES[name][1](sim)
            for name in sims:
                wait_for(lambda: status(daemon, name)["state"] != "sensor_fault", "recovery")
                lost_s = counters(daemon, name)["samples_lost"] / RATE_HZ
                assert outage_s - 0.2 < lost_s < time.time() - stopped_s
            assert counters(daemon)["gaps"] == 0
            assert not daemon.heard.of("condition", point="pump", state="sensor_fault")


def test_a_sensor_absent_at_the_start_is_found_by_the_block_that_devices_printed(tmp_path):
    with Simulator("--channels", 1) as sim:
        sources = yaml.safe_load(ctl("devices", sim.uri).stdout)["sources"]
        point = sources[0]["points"][0]["name"]
        sim.stop()
        with Daemon(tmp_path, sources) as daemon:
            daemon.heard.wait("condition", state="sensor_fault")
            assert f"cannot reach {sim.uri}" in status(daemon, point)["problems"][0]
            sim.start()
            wait_until_sound(daemon, point)
            assert status(daemon, point)["problems"] == []
    assert "ERROR" not in daemon.log


def test_only_a_true_loss_is_counted(tmp_path):
    """Each source has its own trouble: the first four lose nothing."""
    with (Simulator() as stalled, Simulator("--device-rate", 16000) as substituted,
          Simulator("--crystal-ppm", 200) as fast, Simulator("--crystal-ppm", -200) as slow,
          Simulator() as overflowed, Simulator() as dropped):
        sources = [stalled.source({"name": "stalled"}),
                   substituted.source({"name": "substituted", "model": "demo"}, rate_hz=RATE_HZ),
                   fast.source({"name": "fast"}), slow.source({"name": "slow"}),
                   overflowed.source({"name": "overflowed"}, kernel_buffers=16),
                   dropped.source({"name": "dropped"})]
        stalled.set(short_reads=1)
        with Daemon(tmp_path, sources) as daemon:
            wait_until_sound(daemon, "dropped")
            stalled.set(stall_s=0.5)
            overflowed.set(stall_s=1)
            dropped.set(drop=5000)
            for name, least in {"overflowed": 0.8 * RATE_HZ, "dropped": 4800}.items():
                assert wait_for(lambda: counters(daemon, name)["samples_lost"], "a loss") > least
            assert counters(daemon, "dropped")["samples_lost"] < 5200
            for name in "stalled", "substituted", "fast", "slow":
                assert counters(daemon, name)["gaps"] == 0
                assert not daemon.heard.of("condition", point=name, state="sensor_fault")
            assert status(daemon, "substituted")["rate_hz"] == 16000
            assert daemon.heard.of("label", point="substituted")


@pytest.mark.slow
@pytest.mark.parametrize("ppm", [200, -200])
def test_times_follow_the_clock_when_the_crystal_does_not(tmp_path, ppm):
    """After two minutes, times that were counted in samples would be 24 ms out."""
    with (Simulator("--crystal-ppm", ppm) as sim,
          Daemon(tmp_path, [sim.source({"name": "pump"})]) as daemon):
        last = daemon.heard.wait("condition", lambda message: message["offset_s"] >= 120, 180)
        started_s = time.time() - time.monotonic() + sim.started_s()
        assert seconds_of(last) == pytest.approx(
            started_s + last["offset_s"] / (1 + ppm * 1e-6), abs=0.004)
        assert counters(daemon)["gaps"] == 0
