"""Drives headless Chromium through the DevTools protocol, over a pair of pipes."""

import json
import os
import select
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Any

PATIENCE_SECONDS = 120
# It opens only the tests' own files, and its sandbox cannot start as root or in most containers.
FLAGS = [
    "--headless",
    "--remote-debugging-pipe",
    "--no-sandbox",
    "--disable-gpu",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND",
]


def find_chromium() -> str | None:
    """Ubuntu's is a snap, which has a /tmp of its own and so cannot read the tests' files."""
    path = shutil.which("chromium")
    return None if path is None or path.startswith("/snap/") else path


class Browser:
    """One tab. `events` holds what it has reported since the last `open`."""

    def __init__(self, chromium: str) -> None:
        self.events: list[dict[str, Any]] = []
        self._home = tempfile.TemporaryDirectory(prefix="rehearse-", ignore_cleanup_errors=True)
        # Chromium reads commands from descriptor 3 and answers on 4.
        self._process = subprocess.Popen(
            ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >&2', "sh", chromium, *FLAGS, "about:blank"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env={"PATH": os.environ["PATH"], "HOME": self._home.name, "TMPDIR": self._home.name},
        )
        self._unread = b""
        self._calls = 0
        self._session: dict[str, str] = {}
        target = self.call("Target.createTarget", url="about:blank")
        self._session = self.call("Target.attachToTarget", flatten=True, **target)
        for domain in ("Page", "Runtime", "Log", "Network"):
            self.call(f"{domain}.enable")

    def close(self) -> None:
        """Chromium ends when its pipe closes."""
        try:
            self._process.communicate(timeout=PATIENCE_SECONDS)
        finally:
            self._process.kill()
            self._home.cleanup()

    def call(self, method: str, **parameters: Any) -> Any:
        assert self._process.stdin
        self._calls += 1
        command = {"id": self._calls, "method": method, "params": parameters, **self._session}
        self._process.stdin.write(json.dumps(command).encode() + b"\0")
        self._process.stdin.flush()
        while (message := self._receive()).get("id") != self._calls:
            self.events.append(message)
        assert "error" not in message, message
        return message["result"]

    def open(self, page: Path, theme: str = "light", width: int = 1400, height: int = 900) -> None:
        size = {"width": width, "height": height}
        self.call("Emulation.setDeviceMetricsOverride", deviceScaleFactor=1, mobile=False, **size)
        self.call("Emulation.setEmulatedMedia", features=[{"name": "prefers-color-scheme", "value": theme}])
        self.events.clear()
        self.call("Page.navigate", url=page.as_uri())
        while not self.reported("Page.loadEventFired"):
            self.events.append(self._receive())
        self.settle()

    def reported(self, method: str) -> list[Any]:
        return [event["params"] for event in self.events if event.get("method") == method]

    def value_of(self, script: str) -> Any:
        answer = self.call("Runtime.evaluate", expression=script, returnByValue=True, awaitPromise=True)
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def settle(self) -> None:
        self.value_of("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")

    def mouse(self, action: str, x: float, y: float, **more: Any) -> None:
        self.call("Input.dispatchMouseEvent", type=action, x=x, y=y, **more)
        self.settle()

    def drag(self, x: float, y: float, by: float) -> None:
        self.mouse("mousePressed", x, y, button="left", clickCount=1)
        self.mouse("mouseMoved", x + by, y, button="left")
        self.mouse("mouseReleased", x + by, y, button="left", clickCount=1)

    def press(self, key: str) -> None:
        self.call("Input.dispatchKeyEvent", type="keyDown", key=key)
        self.settle()

    def _receive(self) -> Any:
        assert self._process.stdout
        while b"\0" not in self._unread:
            assert select.select([self._process.stdout], [], [], PATIENCE_SECONDS)[0], "Chromium is silent"
            more = os.read(self._process.stdout.fileno(), 1 << 20)
            assert more, "Chromium has ended"
            self._unread += more
        message, self._unread = self._unread.split(b"\0", 1)
        return json.loads(message)
