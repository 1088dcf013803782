//! The one-line cases in `tests/cases/`.

use askgate_analysis::Memory;

use serde_json::json;

use crate::{call, policy, shell};

const FILES: &str = ".env, .env.example, README.md, run.sh, src/main.rs, src/lib.rs, app/index.js, app/.env, vault/key, \
    out/a, out/b, .venv/bin/activate, .claude/settings.json, ../.ssh/key, ../elsewhere/file, docs/a b.md, /etc/group, \
    ../askgate/policy.json, notes.txt -> .env, docs/shortcut -> ../.env, out/link -> ../.env, away -> ../elsewhere, \
    loose -> ../elsewhere/not-yet";

fn check(cases: &str) {
    let layers = policy(serde_json::from_str(include_str!("../cases/policy.json")).unwrap());
    let mut env = Memory::project(FILES.split(", "));
    env.variables =
        askgate_analysis::Variables::new(|name| (name == "ASKGATE_HOME").then(|| "/home/me/askgate".into()));
    let cases = cases.lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
    let wrong: Vec<String> = cases
        .filter_map(|case| {
            let (expected, line) = case.split_once(' ').unwrap();
            let effect = shell(&layers, &env, &line.trim_start().replace('⏎', "\n"));
            (effect != expected).then(|| format!("{effect}, not {case}"))
        })
        .collect();
    assert!(wrong.is_empty(), "\n{}", wrong.join("\n"));
}

#[test]
fn shell_syntax() {
    check(include_str!("../cases/shell.txt"));
}

#[test]
fn programs() {
    check(include_str!("../cases/programs.txt"));
}

const STARTER_FILES: &str = ".env, README.md, src/main.rs, dist/app.js, tool/.env/bin/activate, tool/.env/pyvenv.cfg, \
    deploy/prod.auto.tfvars, config/gcp-credentials.json, config/secrets.example.yml, secrets/db, secrets/README.md, \
    node_modules/x/.npmrc, backups/2031-04-05/dump, backups/notes.txt, ../notes.txt, ../other/.git/, ../other/staging.env";

#[test]
fn the_starters() {
    let scripts = json!({ "scripts": {
        "build": "webpack --mode release && node scripts/banner.js release/app.js > /tmp/banner.log",
        "build:preview": "wrangler deploy --dry-run && vercel build",
        "build:site": "webpack && netlify deploy --prod",
        "build:all": "npm run build && npm run build:site",
        "build:docs": "typedoc && rsync -a docs/ web:/srv/docs",
        "build:copy": "webpack && cp dist/app.js ~/www/",
        "build:notify": "webpack && curl -X POST https://hooks.test/rebuild",
        "build:app": "electron-builder",
    }});
    let manifest = format!("package.json = {scripts}");
    let env = Memory::project(STARTER_FILES.split(", ").chain([manifest.as_str()]));
    let standard = policy(json!({ "version": 1, "include": ["standard"] }));
    let guard = policy(json!({ "version": 1, "default": "pass", "include": ["guard"] }));
    let cases = include_str!("../cases/starters.txt")
        .lines()
        .filter(|line| !line.is_empty() && !line.starts_with('#'));
    let outcome =
        |line: &str| format!("{:5} {:5} {line}", shell(&standard, &env, line), shell(&guard, &env, line));
    let wrong: Vec<String> =
        cases.filter_map(|case| Some(outcome(&case[12..])).filter(|outcome| outcome != case)).collect();
    assert!(wrong.is_empty(), "these outcomes are wrong:\n{}", wrong.join("\n"));

    let own = json!([{ "id": "site", "effect": "allow", "command": "npm run build:site" }]);
    let own = policy(json!({ "version": 1, "include": ["standard"], "rules": own }));
    assert_eq!(shell(&own, &env, "npm run build:site"), "allow");
}

#[test]
fn no_rule_of_a_pack_is_blamed_for_an_unknown_argument() {
    let env = Memory::project(["app/.env"]);
    let guard = policy(json!({ "version": 1, "default": "pass", "include": ["guard"] }));
    let reason = |line: &str| {
        let decision = guard.ruling(&call("Bash", json!({ "command": line }), &env)).decision;
        format!("{} {}", decision.effect, decision.rule_id.or(decision.reason_code).unwrap())
    };
    assert_eq!(["mkdir \"$OUT\"", "$TOOL run"].map(reason), ["ask unknown_action"; 2]);
    assert_eq!(reason("mkdir \"$OUT\"; grep -r x app"), "ask deny-env-files");
}

#[test]
fn the_rules_on_env_files_and_on_the_home_are_disabled_apart() {
    let env = Memory::project([]);
    let outcomes = |disable: &[&str]| {
        let layers =
            policy(json!({ "version": 1, "default": "pass", "include": ["guard"], "disable": disable }));
        ["cat .env", "cat ~/.aws/credentials"].map(|line| shell(&layers, &env, line))
    };
    assert_eq!(outcomes(&["deny-secrets"]), ["deny", "pass"]);
    assert_eq!(outcomes(&["deny-env-files", "ask-env-files"]), ["pass", "deny"]);
}
