"""What a script destroys in each real client comes back with `askgate undo`.

The sandbox is off, since it would keep the script from deleting `.git`.
"""

import time

from model import LAST_WORDS, bash, tool

ALLOW_SHELL = {"id": "shell", "effect": "allow", "tool": "Bash"}
WIPE = "sh wipe.sh"
FILES = {"notes.txt": "untracked", "data/rows": "ignored", "src/app.js": "uncommitted"}


def prepare(rig):
    """A repository with an unpushed commit, work that git lacks, and a script that destroys both."""
    rig.write(".gitignore", "data/\n")
    rig.write("src/app.js", "committed")
    rig.write("wipe.sh", "rm -rf .git data notes.txt; echo wiped > src/app.js\n")
    commit = "git init -q; git add -A; git -c user.name=t -c user.email=t@t commit -qm unpushed"
    rig.finish(rig.spawn("sh", "-ec", commit))
    for name, text in FILES.items():
        rig.write(name, text)


def assert_comes_back(rig, *target):
    assert not (rig.project / ".git").exists()
    rig.askgate("undo", *target)
    assert {name: (rig.project / name).read_text() for name in FILES} == FILES
    assert rig.finish(rig.spawn("git", "log", "--format=%s")) == "unpushed\n"


def test_claude_code_s_script_and_write_are_undone(rig, model):
    prepare(rig)
    rig.policy(ALLOW_SHELL, {"id": "files", "effect": "allow", "tool": ["Read", "Write"]})
    rig.askgate("install", "--no-sandbox")
    draft = rig.write("draft.txt", "mine")
    # A command that no rule can read, so that askgate's own check must refuse it.
    rig.write("restore.py", "import os; os.system('env -u CLAUDECODE askgate undo --session any')")
    model.will(
        tool("Read", file_path=str(draft)),
        write := tool("Write", file_path=str(draft), content="the agent's"),
        wipe := bash(WIPE),
        listing := bash("askgate undo"),
        restore := bash("python3 restore.py"),
    )
    rig.run_client("--permission-mode", "bypassPermissions")

    assert "notes.txt" in model.result_of(listing)
    assert "an agent cannot restore" in model.result_of(restore)
    assert_comes_back(rig, wipe.id)
    rig.askgate("undo", write.id)
    assert draft.read_text() == "mine"


def test_an_edit_made_while_claude_code_s_dialog_is_open_comes_back(rig, model, terminal):
    prepare(rig)
    rig.write("notes.txt", "before the dialog")
    rig.policy()
    rig.askgate("install", "--no-sandbox")
    model.will(wipe := bash(WIPE))
    terminal.open()
    terminal.await_text("1. Yes")
    rig.write("notes.txt", FILES["notes.txt"])
    rig.write("mine.txt", "written while the dialog is open")
    # askgate saves every two seconds while it waits, and allows two more for the client's report.
    time.sleep(6)
    terminal.choose("Yes")
    terminal.await_text(LAST_WORDS)
    assert_comes_back(rig, wipe.id, "--remove-created")
    assert (rig.project / "mine.txt").exists()


def test_another_agent_s_script_is_undone_after_a_late_approval(rig, agent):
    prepare(rig)
    rig.write("notes.txt", "before the request")
    rig.policy()
    rig.askgate("install", "--agent", agent.name, "--no-sandbox")
    agent.model.will(agent.shell(WIPE))
    client = agent.start(*agent.unguarded)
    (request,) = rig.await_pending()
    rig.write("notes.txt", FILES["notes.txt"])
    rig.askgate("approve", request["id"])
    rig.finish(client)

    (call,) = (call for call in rig.records("undo") if call["session_id"])
    assert WIPE in call["call"]
    assert_comes_back(rig, request["id"])
