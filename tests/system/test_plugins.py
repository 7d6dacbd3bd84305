"""The manual's plugin, and plugins that the host must refuse."""
import json
import re
import subprocess

import pytest

from daemon import Daemon
from programs import ROOT, run
from simulator import simulated_recording

EXAMPLE = re.search(r"```c\n(.*?)```", (ROOT / "docs/plugins.md").read_text(), re.S)[1]


def daemon_with(folder, code):
    subprocess.run(["cc", "-shared", "-fPIC", "-Wall", "-Werror", f"-I{ROOT}/daemon/include", "-xc",
                    "-", "-o", folder / "logbook.so"], input=code, text=True, check=True)
    recording = simulated_recording(folder / "run.wav", 8, "--fault", "inner")
    source = {"plugin": "file", "path": str(recording), "points": [{"name": "a", "model": "demo"}]}
    return Daemon(folder, [source], sinks=[{"plugin": "./logbook.so", "path": "alarms.log"}])


def test_the_manuals_sink_logs_an_alarm(tmp_path):
    with daemon_with(tmp_path, EXAMPLE) as daemon:
        daemon.wait()
    assert json.loads((tmp_path / "alarms.log").read_text())["fault"] == "inner"


@pytest.mark.parametrize("code, words", [
    (EXAMPLE.replace(".abi = BD_PLUGIN_ABI", ".abi = 99"), "interface 99"),
    (EXAMPLE.replace(".destroy = free,", ""), "lacks an operation"),
    ("int other;", "not a bearingd plugin")], ids=["version", "incomplete", "foreign"])
def test_an_unfit_plugin_is_refused(tmp_path, code, words):
    daemon = daemon_with(tmp_path, code)
    daemon.heard.close()
    daemon.write_config()
    assert words in run("bearingd", "--config", daemon.path, "--check", expect=1).stderr
