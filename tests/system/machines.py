"""Simulated machines as the sources of a daemon whose sinks are under test."""
import uuid
from pathlib import Path

from programs import BUILD, wait_for
from simulator import simulated_recording

# A sanitizer holds freed memory back, and slows everything down.
SANITIZED = "BEARINGD_SANITIZE:STRING=\n" not in (BUILD / "CMakeCache.txt").read_text()


def machine(folder, *names, fault="normal", seconds=12, live=True, **keys):
    """A recording that each named point plays: in real time and for ever, or once at full speed."""
    path = folder / f"{fault}-{seconds}.wav"
    if not path.exists():
        simulated_recording(path, seconds, "--fault", fault)
    return {"plugin": "file", "path": str(path), "real_time": live, "loop": live,
            "points": [{"name": name, "rpm": 1800, "bearing": "6205", **keys}
                       for name in names or ["pump"]]}


def toggle_shelving(daemon, times):
    """Makes alarm events at will, whatever the machine does, and returns their numbers."""
    note = uuid.uuid4().hex
    wait_for(lambda: daemon.heard.messages, "the subscriber to join")
    for _ in range(times):
        daemon.ctl("shelve", "pump", "--for", "1h", "--note", note)
        daemon.ctl("shelve", "pump", "--for", "0", "--note", note)
    wait_for(lambda: len(daemon.heard.of("alarm", note=note)) == 2 * times, "the alarm events")
    return [alarm["id"] for alarm in daemon.heard.of("alarm", note=note)]


def wait_for_problem(daemon, words):
    return daemon.heard.wait("status", lambda status: words in " ".join(status["problems"]))


def resident_mb(daemon):
    fields = Path(f"/proc/{daemon.process.pid}/status").read_text().split()
    return int(fields[fields.index("VmRSS:") + 1]) / 1000


def stop_promptly(daemon):
    """The exit must not wait for a peer that would never answer."""
    daemon.process.terminate()
    daemon.wait(timeout=20 if SANITIZED else 2)
