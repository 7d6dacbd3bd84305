"""The iio plugin on libiio's local backend and through the stock iiod, over a fake sysfs."""
import json
import re
import subprocess

import numpy as np
import pytest
import yaml

from programs import BIN
from sysfs import Sysfs
from tap import run_tap, tap_command

G = 9.80665
S16 = "le:s16/16>>0"


@pytest.fixture
def sysfs(tmp_path):
    return Sysfs(tmp_path)


def read(sysfs, count, *points, iiod=False, fails=False, **keys):
    keys = {"uri": "ip:127.0.0.1" if iiod else "local:", "device": "adc", **keys}
    command = tap_command("iio", count, points or [{}], **keys)
    return run_tap(sysfs.command_with_iiod(command) if iiod else sysfs.command(command), fails)


@pytest.mark.parametrize("iiod", [False, True])
def test_a_ramp_arrives_with_no_sample_lost_or_repeated(sysfs, iiod):
    ramp = np.arange(500_000, dtype="<i4")
    sysfs.add_device("adc", {"voltage0": "le:s24/32>>0"}, ramp.tobytes(), sampling_frequency=20000)
    assert np.array_equal(read(sysfs, len(ramp), iiod=iiod).samples[0], ramp)


@pytest.mark.parametrize("kind", ["le:s24/32>>8", "be:s24/32>>8", "le:s24/32>>0", "le:s16/32>>0",
                                  "be:s16/16>>0", "be:s20/32>>4", "le:u12/16>>2", "le:s8/8>>0",
                                  "le:u32/32>>0", "be:s32/64>>16"])
def test_each_format_decodes_whatever_its_spare_bits_hold(sysfs, kind):
    bits, length, shift = map(int, re.findall(r"\d+", kind))
    low = -(1 << bits - 1) if kind[3] == "s" else 0
    random = np.random.default_rng(1)
    counts = np.r_[low, low + (1 << bits) - 1, random.integers(low, low + (1 << bits), 998)]
    field = (1 << bits) - 1 << shift
    spare = (int.from_bytes(random.bytes(length // 8), "big") & ~field for _ in counts)
    order = "big" if kind[0] == "b" else "little"
    raw = b"".join((int(count) << shift & field | junk).to_bytes(length // 8, order)
                   for count, junk in zip(counts, spare))
    sysfs.add_device("adc", {"accel_x": kind}, raw, sampling_frequency=10000,
                     in_accel_x_scale=0.25, in_accel_x_offset=-3)
    tapped = read(sysfs, 1000)
    np.testing.assert_allclose(tapped.samples[0], (counts - 3) * 0.25 / G, rtol=2e-7)
    assert tapped.stream["channels"][0]["rails"] == list(tapped.samples[0, :2])


@pytest.mark.parametrize("iiod", [False, True])
def test_a_wide_channel_before_a_narrow_one_keeps_the_kernels_padding(sysfs, iiod):
    scans = np.zeros(6000, [("wide", "<i4"), ("narrow", "<i2"), ("padding", "<i2")])
    scans["wide"], scans["narrow"], scans["padding"] = np.arange(6000), -np.arange(6000), 0x5555
    sysfs.add_device("adc", {"voltage0": "le:s32/32>>0", "voltage1": S16}, scans.tobytes(),
                     sampling_frequency=10100)
    tapped = read(sysfs, 5000, {"channel": "voltage1"}, {"channel": 1}, iiod=iiod)
    assert np.array_equal(tapped.samples, [scans["narrow"][:5000], scans["wide"][:5000]])


def test_a_small_scale_survives_the_network_and_gives_g_for_an_iepe_sensor(sysfs):
    sysfs.add_device("adc", {"voltage0": "le:s24/32>>0"}, np.full(400, 10**6, "<i4").tobytes(),
                     in_voltage0_sampling_frequency=16000, in_voltage0_scale="0.000488281")
    tapped = read(sysfs, 100, {"mv_per_g": 100}, iiod=True)
    np.testing.assert_allclose(tapped.samples, 4.88281, rtol=1e-6)
    assert tapped.stream["rate_hz"] == 16000
    assert tapped.stream["channels"][0]["g_per_volt"] == 10


def test_volts_without_a_sensitivity_are_not_taken_for_g(sysfs):
    sysfs.add_device("adc", {"voltage0": S16}, sampling_frequency=16000, in_voltage0_scale=1)
    assert not read(sysfs, 0).stream["channels"][0]["in_g"]


def test_trigger_attributes_and_rate_are_set_on_the_device_with_the_label(sysfs):
    sysfs.add_device("twin", {"accel_x": S16}, label="other")
    device = sysfs.add_device("twin", {"accel_x": S16}, label="adc", mode="slow", in_accel_x_gain=1,
                              **{"trigger/current_trigger": ""})
    trigger = sysfs.add("trigger0", {"name": "timer", "sampling_frequency": 100})
    tapped = read(sysfs, 0, trigger="timer", rate_hz=8000, attributes="mode=fast,accel_x/gain=4")
    written = [device / "trigger/current_trigger", device / "mode", device / "in_accel_x_gain",
               trigger / "sampling_frequency", device / "buffer/length"]
    assert [path.read_text().strip("\0\n") for path in written] == [
        "timer", "fast", "4", "8000", str(256 * 80)]
    assert tapped.stream["rate_hz"] == 8000


@pytest.mark.parametrize("point, keys, complaint", [
    ({}, {"uri": "ip:"}, 'the uri "ip:" is not'),  # which libiio would take for a search
    ({}, {"device": "dac"}, 'no device "dac"; it has adc, twin, twin'),
    ({}, {"device": "twin"}, "both iio:device1 and iio:device2"),
    ({}, {}, "each point needs a channel; it has accel_x, accel_y"),
    ({"channel": "timestamp"}, {}, 'no channel "timestamp" that streams'),
    ({"channel": 1}, {}, "does not report its sample rate"),
    ({"channel": 1}, {"attributes": "gain=2"}, 'no attribute "gain"'),
    ({"channel": 1, "mv_per_g": 10}, {"rate_hz": 8000}, "needs a voltage channel"),
    ({"channel": 1}, {"rate_hz": 8000, "buffer_samples": 8000}, "take over 0.5 s"),
    ({"channel": 1}, {"rate_hz": 8000}, "no samples are coming"),
])
def test_a_failure_names_its_cause(sysfs, point, keys, complaint):
    sysfs.add_device("adc", {"accel_x": S16, "accel_y": S16, "timestamp": "le:s64/64>>0"})
    sysfs.add_device("twin", {"accel_x": S16})
    sysfs.add_device("twin", {"accel_x": S16})
    assert complaint in read(sysfs, 1, point, fails=True, **keys).errors


def test_a_second_client_of_iiod_is_reported_and_never_decoded_as_signal(sysfs):
    scans = np.tile(np.array([7, -1], "<i2"), 200_000)
    device = sysfs.add_device("adc", {"voltage0": S16, "voltage1": S16}, scans.tobytes(),
                              sampling_frequency=10000)
    rival = f"""iio_readdev -u ip:127.0.0.1 -b 100 adc voltage1 2>/dev/null | sleep 5 & rival=$!
        until grep -q 1 {device}/scan_elements/in_voltage1_en; do sleep 0.02; done
        "$@"; result=$?; kill $rival; exit $result"""
    command = tap_command("iio", 1000, [{"channel": 1}], uri="ip:127.0.0.1", device="adc")
    tapped = run_tap(sysfs.command_with_iiod(["sh", "-c", rival, "sh", *command]), fails=True)
    assert "another program" in tapped.errors and tapped.samples.size == 0


def test_devices_prints_a_block_that_parses_whatever_the_names(sysfs):
    sysfs.add_device("adxl382", {"accel_x": S16, "timestamp": "le:s64/64>>0"}, label='a: "b" #c',
                     in_accel_x_scale=1, sampling_frequency=16000,
                     sampling_frequency_available="16000 32000")
    sysfs.add_device("ad7768", {"voltage0": S16}, in_voltage0_scale=1)
    sysfs.add("iio:device7", {"name": "thermometer", "in_temp_raw": 20})

    def devices(*options):
        return subprocess.check_output(sysfs.command([BIN / "bearingctl", "devices", *options]))

    first, second = yaml.safe_load(devices())["sources"]
    assert (first["uri"], first["device"], first["rate_hz"]) == ("local:", 'a: "b" #c', 16000)
    assert [point["channel"] for point in first["points"]] == ["accel_x"]
    assert second["points"] == [{"name": "ad7768-voltage0", "channel": "voltage0"}]
    assert json.loads(devices("--json").splitlines()[0])["rates"] == "16000 32000"
