"""bearing-iiosim, as the stock libiio tools and the iio plugin meet it."""
import signal
import socket
import subprocess
import threading
import time

import numpy as np
import pytest
import soundfile

from programs import ctl, free_port, run, wait_for
from simulator import Simulator, simulated_recording
from tap import run_tap, tap_command

RATE_HZ = 50_000


@pytest.fixture
def ramp(tmp_path):
    """Arguments that play each sample's own number."""
    path = tmp_path / "ramp.wav"
    soundfile.write(path, np.arange(20 * RATE_HZ, dtype=np.float32), RATE_HZ, "FLOAT")
    return ["--play", path, "--unit", "g", "--range", 2**23]


def read(uri, count, *points, fails=False, **keys):
    points = points or [{"channel": "accel_x"}]
    return run_tap(tap_command("iio", count, points, uri=uri, device="bearing-sim", **keys), fails)


def once_streaming(sim, action):
    def act():
        wait_for(sim.started_s, "the stream")
        action()

    threading.Thread(target=act).start()


def test_the_stock_tools_accept_it_and_get_samples_no_sooner_than_real_time(ramp):
    with Simulator(*ramp, "--start", 1) as sim:
        info = subprocess.run(["iio_info", "-u", sim.uri], capture_output=True, text=True)
        assert "bearing-sim (buffer capable)" in info.stdout and "value: 50000" in info.stdout
        assert not info.stderr and "ERROR" not in info.stdout
        raw = subprocess.check_output(["iio_readdev", "-u", sim.uri, "-b", "1000", "-s", "10000",
                                       "bearing-sim", "accel_x"])
        assert time.monotonic() - sim.started_s() >= 0.2
    assert np.array_equal(np.frombuffer(raw, "<i4") >> 8, np.arange(10000) + RATE_HZ)


def test_writing_replaces_neither_a_table_nor_what_is_played(tmp_path):
    for seconds in 1, 2:
        recording = simulated_recording(tmp_path / "pump.wav", seconds)
    table = tmp_path / "pump.csv"
    table.write_text("file,label\n")
    for path in recording, table:
        before = path.read_bytes()
        refused = run("bearing-iiosim", "--play", recording, "--write", path, expect=1)
        assert "not replaced" in refused.stderr and path.read_bytes() == before


@pytest.mark.parametrize("arguments, point, step_g", [
    ([], {"channel": "accel_x"}, 50 / 2**23),
    (["--format", "be:s16/16>>0"], {"channel": "accel_x"}, 50 / 2**15),
    (["--format", "be:u12/16>>4", "--range", 4], {"channel": "accel_x"}, 4 / 2**11),
    (["--iepe", 100], {"channel": "voltage0", "mv_per_g": 100}, 250 / 2**23),
])
def test_what_it_serves_is_what_it_writes(tmp_path, arguments, point, step_g):
    machine = ["--fault", "inner", "--seed", 5]
    written, _ = soundfile.read(simulated_recording(tmp_path / "inner.wav", 0.1, *machine))
    with Simulator(*machine, *arguments) as sim:
        served = read(sim.uri, len(written), point).samples[0]
    bias_g = 120 if "--iepe" in arguments else 0
    np.testing.assert_allclose(served - bias_g, written, atol=step_g)


def test_a_fault_comes_at_its_time_on_its_channels():
    with Simulator("--channels", 40, "--faulty-channels", 35, "--tachometer", "--fault", "outer",
                   "--fault-at", 0.2, "--rpm", 3000) as sim:
        faulty, healthy, tachometer = read(sim.uri, 8192, {"channel": "accel34"}, {"channel": 36},
                                           {"channel": "tachometer"}).samples
    assert abs(faulty[:4096]).max() < 0.5 < abs(faulty[4096:]).max()
    assert abs(healthy).max() < 0.5
    assert np.sum(np.diff(tachometer) > 2500) in (19, 20)


def test_a_substituted_rate_is_read_back_and_the_recording_resampled_to_it(tmp_path):
    soundfile.write(tmp_path / "tone.wav", np.sin(np.arange(12000) * np.pi / 6), 12000, "FLOAT")
    with Simulator("--play", tmp_path / "tone.wav", "--unit", "g", "--device-rate", 16000) as sim:
        tapped = read(sim.uri, 3200, rate_hz=20480)
    assert tapped.stream["rate_hz"] == 16000 and "runs at 16000 Hz" in tapped.errors
    expected = np.sin(np.arange(3200) * np.pi / 8)
    np.testing.assert_allclose(tapped.samples[0, 500:], expected[500:], atol=0.02)


def test_a_recording_loops_or_ends_and_lends_no_unit_that_it_lacks(tmp_path):
    soundfile.write(tmp_path / "short.wav", np.arange(1, 1026) / 1025, RATE_HZ, "FLOAT")
    with Simulator("--play", tmp_path / "short.wav", "--loop") as sim:
        looped = read(sim.uri, 3075)
    assert not looped.stream["channels"][0]["in_g"]
    with Simulator("--play", tmp_path / "short.wav") as sim:
        once = read(sim.uri, 3075, fails=True)
    assert np.array_equal(np.tile(once.samples, 3), looped.samples)


def test_short_reads_lose_nothing(ramp):
    with Simulator(*ramp) as sim:
        sim.set(short_reads=1)
        assert np.array_equal(read(sim.uri, 10000).samples[0], np.arange(10000))


@pytest.mark.parametrize("kernel_buffers, overflows", [(4, True), (None, False)])
def test_a_stall_overflows_few_kernel_buffers_but_not_the_default(ramp, kernel_buffers, overflows):
    with Simulator(*ramp) as sim:
        sim.set(stall_s=0.3)
        samples = read(sim.uri, 20000, kernel_buffers=kernel_buffers).samples[0]
    assert (np.diff(samples).max() > 10000) == overflows


@pytest.mark.parametrize("trouble, complaint", [
    (lambda sim: sim.set(silent=1), "no samples are coming"),
    (lambda sim: sim.process.send_signal(signal.SIGSTOP), "bearing-sim: "),
    (lambda sim: sim.process.terminate(), "bearing-sim: "),
], ids=["silent", "frozen", "unplugged"])
def test_a_lost_device_fails_the_read_without_a_hang_or_sigpipe(trouble, complaint):
    with Simulator() as sim:
        once_streaming(sim, lambda: trouble(sim))
        assert complaint in read(sim.uri, 10**9, fails=True).errors


def test_opening_gives_up_on_a_peer_that_never_answers():
    with socket.create_server(("127.0.0.1", 0)) as mute:
        uri = f"ip:127.0.0.1:{mute.getsockname()[1]}"
        assert f"{uri} does not answer" in read(uri, 1, fails=True).errors


def test_an_absent_device_is_named_with_its_port():
    uri = f"ip:127.0.0.1:{free_port()}"
    assert f"cannot reach {uri}: " in ctl("devices", uri, expect=1).stderr


def test_bad_requests_are_refused_and_it_serves_on():
    requests = {"FROBNICATE": -22, "READBUF bearing-sim 4": -9, "READ nothing rpm": -19,
                "OPEN bearing-sim 99999999999 00000001": -22, "OPEN bearing-sim 1 1": -22,
                "WRITE bearing-sim fault 3\r\nfoo": -22, "READ bearing-sim INPUT accel_q scale": -6}
    with Simulator() as sim, socket.create_connection(("127.0.0.1", sim.port)) as connection:
        connection.sendall("".join(f"{request}\r\n" for request in requests).encode() + b"EXIT\n")
        assert [int(line) for line in connection.makefile()] == list(requests.values())
        assert "in use" in run("bearing-iiosim", "--port", sim.port, expect=1).stderr
        assert read(sim.uri, 10).samples.size == 10
