"""bearingctl export."""
import csv
import io
import json
import os
import re

import pytest
import soundfile

from daemon import Daemon
from history import make_history
from machines import machine
from programs import ctl, ctl_json
from simulator import simulated_recording

NOTES = ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =1", "a;=1+1", 'said "no", twice; Zoë']


def rows_of(text):
    return list(csv.DictReader(io.StringIO(text)))


def test_trends_are_the_hourly_view(tmp_path):
    make_history(tmp_path / "bearingd.db", ["fan", "pump"], days=3, seconds=1)
    where = ["--state-dir", tmp_path]
    rows = rows_of(ctl("export", "trends", *where).stdout)
    objects = ctl_json("export", "trends", *where)
    assert [row["point"] for row in rows] == ["fan"] * 72 + ["pump"] * 72
    assert [float(row["rms"]) for row in rows] == pytest.approx([each["rms"] for each in objects])
    out = tmp_path / "pump.csv"
    ctl("export", "trends", *where, "--point", "pump", "--since", "1d", "--out", out)
    assert rows_of(out.read_text()) == rows[-24:]
    assert "Pump" in ctl("export", "trends", *where, "--point", "Pump", expect=1).stderr
    assert "No space" in ctl("export", "trends", *where, "--out", "/dev/full", expect=1).stderr
    assert "captures, trends or alarms" in ctl("export", "trend", *where, expect=2).stderr


def test_an_export_replaces_an_older_one_but_not_the_database(tmp_path):
    database = make_history(tmp_path / "bearingd.db", ["pump"], days=1, seconds=1)
    before = database.read_bytes()
    command = ["export", "trends", "--state-dir", tmp_path, "--out"]
    assert "not replaced" in ctl(*command, database, expect=1).stderr
    assert database.read_bytes() == before
    (journal := tmp_path / "alarms.jsonl").write_text("{}\n")
    assert "not replaced" in ctl(*command, journal, expect=1).stderr
    assert journal.read_text() == "{}\n"
    for _ in range(2):
        ctl(*command, tmp_path / "trends.csv")
    assert ctl(*command, "/dev/stdout").stdout == (tmp_path / "trends.csv").read_text()


def test_the_healthy_start_of_an_alarm_s_capture_is_not_exported_as_the_fault(tmp_path):
    path = simulated_recording(tmp_path / "pump.wav", 20, "--fault", "outer", "--fault-at", 8.5)
    point = {"name": "pump", "rpm": 1800, "bearing": "6205"}
    with Daemon(tmp_path, [{"plugin": "file", "path": str(path), "points": [point]}]) as daemon:
        daemon.wait()
    (description,) = (daemon.state / "captures").glob("*.json")

    def exported_start_s(label):
        daemon.ctl("label", description.stem, label)
        return float(rows_of(daemon.ctl("export", "captures").stdout)[0]["start_s"])

    whole, captured = (soundfile.read(each)[0] for each in (path, description.with_suffix(".wav")))
    capture_at_s = whole.tobytes().index(captured[:100].tobytes()) / whole.itemsize / 20480
    assert capture_at_s < 8.5 <= capture_at_s + exported_start_s("outer") <= 11
    assert exported_start_s("normal") == 0

    fields = json.loads(description.read_text())
    del fields["onset_s"]  # which the format does not require
    description.write_text(json.dumps(fields))
    assert exported_start_s("outer") == 0


def test_notes_stay_text_and_labelled_captures_travel(tmp_path):
    with Daemon(tmp_path, [machine(tmp_path, "pump", "fan (2)")]) as daemon:
        daemon.heard.wait("condition")
        for note in NOTES:
            daemon.ctl("shelve", "pump", "--for", "1h", f"--note={note}")
        names = [daemon.ctl_json("capture", point)[0]["name"] for point in ("pump", "fan (2)")]
    text = daemon.ctl("export", "alarms").stdout
    assert [row["note"].replace("'", "") for row in rows_of(text)] == NOTES
    assert not re.search(r'[,;][" ]*[-=+@]', text)
    assert [each["note"] for each in daemon.ctl_json("export", "alarms")] == NOTES

    manifest = tmp_path / "site" / "manifest.csv"
    refusal = daemon.ctl("export", "captures", "--out", manifest, expect=1).stderr
    assert "no labelled capture" in refusal and not manifest.exists()
    daemon.ctl("label", names[1], "spalled, badly", "--fault", "inner")
    daemon.ctl("export", "captures", "--out", manifest)
    (row,) = rows_of(manifest.read_text())
    assert (row["point"], row["label"], row["fault"]) == ("fan (2)", "spalled, badly", "inner")
    original = daemon.state / "captures" / f"{names[1]}.wav"
    assert (manifest.parent / row["file"]).read_bytes() == original.read_bytes()
    (printed,) = rows_of(daemon.ctl("export", "captures").stdout)
    assert os.path.samefile(printed["file"], original)
