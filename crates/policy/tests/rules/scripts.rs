//! What a project's scripts do, and the commands that are handed on.

use askgate_analysis::Memory;
use askgate_policy::Layers;
use serde_json::json;

use crate::{assert_cases, rules};

fn layers() -> Layers {
    rules(
        "ask",
        json!([
            { "id": "boom", "effect": "deny", "command": "boom" },
            { "id": "deploy", "effect": "ask", "command": "deploy" },
            { "id": "tools", "effect": "allow", "command": ["ls", "cp", "echo", "npm run named*", "ssh", "git fetch"] },
            { "id": "project", "effect": "allow", "path": "./**" },
        ]),
    )
}

#[test]
fn a_package_script_is_judged_by_its_text() {
    let scripts = json!({ "scripts": {
        "list": "ls src", "odd": "frob", "bad": "ls && boom", "test": "npm run bad", "loop": "npm run loop",
        "preearly": "boom", "early": "ls", "late": "ls", "postlate": "boom",
        "named": "$TOOL x", "named-bad": "boom", "named-asked": "deploy", "unnamed": "$TOOL x",
    }});
    assert_cases(
        &layers(),
        &Memory::project([format!("package.json = {scripts}").as_str()]),
        &[
            "allow npm run list",
            "allow yarn run list",
            "ask npm run odd",
            "ask npm run missing",
            "ask npm run loop",
            "ask npm run list --workspace other",
            "deny npm run bad",
            "deny npm test",
            "deny npm run early",
            "deny npm run late",
            "allow npm run named",
            "deny npm run named-bad",
            "ask npm run named-asked",
            "ask npm run unnamed",
        ],
    );
}

#[test]
fn a_shell_script_is_judged_by_its_text_unless_the_line_changes_it() {
    let env = Memory::project([
        "list.sh = #!/bin/sh\nls \"$1\"",
        "bad.sh = #!/bin/bash\nboom",
        "run.sh = \"$@\"",
        "snake.py = #!/usr/bin/env python3\nls",
        "../outside.sh = ls",
    ]);
    assert_cases(
        &layers(),
        &env,
        &[
            "allow ./list.sh src",
            "allow bash list.sh src",
            "ask ./list.sh /etc",
            "deny ./bad.sh",
            "deny source bad.sh",
            "deny sh run.sh boom",
            "ask cp bad.sh list.sh && ./list.sh src",
            "ask ./snake.py",
            "ask ../outside.sh",
        ],
    );
}

#[test]
fn a_command_that_is_handed_on_meets_denies_and_asks_and_needs_no_allow() {
    assert_cases(
        &layers(),
        &Memory::project([]),
        &[
            "allow ssh box frob",
            "ask ssh box deploy",
            "deny ssh box 'cd /srv && boom'",
            "deny docker exec -it web boom",
            "deny kubectl exec web -- sh -c boom",
            "deny tmux new-session -d boom",
            "deny parallel boom ::: a b",
            "deny GIT_SSH_COMMAND=boom git fetch",
        ],
    );
}
