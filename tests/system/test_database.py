"""The sqlite sink in the real daemon, while the database and its disk are made to fail."""
import errno
import os
import random
import re
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import closing, contextmanager
from datetime import datetime
from pathlib import Path

import pytest

from daemon import Daemon
from machines import machine, stop_promptly, toggle_shelving, wait_for_problem
from programs import ROOT, run, wait_for
from simulator import Simulator, simulated_recording

NOBODY = 65534


def stored_alarms(daemon):
    return [row["id"] for row in daemon.query("SELECT id FROM alarm_history ORDER BY id")]


def wait_for_recovery(daemon, events):
    """Every alarm is stored, conditions are again, and the status says that all is well."""
    wait_for(lambda: stored_alarms(daemon) == events, "the alarms")
    wait_for(lambda: daemon.query("SELECT * FROM current_condition WHERE NOT stale"), "a condition")
    wait_for(lambda: daemon.ctl_json("status")[0]["health"] == "ok", "health")


def writer(daemon):
    return closing(sqlite3.connect(daemon.state / "bearingd.db", 30, isolation_level=None))


def test_the_views_say_what_was_published(tmp_path):
    source = machine(tmp_path, fault="outer", model="demo", alarm_delay="1s", iso_group="2")
    with Daemon(tmp_path, [source]) as daemon:
        alarm = daemon.heard.wait("alarm")
    conditions = {message["time"][:19]: message for message in daemon.heard.of("condition")}
    rows = [row for row in daemon.query("SELECT * FROM conditions") if row["state"] == "fault"]
    assert rows
    for row in rows:
        sent = min(conditions.values(), key=lambda message: abs(
            datetime.fromisoformat(message["time"]).timestamp() - row["unix_time"]))
        evidence = sent["evidence"]
        expected = sent | sent["levels"] | {
            "label": evidence["network"]["label"], "label_share": evidence["network"]["share"],
            **{f"{name}_score": line and line["score"]
               for name, line in (evidence["defects"] or {}).items()}}
        for column in row.keys() - {"time", "unix_time"}:
            assert row[column] == pytest.approx(expected.get(column)), column
    (row,) = daemon.query("SELECT * FROM active_alarms")
    assert {key: alarm[key] for key in row.keys() - {"time", "unix_time"}}.items() <= row.items()
    windows = {row["label"]: row["n"] for row in
               daemon.query("SELECT label, sum(windows) AS n FROM labels GROUP BY label")}
    labels = daemon.heard.of("label")
    assert sum(windows.values()) == labels[-1]["seq"]
    assert Counter(label["label"] for label in labels) <= Counter(windows)
    (hour,) = daemon.query("SELECT sum(fault_s) AS n FROM trend_hourly WHERE point = 'pump'")
    assert hour["n"] == len(rows)
    assert daemon.query("SELECT min(severity) AS worst FROM trend_hourly") == daemon.query(
        "SELECT min(severity) AS worst FROM conditions")


@pytest.mark.parametrize("ending", ["stop", "kill"])
def test_a_dead_daemon_vouches_for_nothing(tmp_path, ending):
    sources = [machine(tmp_path, "good", model="demo"),
               machine(tmp_path, "bad", fault="outer", model="demo")]

    def states():
        return [tuple(row.values()) for row in daemon.query(
            "SELECT state, last_state, stale FROM current_condition ORDER BY point")]

    with Daemon(tmp_path, sources) as daemon:
        wait_for(lambda: states() == [("fault", "fault", 0), ("normal", "normal", 0)], "both")
        getattr(daemon, ending)()
        wait_for(lambda: states() == [("fault", "fault", 1), ("unknown", "normal", 1)], "staleness",
                 timeout=0 if ending == "stop" else 30)


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root, to read as another user")
def test_another_user_reads_it_running_stopped_and_killed():
    def conditions():
        return int(subprocess.run(
            ["sqlite3", "-readonly", daemon.state / "bearingd.db",
             "SELECT count(*) FROM conditions"], user=NOBODY, group=0, extra_groups=[], cwd="/",
            env={"PATH": os.environ["PATH"]}, capture_output=True, check=True).stdout)

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        folder.chmod(0o755)
        with Daemon(folder, [machine(folder)]) as daemon:
            wait_for(conditions, "a row")
            daemon.stop()
            daemon.ctl("export", "trends")
            before = conditions()
            daemon.start()
            wait_for(lambda: conditions() > before, "more rows")
            daemon.kill()
            assert conditions() > before
        modes = [path.stat().st_mode & 0o777 for path in daemon.state.glob("bearingd.db*")]
        assert modes == [0o640] * 3 and daemon.state.stat().st_mode & 0o777 == 0o750


@pytest.mark.parametrize("kills", [3, pytest.param(200, marks=pytest.mark.slow)])
def test_kill_9_loses_no_alarm_and_at_most_a_second_of_labels(tmp_path, kills):
    chance = random.Random(kills)
    events = []
    with Daemon(tmp_path, [machine(tmp_path, model="demo")]) as daemon:
        for _ in range(kills):
            (before,) = daemon.query("SELECT total(windows) AS n FROM labels")
            daemon.heard.messages.clear()
            daemon.heard.wait("label")
            time.sleep(chance.uniform(0, 1.5))
            events += toggle_shelving(daemon, 1)
            time.sleep(chance.uniform(0, 0.3))
            daemon.kill()
            time.sleep(0.05)
            assert daemon.query("PRAGMA integrity_check") == [{"integrity_check": "ok"}]
            (after,) = daemon.query("SELECT total(windows) AS n FROM labels")
            assert after["n"] - before["n"] >= daemon.heard.of("label")[-1]["seq"] - 102
            daemon.start()
        wait_for(lambda: stored_alarms(daemon) == events, "the alarms")


def test_the_manual_s_backup_is_restored_and_alarms_catch_up(tmp_path):
    (command,) = re.findall("Back it up with `(.*?)`", (ROOT / "docs/database.md").read_text())
    with Daemon(tmp_path, [machine(tmp_path)]) as daemon:
        (first,) = wait_for(lambda: daemon.query("SELECT * FROM conditions LIMIT 1"), "a row")
        subprocess.run(command, shell=True, cwd=daemon.state, check=True)
        events = toggle_shelving(daemon, 1)
        daemon.kill()
        for suffix in "-wal", "-shm":
            (daemon.state / f"bearingd.db{suffix}").unlink()
        (daemon.state / "bearingd.db").write_bytes((daemon.state / "copy.db").read_bytes())
        daemon.start()
        wait_for_recovery(daemon, events)
        assert daemon.query("SELECT * FROM conditions LIMIT 1") == [first]
        assert daemon.query("PRAGMA journal_mode") == [{"journal_mode": "wal"}]


def test_a_lock_delays_rows_and_loses_none(tmp_path):
    with Daemon(tmp_path, [machine(tmp_path, model="demo")]) as daemon:
        with writer(daemon) as other:
            other.execute("BEGIN IMMEDIATE")
            events = toggle_shelving(daemon, 2)
            wait_for_problem(daemon, "database is locked")
        wait_for_recovery(daemon, events)
    (stored,) = daemon.query("SELECT sum(windows) AS n FROM labels")
    assert stored["n"] == daemon.heard.of("label")[-1]["seq"]


def test_it_starts_and_stops_under_a_lock(tmp_path):
    with Daemon(tmp_path, [machine(tmp_path)]) as daemon:
        with writer(daemon) as other:
            other.execute("BEGIN IMMEDIATE")
            events = toggle_shelving(daemon, 1)
            stop_promptly(daemon)
            daemon.start()
        wait_for_recovery(daemon, events)


def fill_the_disk(folder):
    (folder / "state").mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=16m", "none", folder / "state"], check=True)
    with Daemon(folder, [machine(folder, model="demo")]) as daemon:
        with pytest.raises(OSError) as failure:
            (daemon.state / "ballast").write_bytes(bytes(16 << 20))
        assert failure.value.errno == errno.ENOSPC
        wait_for_problem(daemon, "disk is full")
        for request in ("shelve", "pump", "--for", "1h"), ("capture", "pump"):
            assert "not stored yet" in daemon.ctl(*request, expect=1).stderr
        shelved = daemon.heard.wait("alarm", state="shelved")
        daemon.heard.wait("label", new=True)
        (daemon.state / "ballast").unlink()
        wait_for_recovery(daemon, [shelved["id"]])
        assert [capture["trigger"] for capture in daemon.ctl_json("capture")] == ["request"]
    assert daemon.query("PRAGMA integrity_check") == [{"integrity_check": "ok"}]
    (stored,) = daemon.query("SELECT sum(windows) AS n FROM labels")
    assert stored["n"] == daemon.heard.of("label")[-1]["seq"]


def replay_onto_a_small_disk(folder):
    (folder / "state").mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=64m", "none", folder / "state"], check=True)
    path = simulated_recording(folder / "slow.wav", 12, "--device-rate", 2048)
    source = {"plugin": "file", "path": str(path), "loop": True,
              "points": [{"name": name} for name in "abcdefgh"]}
    daemon = Daemon(folder, [source], captures={"every": 0})
    daemon.heard.close()
    with daemon:
        def offset_s():
            return daemon.ctl_json("status")[0]["offset_s"]

        wait_for(lambda: "nearly full" in daemon.log, "the disk to fill", 900)
        size, until_s = (daemon.state / "bearingd.db").stat().st_size, 1.5 * offset_s()
        wait_for(lambda: time.sleep(1) or offset_s() > until_s, "half as much again", 900)
        assert (daemon.state / "bearingd.db").stat().st_size < 1.05 * size
    assert "disk is full" not in daemon.log


@pytest.mark.parametrize("scenario", [
    "fill_the_disk", pytest.param("replay_onto_a_small_disk", marks=pytest.mark.slow)])
def test_on_a_disk_of_its_own(tmp_path, scenario):
    private = ["unshare", "--map-root-user", "--mount"]
    if subprocess.run([*private, "true"], capture_output=True).returncode:
        pytest.skip("needs user and mount namespaces")
    subprocess.run([*private, sys.executable, __file__, scenario, tmp_path], check=True)


@contextmanager
def slowed(daemon, name, call, seconds):
    """Delays one system call of the daemon, on one file."""
    command = ["strace", "-f", "-o/dev/null", f"-p{daemon.process.pid}", f"-P{daemon.state / name}",
               f"-etrace={call}", f"-einject={call}:delay_enter={seconds}s"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as brake:
        try:
            if "attached" not in brake.stderr.readline():
                pytest.skip("needs leave to trace a process")
            yield
        finally:
            brake.terminate()


def test_a_slow_database_holds_up_nothing_else(tmp_path):
    with Daemon(tmp_path, [machine(tmp_path, model="demo")]) as daemon:
        with slowed(daemon, "bearingd.db-wal", "pwrite64", 2):
            wait_for_problem(daemon, "stuck")
            events = toggle_shelving(daemon, 1)
            daemon.heard.wait("label", new=True)
            daemon.config["sinks"].pop()
            assert not daemon.reload()
        daemon.config["sinks"].append({"plugin": "sqlite"})
        assert daemon.reload()
        wait_for_recovery(daemon, events)


def test_a_stuck_journal_hides_no_alarm(tmp_path):
    with Simulator() as sim:
        source = sim.source({"name": "pump", "rpm": 1800, "bearing": "6205", "alarm_delay": 1})
        with Daemon(tmp_path, [source]) as daemon:
            with slowed(daemon, "alarms.jsonl", "fdatasync", 600):
                sim.set(fault="outer")
                raised = daemon.heard.wait("alarm", fault="outer")
                assert wait_for_problem(daemon, "too slow")["alarms"][0]["id"] == raised["id"]
                assert "not stored yet" in daemon.ctl("ack", "pump", expect=1).stderr
                acknowledged = daemon.heard.wait("alarm", state="acknowledged")
            wait_for_recovery(daemon, [raised["id"], acknowledged["id"]])
            daemon.kill()
            daemon.start()
            assert daemon.ctl_json("alarms")[0]["state"] == "acknowledged"


@pytest.mark.parametrize("first_bad_byte", [0, 8192], ids=["header", "tables"])
def test_a_corrupt_file_is_set_aside_and_alarms_are_stored_anew(tmp_path, first_bad_byte):
    with Daemon(tmp_path, [machine(tmp_path)]) as daemon:
        events = toggle_shelving(daemon, 2)
        daemon.stop()
        path = daemon.state / "bearingd.db"
        whole = path.read_bytes()
        damaged = whole[:first_bad_byte] + b"\xa5" * 12288 + whole[first_bad_byte + 12288:]
        path.write_bytes(damaged)
        daemon.start()
        wait_for_problem(daemon, "set aside")
        wait_for(lambda: daemon.heard.wait("condition", new=True)
                 and stored_alarms(daemon) == events, "the alarms")
    (aside,) = daemon.state.glob("bearingd.db.corrupt-*Z")
    assert aside.read_bytes() == damaged


@pytest.mark.parametrize("change, words", [("user_version = 2", "from a newer bearingd"),
                                           ("application_id = 7", "another program's")])
def test_a_file_that_is_not_ours_is_refused_untouched(tmp_path, change, words):
    with Daemon(tmp_path, [machine(tmp_path, live=False)]) as daemon:
        daemon.wait()
    with writer(daemon) as other:
        other.execute(f"PRAGMA {change}")
    path = daemon.state / "bearingd.db"
    before = path.read_bytes()
    assert words in run("bearingd", "--config", daemon.path, expect=1).stderr
    assert words in daemon.ctl("export", "alarms", expect=1).stderr
    assert words in run("bearingctl", "dashboard", "--database", path, expect=1).stderr
    assert path.read_bytes() == before


if __name__ == "__main__":
    globals()[sys.argv[1]](Path(sys.argv[2]))
