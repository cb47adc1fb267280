"""Drives `git anchors serve` in the repository that browser.sh prepares.

Usage: browser.py WEBDRIVER_URL PROFILE_FOLDER
"""

import base64
import json
import os
import pty
import re
import select
import shutil
import signal
import subprocess
import sys
import time
import urllib.error
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

TAB, ENTER = "\ue004", "\ue007"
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
        (element,) = self.post("/element", using="link text", value=link).values()
        self.post(f"/element/{element}/click")

    def press(self, keys: str) -> None:
        strokes = [{"type": kind, "value": key} for key in keys for kind in ("keyDown", "keyUp")]
        self.post("/actions", actions=[{"type": "key", "id": "keyboard", "actions": strokes}])

    def tab_to(self, selector: str) -> None:
        for _ in range(20):
            self.press(TAB)
            if self.value(f"document.activeElement.matches({selector!r})"):
                return
        raise AssertionError(f"the keyboard does not reach {selector}")

    def screenshot(self, name: str) -> None:
        if not (folder := os.environ.get("SCREENSHOTS")):
            return
        Path(folder).mkdir(parents=True, exist_ok=True)
        self.devtools("Emulation.setDeviceMetricsOverride", width=860, height=540, deviceScaleFactor=1, mobile=False)
        for scheme in ("light", "dark"):
            self.devtools("Emulation.setEmulatedMedia", features=[{"name": "prefers-color-scheme", "value": scheme}])
            picture = self.devtools("Page.captureScreenshot")["data"]
            Path(folder, f"{name}-{scheme}.png").write_bytes(base64.b64decode(picture))


@contextmanager
def served() -> Iterator[str]:
    """Yields the page's address, which the server prints only on its controlling terminal."""
    pid, terminal = pty.fork()
    if pid == 0:
        os.execvp("git-anchors", ["git-anchors", "serve"])
    try:
        shown = ""
        while not (address := re.search(r"http://\S+token=[0-9a-f]{32}", shown)):
            assert select.select([terminal], [], [], PATIENCE)[0], f"no address in {shown!r}"
            shown += os.read(terminal, 4096).decode(errors="replace")
        yield address[0]
    finally:
        os.kill(pid, signal.SIGTERM)
        os.waitpid(pid, 0)


@contextmanager
def waiting_push() -> Iterator[subprocess.Popen[str]]:
    """Yields a `git push` that has no terminal, once it has asked for an assent."""
    with subprocess.Popen(
        ["git", "push"], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, start_new_session=True
    ) as push:
        try:
            wait_until(lambda: any(Path(".git/anchors/requests").glob("*push-*")), "the push to ask")
            yield push
        finally:
            if push.poll() is None:
                os.killpg(push.pid, signal.SIGTERM)


def git(*arguments: str) -> str:
    return subprocess.check_output(["git", *arguments], text=True).strip()


def is_pushed() -> bool:
    return git("ls-remote", "origin", "refs/heads/main").startswith(git("rev-parse", "HEAD"))


def approve_by_keyboard(browser: Browser) -> None:
    with waiting_push() as push:
        browser.follow("Assents")
        browser.shows("+  payment_id bigint not null unique,")
        browser.screenshot("assents")
        browser.tab_to("button[value=yes]")
        assert push.poll() is None and not is_pushed()
        browser.press(ENTER)
        said = push.communicate(timeout=PATIENCE)[0]
    assert push.returncode == 0 and "allowed by" in said and is_pushed(), said
    browser.shows("Nothing waits for an answer")
    browser.screenshot("assents-empty")


def refuse_with_a_reason(browser: Browser) -> None:
    reason = "Keep the rows & add an index, s'il vous plaît"
    Path("db/schema.sql").write_text("drop table refunds;\n")
    git("commit", "-qam", "Drop the refunds", "--no-verify")
    with waiting_push() as push:
        browser.shows("+drop table refunds;")  # The empty page reloads by itself.
        browser.tab_to("button[value=no]")
        browser.press(ENTER)
        assert browser.value("document.activeElement.name") == "reason", "a no needs a reason"
        browser.press(reason + ENTER)
        said = push.communicate(timeout=PATIENCE)[0]
    assert push.returncode != 0 and reason in said and not is_pushed(), said


def look_at_the_views(browser: Browser) -> None:
    for link, text in [
        ("Runs", "A payment is refunded at most once"),
        ("Reviews", "+    with transaction():"),
        ("Findings", "<script>alert(1)</script>"),
        ("Map", "1 open finding"),
        ("src/", "refund.py"),
        ("receipt.py", "human:ada"),
    ]:
        browser.follow(link)
        browser.shows(text)
        assert browser.value("document.querySelectorAll('script, img').length") == 0, link
        browser.screenshot(link.lower().strip("/"))


def main() -> None:
    driver, profile = sys.argv[1:]
    with served() as address, closing(Browser(driver, profile)) as browser:
        browser.post("/url", url=address)
        for test in (look_at_the_views, approve_by_keyboard, refuse_with_a_reason):
            print(test.__name__.replace("_", " "), flush=True)
            test(browser)


if __name__ == "__main__":
    main()
