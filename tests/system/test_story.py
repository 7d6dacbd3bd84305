"""An engineer's day, from a failing bearing to a model of the site's own, by public commands."""
import pytest

from broker import Broker
from browser import Browser, Dashboard
from daemon import Daemon
from machines import machine
from programs import ctl, ctl_json, run, wait_for
from simulator import Simulator


def test_from_a_fault_to_the_site_s_model(tmp_path):
    point = {"name": "pump DE", "rpm": 1800, "bearing": "6205", "model": "demo",
             "alarm_delay": "3s"}
    with (Browser() as browser, Broker(tmp_path) as broker, Simulator("--channels", 1) as simulator,
          Daemon(tmp_path, [simulator.source(point)], [{"plugin": "sqlite"}, broker.sink("line")],
                 captures={"before": "3s", "after": "1s"}) as daemon,
          Dashboard(daemon.state) as dashboard):
        listener = broker.listen()
        browser.get(dashboard.url)
        daemon.heard.wait("condition", lambda now: now["offset_s"] >= 3, state="normal")
        browser.see("Normal", "td")
        (healthy,) = daemon.ctl_json("capture", "pump DE")

        simulator.set(fault="outer")
        alarm = daemon.heard.wait("alarm", alarm="machine", state="unacknowledged", fault="outer")
        listener.wait("line/alarm/pump DE", id=alarm["id"], reason=alarm["reason"])

        browser.press("Alarms", within="nav")
        browser.press("Evidence")
        browser.see("Outer race fault", ".context")
        browser.see("Envelope spectrum")
        browser.answer_alarm("Acknowledge", "Ann", "heard it too")
        daemon.heard.wait("alarm", state="acknowledged", by="Ann")
        listener.wait("line/alarm/pump DE", state="acknowledged", note="heard it too")
        browser.see("Ann: heard it too")
        assert browser.script_errors() == []
        browser.get("about:blank")

        evidence = daemon.state / "captures" / f"{alarm['capture']}.wav"
        summary = ctl_json("analyze", evidence, "--rpm", 1800, "--bearing", 6205)[-1]
        assert summary["fault"] == "outer"
        daemon.ctl("label", healthy["name"], "normal")
        daemon.ctl("label", alarm["capture"], "spalled", "--fault", "outer")
        manifest, model = tmp_path / "site/manifest.csv", tmp_path / "site.safetensors"
        daemon.ctl("export", "captures", "--out", manifest)
        ctl("train", manifest, "--from", "demo", "--windows", 1000, "--out", model)

        daemon.config["sources"][0]["points"][0]["model"] = str(model)
        assert daemon.reload()
        daemon.heard.wait("condition", lambda now: now["evidence"]["network"]["label"] == "spalled",
                          state="fault", fault="outer")
        wait_for(lambda: daemon.query("SELECT * FROM labels WHERE label = 'spalled'"), "its labels")
        counters = daemon.heard.wait("status", new=True)["counters"]
        assert counters["samples_lost"] == counters["gaps"] == 0
    seconds = [round(condition["offset_s"]) for condition in daemon.heard.of("condition")]
    assert seconds == list(range(seconds[0], seconds[-1] + 1))


@pytest.mark.parametrize("name", ['a"b', "a'b", "<b>", "a+b", "a#b", "=a", "a/b", "a\nb"])
def test_a_name_that_another_system_would_misread_is_refused(tmp_path, name):
    daemon = Daemon(tmp_path, [machine(tmp_path, name, seconds=1)])
    daemon.heard.close()
    daemon.write_config()
    refusal = run("bearingd", "--config", daemon.path, "--check", expect=1).stderr
    assert "cannot name a point" in refusal
