"""Debian's Mosquitto on loopback, and a client that gathers what it delivers."""
import getpass
import json
import shutil
import socket
import subprocess
import uuid

import paho.mqtt.client as mqtt

from programs import free_port, wait_for


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def make_certificate(folder, name, address="127.0.0.1"):
    """A certificate that is its own authority, and its key."""
    certificate, key = folder / f"{name}.pem", folder / f"{name}.key"
    subprocess.run(["openssl", "req", "-x509", "-nodes", "-newkey", "ec", "-pkeyopt",
                    "ec_paramgen_curve:prime256v1", "-subj", f"/CN={name}", "-addext",
                    f"subjectAltName=IP:{address}", "-out", certificate, "-keyout", key],
                   check=True, capture_output=True)
    return str(certificate), str(key)


class Broker:
    """`port` is open to all. `more` is further configuration, such as a second listener."""

    def __init__(self, folder, more=""):
        self.port = free_port()
        self.path = folder / "mosquitto.conf"
        self.path.write_text(
            f"user {getpass.getuser()}\nlog_dest none\nper_listener_settings true\n"
            f"persistence true\npersistence_location {folder}/\n"
            f"listener {self.port} 127.0.0.1\nallow_anonymous true\n{more}")
        self.listeners = []

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *exception):
        for listener in self.listeners:
            listener.client.disconnect()
        self.process.kill()
        self.process.wait()

    def start(self):
        program = shutil.which("mosquitto") or "/usr/sbin/mosquitto"
        self.process = subprocess.Popen([program, "-c", self.path])
        wait_for(lambda: is_listening(self.port), "the broker")

    def stop(self):
        self.process.terminate()
        self.process.wait()

    def sink(self, topic=None, **keys):
        return {"plugin": "mqtt", "port": self.port, **({"topic": topic} if topic else {}), **keys}

    def listen(self):
        self.listeners.append(Listener(self.port))
        return self.listeners[-1]


class Listener:
    """Its session outlives a restart of the broker, as that of a plant's alarm handler would."""

    def __init__(self, port):
        self.messages = []
        subscribed = []
        self.client = mqtt.Client(uuid.uuid4().hex, clean_session=False)
        self.client.reconnect_delay_set(0.1, 0.2)
        self.client.on_subscribe = lambda *_: subscribed.append(True)
        self.client.on_message = lambda client, _, message: self.messages.append(
            {**json.loads(message.payload), "topic": message.topic, "retained": message.retain})
        self.client.connect("127.0.0.1", port)
        self.client.subscribe("#", qos=1)
        self.client.loop_start()
        wait_for(lambda: subscribed, "the subscription")

    def of(self, topic):
        return [message for message in list(self.messages) if message["topic"] == topic]

    def wait(self, topic, **fields):
        return wait_for(lambda: next((message for message in self.of(topic)
                                      if fields.items() <= message.items()), None),
                        f"{topic} with {fields}")
