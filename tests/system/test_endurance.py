"""A stepped clock, and long runs."""
import os
import random
import time
from datetime import datetime
from pathlib import Path

import pytest

from daemon import Daemon
from programs import BUILD, wait_for
from simulator import Simulator, simulated_recording

POINT = {"rpm": 1800, "bearing": "6205"}


def usage(daemon):
    """Resident MB, and open descriptors."""
    process = Path(f"/proc/{daemon.process.pid}")
    pages = int((process / "statm").read_text().split()[1])
    return pages * os.sysconf("SC_PAGE_SIZE") / 1e6, len(list((process / "fd").iterdir()))


def disk_mb(daemon):
    return sum(path.stat().st_size for path in daemon.state.rglob("*") if path.is_file()) / 1e6


def test_a_stepped_clock_moves_the_times_and_makes_no_gap(tmp_path):
    if "BEARINGD_SANITIZE:STRING=\n" not in (BUILD / "CMakeCache.txt").read_text():
        pytest.skip("libfaketime and the sanitizers both replace the clock's functions")
    step = tmp_path / "step"
    step.write_text("+0")
    env = {**os.environ, "LD_PRELOAD": str(next(Path("/usr/lib").glob("*/faketime/*MT.so.1"))),
           "FAKETIME_TIMESTAMP_FILE": str(step), "FAKETIME_CACHE_DURATION": "1",
           "FAKETIME_DONT_FAKE_MONOTONIC": "1"}
    with Simulator() as sim, Daemon(tmp_path, [sim.source({"name": "a"})], env=env) as daemon:
        for days in (0, 4000, -400, 0):
            step.write_text(f"{days:+}d")
            daemon.heard.wait("condition", lambda condition: abs(
                datetime.fromisoformat(condition["time"]).timestamp() - time.time() - days * 86400
            ) < 3, new=True)
    conditions = daemon.heard.of("condition")
    assert [each["offset_s"] for each in conditions] == list(range(1, len(conditions) + 1))
    assert daemon.heard.of("status")[-1]["counters"]["gaps"] == 0
    assert len(daemon.query("SELECT * FROM conditions")) == len(conditions)


@pytest.mark.slow
def test_three_days_at_full_speed(tmp_path):
    source = {"plugin": "file", "path": str(simulated_recording(tmp_path / "run.wav", 60)),
              "loop": True, "points": [{"name": "a", "model": "demo", **POINT}]}
    daemon = Daemon(tmp_path, [source], sinks=[{"plugin": "sqlite", "max_size": "50MB"}])
    daemon.heard.close()
    with daemon:
        usages = []
        for hours in range(6, 73, 6):
            while (status := daemon.ctl_json("status")[0])["offset_s"] < hours * 3600:
                time.sleep(2)
            usages.append(usage(daemon))
            print(f"{hours} h: {usages[-1]} and {disk_mb(daemon):.0f} MB on disk")
            assert disk_mb(daemon) < 100
    counters = status["counters"]
    assert counters["samples"] == round(status["offset_s"] * 20480) > 2**32
    assert counters["windows"] == (counters["samples"] - 400) // 200 + 1
    assert counters["windows_skipped"] == counters["messages_dropped"] == 0
    assert status["condition"]["evidence"]["baseline"]["state"] == "ready"
    assert not daemon.query("SELECT * FROM alarm_history")
    assert usages[-1][0] < usages[3][0] + 3 and usages[-1][1] <= usages[3][1] + 1


@pytest.mark.slow
def test_half_an_hour_of_32_points_with_random_faults(tmp_path):
    chance = random.Random(1)
    troubles = [({"flat": 1}, {"flat": 0}), ({"silent": 1}, {"silent": 0}), ({"stall_s": 3}, {}),
                ({"short_reads": 1}, {"short_reads": 0}), ({"drop": 5000}, {}),
                ({"fault": "inner"}, {"fault": "normal"}), None]
    with Simulator("--channels", 16) as troubled, Simulator("--channels", 16) as calm:
        sources = [sim.source(*({"name": f"{name}{i}", "model": "demo", **POINT}
                                for i in range(16)))
                   for name, sim in (("troubled", troubled), ("calm", calm))]
        daemon = Daemon(tmp_path, sources, captures={"max_size": "100MB"})
        daemon.heard.close()
        with daemon:
            usages = []
            for until_s in [time.monotonic() + 180 * step for step in range(1, 11)]:
                while time.monotonic() < until_s:
                    if trouble := chance.choice(troubles):
                        troubled.set(**trouble[0])
                        time.sleep(chance.uniform(1, 8))
                        troubled.set(**trouble[1])
                    else:
                        troubled.stop()
                        assert daemon.reload()
                        troubled.start()
                    wait_for(lambda: daemon.ctl_json("status", "troubled0")[0]["state"] == "normal",
                             "recovery", timeout=60)
                    time.sleep(chance.uniform(1, 8))
                usages.append(usage(daemon))
                print(f"{usages[-1]} and {disk_mb(daemon):.0f} MB on disk")
            [unharmed] = daemon.ctl_json("status", "calm0")
    assert unharmed["counters"]["samples_lost"] == unharmed["counters"]["messages_dropped"] == 0
    assert not daemon.query("SELECT * FROM alarm_history WHERE point LIKE 'calm%'")
    assert disk_mb(daemon) < 200
    assert usages[-1][0] < max(usages[:5])[0] + 10
    assert usages[-1][1] <= max(descriptors for _, descriptors in usages[:5]) + 2
