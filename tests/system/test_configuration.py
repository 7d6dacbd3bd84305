"""bearingd --check, on configurations as people write and mis-write them."""
import re

import pytest

from programs import ROOT, run

GOOD = """\
state_dir: ./state
sources:
  - plugin: iio
    uri: ip:127.0.0.1:30431
    device: bearing-sim
    rate_hz: 12000
    points:
      - {name: test-rig-de, channel: accel_x, model: cwru, rpm: 1772, bearing: "6205"}
sinks:
  - {plugin: zmq, bind: "tcp://127.0.0.1:5556"}
  - {plugin: sqlite}
"""


def check(folder, content, expect):
    path = folder / "plant.yaml"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return run("bearingd", "--config", path, "--check", expect=expect).stderr


@pytest.mark.parametrize("content", [
    GOOD, GOOD.replace("\n", "\r\n"), GOOD.encode("utf-8-sig"), GOOD.encode("utf-16"),
    "# Plant 2\n\n---\n" + GOOD + "...\n", GOOD + "---\n",
    GOOD.replace("rpm", "RPM").replace("plugin: iio", "Plugin: IIO"),
    GOOD.replace('"6205"', "6205").replace("model: cwru", "model: "),
    GOOD.replace("test-rig-de", "Lüfter 2 (Süd)"),
    GOOD.replace("- {name", "- &pump {name").replace(
        "sinks:", "      - &other {<<: *pump, name: other, channel: accel_y}\n"
                  "      - {<<: *other, name: third}\nsinks:"),
], ids=range(10))
def test_accepts(tmp_path, content):
    assert check(tmp_path, content, expect=0) == ""
    assert not (tmp_path / "state").exists()


@pytest.mark.parametrize("old, new, words", [
    ("rate_hz", "rate", r'plant.yaml:6: unknown key "rate".*nearest valid key is "rate_hz"'),
    ("bearing:", "baering:", r':8: unknown key "baering".*"bearing"'),
    ("state_dir", "statedir", r':1: .*"state_dir"'),
    ("bind:", "allowed_keys: [], bind:", r":10: allowed_keys is empty"),
    ("bind:", "allowed_keys: , bind:", r":10: allowed_keys is empty"),
    ("- {name", "- &self {<<: *self, name", r":8: .*chain of at most 8"),
    ("bind", "bnd", r':10: .*"bind"'),
    ("12000", "fast", r':6: rate_hz: "fast" is not a number'),
    ("12000", "12,000", r":6: .*ambiguous"),
    ("1772", "1772,5", r":8: .*decimals with a point"),
    ("1772", "-5", r":8: rpm: .*range"),
    ("rpm: 1772", "rpm: 1772, RPM: 900", r":8: .*twice"),
    ("name: test-rig-de, ", "", r':8: a point needs "name"'),
    ("plugin: sqlite", "plugin: sqlight", r":11: no plugin .*sqlite"),
    ("plugin: sqlite", "plugin: iio", r":11: .*not a sink"),
    ("model: cwru", "model: absent.safetensors", r":8: .*absent.safetensors"),
    ('"6205"', '"9999"', r":8: .*9999"),
    ("    device", "\tdevice", r":5: .*tab"),
    ("      - {name", "      {name", r":8: points must be a list"),
    ("sinks:", "      - {name: Test-Rig-DE, channel: accel_y}\nsinks:", r":9: .*:8 is also named"),
    ("sinks:", "---\nsinks:", r":10: a second document"),
    ("  - {plugin: sqlite}\n", "  - {plugin: sqlite}\n" * 2, r":12: the same sink"),
    (GOOD[GOOD.index("sinks"):], "", "no alarm would reach anyone"),
    (GOOD, "# nothing\n", "is empty"),
])
def test_names_the_place_and_the_cause(tmp_path, old, new, words):
    assert re.search(words, check(tmp_path, GOOD.replace(old, new), expect=1))


@pytest.mark.parametrize("name", ['a"b', "<b>", "a+b", "a#b", "=1", "-a", "@a", "a/b", "..", "a\\b",
                                  "a ", "x" * 65])
def test_refuses_a_point_name_that_would_not_stay_text(tmp_path, name):
    assert "cannot name a point" in check(tmp_path, GOOD.replace("test-rig-de", f"'{name}'"), 1)


@pytest.mark.parametrize("content", [
    "a: " + "[" * 100000, "#" * (3 << 20), "a: [" + "".join(f"&a{i} 1," for i in range(9999)) + "]",
    GOOD.replace("sinks:", "".join(f"      - {{name: p{i}, channel: accel_x}}\n"
                                   for i in range(1024)) + "sinks:"),
], ids=["depth", "size", "anchors", "points"])
def test_refuses_what_is_past_a_limit(tmp_path, content):
    assert "limit" in check(tmp_path, content, expect=1)


def test_the_shipped_and_documented_configurations_are_valid(tmp_path):
    run("bearingd", "--config", ROOT / "etc/example.yaml", "--check")
    for page in ("README.md", "docs/configuration.md"):
        blocks = re.findall(r"```yaml\n(state_dir.*?)```", (ROOT / page).read_text(), re.S)
        assert blocks
        for block in blocks:
            check(tmp_path, block, expect=0)
