"""The zmq sink: addresses, CURVE, and subscribers that misbehave."""
import json
import signal
import socket
import stat
import time
from contextlib import closing, suppress

import pytest
import zmq

from daemon import Daemon, Subscriber
from machines import SANITIZED, machine, resident_mb, stop_promptly
from programs import ctl, run, wait_for

# ZMTP 3.0, from ZeroMQ's RFC 23: the greeting, and the READY command of a SUB socket.
HANDSHAKE = (b"\xff" + bytes(8) + b"\x7f\x03\x00" + b"NULL".ljust(52, b"\0")
             + b"\x04\x19\x05READY\x0bSocket-Type\x00\x00\x00\x03SUB")


def connect(daemon, buffer_bytes=4096):
    connection = socket.socket()
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, buffer_bytes)
    connection.settimeout(30)
    connection.connect(("127.0.0.1", int(daemon.endpoint.rsplit(":", 1)[1])))
    connection.sendall(HANDSHAKE)
    with suppress(ConnectionError):
        received = b""
        while b"Socket-Type" not in received and (more := connection.recv(256)):
            received += more
    return connection


def subscription(topic):
    return bytes([0, len(topic) + 1, 1]) + topic


def wait_for_hang_up(connection):
    with connection, suppress(ConnectionError):
        while connection.recv(65536):
            pass


def start_with(folder, *arguments, **keys):
    """What a daemon with this zmq sink says as it fails to start."""
    daemon = Daemon(folder, [machine(folder)])
    daemon.heard.close()
    daemon.config["sinks"][0].update(keys)
    daemon.write_config()
    return run("bearingd", "--config", daemon.path, *arguments, expect=1, timeout=30).stderr


def test_a_port_in_use_is_named(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        bind = f"tcp://127.0.0.1:{taken.getsockname()[1]}"
        assert f"{bind}: the port is in use" in start_with(tmp_path, bind=bind)


def test_an_ipc_path_is_taken_over_only_from_the_dead(tmp_path):
    (other := tmp_path / "other").mkdir()
    (notes := tmp_path / "notes").write_text("keep")
    assert "has that path" in start_with(other, bind=f"ipc://{notes}")
    assert notes.read_text() == "keep"
    local = {"plugin": "zmq", "bind": f"ipc://{tmp_path}/s"}
    with Daemon(tmp_path, [machine(tmp_path)], [local]) as daemon:
        assert "has that path" in start_with(other, bind=local["bind"])
        daemon.kill()
        daemon.start()
        local["queue"] = 500
        assert daemon.reload()
        with closing(Subscriber(local["bind"])) as subscriber:
            subscriber.wait("condition")


def test_a_late_watcher_learns_of_standing_alarms_and_problems(tmp_path):
    source = machine(tmp_path, fault="outer", alarm_delay="1s")
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        sink = {"plugin": "mqtt", "port": deaf.getsockname()[1]}
        with Daemon(tmp_path, [source], [sink]) as daemon:
            daemon.heard.wait("alarm", fault="outer")
            daemon.ctl("speed", "pump", 0)
            daemon.heard.wait("condition", state="stopped")
            shown = ctl("watch", "--config", daemon.path, "--seconds", 6).stdout
    assert shown.count("pump: machine alarm unacknowledged\n    fault (outer)") == 1
    assert shown.count("pump: problem: the mqtt sink") == 1
    assert "pump: stopped" in shown


@pytest.mark.parametrize("keys, words", [
    ({"bind": "127.0.0.1:5556"}, "not an address"),
    ({"bind": "tcp://127.0.0.1:70000"}, "not an address"),
    ({"bind": "tcp://127.0.0.1:55x6"}, "not an address"),
    ({"bind": "tcp://127.0.0.1"}, "not an address"),
    ({"allowed_keys": []}, "allowed_keys is empty"),
    ({"allowed_keys": ["short"]}, "key 1 of allowed_keys"),
    ({"allowed_keys": ["é" * 20]}, "key 1 of allowed_keys"),
])
def test_check_refuses(tmp_path, keys, words):
    assert words in start_with(tmp_path, "--check", **keys)


def test_curve_admits_only_the_listed_keys(tmp_path):
    friend, stranger = zmq.curve_keypair(), zmq.curve_keypair()
    daemon = Daemon(tmp_path, [machine(tmp_path)], sinks=[])
    daemon.config["sinks"][0]["allowed_keys"] = [friend[0].decode()]
    with daemon, zmq.Context() as context:
        server_key = (daemon.state / "zmq.public").read_bytes().strip()

        def subscribe(pair):
            client = context.socket(zmq.SUB)
            client.linger = 0
            client.curve_publickey, client.curve_secretkey = pair
            client.curve_serverkey = server_key
            client.subscribe("")
            client.connect(daemon.endpoint)
            return client

        with subscribe(stranger) as refused, subscribe(friend) as admitted:
            wait_for(lambda: stranger[0].decode() in daemon.log, "the refusal")
            assert admitted.poll(30000) and admitted.recv_multipart()[0].endswith(b"/pump")
            assert not refused.poll(100) and not daemon.heard.messages
        assert stat.S_IMODE((daemon.state / "zmq.secret").stat().st_mode) == 0o600
        daemon.stop()
        daemon.start()
        assert (daemon.state / "zmq.public").read_bytes().strip() == server_key


def test_a_frozen_subscriber_loses_messages_and_holds_nothing_up(tmp_path):
    source = machine(tmp_path, model="demo") | {"real_time": False}
    local = {"plugin": "zmq", "bind": f"ipc://{tmp_path}/s", "queue": 100}
    with Daemon(tmp_path, [source], [local]) as daemon, zmq.Context() as context:
        def let_labels_pass():
            last = daemon.heard.wait("label", new=True)["seq"] + 3000
            daemon.heard.wait("label", lambda label: label["seq"] > last, timeout=120)

        with context.socket(zmq.SUB) as frozen:
            frozen.rcvhwm, frozen.rcvtimeo, frozen.linger = 1, 30000, 0
            frozen.subscribe("label/")
            frozen.connect(local["bind"])
            first = json.loads(frozen.recv_multipart()[1])["seq"]
            let_labels_pass()
            held = 1
            while json.loads(frozen.recv_multipart()[1])["seq"] == first + held:
                held += 1
                assert held < 2500  # our queue, and the kernel's
            let_labels_pass()
            stop_promptly(daemon)


def test_a_flooding_subscriber_is_cut_off_and_others_lose_nothing(tmp_path):
    with Daemon(tmp_path, [machine(tmp_path, model="demo")], sinks=[]) as daemon:
        daemon.heard.wait("condition")
        before_mb = resident_mb(daemon)
        flooder = connect(daemon)
        with suppress(ConnectionError):
            for number in range(100000):
                flooder.sendall(subscription(f"{number}".encode().ljust(200, b"x")))
        wait_for_hang_up(flooder)
        oversized = connect(daemon)
        oversized.sendall(b"\x02" + (1 << 30).to_bytes(8, "big"))
        wait_for_hang_up(oversized)
        daemon.heard.wait("condition", new=True)
        assert "over 64 KiB of subscriptions" in daemon.log
        assert SANITIZED or resident_mb(daemon) < before_mb + 30
        stop_promptly(daemon)
        daemon.heard.wait("status", health="down")
    numbers = [label["seq"] for label in daemon.heard.of("label")]
    assert numbers == list(range(numbers[0], numbers[-1] + 1))


def test_a_subscriber_may_name_hundreds_of_topics(tmp_path):
    with (Daemon(tmp_path, [machine(tmp_path, model="demo")], sinks=[]) as daemon,
          zmq.Context() as context, context.socket(zmq.SUB) as choosy):
        choosy.linger = 0
        choosy.connect(daemon.endpoint)
        for number in range(600):
            choosy.subscribe(f"alarm/a point that does not exist {number}")
        choosy.subscribe("status/pump")
        assert choosy.poll(30000) and choosy.recv_multipart()[0] == b"status/pump"
        assert "hung up" not in daemon.log


def test_subscribers_past_the_limit_wait_for_a_place(tmp_path):
    daemon = Daemon(tmp_path, [machine(tmp_path)], sinks=[])
    daemon.config["sinks"][0]["max_subscribers"] = 2
    with daemon:
        daemon.heard.wait("condition")
        with connect(daemon):
            wait_for_hang_up(connect(daemon))
        late = Subscriber(daemon.endpoint)
        late.wait("condition")
        late.close()
        assert "there are already max_subscribers" in daemon.log


def test_signals_tear_no_message(tmp_path):
    with Daemon(tmp_path, [machine(tmp_path, "a", "b", "c", "d", model="demo")]) as daemon:
        daemon.heard.wait("label")
        for _ in range(1000):
            for number in signal.SIGSTOP, signal.SIGCONT:
                daemon.process.send_signal(number)
                time.sleep(0.0005)
        daemon.heard.wait("condition", new=True)
    numbers = [label["seq"] for label in daemon.heard.of("label", topic="label/a", point="a")]
    assert len(numbers) > 100 and numbers == list(range(numbers[0], numbers[-1] + 1))
