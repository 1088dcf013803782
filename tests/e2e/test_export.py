"""What the client makes of askgate's rules in its own `permissions`."""

import json

import pytest
from model import bash, tool

FILES = [".env", "api/.env.local", ".env.example", "notes"]
SECRETS = {"id": "secrets", "effect": "deny", "path": [".env", ".env.*", "!.env.example"]}


def furnish(rig):
    for name in FILES:
        rig.write(name, f"inside <{name}>")


def seen(model):
    return [name for name in FILES if model.has_seen(f"inside <{name}>")]


def export(rig):
    rig.settings(**json.loads(rig.askgate("policy", "export")))


def test_with_only_an_export_the_client_refuses_what_the_rules_deny(rig, model):
    furnish(rig)
    rig.write("kept/file", "")
    rig.write("loose", "")
    rig.policy(
        SECRETS,
        {"id": "folders", "effect": "deny", "command": "mkdir"},
        {"id": "trees", "effect": "deny", "command": "rm", "flags": "-r|--recursive"},
        {"id": "locks", "effect": "deny", "path": "*.{lock,sum}", "access": "write"},
        {"id": "private", "effect": "deny", "path": "~/private/**"},
        {"id": "search", "effect": "deny", "tool": "WebSearch"},
        {"id": "local", "effect": "deny", "host": "localhost"},
    )
    export(rig)
    denied = [
        tool("Read", file_path=str(rig.project / ".env")),
        bash("cat api/.env.local"),
        bash("true && mkdir made"),
        bash("rm -fr kept"),
        bash("rm kept --recursive"),
        tool("Write", file_path=str(rig.project / "api/go.sum"), content="x"),
        tool("Write", file_path=str(rig.home / "private/a"), content="x"),
        tool("WebFetch", url=model.url.replace("127.0.0.1", "localhost"), prompt="x"),
    ]
    model.will(*denied, bash("rm loose"), tool("Read", file_path=str(rig.project / "notes")))
    # Here nothing but a deny stops a call.
    rig.run_client("--permission-mode", "bypassPermissions")

    assert "hooks" not in json.loads(rig.settings_file.read_text())
    for call in denied:
        assert "denied" in model.result_of(call), call
    assert "WebSearch" not in [offered["name"] for offered in model.requests[-1]["tools"]]
    assert seen(model) == ["notes"]
    assert [path.name for path in sorted(rig.project.iterdir()) if path.name[0] != "."] == [
        "api",
        "kept",
        "notes",
    ]


@pytest.mark.parametrize(
    ("flags", "expected"),
    [([], ["lib/b.md", "lib/repo"]), (["--project"], ["src/a", "top", "lib/b.md", "lib/repo"])],
)
def test_an_exported_allow_reaches_no_further_than_its_rule(rig, model, flags, expected):
    rig.write("lib/file", "")
    rig.policy(
        {"id": "sources", "effect": "allow", "path": ["./src/**", "*.md", "./top"]},
        {"id": "marker", "effect": "allow", "command": "git init repo", "exact": True},
    )
    rig.write(".claude/settings.json", rig.askgate("policy", "export", *flags))
    names = ["src/a", "top", "lib/b.md", "lib/src/c", "lib/top", "../d.md"]
    model.will(bash("cd lib"), bash("git init repo"), bash("git init other"))
    model.will(*(tool("Write", file_path=str(rig.project / name), content="x") for name in names))
    rig.run_client()
    assert [name for name in [*names, "lib/repo", "lib/other"] if (rig.project / name).exists()] == expected


def test_after_install_a_prompt_cannot_mention_a_secret_and_after_uninstall_it_can(rig, model):
    furnish(rig)
    prompt = "Look at " + " ".join(f"@{name}" for name in FILES)
    rig.askgate("install")
    model.will(call := bash("echo ran >> log"))
    rig.run_client(prompt=prompt)
    assert seen(model) == [".env.example", "notes"]
    assert rig.audit_of(call)["ran"]

    rig.askgate("uninstall")
    rig.run_client(prompt=prompt)
    assert seen(model) == FILES
