"""Real builds in the real sandbox, with an empty cache and the public registries. A missing tool is skipped."""

import os
import shutil
import sys
from pathlib import Path

import pytest
from model import bash

NODE = {"package.json": '{"dependencies": {"is-number": "7.0.0"}}', "a.js": "require('is-number')"}
BUILDS = {
    "cargo": (
        {
            "Cargo.toml": '[package]\nname = "a"\nedition = "2021"\n[dependencies]\nitoa = "1"',
            "src/main.rs": "fn main() {}",
        },
        "cargo build",
        ".cargo/registry",
    ),
    "npm": (NODE, "npm install && node a.js", ".npm"),
    "pnpm": (NODE, "pnpm install && node a.js", ".local/share/pnpm/store"),
    "pip": ({}, "python3 -m venv .venv && .venv/bin/pip install six==1.16.0", ".cache/pip"),
    "uv": ({}, "uv venv && uv pip install six==1.16.0", ".cache/uv"),
    "go": (
        {"go.mod": "module a", "a.go": "package main\nfunc main() {}"},
        "go build -buildvcs=false",
        ".cache/go-build",
    ),
}
# What the machine needs to reach the registries, and to find its toolchains from another home.
KEPT = ("SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS", "PIP_CERT", "CARGO_HTTP_CAINFO", "PYENV_ROOT")


@pytest.mark.parametrize("tool", BUILDS)
def test_a_build_fills_its_cache(rig_outside_tmp, model, tool):
    if sys.platform != "linux" or not shutil.which(tool):
        pytest.skip(f"it takes Linux and {tool}")
    rig, (files, line, cache) = rig_outside_tmp, BUILDS[tool]
    rig.env |= {name: os.environ[name] for name in KEPT if name in os.environ}
    rig.env["RUSTUP_HOME"] = os.environ.get("RUSTUP_HOME", str(Path.home() / ".rustup"))
    # Each of these is hidden, which no build may trip over.
    for name in ".npmrc", ".netrc", ".pypirc", ".cargo/credentials.toml":
        rig.write(rig.home / name, "")
    for name, text in files.items():
        rig.write(name, text)
    rig.policy(include=["standard"], disable=["installs"])
    rig.askgate("install", "--sandbox", "--ask", "deny")

    model.will(call := bash(f"{line} && touch built"))
    rig.run_client()
    assert (rig.project / "built").exists(), model.result_of(call)
    assert rig.audit_of(call)["sandbox"] == "inside"
    assert any((rig.home / cache).iterdir())
