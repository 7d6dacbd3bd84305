"""bearingctl train, eval and encode, on small made-up machines."""
import csv
import json
import os
import signal
import struct
import subprocess
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
import scipy.io
import scipy.signal
import soundfile
from PIL import Image

from browser import Browser
from programs import BIN, ROOT, ctl, ctl_json

RATE_HZ = 8000
RESONANCES_HZ = {"normal": 600, "inner": 1800, "outer": 3000}
SMALL = ["--window", 64, "--width", 16, "--blocks", "1", "--stem-kernel", 16, "--stem-stride", 8]
QUICK = [*SMALL, "--windows", 1600]


def ringing(resonance_hz, seed, seconds=2):
    noise = np.random.default_rng(seed).normal(size=int(seconds * RATE_HZ))
    return 0.1 * scipy.signal.lfilter(*scipy.signal.iirpeak(resonance_hz, 8, RATE_HZ), noise)


def save(path, samples):
    soundfile.write(path, samples, RATE_HZ, subtype="FLOAT")
    return path


def write(path, *lines):
    path.write_text("\n".join(lines) + "\n")
    return path


def metadata(model, key):
    content = model.read_bytes()
    header = json.loads(content[8:8 + struct.unpack("<Q", content[:8])[0]])
    return json.loads(header["__metadata__"][key])


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """Three recordings of each state. one.csv lists the first, two.csv two, later.csv the last."""
    folder = tmp_path_factory.mktemp("site")
    for label, resonance_hz in RESONANCES_HZ.items():
        for take in range(3):
            save(folder / f"{label}{take}.wav", ringing(resonance_hz, resonance_hz + take))
    for name, takes in {"one": [0], "two": [0, 1], "later": [2]}.items():
        write(folder / f"{name}.csv", "file,label",
              *(f"{label}{take}.wav,{label}" for label in RESONANCES_HZ for take in takes))
    return folder


@pytest.fixture(scope="module")
def model(site):
    ctl("train", site / "one.csv", "--out", site / "m.safetensors", "--split", "time", *QUICK)
    return site / "m.safetensors"


def train(manifest, folder, *options):
    out = folder / "out.safetensors"
    return out, ctl_json("train", manifest, "--out", out, *options)[0]


def evaluate(*arguments):
    return ctl_json("eval", *arguments)[0]


def test_a_model_labels_new_recordings_of_its_machine(site, model):
    score = evaluate(model, site / "later.csv")
    assert score["window"]["count"] == 3 * ((2 * RATE_HZ - 64) // 32 + 1)
    assert score["window"]["accuracy"] > 0.98 and score["window"]["unknown"] < 0.02
    assert score["second"]["count"] == 6 and score["second"]["accuracy"] == 1
    assert score["seen"] == 0
    assert evaluate(model, site / "later.csv", "--snr-db", -20)["window"]["unknown"] > 0.7


def test_scores_follow_from_the_confusion_matrix(site, model, tmp_path):
    manifest = write(tmp_path / "m.csv", "file,label,fault", f"{site}/normal2.wav,normal,",
                     f"{site}/normal1.wav,inner,", f"{site}/inner2.wav,inner,",
                     f"{site}/outer2.wav,spalled,outer")
    second = evaluate(model, manifest)["second"]
    assert [row["chosen"] for row in second["labels"]] == [[2, 0, 0], [2, 2, 0], [0, 0, 2]]
    expected = {"accuracy": 4 / 6, "precision": 0.75, "recall": 0.75, "f1": 2 / 3, "unknown": 0,
                "location_accuracy": 6 / 8, "wrong_location": 2 / 8, "false_normal": 2 / 6}
    assert {key: second[key] for key in expected} == pytest.approx(expected, abs=1e-5)


def test_eval_knows_what_the_model_has_learned_from_under_any_name(site, model, tmp_path):
    (tmp_path / "copy.wav").write_bytes((site / "inner0.wav").read_bytes())
    manifest = write(tmp_path / "m.csv", "file,label", "copy.wav,inner")
    assert "has learned from 80%" in ctl("eval", model, manifest).stdout
    held_out = evaluate(model, manifest, "--held-out")
    assert held_out["window"]["count"] == (int(0.4 * RATE_HZ) - 64) // 32 + 1
    assert held_out["seen"] == 0


def test_the_default_split_holds_out_recordings_and_then_learns_them(site, tmp_path):
    out, result = train(site / "two.csv", tmp_path, *QUICK)
    tested = result["held_out"]["recordings"]
    assert sorted(row["label"] for row in tested) == sorted(RESONANCES_HZ)
    assert {row["windows"] for row in tested} == {499}
    assert metadata(out, "scores")["curve"][-1]["windows"] == 2400
    refused = ctl("eval", out, site / "two.csv", "--held-out", expect=1)
    assert "nothing is held out" in refused.stderr


def test_the_papers_split_draws_imbalanced_sets(site, tmp_path):
    manifest = write(tmp_path / "m.csv", "file,label,windows", f"{site}/normal0.wav,normal,400",
                     f"{site}/inner0.wav,inner,100")
    _, result = train(manifest, tmp_path, *QUICK, "--split", "random", "--test-share", 0.1)
    assert [row["count"] for row in result["held_out"]["window"]["labels"]] == [40, 10]
    assert result["held_out"]["second"] is None


def test_a_seed_repeats_a_run_even_across_an_interruption(site, tmp_path):
    command = ["train", site / "two.csv", *SMALL, "--windows", 8000, "--out"]
    ctl(*command, tmp_path / "whole.model")
    with subprocess.Popen([BIN / "bearingctl", *map(str, command), tmp_path / "cut.model"],
                          stderr=subprocess.PIPE, text=True) as process:
        assert "windows to learn from" in process.stderr.readline()
        process.send_signal(signal.SIGINT)
        assert "--resume" in process.stderr.read() and process.wait() == 1
    assert "add --resume" in ctl(*command, tmp_path / "cut.model", expect=1).stderr
    other = ctl(*command, tmp_path / "cut.model", "--resume", "--seed", 2, expect=1)
    assert "other options" in other.stderr
    ctl(*command, tmp_path / "cut.model", "--resume")
    whole, cut = ((tmp_path / name).read_bytes() for name in ("whole.model", "cut.model"))
    assert whole[-100_000:] == cut[-100_000:]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["cut.model", "whole.model"]


@pytest.mark.parametrize("options", [
    "--norm batch --attention none --optimiser sgd", "--groups 4 --attention channel --int8",
    "--groups 16 --attention spatial --encoding gasf --range signed --unbalanced",
    "--field 60 --resize 72 --step 64 --flip --crop 0.8 --optimiser adam --threads 2"])
def test_every_option_learns(site, tmp_path, options):
    _, result = train(site / "one.csv", tmp_path, *QUICK, "--split", "time", *options.split())
    assert result["held_out"]["window"]["accuracy"] > 0.85


@pytest.mark.parametrize("preset", ["idarn34", "resnet18", "densenet121", "cnn"])
def test_every_preset_learns(site, tmp_path, preset):
    _, result = train(site / "one.csv", tmp_path, "--preset", preset, "--window", 40, "--resize",
                      40, "--width", 32, "--blocks", "2,2", "--windows", 800, "--split", "time")
    assert result["held_out"]["window"]["accuracy"] > 0.85


def test_one_turn_is_that_of_the_slowest_shaft(site, tmp_path):
    manifest = write(tmp_path / "m.csv", "file,label,rpm", f"{site}/normal0.wav,normal,2400",
                     f"{site}/normal1.wav,normal,3000")
    out, _ = train(manifest, tmp_path, "--one-turn", "--field", 128, "--blocks", "1")
    assert metadata(out, "signal")["window"] == 200


def test_fine_tuning_takes_new_classes(site, model, tmp_path):
    save(tmp_path / "ball.wav", ringing(2400, 1))
    manifest = write(tmp_path / "m.csv", "file,label", "ball.wav,ball",
                     f"{site}/normal1.wav,normal")
    out, result = train(manifest, tmp_path, "--from", model, "--windows", 640)
    assert result["held_out"]["classes"] == ["ball", "normal"]
    assert result["held_out"]["window"]["accuracy"] > 0.98
    assert evaluate(out, site / "one.csv")["seen"] > 0.7


@pytest.mark.parametrize("labels", ["normal inner outer", "outer normal inner", "outer inner"])
def test_a_grown_network_starts_where_the_small_one_ended(site, model, tmp_path, labels):
    manifest = write(tmp_path / "m.csv", "file,label",
                     *(f"{site}/{label}2.wav,{label}" for label in labels.split()))
    _, result = train(manifest, tmp_path, "--from", model, "--width", 32, "--blocks", "2",
                      "--gate-only")
    assert result["held_out"]["window"]["accuracy"] > 0.98


def test_a_new_class_is_not_left_untrained(site, model, tmp_path):
    manifest = write(tmp_path / "m.csv", "file,label", f"{site}/normal2.wav,normal",
                     f"{site}/inner2.wav,inner_007")
    refused = ctl("train", manifest, "--out", tmp_path / "out", "--from", model, "--gate-only",
                  expect=1)
    assert 'no class "inner_007"' in refused.stderr


def test_healthy_recordings_alone_make_a_model(site, tmp_path):
    out, _ = train(site / "two.csv", tmp_path, "--where", "label=normal")
    normal, inner, outer = evaluate(out, site / "later.csv")["window"]["labels"]
    assert normal["unknown"] < 0.02 and inner["unknown"] == outer["unknown"] == 1


def test_a_manifest_as_a_spreadsheet_saves_it(site, model, tmp_path):
    rows = "".join(f"{site}\\{label}2.wav;{spelled};0,0\r\n;;\r\n" for label, spelled in
                   [("normal", "Healthy"), ("inner", " INNER "), ("outer", "Outer")])
    (tmp_path / "m.csv").write_text(f"\ufeffPump 7;;\r\nFile;Label;Start s\r\n{rows}")
    assert evaluate(model, tmp_path / "m.csv") == evaluate(model, site / "later.csv") | {
        "recordings": evaluate(model, tmp_path / "m.csv")["recordings"]}


@pytest.mark.parametrize("rows, message", [
    (["file,label"], "lists 0 recordings"),
    (["file,label", "gone.wav,normal"], "gone.wav"),
    (["file,label", "good.wav,worn"], "m.csv:2: the label \"worn\" names no fault"),
    (["file,label", "good.wav,normal but loose"], "names no fault"),
    (["file,label,fault", "good.wav,inner_007,normal"], "contradicts"),
    (["file,label,fault", "good.wav,unknown,ball"], "kept for signals that fit no class"),
    (["file,label,fault", "good.wav,a,ball", "good.wav,A,cage"], "m.csv:3: the label"),
    (["file,label", "good.wav,normal", "./good.wav,inner"], "holds the same signal"),
    (["file,label,start_s", "good.wav,normal,9"], "less than a window"),
    (["file,label,Start (ms)", "good.wav,normal,500"], "m.csv:1: the column \"Start (ms)\""),
    (["file,label,rate", "good.wav,normal,4000"], "name it rate_hz"),
    (["file,label,end_s", "good.wav,normal,-1"], "end_s cannot be -1"),
    (["file,label,split", "good.wav,normal,test"], "no window of \"normal\" to learn from"),
    (["file,label", "flat.wav,normal"], "flat from 2.000 s"),
    (["file,label", "nan.wav,normal"], "sample at 2.000 s is not a number")])
def test_bad_manifests_are_refused_with_the_cause(tmp_path, rows, message):
    good = ringing(600, 1)
    save(tmp_path / "good.wav", good)
    save(tmp_path / "flat.wav", np.append(good, np.zeros(500)))
    save(tmp_path / "nan.wav", np.append(good, np.nan))
    manifest = write(tmp_path / "m.csv", *rows)
    assert message in ctl("train", manifest, "--out", tmp_path / "out", expect=1).stderr
    assert not (tmp_path / "out").exists()


def test_an_output_that_cannot_be_kept_is_refused_before_training(site):
    manifest = site / "one.csv"
    assert "not a model" in ctl("train", manifest, "--out", manifest, expect=1).stderr
    assert "cannot write" in ctl("train", manifest, "--out", site / "no/m", expect=1).stderr


def test_a_report_or_a_picture_does_not_replace_what_it_was_made_from(model, tmp_path):
    recording = save(tmp_path / "pump.wav", ringing(600, 1))
    manifest = write(tmp_path / "m.csv", "file,label", "pump.wav,normal")
    before = recording.read_bytes(), manifest.read_bytes()
    assert "not a PNG" in ctl("encode", recording, "--out", recording, expect=1).stderr
    assert "not an HTML" in ctl("eval", model, manifest, "--report", manifest, expect=1).stderr
    assert (recording.read_bytes(), manifest.read_bytes()) == before
    os.mkfifo(tmp_path / "pipe")
    ctl("encode", recording, "--out", tmp_path / "pipe", expect=1)
    assert (tmp_path / "pipe").is_fifo()
    refused = ctl("eval", model, manifest, "--report", tmp_path / "no/r.html", expect=1)
    assert "cannot write" in refused.stderr and not refused.stdout
    for _ in range(2):
        ctl("eval", model, manifest, "--report", tmp_path / "r.html")


def test_the_report_of_a_one_class_model_does_not_show_faults_as_chosen_normal(site, tmp_path):
    healthy = write(tmp_path / "m.csv", "file,label", f"{site}/normal0.wav,normal")
    ctl("train", healthy, "--out", tmp_path / "m.safetensors", *SMALL)
    ctl("eval", tmp_path / "m.safetensors", site / "later.csv", "--report", tmp_path / "r.html")
    page = (tmp_path / "r.html").read_text()
    assert "has one class" in page and "Confusion" not in page and "t-SNE" not in page


def test_the_report_is_whole_in_a_browser_and_labels_stay_text(site, model, tmp_path):
    label = "<img src=x> & 'co'"
    manifest = write(tmp_path / "m.csv", "file,label,fault", f"{site}/normal2.wav,normal,",
                     f"{site}/inner2.wav,{label},inner")
    ctl("eval", model, manifest, "--snr-db", 60, "--report", tmp_path / "report.html")
    with Browser() as browser:
        browser.get((tmp_path / "report.html").as_uri())

        def each(selector, expression):
            return browser.execute_script(
                f"return [...document.querySelectorAll('{selector}')].map(e => {expression})")

        assert each("figcaption", "e.textContent") == ["normal", label]
        assert "white noise 60 dB below" in each("body", "e.textContent")[0]
        assert "leave out the 50% of the windows" in each(".caveat", "e.textContent")[0]
        assert each("img", "e.naturalWidth") == [64, 64]
        assert each("svg[aria-label=accuracy] polyline", "e.points.length") == [40, 40]
        points = np.array(each("circle", "[e.cx.baseVal.value, e.cy.baseVal.value]"))
    distances = np.linalg.norm(points[:, None] - points, axis=2) + 1e6 * np.eye(800)
    assert np.mean(distances.argmin(axis=1) // 400 == np.arange(800) // 400) > 0.97


def test_encode_draws_the_field(site, model, tmp_path):
    ctl("encode", site / "inner0.wav", "--start", 1, "--window", 100, "--out", tmp_path / "f.png")
    window = soundfile.read(site / "inner0.wav")[0][RATE_HZ:RATE_HZ + 100]
    angles = np.arccos((window - window.min()) / np.ptp(window))
    shades = np.asarray(Image.open(tmp_path / "f.png")) / 127 - 1
    assert shades == pytest.approx(np.sin(angles[:, None] - angles), abs=0.005)
    ctl("encode", site / "inner0.wav", "--model", model, "--out", tmp_path / "f.png")
    assert Image.open(tmp_path / "f.png").size == (64, 64)
    late = ctl("encode", site / "inner0.wav", "--start", 2, "--out", tmp_path / "g.png", expect=1)
    assert "ends before" in late.stderr


def test_the_download_script_writes_manifests_that_work(model, tmp_path):
    served = tmp_path / "served"
    served.mkdir()
    renamed = {3001: 56, 3002: 57, 3003: 58, 3005: 48, 3006: 49, 3007: 50}
    for number in [*range(97, 316), *renamed]:
        scipy.io.savemat(served / f"{number}.mat", {
            f"X{renamed.get(number, number):03}_{end}_time": ringing(600, number, 0.1)[:, None]
            for end in ("DE", "FE")})
    whole = (served / "222.mat").read_bytes()
    (served / "222.mat").write_text("<html>Moved</html>")
    handler = partial(SimpleHTTPRequestHandler, directory=served)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        download = partial(subprocess.run, [ROOT / "tools/train/download-cwru", tmp_path / "data",
                                            f"http://127.0.0.1:{server.server_port}"],
                           capture_output=True, text=True, env={"PATH": "/usr/bin:/bin"})
        broken = download()
        assert broken.returncode == 1 and "222.mat is not a MATLAB file" in broken.stderr
        (served / "222.mat").write_bytes(whole)
        (served / "97.mat").unlink()
        assert download().returncode == 0
        server.shutdown()
    for name, count in {"records": 52, "ten-class": 30, "fan-end": 10, "other-bearing": 12}.items():
        assert len(evaluate(model, tmp_path / f"data/{name}.csv")["recordings"]) == count


@pytest.mark.parametrize("device_hz", [12000, 16000, 20480])
def test_cwru_is_right_on_the_end_of_each_record(data, tmp_path, device_hz):
    """All classes pass through one resampler here, so its mark cannot be what gives one away."""
    lines = ["file,label"]
    with open(data / "records.csv", newline="") as table:
        for row in csv.DictReader(table):
            if row["set"] == "ten-class":
                samples = scipy.io.loadmat(data / row["file"])[row["channel"]].ravel()
                end = scipy.signal.resample_poly(samples[len(samples) * 4 // 5:], device_hz,
                                                 int(row["rate_hz"]))
                soundfile.write(tmp_path / f"{len(lines)}.wav", end, device_hz, subtype="FLOAT")
                lines.append(f"{len(lines)}.wav,{row['label']}")
    score = evaluate("cwru", write(tmp_path / "m.csv", *lines))["window"]
    assert score["accuracy"] >= 0.99 and score["unknown"] <= 0.01
    assert score["labels"][0]["f1"] == 1


def test_cwru_does_not_know_noise_hum_or_tones(tmp_path):
    random = np.random.default_rng(5)
    time_s = np.arange(12000) / 12000
    white = random.normal(size=len(time_s))
    signals = [np.fft.irfft(np.fft.rfft(white) * np.arange(1.0, 6002) ** slope)
               for slope in (-1, -0.5, 0, 0.5)]
    for hum_hz in (50, 60):
        signals += [np.sign(np.sin(2 * np.pi * hum_hz * time_s)),
                    sum(np.sin(2 * np.pi * hum_hz * k * time_s) / k for k in range(1, 9))]
    for tone_hz in (30, 360, 1000, 2700, 3400, 4150, 5500):
        signals += [np.sin(2 * np.pi * tone_hz * time_s) + level * white for level in (0, 0.1, 0.5)]
    for number, samples in enumerate(signals):
        soundfile.write(tmp_path / f"{number}.wav", samples, 12000, subtype="FLOAT")
    manifest = write(tmp_path / "m.csv", "file,label",
                     *(f"{number}.wav,cage" for number in range(len(signals))))
    score = evaluate("cwru", manifest)
    assert score["window"]["false_normal"] == 0
    assert min(row["unknown"] for row in score["recordings"]) >= 0.99


def test_cwru_does_not_know_other_rigs(data):
    score = evaluate("cwru", data / "records.csv", "--where", "set=other-rig,set=speeds")["window"]
    assert score["unknown"] >= 0.99 and score["false_normal"] == 0
