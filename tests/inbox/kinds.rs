//! What a grant takes in beside its call, under the standard policy.

use serde_json::{Value, json};

use super::grants::decide;
use crate::support::{Sandbox, hold, send};

fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write(".git/HEAD", "ref: refs/heads/topic\n");
    sandbox.write(
        ".git/config",
        "[remote \"origin\"]\nurl = https://example.com/a.git\n[remote \"live\"]\nurl = live:a\n",
    );
    for file in
        ["tools/report.py", "tools/other.py", "src/a.rs", "lib/b.rs", "sub/src/a.rs", "sub/tools/report.py"]
    {
        sandbox.write(file, file);
    }
    for file in ["other/.git/HEAD", "other/a.txt", "notes/a.txt", "notes/b.txt"] {
        sandbox.write(sandbox.home.join(file), "");
    }
    sandbox
}

/// Each row is an approved line, lines that its grant allows, and lines that it must not.
fn check(flags: &[&str], rows: &[(&str, &[&str], &[&str])]) {
    for (approved, allowed, held) in rows {
        let sandbox = sandbox();
        sandbox.run(&[&["approve", &hold(&sandbox, "a", approved), "--for", "session"], flags].concat()).ok();
        for line in [approved].into_iter().chain(*allowed) {
            assert_eq!(decide(&sandbox, "a", line), "allow", "{line} after {approved}");
        }
        for line in *held {
            assert_ne!(decide(&sandbox, "a", line), "allow", "{line} after {approved}");
        }
    }
}

#[test]
fn a_command_is_granted_with_its_subcommands() {
    check(
        &[],
        &[
            (
                "frob stack logs --tail 20 api",
                &["frob stack logs --tail 50 db", "frob stack logs"],
                &["frob stack down", "frob logs"],
            ),
            ("frob stack logs api", &["frob stack logs db"], &["frob stack"]),
            ("frob deploy staging", &[], &["frob deploy production"]),
            ("frob run lint", &["frob run lint --fix"], &["frob run release"]),
            ("frob --list", &[], &["frob wipe"]),
            ("frob ./a.txt", &["frob ./b.txt -v"], &["frobs ./a.txt", "frob .env"]),
            ("timeout 5 frob list | head", &["frob list --all"], &["frob wipe"]),
            ("npm install left-pad", &["npm install right-pad"], &["npm publish", "pip install left-pad"]),
            ("FROB=1 frob list", &["FROB=1 frob list -l", "frob list"], &["FROB=2 frob list"]),
        ],
    );
}

#[test]
fn code_is_granted_only_as_it_was_seen() {
    check(
        &[],
        &[
            ("python3 -c 'print(1)'", &[], &["python3 -c 'print(2)'", "python3 tools/report.py"]),
            ("python3 - <<END\nprint(1)\nEND", &[], &["python3 - <<END\nprint(2)\nEND"]),
            ("frob eval 'a(1)'", &[], &["frob eval 'a(2)'"]),
            ("ssh box uptime", &[], &["ssh box reboot"]),
            ("sqlite3 a.db 'insert into t values (1)'", &[], &["sqlite3 b.db 'insert into t values (1)'"]),
            ("echo 1 > new.py; python3 new.py", &[], &["echo 2 > new.py; python3 new.py", "python3 new.py"]),
            (
                "python3 tools/report.py --week 3",
                &["python3 tools/report.py --week 4 | head"],
                &[
                    "python3 tools/other.py",
                    "cd sub && python3 tools/report.py",
                    "echo 1 >> tools/report.py; python3 tools/report.py",
                    "git switch main && python3 tools/report.py",
                ],
            ),
        ],
    );
}

#[test]
fn a_call_without_code_opens_the_way_to_none() {
    check(
        &[],
        &[
            ("frob", &[], &["frob <<END\nsystem(1)\nEND", "echo 'system(1)' | frob"]),
            ("frob <<END\na\nEND", &[], &["frob <<END\nb\nEND"]),
            ("echo a | sudo tee -a /etc/hosts", &[], &["echo b | sudo tee -a /etc/hosts"]),
            ("echo a >> ~/.bashrc", &[], &["echo b >> ~/.bashrc"]),
            ("ssh -T git@a.example", &[], &["ssh b.example", "ssh -T git@a.example frob"]),
            ("ssh box", &[], &["ssh box frob", "ssh box <<END\nfrob\nEND"]),
            ("frob ./a", &[], &["frob 'cat .env'"]),
            ("frob develop -c make", &[], &["frob develop -c git push --force"]),
            (
                "frob rate --goal 'a b'",
                &["frob rate --goal 'c d'"],
                &["frob rate --run 'c d'", "frob rate 'c d'"],
            ),
            ("frob PING", &[], &["frob EVAL"]),
            (
                "python3 tools/report.py migrate",
                &["python3 tools/report.py --title 'a b'"],
                &["python3 tools/report.py shell -c 'a(1)'"],
            ),
        ],
    );
}

#[test]
fn a_rehearsal_or_one_target_grants_no_other() {
    check(
        &[],
        &[
            ("frob ship --help", &["frob ship --help all"], &["frob ship"]),
            ("frob ship --dry-run", &[], &["frob ship", "frob ship --dry-run=false"]),
            ("frob deploy --env eu1", &[], &["frob deploy --env production"]),
            ("frob release create v1", &["frob release create v2"], &["frob release undo"]),
            (
                "docker compose up -d",
                &["docker compose up api"],
                &["docker --context live compose up", "docker -H ssh://live compose up"],
            ),
            ("terraform apply", &[], &["terraform apply -destroy"]),
            ("kill 1234", &[], &["kill -9 -1"]),
            ("dotenv -- frob list", &["dotenv -- frob list -l"], &["dotenv -- frob wipe"]),
        ],
    );
}

#[test]
fn a_host_is_granted_with_its_port_and_method() {
    check(
        &[],
        &[
            (
                "curl https://a.example/x",
                &["curl -s https://a.example/y"],
                &[
                    "curl https://b.example/x",
                    "curl -d x https://a.example/x",
                    "curl https://a.example:8443/",
                ],
            ),
            (
                "curl -d x localhost:3000/a",
                &["curl -d y localhost:3000/b"],
                &["curl -d x localhost:9200/a", "curl -X PUT localhost:3000/a"],
            ),
        ],
    );
}

#[test]
fn a_push_is_granted_for_its_branch_and_a_loss_for_itself_alone() {
    check(
        &[],
        &[
            (
                "git push",
                &["git push -u origin topic", "git push origin HEAD"],
                &[
                    "git push origin main",
                    "git push origin topic:main",
                    "git push --force-with-lease",
                    "git push --tags",
                    "git push live topic",
                    "git switch main && git push",
                ],
            ),
            ("rm -rf src", &[], &["rm -rf lib", "cd sub && rm -rf src"]),
            ("git reset --hard HEAD~1", &[], &["git reset --hard HEAD~2"]),
            ("sudo frob list", &[], &["sudo frob list -l", "sudo ls"]),
        ],
    );
}

#[test]
fn a_push_that_may_land_anywhere_is_granted_until_the_next_checkout() {
    let (sandbox, line) = (sandbox(), "git push --follow-tags");
    sandbox.run(&["approve", &hold(&sandbox, "a", line), "--for", "session"]).ok();
    let lines = [
        &format!("git commit -m more && {line} | tail"),
        &format!("git switch main && {line}"),
        "git push --tags",
    ];
    assert_eq!(lines.map(|line| decide(&sandbox, "a", line)), ["allow", "ask", "ask"]);
    sandbox.write(".git/HEAD", "ref: refs/heads/main\n");
    assert_eq!(decide(&sandbox, "a", line), "ask");
}

#[test]
fn a_file_outside_is_granted_alone() {
    check(
        &[],
        &[
            ("cat ~/notes/a.txt", &["head ~/notes/a.txt"], &["cat ~/notes/b.txt", "echo > ~/notes/a.txt"]),
            (
                "cat ~/notes/a/b/c.txt",
                &["cat ~/notes/a/b/d.txt"],
                &["cat ~/notes/a/d.txt", "cat ~/notes/a/b/.env"],
            ),
            ("ls ~", &[], &["ls ~/notes"]),
            ("touch ~/other/b.txt", &[], &["rm ~/other/b.txt", "touch ~/other/c.txt"]),
        ],
    );
}

#[test]
fn narrower_and_wider_are_the_persons_choice() {
    check(
        &["--narrower"],
        &[
            ("frob stack logs --tail 20", &[], &["frob stack logs --tail 50"]),
            ("git push", &[], &["git push origin topic"]),
        ],
    );
    check(
        &["--wider"],
        &[
            ("frob stack logs", &["frob stack up"], &["frob list"]),
            ("python3 -c 'print(1)'", &["python3 -c 'print(2)'"], &["python3 tools/report.py"]),
            ("kubectl exec pod -- frob a", &["kubectl exec pod -- frob b"], &["kubectl exec pod -- sh"]),
            ("cat ~/notes/a.txt", &["cat ~/notes/b.txt"], &["cat ~/c.txt"]),
            (
                "git push",
                &["git push origin main"],
                &[
                    "git push --force-with-lease",
                    "git push --all --prune",
                    "git push https://a.example/a topic",
                ],
            ),
            ("curl -d x localhost:3000", &["curl -X PUT localhost:9200"], &["curl -d x a.example"]),
        ],
    );
}

#[test]
fn a_tool_is_granted_by_its_name_and_an_edit_for_its_repository() {
    let sandbox = sandbox();
    let edit = |file: &str| ("Write", json!({ "file_path": sandbox.home.join(file), "content": "" }));
    let bash = |line: &str| ("Bash", json!({ "command": line }));
    let rows: [(_, _, Vec<(&str, Value)>); 2] = [
        (
            ("mcp__shop__order", json!({ "id": 1 })),
            ("mcp__shop__order", json!({ "id": 2 })),
            vec![("mcp__shop__refund", json!({}))],
        ),
        (
            edit("other/a.txt"),
            edit("other/src/new.txt"),
            vec![
                edit("other/.git/hooks/pre-commit"),
                edit("other/.env"),
                edit("notes/a.txt"),
                bash("rm -rf ~/other/src"),
            ],
        ),
    ];
    for ((tool, input), allowed, held) in rows {
        let (id, _) = send(&sandbox, "a", tool, input);
        sandbox.run(&["approve", &id, "--for", "session"]).ok();
        assert_eq!(send(&sandbox, "a", allowed.0, allowed.1).1, "allow", "{tool}");
        for (tool, input) in held {
            assert_ne!(send(&sandbox, "a", tool, input.clone()).1, "allow", "{input}");
        }
    }
}

#[test]
fn a_shell_call_that_does_nothing_grants_no_other() {
    let sandbox = Sandbox::with_rules(json!([]));
    sandbox.run(&["approve", &hold(&sandbox, "a", "# nothing"), "--for", "session", "--wider"]).ok();
    assert_eq!(decide(&sandbox, "a", "frob"), "ask");
}
