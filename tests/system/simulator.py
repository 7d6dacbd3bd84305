"""Runs bearing-iiosim for a test."""
import socket
import subprocess

from programs import BIN, run


class Simulator:
    """`with Simulator("--fault", "outer") as sim:` serves on a free port until the block ends."""

    def __init__(self, *arguments, port=0):
        self.arguments = [str(argument) for argument in arguments]
        self.port = port
        self.process = None

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *exception):
        self.stop()

    def start(self):
        """Also plugs a stopped device in again, on the same port."""
        command = [BIN / "bearing-iiosim", "--port", str(self.port), *self.arguments]
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
        with self.process.stdout as output:
            greeting = output.readline()
        assert greeting, f"the simulator ended with code {self.process.wait()}"
        self.port = int(greeting.rsplit(":", 1)[1])

    def stop(self):
        if self.process:
            crashed = self.process.poll()
            self.process.kill()
            self.process.wait()
            self.process = None
            assert not crashed, f"the simulator ended with code {crashed}"

    @property
    def uri(self):
        return f"ip:127.0.0.1:{self.port}"

    def source(self, *points, **keys):
        """An entry of `sources`. The points take the channels in order, unless they name one."""
        points = [{"channel": str(number), **point} for number, point in enumerate(points, 1)]
        return {"plugin": "iio", "uri": self.uri, "device": "bearing-sim", **keys, "points": points}

    def set(self, **knobs):
        """Sets rpm, fault, severity, flat, silent, short_reads, stall_s or drop while it runs."""
        for name, value in knobs.items():
            self._ask(f"WRITE bearing-sim {name} {len(str(value))}\r\n{value}")

    def started_s(self):
        """Sample n leaves at time.monotonic() = this + (n + 1) / rate. Zero before streaming."""
        return float(self._ask("READ bearing-sim started_s\r\n").strip(b"\0\n"))

    def _ask(self, request):
        with socket.create_connection(("127.0.0.1", self.port), timeout=10) as connection:
            connection.sendall(request.encode() + b"EXIT\r\n")
            with connection.makefile("rb") as replies:
                assert int(replies.readline()) >= 0, f"refused: {request}"
                return replies.read()


def simulated_recording(path, seconds, *arguments):
    """Writes the simulated machine to a WAV file in g, and returns the path."""
    run("bearing-iiosim", "--write", path, "--seconds", seconds, *arguments)
    return path
