"""Chromium with a page open, driven by real mouse and key events through its debugging pipe."""

import base64
import contextlib
import json
import os
import shutil
import subprocess
import tempfile
import time

FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --remote-debugging-pipe"
)
KEYS = {
    "ArrowLeft": 37,
    "ArrowRight": 39,
    "ArrowDown": 40,
    "Home": 36,
    "End": 35,
    "Tab": 9,
    " ": 32,
    "+": 187,
}
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")


class Page:
    def __init__(self, process):
        self._process, self._session, self._heard = process, {}, b""
        self.errors, self.requests = [], []
        target = self.call("Target.createTarget", url="about:blank")
        self._session = {"sessionId": self.call("Target.attachToTarget", **target, flatten=True)["sessionId"]}
        for domain in ("Runtime", "Log", "Network"):
            self.call(f"{domain}.enable")
        self.call("Emulation.setFocusEmulationEnabled", enabled=True)

    def call(self, method, **params):
        self._process.stdin.write(
            json.dumps({"id": 1, "method": method, "params": params, **self._session}).encode() + b"\0"
        )
        while True:
            while b"\0" not in self._heard:
                more = self._process.stdout.read(1 << 16)
                assert more, "Chromium has ended"
                self._heard += more
            text, self._heard = self._heard.split(b"\0", 1)
            message = json.loads(text)
            if "id" in message:
                return message["result"]
            if message["method"] == "Network.requestWillBeSent":
                url = message["params"]["request"]["url"]
                self.requests += [] if url.startswith("data:") else [url]
            elif message["method"] in (
                "Runtime.exceptionThrown",
                "Runtime.consoleAPICalled",
                "Log.entryAdded",
            ):
                self.errors.append(message["params"])

    def open(self, path, width=1300, height=1000, place=""):
        self.call(
            "Emulation.setDeviceMetricsOverride",
            width=width,
            height=height,
            deviceScaleFactor=1,
            mobile=False,
        )
        self.call("Page.navigate", url="about:blank")  # or the same page would only get another place
        self.wait_for("location.href === 'about:blank'")
        self.call("Page.navigate", url=(url := path.absolute().as_uri()) + place)
        self.wait_for(f"location.href.startsWith({json.dumps(url)}) && document.readyState === 'complete'")
        self.wait_for("!document.querySelector('#player:not([data-ready])')")

    def value(self, expression):
        found = self.call("Runtime.evaluate", expression=expression, returnByValue=True, awaitPromise=True)
        assert "exceptionDetails" not in found, found
        return found["result"].get("value")

    def wait_for(self, expression):
        deadline = time.monotonic() + 60
        while not self.value(expression):
            assert time.monotonic() < deadline, expression
            time.sleep(0.02)

    def text(self, selector):
        return self.value(f"document.querySelector({json.dumps(selector)}).innerText")

    def drag(self, selector, *shares):
        """Presses at the first share of an element's width, moves through the others, and lets go."""
        box = self.value(
            f"{{ const one = document.querySelector({json.dumps(selector)}); "
            "one.scrollIntoView({block: 'center'}); one.getBoundingClientRect().toJSON() }"
        )
        moves = [
            ("mousePressed", shares[0]),
            *(("mouseMoved", share) for share in shares[1:]),
            ("mouseReleased", shares[-1]),
        ]
        for kind, share in moves:
            place = {"x": box["x"] + share * box["width"], "y": box["y"] + box["height"] / 2}
            self.call(
                "Input.dispatchMouseEvent",
                type=kind,
                button="left",
                buttons=int(kind != "mouseReleased"),
                clickCount=1,
                **place,
            )

    def click(self, selector):
        self.drag(selector, 0.5)

    def press(self, *keys):
        for key in keys:
            for kind in ("keyDown", "keyUp"):
                self.call("Input.dispatchKeyEvent", type=kind, key=key, windowsVirtualKeyCode=KEYS[key])

    def picture(self, selector="body"):
        box = self.value(
            f"scrollTo(0, 0); document.querySelector({json.dumps(selector)}).getBoundingClientRect().toJSON()"
        )
        clip = {name: box[name] for name in ("x", "y", "width", "height")} | {"scale": 1}
        return base64.b64decode(
            self.call("Page.captureScreenshot", clip=clip, captureBeyondViewport=True)["data"]
        )


@contextlib.contextmanager
def browser():
    flags = FLAGS.split() + ["--no-sandbox"] * (os.geteuid() == 0)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        # Chromium reads from descriptor 3 and writes to 4.
        command = [
            "sh",
            "-c",
            'exec "$@" 3<&0 4>&1 >/dev/null 2>&1',
            "sh",
            CHROMIUM,
            *flags,
            f"--user-data-dir={profile}",
        ]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as process:
            try:
                yield Page(process)
            finally:
                process.terminate()
