"""A headless Chromium, driven as a person would drive it."""

import base64
import json
import os
import shutil
import time
import urllib.error
import urllib.request
from collections.abc import Callable
from pathlib import Path
from typing import Any

TAB, ENTER, ESCAPE, DOWN = "\ue004", "\ue007", "\ue00c", "\ue015"
PATIENCE = 60
FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


def wait_until(condition: Callable[[], object], what: str) -> None:
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, f"waited in vain for {what}"
        time.sleep(0.1)


class Browser:
    """The little of WebDriver that is needed here."""

    def __init__(self, driver: str, profile: str) -> None:
        flags = [*FLAGS, f"--user-data-dir={profile}"]
        if os.geteuid() == 0:
            flags.append("--no-sandbox")
        options = {"goog:chromeOptions": {"binary": shutil.which("chromium"), "args": flags}}
        self.url = f"{driver}/session"
        self.url += "/" + self.post("", capabilities={"alwaysMatch": options})["sessionId"]

    def close(self) -> None:
        urllib.request.urlopen(urllib.request.Request(self.url, method="DELETE"), timeout=PATIENCE).close()

    def post(self, path: str, **body: object) -> Any:
        try:
            with urllib.request.urlopen(self.url + path, json.dumps(body).encode(), PATIENCE) as reply:
                return json.load(reply)["value"]
        except urllib.error.HTTPError as error:
            raise AssertionError(error.read().decode()) from None

    def devtools(self, command: str, **params: object) -> Any:
        return self.post("/goog/cdp/execute", cmd=command, params=params)

    def value(self, expression: str) -> Any:
        return self.post("/execute/sync", script=f"return {expression}", args=[])

    def shows(self, text: str) -> None:
        wait_until(lambda: text in self.value("document.body?.innerText ?? ''"), repr(text))

    def follow(self, link: str) -> None:
        self.shows(link)
        (element,) = self.post("/element", using="link text", value=link).values()
        self.post(f"/element/{element}/click")

    def press(self, keys: str) -> None:
        strokes = [{"type": kind, "value": key} for key in keys for kind in ("keyDown", "keyUp")]
        self.post("/actions", actions=[{"type": "key", "id": "keyboard", "actions": strokes}])

    def tab_to(self, selector: str) -> None:
        for _ in range(40):
            self.press(TAB)
            if self.value(f"document.activeElement.matches({selector!r})"):
                return
        raise AssertionError(f"the keyboard does not reach {selector}")

    def click(self, selector: str, times: int = 1) -> None:
        """Clicks where the element is now. Whatever has moved there gets the further clicks."""
        element = f"document.querySelector({selector!r})"
        wait_until(lambda: self.value(f"{element} && !{element}.disabled"), selector)
        self.value(f"{element}.scrollIntoView({{ block: 'center' }})")
        box = self.value(f"{element}.getBoundingClientRect()")
        move = {"type": "pointerMove", "x": int(box["x"] + box["width"] / 2), "y": int(box["y"] + box["height"] / 2)}
        click = [{"type": "pointerDown", "button": 0}, {"type": "pointerUp", "button": 0}, {"type": "pause", "duration": 200}]
        self.post("/actions", actions=[{"type": "pointer", "id": "mouse", "actions": [move, *click * times]}])

    def resize(self, width: int, height: int) -> None:
        self.devtools(
            "Emulation.setDeviceMetricsOverride", width=width, height=height, deviceScaleFactor=1, mobile=width < 600
        )

    def look(self, name: str) -> None:
        """Checks that the page fits a phone. With SCREENSHOTS, saves it at both widths, in light and dark."""
        for device, width, height in [("phone", 375, 760), ("desk", 1100, 760)]:
            self.resize(width, height)
            assert self.value("document.documentElement.scrollWidth") <= width, f"{name} is wider than a {device}"
            if not (folder := os.environ.get("SCREENSHOTS")):
                continue
            Path(folder).mkdir(parents=True, exist_ok=True)
            for scheme in ("dark", "light"):
                self.devtools("Emulation.setEmulatedMedia", features=[{"name": "prefers-color-scheme", "value": scheme}])
                picture = self.devtools("Page.captureScreenshot")["data"]
                Path(folder, f"{name}-{device}-{scheme}.png").write_bytes(base64.b64decode(picture))
