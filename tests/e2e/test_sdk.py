"""The real TypeScript and Python Agent SDKs, with askgate's packages built and installed as a user has them."""

import json
import shutil
import signal
import subprocess
import sys

import pytest
from model import bash, tool
from rig import HERE, REPOSITORY

NO_RM = {"id": "no-rm", "effect": "deny", "command": "rm", "reason_code": "destructive"}
NO_ENV = {"id": "no-env", "effect": "deny", "path": [".env", "./private/**"]}
SHELL = {"id": "shell", "effect": "allow", "tool": "Bash"}
both_ways = pytest.mark.parametrize("way", ["callback", "hook"])


def run(*words, cwd):
    done = subprocess.run(words, cwd=cwd, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.fixture(scope="session")
def typescript(tmp_path_factory):
    source, folder = tmp_path_factory.mktemp("source"), tmp_path_factory.mktemp("typescript")
    unbuilt = shutil.ignore_patterns("dist", "node_modules")
    shutil.copytree(REPOSITORY / "hooks/typescript", source, ignore=unbuilt, dirs_exist_ok=True)
    (source / "node_modules").symlink_to(HERE / "node_modules")
    run("npm", "pack", "--pack-destination", folder, cwd=source)
    (folder / "package.json").write_text('{"type": "module"}')
    run("npm", "install", "--offline", "--legacy-peer-deps", "--no-audit", *folder.glob("*.tgz"), cwd=folder)
    (folder / "node_modules/@anthropic-ai").symlink_to(HERE / "node_modules/@anthropic-ai")
    return folder


@pytest.fixture(scope="session")
def python(tmp_path_factory):
    folder = tmp_path_factory.mktemp("python")
    offline = "--no-index", "--no-deps", "--no-build-isolation"
    run(
        sys.executable,
        "-m",
        "pip",
        "install",
        *offline,
        "--target",
        ".",
        REPOSITORY / "hooks/python",
        cwd=folder,
    )
    return folder


@pytest.fixture(
    params=[("typescript", "node", "sdk_app.mjs"), ("python", sys.executable, "sdk_app.py")],
    ids=lambda p: p[0],
)
def start(request, rig):
    """Starts the app beside the installed package."""
    language, runtime, script = request.param
    app = shutil.copy(HERE / script, request.getfixturevalue(language))
    return lambda way, **options: rig.spawn(runtime, app, way, json.dumps(options))


@both_ways
def test_allow_deny_and_a_persons_answers(start, way, rig, model):
    rig.policy(NO_RM, {"id": "touch", "effect": "allow", "command": "touch", "path": "./**"})
    rig.write("kept", "")
    calls = bash("touch allowed"), bash("rm kept"), bash("echo ran >> approved"), bash("mkdir refused")
    model.will(*calls)
    app = start(way, session="mine")
    (request,) = rig.await_pending()
    assert (request["session_id"], request["tool_use_id"]) == ("mine", calls[2].id)
    rig.askgate("approve", request["id"])
    rig.await_pending()
    rig.askgate("deny", calls[3].id, "--message", "Not there.")
    rig.finish(app)

    assert sorted(file.name for file in rig.project.iterdir()) == ["allowed", "approved", "kept"]
    assert rig.lines("approved") == ["ran"]
    assert "Denied by rule no-rm (destructive)" in model.result_of(calls[1])
    assert "Not there." in model.result_of(calls[3])
    records = [rig.audit_of(call) for call in calls]
    assert [record["effect"] for record in records] == ["allow", "deny", "allow", "deny"]
    assert all(record["host"] == "agent-sdk" and record["wrote_back"] for record in records)


@both_ways
def test_a_request_expires_and_a_session_has_one_id(start, way, rig, model):
    rig.policy()
    model.will(first := bash("touch a"), second := bash("touch b"))
    rig.finish(start(way, maxWait="200ms"))
    assert "approval_expired" in model.result_of(first)
    assert not any(rig.project.iterdir())
    assert rig.audit_of(first)["session_id"] == rig.audit_of(second)["session_id"] != "agent-sdk"


@both_ways
def test_an_abort_cancels_the_request(start, way, rig, model):
    rig.policy()
    model.will(call := bash("touch a"))
    app = start(way)
    rig.await_pending()
    app.send_signal(signal.SIGUSR2)
    rig.await_pending(0)
    rig.finish(app)
    assert rig.audit_of(call)["reason_code"] == "cancelled"
    assert not any(rig.project.iterdir())


@pytest.mark.parametrize(
    ("way", "script"),
    [
        ("callback", None),
        ("hook", None),
        ("callback", """echo '{"behavior":"allow"}'; exit 1"""),
        ("hook", """echo '{"behavior":"allow"'"""),
        ("hook", "echo null"),
    ],
)
def test_a_missing_or_failing_binary_is_a_deny(start, way, script, rig, model):
    rig.policy(SHELL)
    rig.binary.unlink()
    if script:
        rig.write(rig.binary, f"#!/bin/sh\n{script}\n").chmod(0o755)
    model.will(call := bash("touch a"))
    rig.finish(start(way, binary=str(rig.binary)))
    assert "askgate failed" in model.result_of(call)
    assert not any(rig.project.iterdir())


@pytest.mark.parametrize(("way", "leaks"), [("callback", True), ("hook", False)])
def test_only_the_hook_sees_what_the_sdk_allows_by_itself(start, way, leaks, rig, model):
    rig.policy(NO_ENV)
    model.will(tool("Read", file_path=str(rig.write(".env", "hunter2"))))
    rig.finish(start(way))
    assert model.has_seen("hunter2") == leaks


def test_the_hook_follows_the_shell_and_keeps_the_project(start, rig, model):
    rig.policy(NO_ENV, SHELL)
    rig.write("private/key", "hunter2")
    model.will(bash("cd private"), call := bash("cat key"))
    rig.finish(start("hook"))
    assert "rule no-env" in model.result_of(call)


def test_the_callback_judges_paths_from_the_agents_folder(start, rig, model):
    rig.policy(NO_ENV, SHELL)
    folder = rig.write(rig.home / "other/private/key", "").parent.parent
    model.will(call := tool("Write", file_path=str(folder / "private/new"), content=""))
    rig.finish(start("callback", cwd=str(folder), ask="deny"))
    assert "rule no-env" in model.result_of(call)


def test_the_typescript_package_brings_its_types(typescript):
    (typescript / "typed.ts").write_text(
        """
        import type { Options } from "@anthropic-ai/claude-agent-sdk";
        import { askgate, askgateHook } from "askgate";
        export const options: Options = { canUseTool: askgate(), hooks: { PreToolUse: [askgateHook()] } };
        // @ts-expect-error
        askgate({ ask: "dialog" });
        """
    )
    flags = "--noEmit", "--strict", "--skipLibCheck", "--module", "nodenext"
    run(HERE / "node_modules/.bin/tsc", *flags, "typed.ts", cwd=typescript)


def test_the_python_package_brings_its_types(python):
    assert (python / "askgate/py.typed").exists()
