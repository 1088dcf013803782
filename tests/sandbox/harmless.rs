//! What a pack asks about without a sandbox, and need not with one.

use super::*;

#[test]
fn installing_what_the_project_already_names_needs_no_prompt() {
    let world = confined(standard(json!([])));
    world.write(
        "package.json",
        r#"{ "dependencies": { "@acme/ui": "^1" }, "devDependencies": { "vitest": "^3" } }"#,
    );
    world.write("requirements.txt", "# the server\nFlask[async]>=3\n");
    assert_cases(
        &world,
        &[
            "allow:inside npm ci && npm test",
            "allow:inside pnpm install --frozen-lockfile",
            "allow:inside bun add -d vitest@3.1 @acme/ui",
            "allow:inside .venv/bin/python -m pip install -q -r requirements.txt -e '.[dev]'",
            "allow:inside uv pip install flask==3.1",
            "allow:inside uv sync --extra dev; poetry install; bundle install",
            "allow:inside go get example.com/lib@v1.2.0; cargo add serde; mvn -q clean install",
            "ask:inside npm install --save left-pad",
            "ask:inside npm install vitest@npm:other",
            "ask:inside npm install $PACKAGE",
            "ask:inside pip install flask requests",
            "ask:inside pip install 'flask @ git+ssh:example.com/flask'",
            "ask:inside pip install -r /tmp/more.txt",
            "ask:inside pip install --user -r requirements.txt",
            "ask:inside mvn install deploy",
        ],
    );
    assert_eq!(judged(&world, "npm install -g vitest").decision(), "ask");
    assert_eq!(judged(&world, "npm ci --registry https://example.com").decision(), "ask");
    let own = json!({ "id": "mine", "effect": "ask", "command": "npm ci", "reason_code": "installs" });
    assert_cases(&confined(standard(json!([own]))), &["ask:inside npm ci"]);
}

#[test]
fn a_skills_script_may_run_and_may_not_be_changed() {
    let world = confined(standard(json!([])));
    world.write(".claude/skills/review/scan.py", "");
    assert_cases(
        &world,
        &[
            "allow:inside python3 .claude/skills/review/scan.py src",
            "allow:inside cd .claude/skills/review && node report.js notes.md",
        ],
    );
    assert_eq!(judged(&world, "echo x >> .claude/skills/review/scan.py").decision(), "ask");
}

#[test]
fn a_repository_in_the_temporary_folder_may_be_set_up_freely() {
    let world = confined(standard(json!([])));
    let set_up = "git init -q && git config user.name t";
    assert_cases(&world, &[&format!("allow:inside cd /tmp/askgate-trial && rm -rf .git && {set_up}")]);
    for line in [set_up, "cd /tmp/askgate-trial && git config --global user.name t"] {
        assert_eq!(judged(&world, line).decision(), "ask", "{line}");
    }
}

#[test]
fn a_hidden_command_is_looked_for_only_where_one_could_be() {
    let world = confined(standard(json!([])));
    assert_cases(
        &world,
        &[
            "allow:inside echo 'go env'; sed -n 1p \"$FILE\"; find \"$FOLDER\" -name '*.go'",
            "allow:inside echo 'through uv'; uv run --with pyyaml pytest",
            "allow:inside python3 -c \"print(open('$FILE').read())\"",
            "ask:inside python3 -c \"import shutil; print('$FILE'); shutil.rmtree('src')\"",
            "ask:inside fish -c 'git reset --hard'",
        ],
    );
    let reason = judged(&world, "eval \"$FIRST; git stash drop\"").reason();
    assert!(reason.contains("only known when it runs, and may be `git stash drop`"), "{reason}");
}

#[test]
fn a_file_tool_may_read_what_a_confined_command_may() {
    let cases = [
        ("Read", "file_path", ".config/mise/config.toml", "allow"),
        ("Grep", "path", ".config/mise", "allow"),
        ("Grep", "path", ".config", "ask"),
        ("Grep", "path", "notes", "ask"),
        ("Read", "file_path", "Documents/letter.md", "ask"),
        ("Read", "file_path", "letter.md", "ask"),
        ("Read", "file_path", ".claude/projects/other/transcript.jsonl", "ask"),
        ("Read", "file_path", ".ssh/config", "deny"),
        ("Write", "file_path", ".config/mise/config.toml", "ask"),
    ];
    let decide = |world: &Sandbox, tool: &str, input: Value| {
        world.hook(&["--ask", "dialog"], &world.event("PreToolUse", &new_id(), tool, input)).decision()
    };
    let world = confined(standard(json!([])));
    for file in [".config/mise/config.toml", "Documents/letter.md", "notes/a/b/.env"] {
        world.write(world.home.join(file), "x");
    }
    std::os::unix::fs::symlink("Documents/letter.md", world.home.join("letter.md")).unwrap();
    for (tool, field, path, expected) in cases {
        assert_eq!(
            decide(&world, tool, json!({ field: world.home.join(path), "pattern": "x" })),
            expected,
            "{tool} {path}"
        );
    }
    assert_eq!(decide(&world, "Read", json!({ "file_path": "/proc/1/cmdline" })), "ask");
    assert_eq!(decide(&world, "Read", json!({ "file_path": "/etc/kubernetes/admin.conf" })), "ask");
    set_level(&world, "landlock");
    assert_eq!(decide(&world, "Read", json!({ "file_path": world.home.join(cases[0].2) })), "ask");
    set_level(&world, "namespaces");
    world.set_policy(json!({ "version": 1, "include": ["standard"], "sandbox": { "unasked": false } }));
    assert_eq!(decide(&world, "Read", json!({ "file_path": world.home.join(cases[0].2) })), "ask");
}

#[test]
fn a_worktree_or_a_cache_is_opened_where_the_line_would_otherwise_leave() {
    let world = confined(standard(json!([])));
    world.write(".git/worktrees/side/commondir", "../..");
    world.write("../side/.git", "gitdir: ../project/.git/worktrees/side");
    world.write("../other/.git/HEAD", "");
    for (line, folder) in [("cd ../side && make", "side"), ("rm ~/.cache/lint/a/b; lint", ".cache/lint")] {
        let reason = judged(&world, line).reason();
        assert!(reason.contains("needs more than the sandbox gives"), "{reason}");
        assert!(reason.contains(&format!("the folder {}", world.home.join(folder).display())), "{reason}");
    }
    assert_cases(
        &world,
        &[
            "ask:inside cd ../side && make",
            "ask:outside cd ../other && make",
            "ask:outside rm ~/.cache/a; lint",
        ],
    );
}

#[test]
fn asking_for_help_or_a_version_needs_nothing_from_outside() {
    assert_cases(&confined(standard(json!([]))), &["allow:inside codex exec --help", "allow:inside ssh -V"]);
}
