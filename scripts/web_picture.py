#!/usr/bin/env python3
# /// script
# dependencies = ["playwright"]
# ///
"""Makes docs/web.png from the running server. Needs chromium, playwright and a build of askgate.

Usage: scripts/web_picture.py [BINARY]
"""

import base64
import shutil
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

from playwright.sync_api import Browser, Page, expect, sync_playwright
from scene import hold_calls

REPOSITORY = Path(__file__).resolve().parent.parent
FRAME = """<body style="margin: 0; padding: 16px; display: flex; gap: 24px">
<img src="{}" height="829" style="border: 1px solid #c4c9d2; border-radius: 12px">
<img src="{}" height="815" style="border: 8px solid #2c313b; border-radius: 32px">"""


def photograph(page: Page, call: str) -> str:
    """The page of the request that has this text, as a data URL."""
    page.locator("a.row", has_text=call).click()
    page.locator(".end").scroll_into_view_if_needed()
    page.get_by_role("button", name="Approve", exact=True).wait_for()
    page.locator("article").evaluate("(it) => it.scrollTo(0, 0)")
    expect(page.get_by_role("button", name="Approve", exact=True)).to_be_enabled()
    return "data:image/png;base64," + base64.b64encode(page.screenshot()).decode()


def capture(binary: Path, browser: Browser, stack: ExitStack) -> list[str]:
    home = stack.enter_context(tempfile.TemporaryDirectory())
    env = {"HOME": home, "ASKGATE_HOME": home}

    def askgate(*args: str, stdin: str = "") -> str:
        return subprocess.check_output([binary, *args], env=env, input=stdin, text=True).strip()

    token = askgate("serve", "token", "laptop", "--owner", "dana")
    words = [str(binary), "serve", "--listen", "127.0.0.1:0"]
    server = stack.enter_context(subprocess.Popen(words, env=env, stdout=subprocess.PIPE, text=True))
    stack.callback(server.terminate)
    assert server.stdout
    askgate("connect", server.stdout.readline().split()[-1], stdin=token)

    desktop = browser.new_page(viewport={"width": 1100, "height": 900}, device_scale_factor=2)
    phone = browser.new_page(
        viewport={"width": 375, "height": 900}, device_scale_factor=2, color_scheme="dark"
    )
    for page in desktop, phone:
        page.goto(askgate("serve", "invite", "dana"))
        page.get_by_role("button", name="Sign in").click()
    for count in hold_calls(binary, env, stack):
        expect(phone.locator("a.row")).to_have_count(count)
    return [photograph(desktop, "git push"), photograph(phone, "pre-commit")]


if __name__ == "__main__":
    program = Path(sys.argv[1] if len(sys.argv) > 1 else REPOSITORY / "target/debug/askgate").resolve()
    with sync_playwright() as playwright, ExitStack() as running:
        chromium = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        both = chromium.new_page(viewport={"width": 1426, "height": 863}, device_scale_factor=1.5)
        both.set_content(FRAME.format(*capture(program, chromium, running)))
        both.screenshot(path=REPOSITORY / "docs/web.png", omit_background=True)
