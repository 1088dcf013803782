//! The starter policies.

use crate::support::{Running, Sandbox};

#[test]
fn standard_allows_everyday_work_and_stops_the_rest() {
    let sandbox = Sandbox::new();
    sandbox.write("../main/.git/config", "");
    sandbox.write("build/out.js", "");
    let cases =
        include_str!("standard.txt").lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
    for (expected, line) in cases.map(|case| case.split_once(' ').unwrap()) {
        assert_eq!(sandbox.effect_of(line.trim_start()), expected, "{line}");
    }
}

#[test]
fn a_home_inside_the_temporary_folder_is_no_scratch_space() {
    let sandbox = Sandbox::new();
    let effect_of = |line: &str| {
        let mut explain = sandbox.command(&["explain", "--json", line]);
        Running::start(explain.env("TMPDIR", &sandbox.root), "").finish().ok().json()["effect"].clone()
    };
    let lines = ["rm -rf ~", "rm -rf ~/other", "touch ~/file", "touch file", "rm -rf \"$TMPDIR/scratch\""];
    assert_eq!(lines.map(effect_of), ["deny", "deny", "ask", "allow", "allow"]);
}

#[test]
fn init_writes_a_starter_and_loses_no_policy() {
    let sandbox = Sandbox::new();
    sandbox.run(&["policy", "init", "guard"]).ok();
    assert_eq!(sandbox.effect_of("ls"), "pass");
    let guard = std::fs::read_to_string(sandbox.policy()).unwrap();
    assert!(guard.lines().count() < 10, "{guard}");
    sandbox.run(&["policy", "init"]).fails(1, &["exists already", "--force"]);
    sandbox.run(&["policy", "init", "--force"]).ok();
    assert_eq!(sandbox.effect_of("ls"), "allow");
    assert_eq!(std::fs::read_to_string(sandbox.home.join("askgate/policy.json.bak")).unwrap(), guard);
}

#[test]
fn guard_passes_no_other_spelling_of_what_it_stops() {
    let sandbox = Sandbox::new();
    sandbox.run(&["policy", "init", "guard"]).ok();
    for line in ["pip3.12 install x", "make clean install", "git $(seq 0) push", "gh auth status -t"] {
        assert_eq!(sandbox.effect_of(line), "ask", "{line}");
    }
}

#[test]
fn guard_asks_for_the_whole_environment_and_passes_one_variable() {
    let sandbox = Sandbox::new();
    sandbox.run(&["policy", "init", "guard"]).ok();
    for line in ["export --", "local -p", "printenv --null", "printenv --", "printenv --null $(cat names)"] {
        assert_eq!(sandbox.effect_of(line), "ask", "{line}");
    }
    for line in ["export CI=1", "printenv HOME", "printenv --null HOME"] {
        assert_eq!(sandbox.effect_of(line), "pass", "{line}");
    }
}

#[test]
fn the_starters_ask_before_a_secret_is_staged_or_work_is_deleted() {
    let sandbox = Sandbox::new();
    for file in [".env", "src/main.rs", "src/gen/api.rs", "logs/today", "dist/app.js", ".ignore"] {
        sandbox.write(file, ".env\n");
    }
    let staging = ["git add .", "git add -A", "cd src && git add :/", "git add '*'"];
    assert_eq!(staging.map(|line| sandbox.effect_of(line)), ["ask"; 4]);
    assert_eq!(["git add src", "git add -u"].map(|line| sandbox.effect_of(line)), ["allow"; 2]);
    sandbox.write(".gitignore", ".env\nlogs/\ngen\n");
    assert_eq!(staging.map(|line| sandbox.effect_of(line)), ["allow"; 4]);
    for line in
        ["git add -f .", "rm -rf src", "rm -r *", "cd src && rm -fr ../src/", "rm -rf logs", "rm src/main.rs"]
    {
        assert_eq!(sandbox.effect_of(line), "ask", "{line}");
    }
    for line in ["rm -rf dist", "rm -rf not-there"] {
        assert_eq!(sandbox.effect_of(line), "allow", "{line}");
    }
}

#[test]
fn a_file_with_a_secret_name_is_open_only_while_git_has_its_content() {
    let sandbox = Sandbox::new();
    let git = |arguments: &[&str]| {
        let mut git = std::process::Command::new("git");
        git.args(arguments).current_dir(&sandbox.project).env("GIT_CONFIG_GLOBAL", "/dev/null");
        assert!(git.output().unwrap().status.success());
    };
    sandbox.write("infra/dev.tfvars", "password = \"\"\n");
    let outcomes = || ["cat infra/dev.tfvars", "grep -r password infra"].map(|line| sandbox.effect_of(line));
    git(&["init"]);
    assert_eq!(outcomes(), ["ask"; 2]);
    git(&["add", "infra"]);
    assert_eq!(outcomes(), ["allow"; 2]);
    sandbox.write("infra/dev.tfvars", "password = \"filled in\"\n");
    assert_eq!(outcomes(), ["ask"; 2]);
}
