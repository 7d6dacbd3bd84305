"""The dashboard's server as other programs meet it, and its page in Chromium."""
import base64
import io
import json
import re
import ssl
import urllib.request
from urllib.parse import quote

import numpy as np
import pytest
import soundfile
from selenium.webdriver import ActionChains
from selenium.webdriver.common.by import By

from broker import make_certificate
from browser import Browser, Dashboard
from daemon import Daemon
from machines import machine
from programs import ctl, wait_for

AWKWARD = "Pümpe (2): DE"
MARKUP = "<img src=x onerror=\"document.title='run'\"> & 'quotes'"
SHELVE = json.dumps({"command": "shelve", "point": "good", "alarm": "sensor", "seconds": 60})


@pytest.fixture
def plant(tmp_path):
    sources = [machine(tmp_path, "good", model="demo", iso_group="2"), machine(tmp_path, "fresh"),
               machine(tmp_path, AWKWARD, fault="outer", model="demo", alarm_delay="2s")]
    with Daemon(tmp_path, sources, captures={"after": "1s"}) as daemon:
        daemon.capture = daemon.heard.wait("capture", trigger="alarm")["name"]
        with Dashboard(daemon.state) as dashboard:
            yield daemon, dashboard


def plot(plant, kind, more=""):
    daemon, dashboard = plant
    status, body = dashboard.fetch(
        f"/api/plot?kind={kind}&capture={quote(daemon.capture)}{more}")
    assert status == 200, body
    floats = np.frombuffer(body, np.float32)
    return floats[0], floats[1:]


def check_plots(plant):
    daemon, dashboard = plant
    wav = dashboard.fetch(f"/api/wav?name={quote(daemon.capture)}")[1]
    samples, rate_hz = soundfile.read(io.BytesIO(wav))
    assert np.allclose(plot(plant, "waveform")[1], samples)
    step_hz, amplitudes = plot(plant, "spectrum")
    window = np.hanning(len(samples))
    expected = 2 * abs(np.fft.rfft(samples * window, round(rate_hz / step_hz))) / window.sum()
    assert np.allclose(amplitudes[5:], expected[5:], atol=1e-4)
    step_hz, amplitudes = plot(plant, "envelope")
    assert step_hz * (20 + amplitudes[20:].argmax()) == pytest.approx(3.5848 * 30, rel=0.02)
    stretch = samples[rate_hz - 200:rate_hz + 200]
    angle = np.arccos((stretch - stretch.min()) / np.ptp(stretch))
    assert np.allclose(plot(plant, "field", "&at=1")[1], np.sin(angle[:, None] - angle).ravel(),
                       atol=2e-3)


def metrics(dashboard):
    lines = dashboard.fetch("/metrics")[1].decode().splitlines()
    samples = [re.fullmatch(r'bearingd_(\w+(?:\{\w+="[^"]*"(?:,\w+="[^"]*")*\})?) (\S+)', line)
               for line in lines if not line.startswith("#")]
    return {sample[1]: float(sample[2]) for sample in samples}


def check_other_sites_are_kept_out(plant):
    daemon, dashboard = plant
    own = f"127.0.0.1:{dashboard.port}"
    as_json = {"Content_Type": "application/json"}
    for host in "other.example", "127.0.0.1.other.example", "localhost.other.example:80", "":
        assert dashboard.fetch("/api/plant", Host=host)[0] == 403
    for host in "localhost:9", f"[::1]:{dashboard.port}":
        assert dashboard.fetch("/api/plant", Host=host)[0] == 200
    for headers in ({"Origin": "http://other.example", **as_json}, {"Origin": "null", **as_json},
                    {"Origin": "http://127.0.0.1:1", **as_json}, {"Content_Type": "text/plain"}):
        assert dashboard.fetch("/api/control", SHELVE, **headers)[0] == 403
    assert dashboard.fetch("/api/control")[0] == 405
    for body in '{"command": "baseline", "point": "good"}', "[", "[]":
        assert dashboard.fetch("/api/control", body, **as_json)[0] == 409
    assert dashboard.fetch("/api/control", " " * 5000, **as_json)[0] == 413
    assert dashboard.fetch("/api/wav?name=../captures/" + quote(daemon.capture))[0] == 404
    assert not daemon.heard.of("alarm", point="good")
    assert dashboard.fetch("/api/control", SHELVE, Origin=f"http://{own}", **as_json)[0] == 200
    daemon.heard.wait("alarm", point="good", state="shelved")
    daemon.ctl("shelve", "good", "--alarm", "sensor", "--for", "0")


def test_the_server(plant, tmp_path):
    daemon, dashboard = plant
    check_plots(plant)
    check_other_sites_are_kept_out(plant)
    now = metrics(dashboard)
    assert now["up"] == now['state{point="good",state="normal"}'] == 1
    assert now[f'state{{point="{AWKWARD}",state="normal"}}'] == 0
    assert now[f'defect_score{{point="{AWKWARD}",fault="outer"}}'] > 1
    assert now['speed_rpm{point="good"}'] == pytest.approx(1800, rel=0.01)

    def refusal(*arguments):
        return ctl("dashboard", "--database", daemon.state / "bearingd.db", *arguments, expect=1,
                   timeout=30).stderr

    secret = tmp_path / "secret"
    secret.write_text("short\n")
    assert "the port is in use" in refusal("--port", dashboard.port)
    assert "needs --password-file" in refusal("--listen", "0.0.0.0")
    assert "shorter than 8" in refusal("--password-file", secret)
    assert "No such file" in ctl("dashboard", "--database", tmp_path / "none.db", expect=1).stderr

    def basic(password):
        return "Basic " + base64.b64encode(f"anyone:{password}".encode()).decode()

    secret.write_text("open sesame\r\n")
    with Dashboard(daemon.state, "--password-file", secret) as guarded:
        for path in "/", "/metrics", "/api/plant":
            assert guarded.fetch(path)[0] == 401
        for wrong in "open", "open sesameopen sesame":
            assert guarded.fetch("/", Authorization=basic(wrong))[0] == 401
        assert guarded.fetch("/", Authorization=basic("open sesame"), Host="pc-7")[0] == 200
    certificate, key = make_certificate(tmp_path, "pc")
    with Dashboard(daemon.state, "--cert-file", certificate, "--key-file", key) as secure:
        opener = urllib.request.build_opener(
            urllib.request.ProxyHandler({}),
            urllib.request.HTTPSHandler(context=ssl.create_default_context(cafile=certificate)))
        assert secure.url.startswith("https:") and b"bearingd" in opener.open(secure.url).read()


def check_point_page(browser, daemon):
    browser.see("Envelope spectrum")
    browser.see("Outer race fault", ".strip")
    wait_for(lambda: len(browser.texts(".plot:has(canvas)")) == 6, "six charts")
    waveform = browser.find_element(By.CSS_SELECTOR, ".with-field .plot")
    browser.execute_script("arguments[0].scrollIntoView({block: 'center'})", waveform)
    browser.see("GADF\nat ")
    place = browser.texts(".with-field > :last-child")
    ActionChains(browser).click_and_hold(waveform).move_by_offset(90, 0).release().perform()
    wait_for(lambda: browser.texts(".with-field > :last-child") != place, "the field to follow")
    browser.press("mm/s")
    browser.see("Spectrum mm/s peak")
    browser.see(f"bearingctl label '{AWKWARD}-", "code")
    browser.see("Alarm history")
    browser.press("24 h")
    wait_for(lambda: [text[-3:] for text in browser.texts(".strip > p small")] == [":00"] * 2,
             "whole minutes")
    wait_for(lambda: "outer" in browser.texts(".strip:nth-child(2) span"), "the label", 90)
    browser.press("Capture now")
    daemon.heard.wait("capture", trigger="request")
    browser.see("requested", "option:checked")
    browser.resize(768, 1024)
    wait_for(lambda: browser.execute_script("return document.body.scrollWidth <= innerWidth"),
             "the page to fit a tablet")


def check_a_changed_alarm_is_not_signed_for(browser, daemon):
    browser.press("Acknowledge")
    for time in "1h", "0":
        daemon.ctl("shelve", AWKWARD, "--for", time, "--by", "Bob")
    wait_for(lambda: daemon.query("SELECT * FROM active_alarms WHERE by = 'Bob'"), "the change")
    browser.press("Acknowledge", within="dialog")
    browser.see("changed meanwhile", "dialog")
    browser.press("Cancel", within="dialog")
    assert daemon.ctl_json("alarms")[0]["state"] == "unacknowledged"


def check_a_standstill_hides_no_fault(browser, daemon):
    daemon.ctl("speed", AWKWARD, 0)
    browser.see("Stopped", "td .chip")
    assert browser.texts("tr:first-child .chip") == ["Stopped", "Outer race fault"]
    assert browser.texts(".tile b")[0] == "1"


def test_the_page(plant):
    daemon, dashboard = plant
    with Browser() as browser:
        browser.get(dashboard.url)
        browser.see("Normal", "td")
        assert browser.texts("td .name") == [AWKWARD, "fresh", "good"]
        browser.press(AWKWARD)
        check_point_page(browser, daemon)

        browser.press("Alarms", within="nav")
        browser.see("Standing alarms")
        browser.answer_alarm("Shelve", "Ann", MARKUP)
        daemon.heard.wait("alarm", state="shelved", by="Ann", note=MARKUP)
        browser.see(f"Ann: {MARKUP}")
        assert not browser.texts("main img") and browser.title != "run"
        browser.answer_alarm("Unshelve", "Ann")
        browser.see("Acknowledge", "main button")
        check_a_changed_alarm_is_not_signed_for(browser, daemon)

        browser.press("Overview", within="nav")
        check_a_standstill_hides_no_fault(browser, daemon)
        daemon.stop()
        browser.see("The daemon is down")
        assert browser.texts("td .chip") == ["No data", "Outer race fault", "No data", "No data"]
        assert [text[:10] for text in browser.texts("td .unheard")] == ["Last heard"] * 3
        now = metrics(dashboard)
        assert now["up"] == now['state{point="good",state="normal"}'] == 0
        assert 'speed_rpm{point="good"}' not in now
        daemon.start()
        browser.see("Normal", "td")
        dashboard.stop()
        browser.see("server does not answer")
        assert "Normal" not in browser.texts("td .chip")
        assert browser.script_errors() == []
