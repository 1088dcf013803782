"""Follows docs/guide.md: its commands are run, and its prompts are typed into the real Claude Code."""

import json
import re
import shutil
import socket

from confined import free_port
from model import bash
from rig import REPOSITORY, eventually
from terminal import Terminal

SECRET = "my-real-secret-token"


class Reader:
    """Takes the page's blocks of commands and its quoted prompts, in their order."""

    def __init__(self, rig, port):
        page = (REPOSITORY / "docs/guide.md").read_text().replace("5544", str(port))
        found = re.findall(r"^```sh\n(.*?)^```|^> ([^\n]*)", page, flags=re.MULTILINE | re.DOTALL)
        self.rig, self.steps = rig, [block or prompt for block, prompt in found]
        self.lasting = []

    def script(self, **words):
        """The next block, after the lines of earlier blocks whose effect would last in a terminal."""
        block = self.steps.pop(0)
        for placeholder, word in words.items():
            block = re.sub(rf"\b{placeholder}\b", word, block)
        script = "\n".join([*self.lasting, block])
        self.lasting += re.findall(r"^(?:export|cd) .*", block, flags=re.MULTILINE)
        return script

    def run(self, **words):
        return self.rig.finish(self.rig.spawn("bash", "-ec", self.script(**words)))

    def calls(self):
        """The calls that the next step asks of the agent."""
        return [bash(command) for command in re.findall(r"`(.*?)`", self.steps[0])]


def unpack_archive(rig):
    """Leaves the rig with no askgate but the one that the guide installs, in the usual folders."""
    del rig.env["ASKGATE_HOME"]
    for binary in rig.binary, rig.hook:
        shutil.move(binary, rig.project)
    shutil.copy(REPOSITORY / "install.sh", rig.project)
    rig.binary = rig.home / ".local/bin/askgate"
    state = json.loads((rig.home / ".claude.json").read_text())
    state["projects"][str(rig.home / "shop")] = {"hasTrustDialogAccepted": True}
    rig.write(rig.home / ".claude.json", state)


def test_a_first_day(rig_outside_tmp, model, request):
    rig, port = rig_outside_tmp, free_port()
    reader, terminal = Reader(rig, port), Terminal(rig)
    request.addfinalizer(terminal.close)

    def result(call):
        return eventually(lambda: model.result_of(call), terminal.screen)

    def tell_agent(*more):
        calls = reader.calls()
        done = f"Done with {len(reader.steps)} steps to go."
        model.will(*calls, *more, done)
        terminal.say(reader.steps.pop(0))
        return calls, done

    def held():
        terminal.await_text("1. Yes")
        return rig.await_pending()[0]["id"][-6:]

    def pushed():
        return rig.finish(rig.spawn("sh", "-c", 'git -C "$(git remote get-url origin)" log --format=%s main'))

    unpack_archive(rig)
    reader.run()
    reader.run()
    rig.project = rig.home / "shop"

    terminal.run("bash", "-ec", reader.script())
    terminal.await_text("~/shop")
    (app, _), done = tell_agent()
    assert "Start the shop" in reader.run(ID=held())
    terminal.await_text(done)
    assert "API_TOKEN=" in result(app)
    assert pushed() == "Start the shop\n"

    # Not finished, so that the rig ends the server with the test.
    rig.spawn("bash", "-ec", reader.script())
    eventually(lambda: is_listening(port))
    (refused,), done = tell_agent(again := bash(f"# askgate: port {port}\npython3 db.py"))
    assert f"# askgate: port {port}" in result(refused)
    reader.run(ID=held())
    terminal.await_text(done)
    assert "connected" in result(again)

    _, done = tell_agent()
    terminal.await_text(done)
    assert not (rig.project / "notes.txt").exists()
    assert reader.run(ID=rig.records("undo")[0]["id"]).endswith("My ideas\n")

    terminal.say("/exit")
    terminal.await_text("The client is gone.")
    terminal.close()
    commit, push = reader.calls()
    model.will(commit, push)
    reader.run()
    assert "The user is away" in result(push)
    (parked,) = rig.records("pending", "--parked")
    listing = reader.run(ID=parked["id"][-6:])
    session = re.search(r"^SESSION +CLIENT.*\n(\w+)", listing, flags=re.MULTILINE)[1]
    model.will(resent := bash(push.input["command"]))
    terminal.run("bash", "-ec", reader.script(SESSION=session))
    result(resent)
    assert pushed() == "Night\nStart the shop\n"

    assert reader.steps == []
    assert not model.has_seen(SECRET)


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
