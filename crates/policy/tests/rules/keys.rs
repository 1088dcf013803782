//! The keys that narrow a rule: `*`, `overrides`, `branch`, `subcommand`, `method`, `sql` and `checkout`.

use askgate_analysis::{Environment, Memory};
use serde_json::json;

use crate::{assert_cases, rules, shell};

fn on_branch(branch: &str, config: &str) -> Environment {
    let (head, config) = (
        format!(".git/HEAD = ref: refs/heads/{branch}"),
        format!(".git/config = [remote \"origin\"]\nurl = /elsewhere\n{config}"),
    );
    Memory::project([head.as_str(), config.as_str(), ".git/refs/tags/v1"])
}

#[test]
fn a_star_matches_within_one_word() {
    let layers = rules(
        "pass",
        json!([
            { "id": "a", "effect": "allow", "command": ["frob e2e:*", "zap *", "lit '*'", "./bin/*"] },
            { "id": "d", "effect": "deny", "command": ["mkfs.*", "frob e2e:prod*"] },
        ]),
    );
    assert_cases(
        &layers,
        &Memory::project(["bin/x", "bin/deep/x"]),
        &[
            "allow frob e2e:web --fast",
            "pass frob e2e",
            "pass frob e2e: x; frob lint",
            "deny frob e2e:production",
            "ask frob e2e:$WHICH",
            "deny /sbin/mkfs.ext4 x",
            "allow zap x",
            "pass zap --exec=x",
            "pass zap ../x",
            "allow lit '*'",
            "pass lit x",
            "allow bin/x",
            "pass bin/deep/x",
        ],
    );
}

#[test]
fn overrides_cuts_only_what_the_allow_surely_matches_out_of_the_named_asks() {
    let layers = rules(
        "ask",
        json!([
            { "id": "named", "effect": "ask", "command": "deploy" },
            { "id": "other", "effect": "ask", "command": "deploy staging old" },
            { "id": "never", "effect": "deny", "command": "deploy staging all" },
            { "id": "keys", "effect": "ask", "path": "*.pem" },
            { "id": "staging", "effect": "allow", "command": ["deploy staging", "timeout"], "overrides": ["named", "never"] },
            { "id": "public", "effect": "allow", "path": ["./public.pem", "./.claude"], "overrides": ["keys", "askgate-client-settings"] },
            { "id": "rest", "effect": "allow", "command": ["deploy", "cat", "echo"] },
            { "id": "project", "effect": "allow", "path": "./**" },
        ]),
    );
    assert_cases(
        &layers,
        &Memory::project([]),
        &[
            "allow deploy staging",
            "ask deploy production",
            "ask deploy $WHERE",
            "ask deploy staging && deploy production",
            "ask timeout 5 deploy production",
            "ask deploy staging old",
            "deny deploy staging all",
            "allow cat public.pem",
            "ask cat public.pem private.pem",
            "ask echo > .claude/settings.json",
        ],
    );
}

#[test]
fn branch_is_where_a_push_would_land() {
    let layers = rules(
        "deny",
        json!([
            { "id": "push", "effect": "ask", "command": "git push" },
            { "id": "topics", "effect": "allow", "command": "git push", "branch": ["**", "!main"], "overrides": "push" },
            { "id": "rest", "effect": "allow", "command": ["git switch", "git branch"] },
        ]),
    );
    assert_cases(
        &layers,
        &on_branch("topic", ""),
        &[
            "allow git push",
            "allow git push -u origin HEAD",
            "allow git push origin main:fix/a",
            "allow git push origin \"$(git branch --show-current)\"",
            "ask GIT_DIR=../other git push",
            "ask HOME=/tmp git push",
            "ask ssh box git push",
            "ask git push & git switch main",
            "ask git push origin main",
            "ask git push origin HEAD:refs/heads/main",
            "ask git push origin topic main",
            "ask git push origin $BRANCH",
            "ask git push origin v1",
            "ask git push origin :topic",
            "ask git push --delete origin topic",
            "ask git push --tags",
            "ask git push --all",
            "ask git push --mirror",
            "ask git push upstream topic",
            "ask git push https://example.test/repo topic",
            "ask git switch main && git push",
            "ask git branch -m main && git push origin HEAD",
        ],
    );
    assert_cases(&layers, &on_branch("main", ""), &["ask git push", "allow git push origin topic"]);
    for config in [
        "push = HEAD:main",
        "[push]\ndefault = matching",
        "[push]\ndefault = upstream\n[branch \"topic\"]\nmerge = refs/heads/main",
    ] {
        assert_cases(&layers, &on_branch("topic", config), &["ask git push"]);
    }
}

#[test]
fn a_deny_on_a_branch_asks_when_the_branch_is_not_sure() {
    let layers =
        rules("pass", json!([{ "id": "d", "effect": "deny", "command": "git push", "branch": "release/*" }]));
    let cases = ["deny git push origin topic release/1", "pass git push", "ask git push --all"];
    assert_cases(&layers, &on_branch("topic", ""), &cases);
}

#[test]
fn subcommand_looks_among_the_first_operands_of_a_program_without_a_row() {
    let layers = rules(
        "pass",
        json!([{ "id": "a", "effect": "ask", "subcommand": ["delete", "purge*"], "flags": "!--dry-run" }]),
    );
    assert_cases(
        &layers,
        &Memory::project([]),
        &[
            "ask frob delete x",
            "ask frob --region eu queues purge-all",
            "pass frob delete --dry-run",
            "pass frob list 'please delete me'",
            "pass echo delete",
        ],
    );
}

#[test]
fn a_get_is_one_only_if_it_is_literal_and_has_no_body() {
    let layers = rules(
        "pass",
        json!([
            { "id": "docs", "effect": "allow", "host": "docs.test", "method": "GET" },
            { "id": "curl", "effect": "allow", "command": "curl" },
            { "id": "api", "effect": "deny", "command": "gh api", "method": "DELETE" },
        ]),
    );
    assert_cases(
        &layers,
        &Memory::project([]),
        &[
            "allow curl -s https://docs.test/a",
            "pass curl -d a=b https://docs.test/a",
            "pass curl -X GET -d a=b https://docs.test/a",
            "pass curl \"https://docs.test/$SECRET\"",
            "deny gh api -X delete repos/a/b",
            "pass gh api repos/a/b",
        ],
    );
}

#[test]
fn sql_is_read_from_arguments_pipes_here_documents_and_files() {
    let layers = rules("pass", json!([{ "id": "d", "effect": "deny", "sql": ["drop", "delete"] }]));
    assert_cases(
        &layers,
        &Memory::project(["wipe.sql = DROP TABLE t;"]),
        &[
            "deny psql -c 'select 1; drop table t'",
            "deny echo 'DELETE FROM t' | mysql shop",
            "deny sqlite3 a.db <<'END'\ndelete from t;\nEND",
            "deny psql -f wipe.sql",
            "ask psql -c \"$QUERY\"",
            "pass psql -c \"select 'drop table t' -- delete\"",
        ],
    );
}

#[test]
fn the_home_folder_and_its_hidden_folders_are_no_checkouts() {
    let layers = rules(
        "ask",
        json!([
            { "id": "cat", "effect": "allow", "command": "cat" },
            { "id": "code", "effect": "allow", "path": "~/**", "checkout": true, "access": "read" },
        ]),
    );
    assert_cases(
        &layers,
        &Memory::project(["../.git/", "../lib/.git/", "../.store/.git/"]),
        &[
            "allow cat ../lib/README",
            "ask cat ../lib/.git/config",
            "ask cat ~/notes",
            "ask cat ~/.store/bank",
        ],
    );
}

#[test]
fn a_variable_that_can_load_code_is_vetted_only_with_its_usual_values() {
    let allowing = |vetted: Option<bool>| {
        rules(
            "ask",
            json!([{ "id": "a", "effect": "allow", "env": "*", "vetted": vetted }, { "id": "b", "effect": "allow", "command": "frob" }]),
        )
    };
    let (vetting, any, env) = (allowing(Some(true)), allowing(None), Memory::project(["src/a"]));
    for (setting, expected) in [
        ("OTHER=$X", "allow"),
        ("PYTHONPATH=.:src", "allow"),
        ("PYTHONPATH=src:/tmp", "ask"),
        ("PYTHONPATH=$X", "ask"),
        ("NODE_OPTIONS=--max-old-space-size=512", "allow"),
        ("NODE_OPTIONS=--require=./x.js", "ask"),
        ("RUSTFLAGS='-D warnings'", "allow"),
        ("RUSTFLAGS='-C linker=x'", "ask"),
        ("CARGO_TARGET_DIR=/tmp/x", "allow"),
        ("CARGO_TARGET_DIR=src", "ask"),
        ("RAILS_ENV=production", "ask"),
    ] {
        let line = format!("{setting} frob");
        assert_eq!(
            [&vetting, &any].map(|layers| shell(layers, &env, &line)),
            [expected, "allow"],
            "{setting}"
        );
    }
}

#[test]
fn a_port_or_a_value_that_only_the_run_will_tell_might_match() {
    let layers = rules(
        "pass",
        json!([
            { "id": "a", "effect": "deny", "host": "localhost", "port": [443, 5432] },
            { "id": "b", "effect": "deny", "env": "STAGE", "value": "prod*" },
        ]),
    );
    let lines = [
        "curl https://localhost",
        "curl localhost:3000",
        "curl frob://localhost",
        "STAGE=production frob",
        "STAGE=dev frob",
        "STAGE=$X frob",
    ];
    assert_eq!(
        lines.map(|line| shell(&layers, &Memory::project([""; 0]), line)),
        ["deny", "pass", "ask", "deny", "pass", "ask"]
    );
}

#[test]
fn a_word_after_an_option_is_that_options_value() {
    let layers = rules(
        "ask",
        json!([
            { "id": "a", "effect": "allow", "command": ["git -C * status", "git -C log"], "exact": true },
            { "id": "b", "effect": "allow", "command": "frob", "flags": "!-o=*yaml*" },
            { "id": "c", "effect": "allow", "path": "./**" },
        ]),
    );
    let lines =
        ["git -C src status", "git -C src push status", "git -C src log", "frob -o wide", "frob -o yaml"];
    assert_eq!(
        lines.map(|line| shell(&layers, &Memory::project(["src/a"]), line)),
        ["allow", "ask", "ask", "allow", "ask"]
    );
}

#[test]
fn launchers_may_stand_before_each_command() {
    let rule = json!({ "id": "lint", "effect": "allow", "command": ["lint check", "tidy"], "launchers": ["runner go", "./tools/"] });
    crate::assert_cases(
        &crate::rules("ask", json!([rule])),
        &Memory::project([]),
        &[
            "allow tidy",
            "allow runner go lint check",
            "allow tools/tidy",
            "ask runner go lint fix",
            "ask runner tidy",
            "ask other/tidy",
        ],
    );
}
