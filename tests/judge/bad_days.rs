//! Calls that are very large, and a hook whose environment is not to be trusted.

use std::fs;

use serde_json::{Value, json};

use crate::support::{HOOK, Running, Sandbox};

/// Starts the hook, which the system will stop at these seconds of processor time.
fn limited(sandbox: &Sandbox, seconds: u32, line: &str) -> Running {
    let mut shell = sandbox.program("/bin/sh");
    shell.args(["-c", &format!("ulimit -t {seconds}; exec \"$0\" --ask dialog"), HOOK]);
    Running::start(&mut shell, sandbox.bash(&format!("{line:.30}{}", line.len()), line).to_string())
}

/// Fails if the hook takes 100 MB before it ends. Only Linux shows the peak of a process that is running.
#[cfg(target_os = "linux")]
fn within_memory(mut hook: Running) -> Running {
    let status = format!("/proc/{}/status", hook.child().id());
    let peak = |status: String| {
        status
            .lines()
            .find_map(|line| line.strip_prefix("VmHWM:")?.trim().strip_suffix(" kB")?.parse::<u32>().ok())
    };
    // The file stays until the process is waited for, and has no peak once the process has ended.
    while let Some(kilobytes) = peak(fs::read_to_string(&status).unwrap()) {
        assert!(kilobytes < 100_000, "the hook took {kilobytes} kB");
        std::thread::sleep(std::time::Duration::from_millis(2));
    }
    hook
}

#[test]
#[cfg(target_os = "linux")]
fn a_line_that_would_fill_the_memory_is_asked_about_and_the_reason_names_the_limit() {
    let sandbox = Sandbox::new();
    let doubled = |times| format!("b=xxxxxxxxxxxxxxxx; for i in {{1..{times}}}; do b=$b$b; done;");
    let many_variables: String = (0..3000).map(|number| format!("v{number}=$b; ")).collect();
    for line in [
        format!("{} echo {}", doubled(12), "\"$b\" ".repeat(4000)),
        format!("{} {many_variables} ls", doubled(11)),
        "a;".repeat(1 << 20),
        format!("echo {}", "{1..4000} ".repeat(3000)),
    ] {
        let said = within_memory(limited(&sandbox, 30, &line)).finish();
        assert_eq!(said.decision(), "ask", "{line:.60}");
        assert!(
            said.reason().contains("limit_reached") && !said.reason().contains("deny-"),
            "{}",
            said.reason()
        );
    }
    // A value that is too long to follow is not needed to judge `echo`.
    assert_eq!(
        within_memory(limited(&sandbox, 5, &format!("{} echo {}", doubled(18), "\"$b\" ".repeat(80))))
            .finish()
            .decision(),
        "allow"
    );
}

#[test]
fn many_operands_and_many_moves_cost_no_more_than_their_number() {
    let sandbox = Sandbox::with_rules(
        json!([{ "id": "files", "effect": "allow", "command": ["cat", "mv"], "path": "./**" }]),
    );
    let moves: String = (0..2000).map(|number| format!("mv a{number} b{number}\n")).collect();
    for line in ["cat f{1..4000}", &moves] {
        assert_eq!(limited(&sandbox, 5, line).finish().decision(), "allow", "{line:.20}");
    }
}

#[test]
fn a_hundred_thousand_files_are_everyday_work_and_one_secret_among_them_counts() {
    let sandbox = Sandbox::new();
    for package in 0..1000 {
        let first = sandbox.write(format!("node_modules/p{package}/index.ts"), "");
        (1..100)
            .for_each(|number| fs::hard_link(&first, first.with_file_name(format!("{number}.js"))).unwrap());
    }
    let effect = |line| limited(&sandbox, 60, line).finish().decision();
    assert_eq!(
        ["rm -rf node_modules", "mv node_modules x", "grep -rn foo --include='*.ts' ."].map(effect),
        ["allow"; 3]
    );
    #[cfg(target_os = "linux")]
    within_memory(limited(&sandbox, 60, "mv node_modules y")).finish().ok();
    sandbox.write("node_modules/p500/.env", "");
    assert_eq!(effect("grep -rn foo node_modules"), "ask");
}

#[test]
fn the_registered_hook_does_not_depend_on_home_or_tmpdir() {
    let sandbox = Sandbox::new();
    sandbox.run(&["install", "--ask", "dialog"]).ok();
    let settings: Value =
        serde_json::from_slice(&fs::read(sandbox.home.join(".claude/settings.json")).unwrap()).unwrap();
    let registered = settings["hooks"]["PreToolUse"][0]["hooks"][0]["command"].as_str().unwrap();
    let effect = |line: String| {
        let mut hook = sandbox.program("/bin/sh");
        hook.args(["-c", registered]).env("HOME", &sandbox.project).env("TMPDIR", "/usr");
        Running::start(&mut hook, sandbox.bash(&line, &line).to_string()).finish().decision()
    };
    let lines = [
        format!("cat {}/.ssh/config", sandbox.home.display()),
        "cat ~/.ssh/config".into(),
        "touch /usr/x".into(),
        "ls".into(),
    ];
    assert_eq!(lines.map(effect), ["deny", "deny", "ask", "allow"]);
}

#[test]
fn with_an_unusable_home_nothing_outside_the_project_is_allowed() {
    let sandbox = Sandbox::with_policy(json!({ "version": 1, "default": "allow" }));
    for home in ["/no/such/home", "/", "relative"] {
        let reason = |line: &str| {
            let mut explain = sandbox.command(&["explain", "--json", line]);
            Running::start(explain.env("HOME", home), "").finish().json()["reason_code"].clone()
        };
        assert_eq!(["cat README.md", "cat ../other"].map(reason), ["default", "home_unusable"], "{home}");
    }
}
