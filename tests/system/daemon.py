"""A real bearingd under test, with a real ZeroMQ subscriber."""
import json
import signal
import sqlite3
import subprocess
import threading
from contextlib import closing

import yaml
import zmq

from programs import BIN, ctl, ctl_json, free_port, wait_for


class Subscriber:
    """Gathers every message of an endpoint, across restarts of the daemon."""

    def __init__(self, endpoint):
        self.messages = []
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._gather, args=(endpoint,), daemon=True)
        self._thread.start()

    def _gather(self, endpoint):
        with zmq.Context() as context, context.socket(zmq.SUB) as socket:
            socket.setsockopt(zmq.RECONNECT_IVL, 10)
            socket.setsockopt(zmq.RCVHWM, 0)
            socket.subscribe("")
            socket.connect(endpoint)
            while (waiting := socket.poll(100)) or not self._closing.is_set():
                if waiting:
                    topic, body = socket.recv_multipart()
                    self.messages.append({**json.loads(body), "topic": topic.decode()})

    def of(self, kind, **fields):
        """The messages so far of one type, with the given values."""
        return [message for message in list(self.messages) if message["type"] == kind
                and all(message.get(key) == value for key, value in fields.items())]

    def wait(self, kind, check=lambda message: True, timeout=30, new=False, **fields):
        """The first such message; with `new`, the first from now on."""
        skip = len(self.of(kind, **fields)) if new else 0
        return wait_for(lambda: next(filter(check, self.of(kind, **fields)[skip:]), None),
                        f"{kind} with {fields}", timeout)

    def close(self):
        self._closing.set()
        self._thread.join()


class Daemon:
    """Use it in a `with`. It always has a zmq sink; `sinks` are the others."""

    def __init__(self, folder, sources, sinks=({"plugin": "sqlite"},), env=None, **keys):
        self.endpoint = f"tcp://127.0.0.1:{free_port()}"
        self.state = folder / "state"
        self.path = folder / "bearingd.yaml"
        self.log_path = folder / "bearingd.log"
        self.config = {"state_dir": str(self.state), "sources": list(sources),
                       "sinks": [{"plugin": "zmq", "bind": self.endpoint}, *sinks], **keys}
        self.env = env
        self.process = None
        self.heard = Subscriber(self.endpoint)

    def __enter__(self):
        try:
            self.start()
        except BaseException as failure:
            self.__exit__(type(failure), failure, None)
            raise
        return self

    def __exit__(self, failure, *_):
        try:
            if failure:
                print(self.log)
            elif self.process.poll() is None:
                self.stop()
        finally:
            if self.process:
                self.kill()
            self.heard.close()

    @property
    def log(self):
        return self.log_path.read_text(errors="replace") if self.log_path.exists() else ""

    def write_config(self):
        self.path.write_text(yaml.safe_dump(self.config, allow_unicode=True), encoding="utf-8")

    def start(self):
        self.write_config()
        starts = self.log.count("ready:")
        with self.log_path.open("a") as log:
            self.process = subprocess.Popen([BIN / "bearingd", "--config", self.path], stderr=log,
                                            env=self.env)
        wait_for(lambda: self.process.poll() is not None or self.log.count("ready:") > starts,
                 "the daemon to start")
        assert self.log.count("ready:") > starts, self.log

    def reload(self):
        """Applies `config` as it now stands, and says whether the daemon took it."""
        self.write_config()
        taken, refused = self.log.count("reloaded "), self.log.count("refused, ")
        self.process.send_signal(signal.SIGHUP)
        wait_for(lambda: (self.log.count("reloaded "), self.log.count("refused, "))
                 != (taken, refused), "the reload")
        return self.log.count("reloaded ") > taken

    def stop(self):
        self.process.terminate()
        self.wait()

    def wait(self, timeout=60):
        """Waits for a clean exit, as after SIGTERM or at the end of every recording."""
        assert self.process.wait(timeout) == 0, self.log

    def kill(self):
        self.process.kill()
        self.process.wait()

    def ctl(self, *arguments, **options):
        return ctl(*arguments, "--state-dir", self.state, **options)

    def ctl_json(self, *arguments, **options):
        return ctl_json(*arguments, "--state-dir", self.state, **options)

    def query(self, sql, *parameters):
        """Rows as dictionaries, read as a dashboard would."""
        with closing(sqlite3.connect(f"file:{self.state}/bearingd.db?mode=ro", uri=True)) as db:
            db.row_factory = sqlite3.Row
            return [dict(row) for row in db.execute(sql, parameters)]
