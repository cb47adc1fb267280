"""Drives `git anchors serve` in the repository that browser.sh prepares.

Usage: browser.py WEBDRIVER_URL PROFILE_FOLDER
"""

import json
import os
import pty
import re
import select
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from webdriver import DOWN, ENTER, ESCAPE, PATIENCE, Browser, wait_until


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
def asking(*command: str) -> Iterator[subprocess.Popen[str]]:
    """Yields a command that has no terminal, once it has asked for an assent."""
    requests = Path(".git/anchors/requests")
    earlier = set(requests.glob("*"))
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, start_new_session=True
    ) as process:
        try:
            wait_until(lambda: set(requests.glob("*")) - earlier, f"{command} to ask")
            yield process
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGTERM)


def git(*arguments: str) -> str:
    return subprocess.check_output(["git", *arguments], text=True).strip()


def findings() -> dict[str, Any]:
    listed = json.loads(git("anchors", "findings", "--all", "--json"))["result"]["findings"]
    return {finding["title"]: finding for finding in listed}


def is_pushed() -> bool:
    return git("ls-remote", "origin", "refs/heads/refund-once").startswith(git("rev-parse", "HEAD"))


def follow_links_from_the_report(browser: Browser) -> None:
    browser.shows("is still open")
    browser.look("report")
    for link, text, name in [
        ("refund-once", "AssertionError: refunded twice", "run"),
        ("src/refund.py:12", "Since the last review", "file"),
        ("money", "Can this charge or refund twice?", "gate"),
        ("What is to review for it", "changed on this branch", "reviews"),
        ("Findings", "<script>alert(1)</script>", "findings"),
        ("Runs", "A payment is refunded at most once", "runs"),
        ("Map", "1 open finding", "map"),
        ("src/", "refund.py", "folder"),
        ("receipt.py", "is not escaped", "file-with-finding"),
    ]:
        browser.follow(link)
        browser.shows(text)
        assert browser.value("document.querySelectorAll('script, img').length") == 1, link
        browser.look(name)
    shown, hour = browser.value("(time => [time.innerText, new Date(time.dateTime).getHours()])(document.querySelector('.finding time'))")
    assert "UTC" not in shown and f" {hour % 12 or 12}:" in shown, shown


def see_why_a_criterion_is_stale(browser: Browser) -> None:
    browser.follow("refund-once")
    browser.shows("Insert the row before the call")
    browser.shows("Changed since it was proven: src/refund.py")


def find_a_file_by_typing(browser: Browser) -> None:
    browser.press("/schem")
    browser.shows("db/schema.sql")
    browser.look("find")
    browser.press(DOWN + ENTER)
    browser.shows("payment_id bigint not null unique")
    browser.press("/crt" + ENTER)
    browser.shows("def total(items)")


def review_by_keyboard(browser: Browser) -> None:
    browser.follow("Review 2 files")
    browser.shows("def charge(order)")
    browser.press("r")
    browser.shows("Reviewed src/charge.py, with nothing found")
    browser.shows("unchanged lines")
    assert "import gateway" not in browser.value("document.body.innerText")
    browser.press("w")
    browser.shows("import gateway")
    browser.press("w]jjcA timeout leaves the row behind" + ENTER + "Then no retry can refund." + ESCAPE)
    wait_until(lambda: browser.value("!document.querySelector('#review button').disabled"), "the button")
    browser.look("finding-draft")

    # The file changes under the reader, whose review is refused and whose words are kept.
    with Path("src/refund.py").open("a") as file:
        file.write("    log(payment)\n")
    browser.click("#review button")
    browser.shows("has changed since it was shown")
    browser.post("/refresh")
    browser.shows("log(payment)")
    browser.click("#L14 > i")
    browser.press("No secret may be logged" + ESCAPE)
    browser.shows("Record 2 findings")
    browser.click("#review button", times=2)
    browser.shows("Reviewed src/refund.py, with 2 findings")
    finding = findings()["A timeout leaves the row behind"]
    assert (finding["line"], finding["detail"]) == (12, "Then no retry can refund."), finding
    assert len(findings()) == 3
    git("commit", "-qam", "Log refunds", "--no-verify")


def dismiss_a_finding_while_a_request_comes_in(browser: Browser) -> None:
    browser.follow("No secret may be logged")
    browser.shows("log(payment)")
    browser.click("input[name=reason]")
    browser.press("It has ")
    with asking("git", "anchors", "act", "deploy", "--", "true"):
        browser.shows("Grant deploy")
        assert browser.value("document.title").startswith("(2) ")
        browser.look("finding")
        browser.press("only its id" + ENTER)
        browser.shows("dismissed: It has only its id")
    wait_until(lambda: browser.value("document.title").startswith("(1) "), "the ended command's request to go")
    assert findings()["No secret may be logged"]["state"] == "dismissed"


def refuse_with_a_reason_and_lift_that(browser: Browser) -> None:
    reason = "Keep the rows & add an index, s'il vous plaît"
    with asking("git", "push", "-u", "origin", "refund-once") as push:
        browser.post("/refresh")
        browser.shows("Asked by")
        browser.tab_to("button[value=no]")
        browser.press(ENTER)
        assert browser.value("document.activeElement.name") == "reason", "a no needs a reason"
        browser.press(reason + ENTER)
        said = push.communicate(timeout=PATIENCE)[0]
    assert push.returncode != 0 and reason in said and not is_pushed(), said
    browser.shows("You refused this")
    browser.shows("Allow it after all")
    browser.look("refused")
    browser.click(".request:not(.ended) button[value=yes]")
    browser.shows("You allowed this")
    git("push", "-qu", "origin", "refund-once")


def double_click_on_one_of_two_requests(browser: Browser) -> None:
    act = ("git", "anchors", "act", "deploy", "--", "touch")
    with asking(*act, "../first") as first:
        browser.shows("touch ../first")
        with asking(*act, "../second") as second:
            browser.shows("touch ../second")
            browser.click("button[value=yes]", times=2)
            browser.shows("You allowed this: Grant deploy (touch ../first)")
            assert first.wait(PATIENCE) == 0
            browser.look("answered")
            assert second.poll() is None and not Path("../second").exists()
            browser.tab_to(".request:not(.ended) button[value=yes]")
            browser.press(ENTER)
            assert second.wait(PATIENCE) == 0


def read_a_huge_change_in_another_worktree(browser: Browser) -> None:
    git("worktree", "add", "-q", "../table")
    Path("../table/src/table.py").write_text("".join(f"row_{number} = {number}\n" for number in range(50_000)))
    browser.post("/refresh")
    browser.click(".place summary")
    browser.click(".place a")
    browser.follow("src/table.py")
    wait_until(lambda: browser.value("document.querySelector('.reviewable #L50000') !== null"), "the last line")
    browser.press("jjcToo many rows" + ESCAPE + "r")
    browser.shows("Reviewed src/table.py, with 1 finding")
    assert findings()["Too many rows"]["line"] == 2


def read_the_export(browser: Browser) -> None:
    git("anchors", "map", "--html", "../export.html")
    browser.post("/url", url=Path("../export.html").resolve().as_uri())
    browser.shows("Branch refund-once, commit")
    assert "UTC" not in browser.value("document.querySelector('.origin').innerText")
    browser.look("export")
    browser.follow("A timeout leaves the row behind")
    assert "refunds.insert" in browser.value("document.querySelector(':target').textContent")
    browser.look("export-finding")


def main() -> None:
    driver, profile = sys.argv[1:]
    with served() as address, closing(Browser(driver, profile)) as browser:
        browser.devtools("Emulation.setTimezoneOverride", timezoneId="Asia/Tokyo")
        browser.resize(1100, 760)
        for test in (
            follow_links_from_the_report,
            see_why_a_criterion_is_stale,
            find_a_file_by_typing,
            review_by_keyboard,
            dismiss_a_finding_while_a_request_comes_in,
            refuse_with_a_reason_and_lift_that,
            double_click_on_one_of_two_requests,
            read_a_huge_change_in_another_worktree,
            read_the_export,
        ):
            print(test.__name__.replace("_", " "), flush=True)
            browser.post("/url", url=address)
            test(browser)


if __name__ == "__main__":
    main()
