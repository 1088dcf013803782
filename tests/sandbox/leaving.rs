use super::*;

fn with_pushes_allowed() -> Sandbox {
    confined(standard(
        json!([{ "id": "push", "effect": "allow", "command": "git push", "overrides": "ask-publish" }]),
    ))
}

#[test]
fn a_call_leaves_unasked_only_if_rules_allow_it_and_nothing_confined_steers_it() {
    let world = with_pushes_allowed();
    world.write("sub/.git/config", ORIGIN);
    world.write("body.md", "");
    assert_cases(
        &world,
        &[
            "allow:outside gh pr view 12 | head",
            "allow:outside git fetch origin && git rev-parse origin/main",
            &format!("allow:outside cd {} && git push -u origin work", world.project.display()),
            &format!("allow:outside git -C {} fetch", world.project.display()),
            "allow:outside docker ps",
            "allow:outside gh search issues \"$(cat <<'EOF'\nslow start\nEOF\n)\"",
            "allow:outside curl https://docs.python.org/3/",
            "allow:inside git -C sub fetch",
            "allow:inside cd sub && git fetch",
            "allow:inside cd sub && gh pr view",
            "allow:inside git fetch ./sub",
            "allow:inside git fetch sub",
            "ask:outside git fetch https://example.com/other.git",
            "allow:inside git fetch --multiple origin sub",
            "allow:inside git fetch --recurse-submodules",
            "allow:inside git fetch; curl localhost:9200/_search",
            "allow:inside git fetch; ps aux",
            "allow:inside git pull",
            "allow:inside git fetch && git log -p",
            "allow:inside aws ec2 describe-vpcs --filters file://planted",
            "allow:inside git status && git push",
            "allow:inside cargo test && gh pr view",
            "allow:inside gh pr diff > pr.diff",
            "allow:inside cat body.md && gh pr view",
            "allow:inside PYTHONPATH=. aws s3 ls",
            "allow:inside docker compose logs",
            "allow:inside gh --version",
            "ask:outside gh pr create --body-file body.md",
            "ask:outside docker compose up",
            "ask:outside ssh build uptime",
            "ask:outside gh pr view | python3 -c 'print(1)'",
        ],
    );
    let kept = judged(&world, "git pull").json();
    assert!(
        kept["hookSpecificOutput"]["additionalContext"].as_str().unwrap().contains("may fail in the sandbox")
    );
}

#[test]
fn an_allow_for_a_whole_program_lets_out_only_its_uses_that_take_nothing_from_the_project() {
    let world =
        confined(standard(json!([{ "id": "ours", "effect": "allow", "command": ["ssh", "aws", "gcloud"] }])));
    let cases = [
        "allow:outside aws s3 ls",
        "allow:inside aws s3 sync dist s3://shop",
        "allow:inside gcloud builds submit",
        "allow:inside ssh -F cfg build.example.com",
    ];
    assert_cases(&world, &cases);
}

#[test]
fn git_stays_inside_if_its_hooks_or_helpers_are_within_reach() {
    for (file, contents, fetch, push) in [
        (".git/config", "[core]\nhooksPath = tools/hooks", "allow:inside", "allow:inside"),
        (".git/config", "[core]\nsshCommand = ./ssh.sh", "allow:inside", "allow:inside"),
        (".git/config", "[include]\npath = ../shared.cfg", "allow:inside", "allow:inside"),
        (".git/config", "[remote \"origin\"]\nurl = /tmp/shop.git", "allow:inside", "allow:inside"),
        (".git/config", "[core]\nhooksPath = .githooks", "allow:outside", "allow:outside"),
        (".git/commondir", "../planted", "allow:inside", "allow:inside"),
        (".git/hooks/pre-push", "npm test", "allow:outside", "allow:inside"),
    ] {
        let world = with_pushes_allowed();
        world.write(file, contents);
        world.write(".githooks/README", "");
        assert_cases(&world, &[&format!("{fetch} git fetch"), &format!("{push} git push")]);
    }
}

#[test]
fn a_call_that_leaves_finds_no_program_in_the_project_and_no_other_repository() {
    let world = with_pushes_allowed();
    let path = format!("{}/.venv/bin:.:/usr/bin", world.project.display());
    let line =
        sent(&judged_with(&world, ("PATH", &path), "git fetch"))["command"].as_str().unwrap().to_owned();
    let start = format!("export PATH=/usr/bin GIT_DIR={}/.git ", world.project.display());
    assert!(sent(&judged(&world, "git fetch upstream")).to_string().contains("protocol.file.allow=never"));
    assert!(line.starts_with(&start) && line.ends_with("\ngit fetch"), "{line}");
}

#[test]
fn one_approval_lets_a_call_out_and_the_request_says_so() {
    let world = confined(standard(json!([])));
    let waiting = world.start_hook(&["--ask", "wait"], &world.bash("one", "git -C sub push"));
    world.await_pending(1);
    assert!(world.run(&["pending"]).stdout.contains("outside the sandbox"));
    assert!(world.run(&["show", "one"]).stdout.contains("Take care: confined code can change"));
    world.run(&["approve", "one"]).ok();
    let reply = waiting.finish();
    assert_eq!(outcome(&world, &reply), "allow:outside");
    assert_eq!(world.records(&["audit"]).len(), 1);
}

#[test]
fn a_models_own_request_to_leave_is_asked_about_whatever_the_rules_allow() {
    let world = confined(json!({ "version": 1, "default": "allow", "sandbox": {} }));
    let call = world.event(
        "PreToolUse",
        "one",
        "Bash",
        json!({ "command": "ls", "dangerouslyDisableSandbox": true }),
    );
    let reply = world.hook(&["--ask", "dialog"], &call);
    assert!(reply.decision() == "ask" && reply.reason().contains("outside the sandbox"), "{reply:?}");
}

#[test]
fn a_grant_or_a_new_rule_lets_out_nothing_that_confined_code_can_steer() {
    let world = confined(standard(json!([])));
    let first = |id: &str, line: &str| world.hook(&["--ask", "dialog"], &world.bash(id, line)).ok();
    first("up", "docker compose up");
    first("twin", "docker compose up -d");
    world.run(&["approve", "up", "--for", "session"]).ok();
    assert_cases(&world, &["ask:outside docker compose up"]);
    world.run(&["approve", "up", "--always"]).ok();
    assert_eq!(world.records(&["show", "twin"])[0]["status"], "pending");
}
