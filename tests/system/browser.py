"""The dashboard's server, and a headless Chromium to use it."""
import http.client
import os
import shutil
import subprocess
from contextlib import closing
from urllib.parse import urlsplit

from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By

from programs import BIN, wait_for


class Dashboard:
    """`with Dashboard(state_dir) as dashboard:` serves on a free port until the block ends."""

    def __init__(self, state, *arguments):
        self.process = subprocess.Popen(
            [BIN / "bearingctl", "dashboard", "--database", state / "bearingd.db", "--port", "0",
             *arguments], stdout=subprocess.PIPE, text=True)
        with self.process.stdout as output:
            self.url = output.readline().split()[-1]
        self.port = urlsplit(self.url).port

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.stop()

    def stop(self):
        self.process.terminate()
        assert self.process.wait(30) == 0

    def fetch(self, path, body=None, **headers):
        """The status and the body. A header's dashes are written as underscores."""
        with closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)) as connection:
            connection.request("POST" if body else "GET", path, body,
                               {name.replace("_", "-"): value for name, value in headers.items()})
            response = connection.getresponse()
            return response.status, response.read()


class Browser(webdriver.Chrome):
    def __init__(self, width=1366, height=900):
        options = webdriver.ChromeOptions()
        options.binary_location = shutil.which("chromium")
        options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
        for flag in ("headless", "disable-gpu", "disable-quic", "no-first-run", "disable-sync",
                     "disable-background-networking", "disable-component-update",
                     "disable-dev-shm-usage", "host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.*"):
            options.add_argument(f"--{flag}")
        if os.geteuid() == 0:
            options.add_argument("--no-sandbox")
        super().__init__(service=Service(shutil.which("chromedriver")), options=options)
        self.resize(width, height)

    def resize(self, width, height):
        self.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", {
            "width": width, "height": height, "deviceScaleFactor": 1, "mobile": False})

    def texts(self, selector):
        return self.execute_script(
            "return [...document.querySelectorAll(arguments[0])].map(each => each.innerText)",
            selector)

    def see(self, text, selector="body"):
        wait_for(lambda: any(text in each for each in self.texts(selector)), f"'{text}' to show")

    def press(self, text, within="main"):
        path = f"//{within}//*[self::a or self::button][normalize-space(text())='{text}']"
        wait_for(lambda: self.find_elements(By.XPATH, path), f"'{text}' to press")[0].click()

    def answer_alarm(self, action, by, note=""):
        self.press(action)
        for name, text in ("by", by), ("note", note):
            field = self.find_element(By.NAME, name)
            field.clear()
            field.send_keys(text)
        self.press(action, within="dialog")

    def script_errors(self):
        return [entry["message"] for entry in self.get_log("browser")
                if entry["source"] != "network"]
