"""The mqtt sink, against Mosquitto."""
import signal
import socket
import subprocess

import pytest

from broker import Broker, make_certificate
from daemon import Daemon
from machines import (SANITIZED, machine, resident_mb, stop_promptly, toggle_shelving,
                      wait_for_problem)
from programs import free_port, run, wait_for


def alarm_numbers(listener):
    """In order of first arrival: an alarm may come twice."""
    return list(dict.fromkeys(alarm["id"] for alarm in listener.of("line/alarm/pump")))


def test_daemons_share_a_broker_and_leave_their_wills(tmp_path):
    (tmp_path / "other").mkdir()
    source = machine(tmp_path, model="demo")
    with Broker(tmp_path) as broker:
        listener = broker.listen()
        with (Daemon(tmp_path, [source], [broker.sink("plant/a", labels=True)]) as first,
              Daemon(tmp_path / "other", [source], [broker.sink()]) as second):
            other = f"bearingd/{socket.gethostname()}"
            listener.wait("plant/a/label/pump", label="normal")
            listener.wait("plant/a/condition/pump")
            listener.wait(f"{other}/condition/pump")
            late = broker.listen()
            for prefix in "plant/a", other:
                late.wait(f"{prefix}/condition/pump", retained=True)
                late.wait(f"{prefix}/daemon", online=True, retained=True)
            first.kill()
            listener.wait("plant/a/daemon", online=False)
            assert [each["online"] for each in listener.of(f"{other}/daemon")] == [True]
            second.stop()
            listener.wait(f"{other}/status/pump", health="down")
            listener.wait(f"{other}/daemon", online=False)
            broker.listen().wait("plant/a/daemon", online=False, retained=True)
        assert not listener.of(f"{other}/label/pump")


def test_a_removed_point_is_not_retained_as_normal(tmp_path):
    with (Broker(tmp_path) as broker,
          Daemon(tmp_path, [machine(tmp_path, model="demo")], [broker.sink("line")]) as daemon):
        listener = broker.listen()
        listener.wait("line/condition/pump", state="normal")
        daemon.config["sources"] = [machine(tmp_path, "fan")]
        assert daemon.reload()
        listener.wait("line/condition/fan")
        late = broker.listen()
        late.wait("line/condition/pump", state="unknown", retained=True)
        late.wait("line/status/pump", health="down", state="unknown", retained=True)


def test_alarms_outlast_an_outage_and_a_restart(tmp_path):
    with Broker(tmp_path) as broker:
        listener = broker.listen()
        with Daemon(tmp_path, [machine(tmp_path)], [broker.sink("line")]) as daemon:
            events = toggle_shelving(daemon, 1)
            wait_for(lambda: alarm_numbers(listener) == events, "the first alarms")
            broker.stop()
            events += toggle_shelving(daemon, 2)
            wait_for_problem(daemon, f"the broker at 127.0.0.1:{broker.port}")
            broker.start()
            wait_for(lambda: alarm_numbers(listener) == events, "the alarms of the outage")

            broker.stop()
            events += toggle_shelving(daemon, 15)
            daemon.kill()
            daemon.start()
            broker.start()
            wait_for(lambda: alarm_numbers(listener) == events, "the alarms of the restart")
            assert sum(alarm["id"] == events[0] for alarm in listener.of("line/alarm/pump")) <= 2


def test_what_a_frozen_broker_never_confirmed_is_sent_again(tmp_path):
    with Broker(tmp_path) as broker:
        with Daemon(tmp_path, [machine(tmp_path)], [broker.sink("line")]) as daemon:
            broker.listen().wait("line/daemon", online=True)
            broker.process.send_signal(signal.SIGSTOP)
            events = toggle_shelving(daemon, 1)
            stop_promptly(daemon)
            broker.process.kill()
            broker.process.wait()
            broker.start()
            listener = broker.listen()
            daemon.start()
            wait_for(lambda: alarm_numbers(listener) == events, "the alarms")


@pytest.mark.slow
def test_a_frozen_broker_costs_bounded_memory(tmp_path):
    source = machine(tmp_path, model="demo") | {"real_time": False}
    with Broker(tmp_path) as broker:
        with Daemon(tmp_path, [source], [broker.sink(labels=True)]) as daemon:
            daemon.heard.wait("condition", lambda now: now["offset_s"] > 500, timeout=300)
            before_mb = resident_mb(daemon)
            broker.process.send_signal(signal.SIGSTOP)
            wait_for(lambda: "it does not keep up" in daemon.log, "the queue to fill", 120)
            wait_for(lambda: daemon.heard.messages[-1]["offset_s"] > 3000, "the replay", 600)
            assert SANITIZED or resident_mb(daemon) < before_mb + 20
            assert daemon.ctl_json("status")[0]["counters"]["messages_dropped"] > 0
            stop_promptly(daemon)


@pytest.mark.parametrize("tls", [False, True])
def test_a_broker_that_never_answers_holds_nothing_up(tmp_path, tls):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        sink = {"plugin": "mqtt", "port": silent.getsockname()[1], "tls": tls}
        with Daemon(tmp_path, [machine(tmp_path)], [sink]) as daemon:
            wait_for_problem(daemon, "no answer")
            stop_promptly(daemon)


def test_tls_and_passwords_admit_the_right_daemon_alone(tmp_path):
    certificate, key = make_certificate(tmp_path, "broker")
    misnamed, misnamed_key = make_certificate(tmp_path, "misnamed", "127.0.0.9")
    own, own_key = make_certificate(tmp_path, "pc")
    subprocess.run(["mosquitto_passwd", "-c", "-b", tmp_path / "accounts", "pc", "sésame"],
                   check=True)
    (tmp_path / "right").write_text("\ufeffsésame\r\n", encoding="utf-8")
    (tmp_path / "wrong").write_text("barley\n")
    port, misnamed_port = free_port(), free_port()
    more = (f"listener {port} 127.0.0.1\ncertfile {certificate}\nkeyfile {key}\ncafile {own}\n"
            f"require_certificate true\npassword_file {tmp_path}/accounts\n"
            f"listener {misnamed_port} 127.0.0.1\ncertfile {misnamed}\nkeyfile {misnamed_key}\n"
            "allow_anonymous true\n")
    right = {"port": port, "ca_file": certificate, "cert_file": own, "key_file": own_key,
             "username": "pc", "password_file": "right"}
    with Broker(tmp_path, more) as broker:
        listener = broker.listen()
        sinks = [broker.sink("right", **right),
                 broker.sink("password", **right | {"password_file": "wrong"}),
                 broker.sink("authority", **right | {"ca_file": own}),
                 broker.sink("name", port=misnamed_port, ca_file=misnamed),
                 broker.sink("system", port=misnamed_port, tls=True)]
        with Daemon(tmp_path, [machine(tmp_path)], sinks) as daemon:
            listener.wait("right/condition/pump")
            for words in "not authorised", "certificate verify failed", "host name verification":
                wait_for(lambda: words in daemon.log, words)
        assert {message["topic"].split("/")[0] for message in listener.messages} == {"right"}
        assert "sésame" not in daemon.log


@pytest.mark.parametrize("keys, words", [
    ({"topic": "plant/#"}, "holds + or #"),
    ({"host": "mqtt://127.0.0.1"}, "give the name alone"),
    ({"password_file": "secret"}, "needs a username"),
    ({"cert_file": "pc.pem"}, "go together"),
])
def test_check_refuses(tmp_path, keys, words):
    daemon = Daemon(tmp_path, [machine(tmp_path)], [{"plugin": "mqtt", **keys}])
    daemon.heard.close()
    daemon.write_config()
    assert words in run("bearingd", "--config", daemon.path, "--check", expect=1).stderr
