"""The programs, queries and columns that the manual gives to other systems."""
import re
import subprocess
import sys
import time

from daemon import Daemon
from machines import machine, toggle_shelving
from programs import ROOT, wait_for


def examples(language):
    text = (ROOT / "docs/integration.md").read_text()
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.S | re.M)


def first_line(*command):
    with subprocess.Popen(["timeout", "60", *command], stdout=subprocess.PIPE, text=True) as child:
        line = child.stdout.readline()
        child.terminate()
    return line


def test_the_manual_s_table_puts_a_stopped_faulty_machine_first(tmp_path):
    sources = [machine(tmp_path, "fan"), machine(tmp_path, "pump", fault="outer", alarm_delay="1s")]
    with Daemon(tmp_path, sources) as daemon:
        daemon.heard.wait("alarm", fault="outer")
        daemon.ctl("speed", "pump", 0)
        daemon.heard.wait("condition", state="stopped")
    first, second = daemon.query(examples("sql")[1])
    assert (first["point"], first["alarm"], second["alarm"]) == ("pump", "warning: outer", None)


def test_the_manual_s_examples_run(tmp_path):
    (tmp_path / "subscriber.c").write_text(*examples("c"))
    subprocess.run(["cc", "-Wall", "-Werror", "subscriber.c", "-lzmq", "-ljansson"], cwd=tmp_path,
                   check=True)
    with Daemon(tmp_path, [machine(tmp_path, model="demo")]) as daemon:
        toggle_shelving(daemon, 1)
        for program in [tmp_path / "a.out"], [sys.executable, "-c", *examples("python")]:
            assert re.match(r"pump (normal|unknown) \w", first_line(*program, daemon.endpoint))
        wait_for(lambda: daemon.query("SELECT * FROM trend_minutely"), "a trend")

    now_ms = round(time.time() * 1000)
    assert len(examples("sql")) == 5
    for query in examples("sql"):
        for variable, value in (("${point:sqlstring}", "'pump'"), ("$__from", now_ms - 3600000),
                                ("$__to", now_ms + 1000)):
            query = query.replace(variable, str(value))
        assert daemon.query(query), query

    page = (ROOT / "docs/database.md").read_text()
    for view in daemon.query("SELECT name FROM sqlite_schema WHERE type = 'view'"):
        for column in daemon.query(f"PRAGMA table_info({view['name']})"):
            assert f"`{column['name']}`" in page, (view, column)
