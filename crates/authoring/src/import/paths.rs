//! `Read(…)` and `Edit(…)`. Both sides read much like `.gitignore`, but their anchors differ.

use std::path::Path;

use askgate_analysis::{Access, Environment};
use askgate_common::glob;
use askgate_hosts::Scope;
use askgate_hosts::clients::claude_code::settings;
use askgate_hosts::tools;
use askgate_policy::{Effect, OneOrMore, RuleSpec, ToolKind};

use super::{List, Reader};
use crate::clause::is_name;
use crate::native::Treatment;

/// A path that starts so was likely meant from the root, though the client takes two slashes for that.
const ROOT_FOLDERS: [&str; 9] = ["Users", "home", "root", "etc", "tmp", "var", "usr", "opt", "private"];

/// The folder that `/` stands for in this settings file, as a policy writes it.
pub(super) fn base_of(file: &Path, env: &Environment) -> Option<String> {
    let folder = env.resolve(file.parent()?);
    let own = env.resolve(settings::file(Scope::User, env).parent()?);
    if folder.real == own.real {
        let in_home =
            own.written().strip_prefix(env.folders.home.written()).filter(|rest| rest.starts_with('/'));
        return Some(glob::escape(
            &in_home.map_or_else(|| own.written().to_owned(), |rest| format!("~{rest}")),
        ));
    }
    folder.written().ends_with("/.claude").then(|| ".".to_owned())
}

impl Reader<'_> {
    pub(super) fn path(&mut self, kind: ToolKind, written: &str) {
        let is_spaced = written != written.trim() || written.contains(" **") || written.contains("** ");
        if is_spaced && !self.may_guess("its stray spaces keep the client from matching it") {
            return;
        }
        let text = if is_spaced { written.replace(char::is_whitespace, "") } else { written.to_owned() };
        let (taken_back, text) = text.strip_prefix('!').map_or((false, text.as_str()), |rest| (true, rest));
        // The client has no braces, and no `!` in a class.
        let mut pattern =
            text.replace("\\{", "{").replace("\\}", "}").replace('{', "\\{").replace('}', "\\}");
        let is_valid = glob::validate(&pattern).is_ok();
        let is_odd = !is_valid
            || ["[!", "[^"].iter().any(|mark| text.contains(mark))
            || text.split('/').any(|step| step == "..");
        if is_odd && !self.may_guess("the client cannot use it as a pattern") {
            return;
        }
        if !is_valid {
            pattern = glob::escape(text);
        }

        let rule = self.path_rule(kind);
        if taken_back {
            return self.take_back(&rule, &pattern);
        }
        for anchored in self.anchored(&pattern) {
            self.add(rule.clone(), List::Path, anchored);
        }
    }

    fn path_rule(&self, kind: ToolKind) -> RuleSpec {
        let only = |access, about| RuleSpec { access: Some(OneOrMore::one(access)), ..self.rule(about, &[]) };
        match (self.effect, kind == ToolKind::Edit) {
            (Effect::Allow | Effect::Pass, true) => self.rule("editing", &tools::names(kind)),
            (Effect::Allow | Effect::Pass, false) => self.rule("reading", &tools::names(kind)),
            (Effect::Deny | Effect::Ask, true) => only(Access::Write, "writing"),
            // The client's Read deny stops edits too.
            (Effect::Deny, false) => self.rule("files", &[]),
            (Effect::Ask, false) => only(Access::Read, "reading"),
        }
    }

    fn anchored(&mut self, pattern: &str) -> Vec<String> {
        if let Some(rest) = pattern.strip_prefix("//") {
            return vec![format!("/{rest}")];
        }
        if pattern.starts_with("~/") {
            return vec![pattern.to_owned()];
        }
        if let Some(rest) = pattern.strip_prefix('/') {
            let mut readings = vec![format!("{}/{rest}", self.base.unwrap_or("."))];
            if ROOT_FOLDERS.contains(&rest.split('/').next().unwrap_or_default()) && !self.allows() {
                self.note(
                    Treatment::Guessed,
                    "to the client an absolute path starts with //, so both readings are kept",
                );
                readings.push(pattern.to_owned());
            } else if self.base.is_none() {
                self.note(
                    Treatment::Guessed,
                    "/ depends on where the file belongs, and is taken for the project root",
                );
            }
            return readings;
        }
        let relative = pattern.strip_prefix("./").unwrap_or(pattern);
        // The client finds even `./name` at any depth, and in a deny or ask `name/**` too.
        let name = if self.allows() { pattern } else { relative.strip_suffix("/**").unwrap_or(relative) };
        let name = name.trim_end_matches('/');
        let is_bare = is_name(name) && !name.is_empty() && !name.starts_with('!') && name == name.trim();
        vec![if is_bare { name.to_owned() } else { format!("./{relative}") }]
    }

    /// Takes a name back from the earlier names that match it. The client takes nothing out of a denied folder.
    fn take_back(&mut self, rule: &RuleSpec, pattern: &str) {
        let name = pattern.strip_prefix("**/").or(pattern.strip_prefix("./")).unwrap_or(pattern);
        let applies = is_name(name) && !name.is_empty() && !self.allows();
        let mut is_used = false;
        for piece in self.pieces.iter_mut().filter(|piece| applies && piece.rule == *rule) {
            let earlier = piece.items[0].as_str().unwrap_or_default();
            let earlier = earlier.strip_prefix("./**/").unwrap_or(earlier);
            if is_name(earlier) && glob::matches(earlier, name) {
                piece.items.push(format!("!{name}").into());
                is_used = true;
            }
        }
        if !is_used && self.allows() {
            // Without its exception, each allow before it would be wider.
            self.pieces.retain(|piece| piece.rule != *rule);
            self.note(
                Treatment::LeftOut,
                "the client documents no ! in an allow, so the paths before it are left out too",
            );
        } else if !is_used {
            self.note(
                Treatment::Widened,
                "only a name can be taken back, from an earlier name that matches it",
            );
        }
    }
}
