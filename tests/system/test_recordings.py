"""Recordings as instruments and other programs write them, against independent readers."""
import csv
import os
import struct
import subprocess
import zlib

import h5py
import numpy as np
import pytest
import scipy.io
import soundfile

from daemon import Daemon
from programs import ctl, ctl_json
from simulator import Simulator
from tap import run_tap, tap_command, tap_file

SIGNAL = np.random.default_rng(1).uniform(-0.9, 0.9, (5000, 2))
TIMES = np.arange(5000) / 25600


def assert_reads(tapped, expected, rate_hz):
    np.testing.assert_allclose(tapped.samples[0], expected, rtol=3e-7)
    assert tapped.stream["rate_hz"] == rate_hz


def in_g(tapped):
    return tapped.stream["channels"][0]["in_g"]


def save_mat73(path, variables):
    def save(group, members):
        for name, value in members.items():
            if isinstance(value, dict):
                item = group.create_group(name)
                save(item, value)
            else:
                item = group.create_dataset(name, data=np.atleast_2d(value).T.astype(float))
            kind = "struct" if isinstance(value, dict) else "double"
            item.attrs["MATLAB_class"] = np.bytes_(kind)

    with h5py.File(path, "w", userblock_size=512) as file:
        save(file, variables)
    with open(path, "r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")


def save_mat5_compressed(path, variables):
    scipy.io.savemat(path, variables, do_compression=True)


MATLAB_WRITERS = [scipy.io.savemat, save_mat5_compressed, save_mat73]


@pytest.mark.parametrize("kind, subtype", [
    ("WAV", "PCM_U8"), ("WAV", "PCM_16"), ("WAV", "PCM_24"), ("WAV", "PCM_32"), ("WAV", "FLOAT"),
    ("WAV", "DOUBLE"), ("WAVEX", "PCM_24"), ("RF64", "FLOAT"), ("FLAC", "PCM_24")])
def test_sound_files_read_by_content_whatever_their_name(tmp_path, kind, subtype):
    path = tmp_path / "signal.csv"
    soundfile.write(path, SIGNAL, 25600, subtype, format=kind)
    tapped = tap_file(path, channel=2)
    assert_reads(tapped, soundfile.read(path)[0][:, 1], 25600)
    assert not in_g(tapped)
    assert "choose with --channel or the key channel: 1, 2" in tap_file(path, fails=True).errors


def test_whole_counts_need_a_scale_to_be_in_g_and_then_have_rails(tmp_path):
    path = tmp_path / "counts.wav"
    soundfile.write(path, np.array([-32768, 1000, 32767], np.int16), 8000)
    assert "needs --scale" in tap_file(path, unit="g", fails=True).errors
    tapped = tap_file(path, unit="mV", scale=0.5, mv_per_g=100)
    assert_reads(tapped, [-163.84, 5, 163.835], 8000)
    assert tapped.stream["channels"] == [
        {"in_g": 1, "g_per_volt": 10, "rails": list(tapped.samples[0, ::2])}]


def test_a_comment_states_the_unit(tmp_path):
    with soundfile.SoundFile(tmp_path / "stated.wav", "w", 8000, 1, "FLOAT") as file:
        file.comment = "point=pump unit=m/s2 rpm=1480"
        file.write(SIGNAL[:, 0])
    tapped = tap_file(tmp_path / "stated.wav")
    assert_reads(tapped, SIGNAL[:, 0] / 9.80665, 8000)
    assert in_g(tapped)


@pytest.mark.parametrize("save", MATLAB_WRITERS)
@pytest.mark.parametrize("variables, channel", [
    ({"bearing": {"rate": 25, "sr": 25600, "gs": SIGNAL[:, 1]}}, None),
    ({"Fs": 25600, "a": {"b": {"x": SIGNAL[:, 0], "y": SIGNAL[:, 1]}}}, "a.b.y"),
    ({"t": TIMES, "x": SIGNAL[:, 1]}, None),
    ({"dt": np.float32(1 / 25600), "x": SIGNAL[:, 1]}, None),
    ({"fs": 25600, "t": TIMES * 1000, "x": SIGNAL[:, 1]}, None),
    ({"data": np.c_[TIMES, SIGNAL]}, 2),
    ({"data": SIGNAL.T, "fs": 25600}, "data(2,:)"),
])
def test_matlab_files_give_the_signal_and_its_rate(tmp_path, save, variables, channel):
    save(tmp_path / "signal.mat", variables)
    assert_reads(tap_file(tmp_path / "signal.mat", channel=channel), SIGNAL[:, 1], 25600)


def test_matlab_arrays_of_structs_give_each_element_its_own_rate_and_unit(tmp_path):
    runs = np.array([(SIGNAL[:, 0], 8000, "V"), (SIGNAL[:, 1], 25600, "g")],
                    [("x", object), ("fs", object), ("unit", object)])
    scipy.io.savemat(tmp_path / "5.mat", {"runs": runs})
    save_mat73(tmp_path / "73.mat", {"#refs#": {"a": SIGNAL[:, 0], "b": SIGNAL[:, 1], "c": 8000,
                                                "d": 25600, "e": ord("V"), "f": ord("g")}})
    with h5py.File(tmp_path / "73.mat", "r+") as file:
        for field, members in {"x": "ab", "fs": "cd", "unit": "ef"}.items():
            file[f"runs/{field}"] = np.array([[file["#refs#"][name].ref] for name in members],
                                             h5py.ref_dtype)
        for name in "ef":
            file["#refs#"][name].attrs["MATLAB_class"] = np.bytes_("char")
    for name in "5.mat", "73.mat":
        tapped = tap_file(tmp_path / name, channel="runs(2).x")
        assert_reads(tapped, SIGNAL[:, 1], 25600)
        assert in_g(tapped)


@pytest.mark.parametrize("save", [scipy.io.savemat, save_mat73])
def test_long_matlab_signals_come_whole_and_a_late_gap_is_found(tmp_path, save):
    signal = np.resize(SIGNAL[:4999, 0], 1_200_000)
    times = np.arange(len(signal)) / 25600
    save(tmp_path / "long.mat", {"x": signal, "time": times})
    assert_reads(tap_file(tmp_path / "long.mat"), signal, 25600)
    save(tmp_path / "long.mat", {"x": signal, "time": times + (times > 40)})
    assert "jumps by 1" in tap_file(tmp_path / "long.mat", fails=True).errors


def test_matlab_doubt_is_refused_with_the_choices(tmp_path):
    path = tmp_path / "two.mat"
    scipy.io.savemat(path, {"X098_DE": SIGNAL[:, 0], "X099_DE": SIGNAL[:, 1], "rate": 25})
    assert "1 (X098_DE), 2 (X099_DE)" in tap_file(path, channel="DE", fails=True).errors
    assert "--rate" in tap_file(path, channel="X099_DE", fails=True).errors
    scipy.io.savemat(path, {"fs": 12800, "x": SIGNAL[:2500, 0], "y": SIGNAL[:, 1], "ty": TIMES})
    assert "both 12800 Hz and 25600 Hz" in tap_file(path, channel="y", fails=True).errors
    scipy.io.savemat(path, {"spectrum": np.fft.rfft(SIGNAL[:, 0]), "fs": 25600})
    assert "no real vector" in tap_file(path, fails=True).errors


def test_a_matlab_list_of_units_does_not_give_its_first_to_every_signal(tmp_path):
    scipy.io.savemat(tmp_path / "two.mat", {"data": SIGNAL, "fs": 8000, "units": ["g", "V"]})
    assert not in_g(tap_file(tmp_path / "two.mat", channel=2))


def save_flac(path, variables):
    soundfile.write(path, variables["x"], 8000, format="FLAC")


def save_wav(path, variables):
    soundfile.write(path, variables["x"], 8000, "PCM_24", format="WAV")


@pytest.mark.parametrize("save", [*MATLAB_WRITERS, save_flac, save_wav])
@pytest.mark.parametrize("share", [0.01, 0.5, 0.99])
def test_a_file_cut_short_is_refused(tmp_path, save, share):
    path = tmp_path / "cut.mat"
    save(path, {"x": SIGNAL[:, 0]})
    os.truncate(path, int(path.stat().st_size * share))
    assert "cut.mat: " in tap_file(path, 8000, fails=True).errors


@pytest.mark.parametrize("subtype, length", [
    ("PCM_U8", None), ("IMA_ADPCM", None), ("PCM_16", 0x7fffffff), ("PCM_16", 0xffffffff)])
def test_a_padded_packed_or_piped_wav_is_not_taken_for_a_cut_one(tmp_path, subtype, length):
    path = tmp_path / "whole.wav"
    soundfile.write(path, SIGNAL[:4999, 0], 8000, subtype)
    expected = soundfile.read(path)[0]
    if length:
        head, data = path.read_bytes().split(b"data", 1)
        path.write_bytes(head + b"data" + struct.pack("<I", length) + data[4:])
    assert_reads(tap_file(path), expected, 8000)


def test_what_is_no_recording_is_refused(tmp_path):
    (tmp_path / "empty").touch()
    (tmp_path / "utf16").write_text("0.5\n0.25\n", "utf-16")
    os.mkfifo(tmp_path / "pipe")
    soundfile.write(tmp_path / "blank.wav", [], 8000)
    for name, complaint in {"absent": "No such file", "empty": "is empty", "utf16": "UTF-16",
                            "pipe": "plain file", ".": "plain file",
                            "blank.wav": "no samples"}.items():
        assert complaint in tap_file(tmp_path / name, 8000, fails=True).errors


def test_matlab_limits_refuse_before_unpacking(tmp_path):
    nest = SIGNAL[:, 0]
    for _ in range(20):
        nest = {"inner": nest}
    scipy.io.savemat(tmp_path / "deep.mat", nest)
    assert "nest over 16 deep" in tap_file(tmp_path / "deep.mat", 8000, fails=True).errors

    size = 2**31
    claim = struct.pack("<12I8s2I", 14, size + 56, 6, 8, 6, 0, 5, 8, size // 8, 1, 1, 1, b"x",
                        9, size)
    packed = zlib.compress(claim + bytes(1 << 16))
    (tmp_path / "vast.mat").write_bytes(b"MATLAB 5.0".ljust(124) + b"\0\1IM" +
                                        struct.pack("<2I", 15, len(packed)) + packed)
    assert "over 1 GiB" in tap_file(tmp_path / "vast.mat", 8000, fails=True).errors


def test_a_long_text_streams_in_a_few_megabytes_of_data(tmp_path):
    (tmp_path / "long.txt").write_bytes(b"0.12345678,-0.5\n-0.87654321,0.5\n" * 1_000_000)
    command = tap_command("file", 1 << 40, [{"channel": 1}], path=tmp_path / "long.txt",
                          rate_hz=8000)
    if b"san.so" in subprocess.check_output(["ldd", command[0]]):
        pytest.skip("sanitizers need more memory than the cap")
    assert run_tap(["prlimit", f"--data={16 << 20}", *command]).samples.size == 2_000_000


def test_a_loop_repeats_every_channel(tmp_path):
    np.savetxt(tmp_path / "pair.csv", SIGNAL, header="a b")
    command = tap_command("file", 12000, [{"channel": "b"}, {"channel": "a"}],
                          path=tmp_path / "pair.csv", rate_hz=8000, loop="true")
    np.testing.assert_allclose(run_tap(command).samples,
                               np.tile(SIGNAL.T[::-1], 3)[:, :12000], rtol=1e-6)


def test_a_german_locale_changes_nothing(tmp_path):
    subprocess.run(["localedef", "-i", "de_DE", "-f", "ISO-8859-1", tmp_path / "de_DE"], check=True)
    german = {**os.environ, "LOCPATH": str(tmp_path), "LC_ALL": "de_DE",
              "ASAN_OPTIONS": "detect_leaks=0"}  # glibc leaks its copy of LOCPATH
    assert subprocess.check_output(["locale", "decimal_point"], env=german) == b",\n"
    rows = "".join(f"{i / 4000:.5f};{SIGNAL[i % 5000, 0]:.5f}\r\n" for i in range(8000))
    (tmp_path / "lager.csv").write_text("Zeit [s];Lager [m/s²]\r\n" + rows.replace(".", ","),
                                        "cp1252")
    messages = ctl_json("analyze", tmp_path / "lager.csv", "--scale", "0.5", env=german)
    levels = next(message["levels"] for message in messages if message["type"] == "condition")
    assert levels["unit"] == "g"
    assert levels["rms"] == pytest.approx(SIGNAL[:, 0].std() * 0.5 / 9.80665, rel=0.03)

    # libiio's own reading of a device's scale is 0 in this locale.
    with Simulator("--play", tmp_path / "lager.csv", "--loop") as sim:
        with Daemon(tmp_path, [sim.source({"name": "lager"})], env=german) as daemon:
            live = daemon.heard.wait("condition")["levels"]
    assert live["rms"] == pytest.approx(2 * levels["rms"], rel=0.03)


def test_a_catalogue_does_not_lose_its_contact_angle_to_another_name(tmp_path):
    soundfile.write(tmp_path / "pump.wav", SIGNAL[:, 0], 2000)
    (tmp_path / "own.csv").write_text(
        "Name,Elements,Element diameter,Pitch diameter,Contact angle (°)\n7205,13,7.9,39,40\n")
    refusal = ctl("analyze", tmp_path / "pump.wav", "--bearing", 7205, "--catalogue",
                  tmp_path / "own.csv", expect=1)
    assert "name it contact_angle_deg" in refusal.stderr


def test_instruments_own_text(data):
    ims, femto, logger = sorted((data / "formats").iterdir())
    assert_reads(tap_file(ims, 20480, channel=3), np.loadtxt(ims)[:, 2], 20480)
    assert_reads(tap_file(femto, channel=1), np.loadtxt(femto, delimiter=",")[:, 4], 25600)
    assert "1 (column 5), 2 (column 6)" in tap_file(femto, fails=True).errors
    volts = np.loadtxt(logger, skiprows=16)
    np.testing.assert_allclose(tap_file(logger, mv_per_g=100).samples[0], volts * 10, rtol=3e-7)
    tapped = tap_file(logger)
    assert tapped.stream["rate_hz"] == pytest.approx(9000.766, rel=1e-12) and not in_g(tapped)


def test_the_first_matlab_file_of_each_data_set_matches_scipy(data):
    with open(data / "records.csv") as manifest:
        rows = [row for row in csv.DictReader(manifest) if row["file"].endswith(".mat")]
    for row in {row["file"].split("/")[0]: row for row in reversed(rows)}.values():
        expected = scipy.io.loadmat(data / row["file"], simplify_cells=True)
        for part in row["channel"].split("."):
            expected = expected[part]
        tapped = tap_file(data / row["file"], row["rate_hz"], channel=row["channel"])
        assert_reads(tapped, expected, float(row["rate_hz"]))
