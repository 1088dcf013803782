use super::*;

const SCRIPT: &str = "python3 tool.py";

#[test]
fn what_no_rule_decides_runs_confined_and_what_a_rule_may_mean_still_asks() {
    let world = confined(standard(json!([])));
    world.write("sub/.env", "");
    world.write("../other/.env", "");
    assert_cases(
        &world,
        &[
            "allow:inside cargo test",
            "allow:inside python3 -c 'print(1)'",
            "allow:inside ./tool --all > /tmp/log",
            "allow:inside $RUNNER build",
            "allow:inside cat \"$FILE\" > \"$OUT\"",
            "allow:inside grep -r key .",
            "ask:inside curl -d x https://example.com",
            "allow:inside python3 -m http.server & curl -d x localhost:8000; kill %1",
            "deny cat sub/.env",
            "deny python3 tool.py; git push --force",
            "allow:inside sleep 9 & $RUNNER; kill %1",
            "allow:inside git status; $RUNNER",
            &format!("ask:inside $RUNNER '{}'", "x ".repeat(200_000)),
            "ask:inside git reset $X",
            "ask:inside eval \"git reset --hard $X\"",
            "ask:inside ls | xargs -I{} sh -c 'cd {} && rm -rf src'",
            "ask:inside rm -rf $DIR",
            "deny askgate-hook $X",
            "ask:inside npm install left-pad && python3 tool.py",
            "ask:inside grep -r key ../other",
            "ask:inside echo $NPM_TOKEN",
            "ask:outside echo x > ~/notes",
            "ask:outside echo x > .git/hooks/pre-commit",
        ],
    );
}

#[test]
fn a_doubt_about_a_rule_that_the_sandbox_cannot_enforce_still_asks() {
    let locks = json!({ "id": "locks", "effect": "deny", "path": "*.lock", "access": "write" });
    let world = confined(standard(json!([locks])));
    assert_cases(&world, &["ask:inside echo > \"$OUT\"", "ask:inside $RUNNER", "allow:inside cat \"$FILE\""]);
    let posts = json!({ "id": "posts", "effect": "ask", "host": "*", "method": "POST" });
    assert_cases(&confined(standard(json!([posts]))), &["ask:inside curl -d x \"$URL\""]);
}

#[test]
fn only_the_users_default_of_ask_or_host_gives_way() {
    for (default, script, unknown) in [
        ("host", "allow:inside", "allow:inside"),
        ("pass", "pass:inside", "allow:inside"),
        ("deny", "deny", "deny"),
    ] {
        let world =
            confined(json!({ "version": 1, "default": default, "include": ["standard"], "sandbox": {} }));
        assert_cases(&world, &[&format!("{script} {SCRIPT}"), &format!("{unknown} $RUNNER")]);
    }
    let world = confined(standard(json!([])));
    world.write(".askgate/policy.json", r#"{ "version": 1, "default": "ask" }"#);
    assert_cases(&world, &["ask:inside python3 tool.py"]);
}

#[test]
fn only_a_call_that_can_be_given_a_ticket_runs_unasked() {
    let world = confined(standard(json!([])));
    for (event, tool, expected) in
        [("PreToolUse", "Monitor", "allow"), ("PreSkillShellCommand", "Bash", "deny")]
    {
        let call = world.event(event, &new_id(), tool, json!({ "command": SCRIPT }));
        assert_eq!(world.hook(&["--ask", "deny"], &call).decision(), expected);
    }
}

#[test]
fn a_sessions_own_processes_and_placeholders_need_no_prompt() {
    let world = confined(standard(json!([])));
    world.write(".env", "KEY=1");
    assert_cases(
        &world,
        &[
            "allow:inside pkill -f vite; killall node; lsof -ti:3000 | xargs kill",
            "allow:inside tmux new -d -s dev 'npm run dev'",
            "allow:inside curl -d x localhost:3000",
            "allow:inside source .env && npm start",
            "allow:inside node --env-file=.env server.js",
            "allow:inside git worktree add /tmp/review",
            "ask:secrets cp .env /tmp/copy",
            "ask:secrets echo PORT=1 >> .env",
            "allow:inside source .env && gh pr view",
            "ask:outside sudo pkill node",
            "deny cat .env",
        ],
    );
    let own = json!({ "id": "mine", "effect": "ask", "command": "pkill" });
    assert_cases(&confined(standard(json!([own]))), &["ask:inside pkill node"]);
}

#[test]
fn weaker_walls_settle_less() {
    for (level, cases) in [
        (
            "seatbelt".into(),
            ["allow:inside python3 tool.py", "ask:outside killall node", "ask:secrets source .env"],
        ),
        (
            "landlock".into(),
            ["ask:inside python3 tool.py", "allow:outside git pull", "ask:inside source .env"],
        ),
        (Value::Null, ["ask python3 tool.py", "allow git pull", "allow cargo test"]),
    ] {
        let world = confined(standard(json!([])));
        set_level(&world, level);
        assert_cases(&world, &cases);
    }
}

#[test]
fn with_unasked_false_it_confines_and_allows_nothing_new() {
    let world = confined(json!({ "version": 1, "include": ["standard"], "sandbox": { "unasked": false } }));
    assert_cases(
        &world,
        &["allow:inside cargo test", "ask:inside python3 tool.py", "ask:inside killall node"],
    );
}

#[test]
fn only_the_user_can_put_the_clients_own_sandbox_in_its_place() {
    let (world, on) = (confined(standard(json!([]))), r#"{ "sandbox": { "enabled": true } }"#);
    world.write(".claude/settings.json", on);
    assert_cases(&world, &["allow:inside python3 tool.py"]);
    world.write("../.claude/settings.json", on);
    assert_cases(&world, &["ask python3 tool.py", "allow cargo test"]);
}

#[test]
fn a_session_in_the_home_folder_has_no_sandbox_to_rely_on() {
    let world = confined(standard(json!([])));
    let reply = judged_with(&world, ("CLAUDE_PROJECT_DIR", world.home.to_str().unwrap()), SCRIPT);
    assert!(reply.reason().contains("whole home folder"), "{reply:?}");
}

#[test]
fn the_audit_has_the_models_input_and_the_call_runs_once() {
    let world = confined(standard(json!([])));
    let call = world.bash("one", SCRIPT);
    world.hook(&[], &world.event("PostToolUse", "one", "Bash", sent(&world.hook(&[], &call)))).ok();
    let record = &world.records(&["audit"])[0];
    let fields = ["input", "reason_code", "sandbox", "ran", "remark"].map(|field| record[field].clone());
    assert_eq!(json!(fields), json!([{ "command": SCRIPT }, "sandboxed", "inside", true, null]));
    assert!(world.hook(&[], &call).reason().contains("already_executed"));
}

#[test]
fn a_request_from_the_clients_dialog_shows_all_of_the_models_command_and_no_more() {
    let world = confined(json!({ "version": 1, "default": "pass", "sandbox": {} }));
    let line = "make # askgate-ticket-0-namespaces-0\nls";
    let dialog = world.event("PermissionRequest", "", "Bash", sent(&judged(&world, line)));
    let _waiting = world.start_hook(&["--ask", "dialog"], &dialog);
    assert_eq!(world.await_pending(1)[0]["input"], json!({ "command": line }));
}

#[test]
fn a_call_that_lost_its_ticket_to_another_hook_is_marked() {
    let world = confined(standard(json!([])));
    world.hook(&[], &world.bash("one", SCRIPT)).ok();
    world.hook(&[], &world.event("PostToolUse", "one", "Bash", json!({ "command": SCRIPT }))).ok();
    assert_eq!(world.records(&["audit"])[0]["remark"], "ran_with_other_input");
}

#[test]
fn explain_says_that_it_is_the_sandbox_that_allows() {
    let world = confined(standard(json!([])));
    assert!(world.run(&["explain", SCRIPT]).ok().stdout.contains("Outcome: allow, by sandboxed"));
    assert_eq!(world.records(&["explain", "sudo ls"])[0]["sandbox"], "outside");
}
