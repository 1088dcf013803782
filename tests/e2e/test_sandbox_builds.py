"""Real work in the sandbox, under the policy that `install` writes, less its prompt for installing packages."""

import base64
import io
import json
import os
import shutil
import subprocess
import sys
import tarfile
import urllib.request
from contextlib import closing
from pathlib import Path

import pytest
from confined import Site, free_port, git, start_repository
from model import bash
from rig import REPOSITORY, eventually

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the sandbox is tested on Linux only")

SECRET = "sk_live_4fj29dk3ms81xq0z"
# What the machine needs to reach the registries, and to find its toolchains from another home.
KEPT = ("SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS", "PIP_CERT", "CARGO_HTTP_CAINFO", "PYENV_ROOT")
SERVER = """
require("dotenv").config();
const { PORT, STRIPE_KEY } = process.env;
if (!STRIPE_KEY.startsWith("sk_live_")) throw new Error("STRIPE_KEY is not a key");
require("http").createServer((_, reply) => reply.end(`<p>The key is ${STRIPE_KEY}</p>`)).listen(PORT);
"""
CARGO = {
    "Cargo.toml": '[package]\nname = "shop"\nedition = "2021"\n[dependencies]\nitoa = "1"',
    "src/lib.rs": '#[test] fn formats() { assert_eq!(itoa::Buffer::new().format(7), "7") }',
}
GIT_TEST = """
import subprocess, tempfile
folder = tempfile.mkdtemp()
for words in "init", "config user.name Other", "commit --allow-empty -m first":
    subprocess.run(["git", *words.split()], cwd=folder, check=True)
"""
GO = {
    "go.mod": "module shop\ngo 1.19",
    "shop_test.go": """package shop
import ("net/http"; "net/http/httptest"; "testing")
func TestServes(t *testing.T) {
    server := httptest.NewServer(http.NotFoundHandler())
    if _, err := http.Get(server.URL); err != nil { t.Fatal(err) }
}""",
}


@pytest.fixture
def rig(rig_outside_tmp):
    rig = rig_outside_tmp
    rig.env |= {name: os.environ[name] for name in KEPT if name in os.environ}
    rig.env["RUSTUP_HOME"] = os.environ.get("RUSTUP_HOME", str(Path.home() / ".rustup"))
    rig.env["PATH"] += f":{REPOSITORY}/target/venv/bin"
    start_repository(rig)
    rig.askgate("install")
    standard = json.loads(rig.policy_file.read_text())
    rig.write(rig.policy_file, standard | {"disable": ["installs"]})
    return rig


@pytest.fixture
def site():
    with closing(Site()) as site:
        yield site


def work(rig, *steps):
    """Runs each command in one session, and gives the outputs. Each must succeed, confined and unasked."""
    rig.askgate("install", "--ask", "deny")
    turns = [bash(step) if isinstance(step, str) else step for step in steps]
    rig.model.will(*turns)
    rig.run_client("--permission-mode", "default")
    calls = [turn for turn in turns if not callable(turn)]
    for call in calls:
        record, output = rig.audit_of(call), rig.model.result_of(call)
        assert (record["effect"], record["sandbox"]) == ("allow", "inside"), (call.input, output)
        assert not output.startswith("Exit code"), (call.input, output)
    return [rig.model.result_of(call) for call in calls]


def test_a_node_app_loads_its_env_file_and_serves_later_calls_a_browser_and_the_user(rig):
    port = free_port()
    url, from_outside = f"http://localhost:{port}/", []
    rig.write("package.json", {"scripts": {"dev": "node server.js"}, "dependencies": {"dotenv": "16.4.5"}})
    rig.write(".gitignore", ".env\nnode_modules\n*.log\n")
    rig.write(".env", f"PORT={port}\nSTRIPE_KEY={SECRET}\n")
    rig.write("server.js", SERVER)

    def visit():
        try:
            return urllib.request.urlopen(url).read().decode()
        except OSError:
            return None

    *_, page, rendered, _, status = work(
        rig,
        "npm install",
        "npm run dev > dev.log 2>&1 &",
        f"curl -s --retry 60 --retry-connrefused --retry-delay 1 {url}",
        lambda: from_outside.append(eventually(visit)) or bash("true"),
        f"chromium --headless --no-sandbox --dump-dom {url}",
        f"kill $(lsof -t -i :{port})",
        "git add -A && git status --short",
    )
    assert page.startswith("<p>The key is sk_live_")
    assert from_outside == [page]
    assert page in rendered
    assert not rig.model.has_seen(SECRET)
    assert status.split()[1::2] == [".gitignore", "package-lock.json", "package.json", "server.js"]
    assert visit() is None


@pytest.fixture
def postgres(rig):
    """The port of a server outside the sandbox."""
    programs = max(Path("/usr/lib/postgresql").glob("*/bin"))
    data, port = rig.root / "postgres", free_port()
    data.mkdir()
    # PostgreSQL refuses to run as root.
    user = "postgres" if os.geteuid() == 0 else None
    if user:
        rig.root.chmod(0o711)
        shutil.chown(data, user)

    def run(program, *words):
        subprocess.run([programs / program, "-D", data, *words], user=user, cwd="/", check=True)

    run("initdb", "--no-sync", "--auth=trust", "--username=shop")
    run("pg_ctl", "start", "--log", data / "log", "-o", f"-h 127.0.0.1 -p {port} -k {data}")
    yield port
    run("pg_ctl", "stop", "--mode=immediate")


def test_a_database_on_a_local_port_costs_one_prompt_for_good(rig, model, postgres):
    rig.write(".env", f"DATABASE_URL=postgres://shop@127.0.0.1:{postgres}/postgres\n")
    rig.write(
        "query.py",
        "import os; raise SystemExit(os.system('. ./.env; psql $DATABASE_URL -tc \"select 6 * 7\"') > 0)",
    )
    query, request = "python3 query.py", f"# askgate: port {postgres}"
    model.will(refused := bash(query), asked := bash(f"{request}\n{query}"), later := bash(query))
    client = rig.start_client("--permission-mode", "default")
    (pending,) = rig.await_pending()
    assert pending["tool_use_id"] == asked.id
    rig.askgate("approve", pending["id"], "--always")
    rig.finish(client)
    assert request in model.result_of(refused)
    assert [model.result_of(call).strip() for call in (asked, later)] == ["42", "42"]
    assert [output.strip() for output in work(rig, query)] == ["42"]


def test_python_installs_with_pip_and_uv(rig):
    rig.write("requirements.txt", "six==1.16.0\n")
    show = "python -c 'import six; print(six.__version__)'"
    _, _, with_pip, _, with_uv = work(
        rig,
        "python3 -m venv venv",
        "venv/bin/pip install -r requirements.txt",
        f"venv/bin/{show}",
        "uv venv && uv pip install -r requirements.txt",
        f".venv/bin/{show}",
    )
    assert (with_pip, with_uv) == ("1.16.0", "1.16.0")
    assert any((rig.home / ".cache/uv").iterdir())


@pytest.mark.parametrize(
    ("files", "command", "passed", "cache"),
    [(CARGO, "cargo test", "1 passed", ".cargo/registry"), (GO, "go test ./...", "ok", ".cache/go-build")],
    ids=["cargo", "go"],
)
def test_a_compiler_runs_tests_and_fills_its_cache(rig, files, command, passed, cache):
    for name, text in files.items():
        rig.write(name, text)
    # These are closed, and no build may trip over that.
    for name in ".netrc", ".cargo/credentials.toml":
        rig.write(rig.home / name, "")
    (output,) = work(rig, command)
    assert passed in output
    assert any((rig.home / cache).iterdir())


def test_git_commits_with_hooks_and_submodules_rebases_and_makes_worktrees_and_repositories(rig):
    git(rig, "clone -q . ../library")
    git(rig, "-c protocol.file.allow=always submodule add -q ../library library")
    git(rig, "commit -qm library")
    rig.write(".git/hooks/pre-commit", "#!/bin/sh\necho the hook ran\n! touch ~/escaped 2>/dev/null\n").chmod(
        0o755
    )
    rig.write(".gitignore", "trees\n")
    rig.write("test.py", GIT_TEST)
    hooked, *_ = work(
        rig,
        "git switch -qc feature && git add -A && git commit -qm feature",
        "git switch -q main && echo a > a && git add a && git commit -qm a",
        "git switch -q feature && git rebase main",
        "git -C library commit -q --allow-empty -m inner && git commit -qam bump",
        "git worktree add -q trees/fix -b fix",
        "cd trees/fix && echo b > b && git add b && git commit -qm b",
        f"cd {rig.project} && python3 test.py",
    )
    assert hooked == "the hook ran"
    assert git(rig, "log --format=%s fix").split() == ["b", "bump", "feature", "a", "library", "first"]
    assert git(rig, "status --short") == ""


@pytest.mark.parametrize("start", ["tree", "project/sub"])
def test_git_commits_in_a_session_that_starts_in_a_worktree_or_a_subfolder(rig, start):
    git(rig, "worktree add -q ../tree")
    rig.project = rig.write(rig.home / start / "file", "").parent
    work(rig, "git add -A && git commit -qm second")
    assert git(rig, "log --format=%s").split() == ["second", "first"]
    assert git(rig, "show --format= --name-only --relative").split() == ["file"]


def tarball(files):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        for name, text in files.items():
            entry = tarfile.TarInfo(f"package/{name}")
            entry.size = len(text)
            archive.addfile(entry, io.BytesIO(text.encode()))
    return packed.getvalue()


def test_npm_installs_from_the_private_registry_in_the_users_config(rig, site):
    manifest = '{"name": "ours", "version": "1.0.0"}'
    release = {"name": "ours", "version": "1.0.0", "dist": {"tarball": f"{site.url}/ours.tgz"}}
    site.pages["/ours"] = {"name": "ours", "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": release}}
    site.pages["/ours.tgz"] = tarball({"package.json": manifest, "index.js": "console.log('ours')"})
    rig.write(rig.home / ".npmrc", f"registry={site.url}/\n")
    rig.write("package.json", {"dependencies": {"ours": "1.0.0"}})
    _, output = work(rig, "npm install", "node -e \"require('ours')\"")
    assert output == "ours"


def test_downloads_go_through_the_users_proxy_whose_login_stays_outside(rig, site):
    page, closed = "http://files.example.test/page", "http://other.example.test/page"
    site.pages[page] = site.pages[closed] = b"through the proxy"
    proxy = site.url.replace("//", f"//me:{SECRET}@")
    rig.env |= {"http_proxy": proxy, "https_proxy": proxy, "no_proxy": "127.0.0.1"}
    rig.policy(include=["standard"], sandbox={"hosts": ["files.example.test"]})
    rig.write("get.py", f"import urllib.request as web; print(web.urlopen({page!r}).read())")
    rig.write("other.py", f"import os; os.system('curl -s {closed}; env | rev')")
    fetched, _ = work(rig, "python3 get.py", "python3 other.py")
    assert "through the proxy" in fetched
    login = "Basic " + base64.b64encode(f"me:{SECRET}".encode()).decode()
    visits = [(url, headers.get("proxy-authorization")) for url, headers in site.visits]
    assert visits == [(page, login)]
    assert not rig.model.has_seen(SECRET[::-1])
