"""What every program and command does alike."""
import json
import os
import pty
import re
import subprocess

import pytest

from daemon import Daemon
from programs import BIN, ROOT, ctl, ctl_json, run
from simulator import Simulator, simulated_recording

PROGRAMS = ["bearingd", "bearingctl", "bearing-iiosim"]


def commands():
    listing = ctl("--help").stdout.split("Commands")[1].split("Options")[0]
    return re.findall(r"^  (\w+)", listing, re.M)


def test_every_command_has_help_and_examples_that_use_its_own_options():
    manual = (ROOT / "docs/commands.md").read_text()
    for command in commands():
        text = ctl(command, "--help").stdout
        options, examples = text.split("Examples:")
        assert f"bearingctl {command}" in examples and f"`{command}" in manual
        for line in examples.splitlines():
            if line.strip().startswith(f"bearingctl {command}"):
                for option in re.findall(r" (--[\w-]+)", line.split("|")[0]):
                    assert re.search(rf"^  {option}\s", options, re.M), line


@pytest.mark.parametrize("program", PROGRAMS)
def test_version_and_man_page(program):
    assert re.fullmatch(rf"{program} \d+\.\d+\.\d+\n", run(program, "--version").stdout)
    page = subprocess.run(["groff", "-man", "-Tutf8", "-ww", "-P-cbou"], capture_output=True,
                          text=True, input=run(program, "--man-page").stdout, check=True)
    assert page.stderr == "" and "EXIT STATUS" in page.stdout


@pytest.mark.parametrize("words, expected", [("ana", "analyze"), ("shelve --fo", "--for")])
def test_bash_completes(words, expected):
    script = ctl("--bash-completion").stdout + (
        f'COMP_WORDS=(bearingctl {words}); COMP_CWORD={len(words.split())}; _bearingctl; '
        'echo "${COMPREPLY[@]}"')
    assert subprocess.check_output(["bash", "-c", script], text=True).split() == [expected]


@pytest.mark.parametrize("arguments, words", [
    (["analyse", "x"], "nearest is analyze"), (["analyze"], "needs FILE"),
    (["analyze", "x", "--rmp", "5"], "nearest is --rpm"), (["analyze", "x", "--rpm"], "a value"),
    (["analyze", "x", "y"], 'unexpected "y"'), (["shelve", "pump"], "needs --for")])
def test_a_wrong_command_line_exits_with_2(arguments, words):
    assert words in ctl(*arguments, expect=2).stderr


@pytest.mark.parametrize("stored, options", [
    ({"iso_group": "2", "mounting": "flexible"}, "--iso-group 2 --mounting rigid"),
    ({"iso_group": "2"}, "--velocity-limits-mm-s 0.1,0.2,0.3"),
    ({"velocity_limits_mm_s": [10, 20, 30]}, "--iso-group 1"),
    ({"alarm_delay": 1}, "--alarm-delay 5s")])
def test_an_option_comes_before_what_a_capture_stores(tmp_path, stored, options):
    def analysis():
        messages = ctl_json("analyze", recording, "--rpm", 1800, "--bearing", 6205,
                            *options.split())
        return [(each["type"], each.get("state"), each.get("levels")) for each in messages]

    recording = simulated_recording(tmp_path / "pump.wav", 4, "--fault", "outer")
    without_description = analysis()
    (tmp_path / "pump.json").write_text(
        json.dumps({"v": 1, "trigger": "request", "settings": stored}))
    assert analysis() == without_description


def test_colour_is_only_for_a_terminal_and_a_note_cannot_bring_its_own(tmp_path):
    pump = {"name": "pump", "model": "demo", "alarm_delay": 1}
    with Simulator("--fault", "inner") as sim, Daemon(tmp_path, [sim.source(pump)]) as daemon:
        daemon.heard.wait("alarm")
        daemon.ctl("ack", "pump", "--note", "\x1b[2J\x9b2J90°C")
        assert ":  [2J 2J90°C\n" in daemon.ctl("alarms").stdout
        ours, theirs = pty.openpty()
        subprocess.run([BIN / "bearingctl", "status", "--state-dir", daemon.state], stdout=theirs,
                       env={**os.environ, "NO_COLOR": ""}, check=True)
        assert b"\x1b[1;31mfault" in os.read(ours, 4096)
