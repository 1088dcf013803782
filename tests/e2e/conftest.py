import tempfile
from contextlib import closing, contextmanager
from pathlib import Path

import pytest
from model import Model
from rig import ASKGATE, CLIENT, Rig
from terminal import Terminal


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


@pytest.fixture
def terminal(rig):
    with closing(Terminal(rig)) as terminal:
        yield terminal
