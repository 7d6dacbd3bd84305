"""Makes the database of a plant that has been watched for a long time, without the wait."""
import sqlite3
import time
from contextlib import closing

from programs import ROOT

SERIES = "WITH RECURSIVE ago(n) AS (SELECT :count - 1 UNION ALL SELECT n - 1 FROM ago WHERE n > 0) "
NOISE = "(1 + random() % 100 / 1500.0)"


def make_history(path, names, days, seconds):
    """`days` of trends and alarms and `seconds` of detail, all of it healthy, ending now."""
    now = int(time.time())
    with closing(sqlite3.connect(path)) as database:
        database.executescript(
            "PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL; PRAGMA synchronous = OFF;"
            "PRAGMA cache_size = -500000; PRAGMA application_id = 0x42726e67;"
            "PRAGMA user_version = 1;" + (ROOT / "plugins/sqlite/schema.sql").read_text())
        database.executemany("INSERT INTO points (name) VALUES (?)", [[name] for name in names])

        def fill(table, count, values, **more):
            database.execute(f"{SERIES} INSERT INTO {table} SELECT {values}"
                             " FROM ago CROSS JOIN points",
                             {"count": count, "now": now, "served": days * 86400, **more})

        for period, count in (3600, days * 24), (60, min(days, 30) * 1440):
            fill("roll_ups", count,
                 ":p, id, (:now / :p - n) * :p, :served - n * :p, :p, 0, 0, 0, 0, 0, 0, NULL,"
                 f" :p, 1772.1 * :p, :p, 0.1 * :p * {NOISE}, 0.13, :p, 1.2 * :p * {NOISE},"
                 " 1.5, 0.5, 3.2, 0.1, 0.3, 0.2, 0.1, 'normal'", p=period)
        fill("condition_seconds", seconds,
             "NULL, :served - n, id, :now - n, 'normal', NULL, NULL, 1772.1,"
             f" 0.1 * {NOISE}, 0.4, 4.1, 3.1, 1.2 * {NOISE}, 'A', 0.1, 0.3, 0.2, 0.1,"
             " 'normal', 1, 1, 'Every level is within its baseline, and no defect lines show.'")
        fill("label_runs", seconds, "NULL, :served - n, id, :now - n, 990, 'normal', 102, 998")
        fill("alarm_events", 2 * days,
             "NULL, id, :now - n * 43200, 'machine', iif(n % 2, 'unacknowledged', 'normal'),"
             " n % 2, 'warning', 'abnormal', NULL, 'the level rose', NULL, NULL, NULL, NULL, NULL")
        database.executescript(f"""
            UPDATE progress SET served_s = {days * 86400},
                                rolled_up_id = (SELECT max(id) FROM condition_seconds);
            INSERT INTO latest_conditions
            SELECT point_id, max(id), 0, NULL, 'g', 1.4, 2.8, 4.5, 'ready', 1, 0.1, 1.2
            FROM condition_seconds WHERE unix_time = {now} GROUP BY point_id""")
    return path
