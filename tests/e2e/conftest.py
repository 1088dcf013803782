import shutil
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path

import pytest
from agents import AGENTS
from model import Model
from playwright.sync_api import sync_playwright
from rig import ASKGATE, CLIENT, PATIENCE, Rig
from terminal import Terminal
from web import OLD_SAFARI, SIZES


def pytest_sessionstart():
    for path, cure in (ASKGATE, "`cargo build`, or set ASKGATE_BIN"), (CLIENT, "`npm ci` in tests/e2e"):
        if not path.exists():
            raise pytest.UsageError(f"{path} is missing; run {cure}")


@pytest.fixture
def model():
    with closing(Model()) as model:
        yield model


@contextmanager
def rig_in(folder, model):
    # Not pytest's own folder: a socket's path must be short.
    with (
        tempfile.TemporaryDirectory(prefix="askgate-", dir=folder, ignore_cleanup_errors=True) as root,
        closing(Rig(Path(root).resolve(), model)) as rig,
    ):
        yield rig


@pytest.fixture
def rig(model):
    with rig_in(None, model) as rig:
        yield rig


@pytest.fixture
def rig_outside_tmp(model):
    with rig_in("/var/tmp", model) as rig:
        yield rig


@pytest.fixture(params=AGENTS)
def agent(request, rig):
    """Each of the other agents in turn. To choose, parametrize `agent` with `indirect=True`."""
    with closing(AGENTS[request.param](rig)) as agent:
        yield agent


@pytest.fixture
def terminal(rig):
    with closing(Terminal(rig)) as terminal:
        yield terminal


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium")
    assert chromium, "the web tests need `chromium` on PATH"
    with sync_playwright() as playwright, closing(playwright.chromium.launch(executable_path=chromium)) as it:
        yield it


@pytest.fixture
def open_page(browser):
    """Opens a page on a new device. A script's error or a breach of the content security policy fails the test."""
    faults, devices = [], []

    def open_page(size="desktop", **options):
        devices.append(browser.new_context(**SIZES[size], **options))
        page = devices[-1].new_page()
        page.add_init_script(OLD_SAFARI)
        page.set_default_timeout(PATIENCE * 1000)
        page.on("pageerror", faults.append)
        page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
        return page

    yield open_page
    for device in devices:
        device.close()
    assert faults == []
