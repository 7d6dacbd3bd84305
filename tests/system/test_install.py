"""What `cmake --install` and the package put on a computer. tests/install has the longer checks."""
import json
import os
import subprocess

import pytest

from programs import BUILD, ROOT

PLUGIN = """
#include <bearingd/plugin.h>

static int instance;
static void *create(const struct bd_host *host, const void *settings, struct bd_error *error)
{
    return &instance;
}
static void nothing(void *self) {}
static bool begin(void *self, struct bd_error *error) { return true; }
static bool print(void *self, const struct bd_message *message, struct bd_error *error)
{
    return puts(message->json) >= 0;
}
static const struct bd_sink_ops sink = {.open = begin, .write = print, .close = nothing};
BD_PLUGIN = {.abi = BD_PLUGIN_ABI, .create = create, .destroy = nothing, .sink = &sink};
"""


def output(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def install(prefix):
    output("cmake", "--install", BUILD, "--prefix", prefix)


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("install") / "any prefix"
    install(folder)
    return folder


def test_a_plugin_built_outside_the_tree_hears_the_installed_model(prefix, tmp_path):
    (tmp_path / "printer.c").write_text(PLUGIN)
    output("sh", "-ec", 'eval cc -std=c11 -shared -fPIC printer.c "$(pkgconf --cflags bearingd)" '
           '-o "$(pkgconf --variable=plugindir bearingd)/printer.so"', cwd=tmp_path,
           env={"PATH": os.environ["PATH"], "PKG_CONFIG_PATH": prefix / "share/pkgconfig"})
    output(prefix / "bin/bearing-iiosim", "--fault", "outer", "--seconds", "1",
           "--write", tmp_path / "outer.wav")
    (tmp_path / "plant.yaml").write_text("""
        state_dir: state
        sources:
          - {plugin: file, path: outer.wav, points: [{name: a, model: demo, bearing: "6205"}]}
        sinks: [{plugin: printer}]""")
    printed = output(prefix / "bin/bearingd", "--config", tmp_path / "plant.yaml", timeout=60)
    classes = [message.get("class") for message in map(json.loads, printed.splitlines())]
    assert classes.count("outer") > 90


def test_the_configuration_is_valid_and_survives_the_next_install(prefix):
    config = prefix / "etc/bearingd/bearingd.yaml"
    output(prefix / "bin/bearingd", "--config", config, "--check")
    config.write_text("# edited")
    install(prefix)
    assert config.read_text() == "# edited"


@pytest.mark.parametrize("unit", ["bearingd", "bearingd-dashboard"])
def test_the_units_are_valid_and_closely_confined(prefix, unit):
    path = prefix / f"lib/systemd/system/{unit}.service"
    output("systemd-analyze", "verify", "--recursive-errors=no", "--man=no", path)
    output("systemd-analyze", "security", "--offline=true", "--threshold=20", path)


@pytest.mark.slow
def test_the_package_has_its_parts_and_dependencies(tmp_path):
    output("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", tmp_path)
    package, = tmp_path.glob("bearingd_*.deb")
    depends = output("dpkg-deb", "--field", package, "Depends")
    assert "libiio0" in depends and "libzmq5" in depends and "python" not in depends
    output("dpkg-deb", "--raw-extract", package, tmp_path / "root")
    for part in ["DEBIAN/conffiles", "etc/bearingd/bearingd.yaml", "usr/bin/bearingd-demo",
                 "usr/lib/sysusers.d/bearingd.conf", "usr/lib/udev/rules.d/70-bearingd.rules",
                 "usr/share/man/man1/bearingctl.1.gz", "usr/share/bearingd/models/demo.safetensors",
                 "usr/share/bash-completion/completions/bearingctl"]:
        assert (tmp_path / "root" / part).stat().st_size > 0
    unit = (tmp_path / "root/usr/lib/systemd/system/bearingd.service").read_text()
    assert 'ExecStart="/usr/bin/bearingd" --config "/etc/bearingd/bearingd.yaml"' in unit
    assert str(ROOT) not in unit
