"""Measures what 64 points cost the sinks, and how fast the dashboard is on a year of their history.

Run it with Debian's python3 after a build. It takes two minutes, and 1 GB in the temporary folder.
"""
import sqlite3
import statistics
import tempfile
import threading
import time
from contextlib import closing
from pathlib import Path

from broker import Broker
from browser import Browser, Dashboard
from daemon import Daemon
from history import make_history
from machines import machine
from test_zmq import connect, subscription

NAMES = [f"pump-{number}" for number in range(64)]
KEYS = {"model": "demo", "iso_group": "2", "baseline": "30s"}
LOAD_S = 30
REQUESTS = ["api/plant", "api/day", "api/history", "api/history?point=pump-3", "metrics",
            "api/captures?point=pump-3",
            *(f"api/trend?point=pump-3&seconds={span}" for span in (900, 86400, 31536000))]
QUERIES = ["SELECT * FROM current_condition", "SELECT * FROM current_status",
           "SELECT * FROM active_alarms", "SELECT * FROM alarm_history ORDER BY id DESC LIMIT 100",
           "SELECT * FROM trend_hourly WHERE point = 'pump-3'",
           "SELECT * FROM trend_hourly WHERE unix_time > unixepoch() - 86400",
           *(f"SELECT * FROM {view} WHERE point = 'pump-3' AND unix_time > unixepoch() - 900"
             for view in ("labels", "conditions"))]
# Milliseconds from the start of the navigation until the page has so many of an element.
SHOWN = """const [selector, count, done] = arguments;
           const look = () => document.querySelectorAll(selector).length >= count
             ? done(performance.now()) : requestAnimationFrame(look);
           look();"""


def median_ms(action):
    def once():
        begun = time.perf_counter()
        action()
        return 1000 * (time.perf_counter() - begun)
    return statistics.median(once() for _ in range(9))


def report_bytes(folder):
    seconds = 900
    with Daemon(folder, [machine(folder, seconds=seconds, live=False, **KEYS)]) as daemon:
        daemon.wait(600)
    for table in "condition_seconds", "label_runs":
        (row,) = daemon.query("SELECT sum(pgsize) AS n FROM dbstat WHERE name LIKE ?", f"{table}%")
        print(f"{row['n'] / seconds * 86400 / 1e6:8.1f} MB a point and day in {table}")


def discard_messages(daemon):
    with connect(daemon, buffer_bytes=1 << 20) as subscriber:
        subscriber.sendall(subscription(b""))
        while subscriber.recv(1 << 20):
            pass


def report_load(daemon):
    def usage():
        tasks = Path(f"/proc/{daemon.process.pid}/task").iterdir()
        return {task.name: ((task / "comm").read_text().strip(),
                            int((task / "schedstat").read_text().split()[0]),
                            int((task / "io").read_text().split()[11])) for task in tasks}

    def windows():
        return sum(status["counters"]["windows"] for status in daemon.ctl_json("status"))

    before, first = usage(), windows()
    time.sleep(LOAD_S)
    after, last = usage(), windows()
    print(f"{(last - first) / LOAD_S:8.0f} labels a second")
    sinks = iter(sink["plugin"] for sink in daemon.config["sinks"])
    for task, (name, nanoseconds, written) in after.items():
        if name == "sink" or name.startswith("ZMQbg/IO"):
            print(f"{(nanoseconds - before[task][1]) / LOAD_S / 1e7:8.2f}% of a core and "
                  f"{(written - before[task][2]) / LOAD_S / 1e3:.0f} kB/s to the disk: "
                  f"{next(sinks) if name == 'sink' else name}")


def report_dashboard(daemon):
    def fetch(query):  # as plain tuples: making dictionaries would take longer than the query
        with closing(sqlite3.connect(f"file:{daemon.state}/bearingd.db?mode=ro", uri=True)) as db:
            assert db.execute(query).fetchall() or "active_alarms" in query

    for query in QUERIES:
        print(f"{median_ms(lambda: fetch(query)):8.1f} ms {query}")
    daemon.ctl("capture", "pump-3")
    with Dashboard(daemon.state) as dashboard, Browser() as browser:
        for request in REQUESTS:
            assert dashboard.fetch(f"/{request}")[0] == 200
            print(f"{median_ms(lambda: dashboard.fetch(f'/{request}')):8.1f} ms {request}")
        for page, selector, count in (("#/", "tbody tr", 64), ("#/alarms", "tbody tr", 100),
                                      ("#/point?name=pump-3", ".plot:has(canvas)", 6)):
            times = []
            for _ in range(5):
                browser.get("about:blank")
                browser.get(dashboard.url + page)
                times.append(browser.execute_async_script(SHOWN, selector, count))
            print(f"{statistics.median(times):8.0f} ms to show {page}")


def main(folder):
    (folder / "alone").mkdir()
    report_bytes(folder / "alone")
    (folder / "state").mkdir()
    make_history(folder / "state/bearingd.db", NAMES, days=365, seconds=3600)
    with Broker(folder) as broker:
        sinks = [{"plugin": "sqlite"}, broker.sink()]
        daemon = Daemon(folder, [machine(folder, *NAMES, **KEYS)], sinks)
        daemon.heard.close()  # decoding every label in Python would load the machine
        with daemon:
            threading.Thread(target=discard_messages, args=[daemon], daemon=True).start()
            report_load(daemon)
            report_dashboard(daemon)
    (row,) = daemon.query("SELECT sum(pgsize) / (SELECT count(*) FROM roll_ups) AS n"
                          " FROM dbstat WHERE name IN ('roll_ups', 'roll_ups_by_age')")
    for view, rows in ("trend_minutely", 1440), ("trend_hourly", 24):
        print(f"{row['n'] * rows / 1e3:8.1f} kB a point and day in {view}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        main(Path(name))
