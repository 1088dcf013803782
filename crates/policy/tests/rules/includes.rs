//! `include` and `disable`, and how far an `overrides` reaches.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::Result;
use askgate_analysis::{Disk, Environment};
use askgate_policy::{Bounds, Layers, Policy, Source};
use serde_json::{Value, json};

use crate::{assert_cases, protected};

/// A home folder with the user's policy in `config` and a repository in `project`.
struct Home(PathBuf, #[expect(dead_code, reason = "it removes the folder")] tempfile::TempDir);

impl Home {
    fn with(files: Value) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let home = Self(folder.path().canonicalize().unwrap(), folder);
        home.write("project/.git/HEAD", "");
        for (name, keys) in files.as_object().unwrap() {
            let mut keys = keys.clone();
            keys["version"] = 1.into();
            home.write(name, &keys.to_string());
        }
        home
    }

    fn write(&self, name: &str, text: &str) {
        fs::create_dir_all(self.0.join(name).parent().unwrap()).unwrap();
        fs::write(self.0.join(name), text).unwrap();
    }

    fn env(&self) -> Environment {
        let project = self.0.join("project");
        Environment::new(Rc::new(Disk), |_| None, &project, &project, &self.0, Path::new("/no/tmp"))
    }

    fn user(&self) -> Result<Policy> {
        Policy::load(Source::read(&self.0.join(USER))?, Bounds { home: &self.0, within: None })
    }

    /// With the project's policy trusted.
    fn layers(&self) -> Result<Layers> {
        protected(self.user()?).with_other_layers(&self.0.join("system.json"), &self.env(), |_| Ok(true))
    }

    #[track_caller]
    fn assert(&self, cases: &[&str]) {
        assert_cases(&self.layers().unwrap(), &self.env(), cases);
    }

    fn error(&self) -> String {
        self.layers().unwrap_err().to_string().replace(self.0.to_str().unwrap(), "~")
    }
}

const USER: &str = "config/policy.json";
const PROJECT: &str = "project/.askgate/policy.json";

/// A rule whose id is its effect and its command, as in `ask-deploy`.
fn rule(effect: &str, command: &str) -> Value {
    json!({ "id": format!("{effect}-{command}"), "effect": effect, "command": command })
}

fn lifting(command: &str, overrides: &str) -> Value {
    json!({ "id": "lift", "effect": "allow", "command": command, "overrides": overrides })
}

#[test]
fn rules_and_wrappers_join_and_the_settings_stay_the_top_files() {
    let home = Home::with(json!({
        USER: { "default": "pass", "include": ["~/team/all.json"] },
        "team/all.json": { "default": "allow", "notify": ["ring"], "include": ["more/a.json"], "wrappers": ["via"] },
        "team/more/a.json": { "rules": [rule("deny", "boom"), rule("allow", "frob")] },
    }));
    home.assert(&["deny boom", "deny via boom", "allow frob", "pass zap"]);
    assert!(home.layers().unwrap().notifiers().all(|notifier| notifier.command.is_empty()));
}

#[test]
fn an_included_file_loads_as_people_save_it() {
    let home = Home::with(json!({ USER: { "include": ["team.json"] } }));
    let text = format!("{:#}", json!({ "version": 1, "rules": [rule("deny", "boom")] }));
    home.write("config/team.json", &format!("\u{feff}{}", text.replace('\n', "\r\n")));
    home.assert(&["deny boom"]);
}

#[test]
fn an_error_names_the_file_the_place_and_the_cure() {
    for (included, start, cure) in [
        ("gone.json", "~/config/a.json:1:13: cannot include ~/config/gone.json", "restore it"),
        ("gaurd", "~/config/a.json:1:13: there is no pack", "did you mean \"guard\"?"),
        ("policy.json", "~/config/a.json:1:13: \"policy.json\" includes this file", "remove one"),
        ("link.json", "~/config/a.json:1:13: \"link.json\" includes this file", "remove one"),
        ("..", "~/config/a.json:1:13: cannot include \"..\"", "name each file"),
        ("/dev/zero", "~/config/a.json:1:13: cannot include", "no regular file"),
        ("typo.json", "~/config/typo.json:1:", "did you mean \"rules\"?"),
    ] {
        let home = Home::with(json!({
            USER: { "include": ["a.json"] },
            "config/a.json": { "include": [included] },
            "config/typo.json": { "rulez": [] },
        }));
        symlink("a.json", home.0.join("config/link.json")).unwrap();
        let error = home.error();
        assert!(error.starts_with(start) && error.contains(cure), "{error}");
    }
}

#[test]
fn a_file_counts_once_however_often_it_is_included() {
    let chain = |length: usize, disable: &[&str]| {
        let twice = |next| json!({ "include": [format!("{next}.json"), format!("./{next}.json"), "git"], "disable": disable });
        let last = json!({ "rules": [rule("deny", "boom")] });
        let file = |n| (format!("config/{n}.json"), if n < length { twice(n + 1) } else { last.clone() });
        Home::with((1..=length).map(file).chain([(USER.into(), twice(1))]).collect())
    };
    chain(99, &[]).assert(&["deny boom"]);
    chain(20, &["other"]).assert(&["deny boom"]);
    let error = chain(100, &[]).error();
    assert!(error.contains("at most 100 files"), "{error}");
}

#[test]
fn a_rule_that_one_file_disables_still_holds_through_another() {
    for order in [["lax.json", "plain.json"], ["plain.json", "lax.json"]] {
        let home = Home::with(json!({
            USER: { "include": order },
            "config/lax.json": { "include": ["base.json"], "disable": ["deny-boom"] },
            "config/plain.json": { "include": ["base.json"] },
            "config/base.json": { "rules": [rule("deny", "boom")] },
        }));
        home.assert(&["deny boom"]);
    }
}

#[test]
fn copies_of_files_cannot_multiply_without_end() {
    let next_two = |n: usize| {
        let names = (n + 1..40).take(2).map(|next| format!("{next}.json"));
        json!({ "include": names.collect::<Vec<_>>(), "disable": ["other"] })
    };
    let files = (1..40).map(|n| (format!("config/{n}.json"), next_two(n)));
    let error = Home::with(files.chain([(USER.into(), next_two(0))]).collect()).error();
    assert!(error.contains("over 2000 copies"), "{error}");
}

#[test]
fn without_a_home_folder_a_tilde_is_not_the_current_one() {
    let source =
        Source { name: "user".into(), text: r#"{"version": 1, "include": ["~/Cargo.toml"]}"#.into() };
    let error = Policy::load(source, Bounds { home: Path::new("."), within: None }).unwrap_err();
    assert!(error.to_string().contains("HOME names no folder"), "{error}");
}

#[test]
fn the_digest_covers_every_included_file() {
    let home = Home::with(json!({
        USER: { "include": ["a.json"] }, "config/a.json": { "include": ["b.json"] }, "config/b.json": {},
    }));
    let before = home.user().unwrap().revision.digest;
    home.write("config/b.json", r#"{"version": 2}"#);
    assert_ne!(home.user().unwrap().revision.digest, before);
}

#[test]
fn no_call_may_change_an_included_file_of_any_layer() {
    let home = Home::with(json!({
        USER: { "default": "allow", "include": ["~/team/link.json"] },
        PROJECT: { "include": ["../ci/rules.json"] },
        "system.json": { "include": ["more.json"] },
        "dotfiles/real.json": {}, "project/ci/rules.json": {}, "more.json": {}, "team/other.json": {},
    }));
    symlink("../dotfiles/real.json", home.0.join("team/link.json")).unwrap();
    home.assert(&[
        "deny echo > ~/team/link.json",
        "deny echo > ~/dotfiles/real.json",
        "deny mv ~/dotfiles ~/old",
        "deny sed -i s/a/b/ ci/rules.json",
        "deny rm -r ci",
        "deny rm ~/more.json",
        "allow cat ci/rules.json",
        "allow echo > ~/team/other.json",
    ]);
}

#[test]
fn a_project_includes_nothing_outside_its_repository_but_packs() {
    for outside in ["../../out.json", "~/out.json", "link.json", "up/out.json", "inner.json"] {
        let home = Home::with(json!({
            USER: {}, "out.json": {}, PROJECT: { "include": [outside] },
            "project/.askgate/inner.json": { "include": ["~/out.json"] },
        }));
        symlink("../../out.json", home.0.join("project/.askgate/link.json")).unwrap();
        symlink("../..", home.0.join("project/.askgate/up")).unwrap();
        assert!(home.error().contains("is outside the repository"), "{outside}: {}", home.error());
    }
    Home::with(json!({ USER: {}, PROJECT: { "include": ["guard"] } })).assert(&["deny cat .env"]);
}

#[test]
fn disable_switches_off_a_rule_or_a_pack_and_nothing_else() {
    for (name, cases) in [
        ("ask-root", ["pass doas ls", "deny cat .env", "deny boom"]),
        ("secrets", ["ask doas ls", "pass cat .env", "deny boom"]),
        ("guard", ["pass doas ls", "pass cat .env", "deny boom"]),
        ("", ["ask doas ls", "deny cat .env", "deny boom"]),
        ("deny-boom", ["ask doas ls", "deny cat .env", "deny boom"]),
        ("askgate-self-protection", ["deny askgate approve 1", "deny cat .env", "deny boom"]),
    ] {
        let user = json!({ "default": "pass", "include": ["guard"], "disable": [name], "rules": [rule("deny", "boom")] });
        Home::with(json!({ USER: user })).assert(&cases);
    }
}

#[test]
fn exceptions_reach_down_and_never_up_or_sideways() {
    let asking = |command| json!([rule("ask", command), rule("allow", command)]);
    let exceptions = [
        json!({ "include": ["below.json"], "disable": ["ask-above", "ask-beside", "ask-below"] }),
        json!({ "include": ["below.json"], "rules": [
            lifting("above", "ask-above"), lifting("beside", "ask-beside"), lifting("below", "ask-below"),
        ]}),
    ];
    for excepting in exceptions {
        let home = Home::with(json!({
            USER: { "include": ["beside.json", "excepting.json"], "rules": asking("above") },
            "config/excepting.json": excepting,
            "config/beside.json": { "rules": asking("beside") },
            "config/below.json": { "rules": asking("below") },
        }));
        home.assert(&["ask above", "ask beside", "allow below"]);
    }
}

#[test]
fn no_layer_lifts_the_ask_of_another() {
    let strict = json!({ "include": ["guard"] });
    let excepting = [
        json!({ "include": ["guard"], "rules": [lifting("git push", "ask-publish")] }),
        json!({ "include": ["guard"], "disable": ["ask-publish"], "rules": [rule("allow", "git push")] }),
    ];
    for loose in excepting {
        Home::with(json!({ USER: loose })).assert(&["allow git push"]);
        Home::with(json!({ USER: strict, PROJECT: loose })).assert(&["ask git push"]);
        Home::with(json!({ USER: loose, PROJECT: strict })).assert(&["ask git push"]);
        Home::with(json!({ USER: loose, "system.json": strict })).assert(&["ask git push"]);
    }
}
