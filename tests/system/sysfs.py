"""IIO devices made of plain files and a FIFO, for libiio's local backend and the stock iiod."""
import os
import shutil
import subprocess
import threading

import pytest

# Namespaces of its own hide the real /sys and /dev, and keep iiod off every real network.
ENTER = """
set -e
for node in null zero urandom; do touch "$0/dev/$node"; mount --bind /dev/$node "$0/dev/$node"; done
mount --bind "$0/sys" /sys
mount --rbind "$0/dev" /dev
[ ! -d /run/dbus ] || mount -t tmpfs none /run/dbus
exec "$@"
"""
UNSHARE = ["unshare", "--map-root-user", "--mount", "--net"]


class Sysfs:
    def __init__(self, root):
        if subprocess.run([*UNSHARE, "mount", "--bind", root, "/sys"]).returncode:
            pytest.skip("needs user, mount and network namespaces")
        self.root = root
        self.devices = root / "sys/bus/iio/devices"
        self.devices.mkdir(parents=True)
        (root / "dev").mkdir()
        self.nodes = []

    def add(self, identity, files):
        for name, value in files.items():
            path = self.devices / identity / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(f"{value}\n")
        return self.devices / identity

    def add_device(self, name, formats, raw=b"", **files):
        """`formats` maps each channel to its type. The device gives `raw` and then falls silent."""
        identity = f"iio:device{len(self.nodes)}"
        files.update({"name": name, "buffer/enable": 0, "buffer/length": 0, "buffer/watermark": 1})
        for index, (channel, kind) in enumerate(formats.items()):
            for suffix, value in {"en": 0, "index": index, "type": kind}.items():
                files[f"scan_elements/in_{channel}_{suffix}"] = value
        os.mkfifo(self.root / "dev" / identity)
        self.nodes.append(os.open(self.root / "dev" / identity, os.O_RDWR))
        threading.Thread(target=os.write, args=(self.nodes[-1], raw), daemon=True).start()
        return self.add(identity, files)

    def command(self, command):
        return [*UNSHARE, "sh", "-c", ENTER, self.root, *command]

    def command_with_iiod(self, command):
        """Runs the command beside the stock iiod, which ends with it."""
        if not shutil.which("iiod"):
            pytest.skip("needs iiod, not installed for you since its package serves every address")
        script = """
        ip link set lo up
        iiod >/dev/null 2>&1 &
        until iio_attr -u ip:127.0.0.1 -C >/dev/null 2>&1; do kill -0 $! || exit 2; sleep 0.05; done
        "$@"; result=$?
        kill -KILL $!
        exit $result
        """
        return self.command(["sh", "-c", script, "sh", *command])
