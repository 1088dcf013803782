//! A rule, checked and ready to match.

use std::collections::HashSet;
use std::fmt;

use askgate_analysis::{Action, Actions, FilePath, Folders, Setting, Statement, Step};
use askgate_common::glob;
use askgate_common::names::Approvers;
use serde::de;

use crate::command::{Commands, last_match};
use crate::condition::Condition;
use crate::decide::{Decision, Effect, Facts, Match, MatchMode, ToolUse};
use crate::document::{OneOrMore, RuleSpec};
use crate::hosts::HostTest;
use crate::paths::{FileTest, Pattern};
use crate::protect::Guarded;
use crate::read_only::only_reads;
use crate::{Call, Input, Lifetime, Opening, Openings, OrFalse, Tool};

#[derive(Clone, Debug)]
pub struct Rule {
    pub id: String,
    pub effect: Effect,
    /// Empty for any tool.
    tools: Box<[String]>,
    input: Box<[(String, Condition)]>,
    /// `None` for a rule about the call as a whole.
    pub(crate) subject: Option<Subject>,
    extras: Option<Box<Extras>>,
}

/// The keys that most rules lack. They stand apart, since each page that a large policy fills costs every call.
#[derive(Clone, Debug)]
pub(crate) struct Extras {
    pub overrides: Vec<String>,
    pub openings: Openings,
    pub expires_after: Option<Lifetime>,
    pub approvers: Option<Approvers>,
    pub reason_code: Option<String>,
    message: Option<String>,
    /// Empty for any project.
    projects: Vec<Pattern>,
    /// For a rule on commands alone: whether they must throw work away, or must not.
    pub loses: Option<bool>,
    read_only: bool,
}

impl Extras {
    const NONE: Self = Self {
        overrides: Vec::new(),
        openings: Openings::new(),
        expires_after: None,
        approvers: None,
        reason_code: None,
        message: None,
        projects: Vec::new(),
        loses: None,
        read_only: false,
    };

    fn of(spec: &mut RuleSpec) -> Option<Box<Self>> {
        let loses = spec.loses.filter(|_| spec.path.is_none());
        let RuleSpec {
            id, overrides, sandbox, expires_after, approvers, reason_code, message, project, ..
        } = spec;
        let has_any = overrides.is_some()
            || sandbox.is_some()
            || expires_after.is_some()
            || approvers.is_some()
            || reason_code.is_some()
            || message.is_some()
            || loses.is_some()
            || spec.read_only
            || project.is_some();
        let with_all_below = |folder: &String| Pattern::rooted(&format!("{folder}/**"), MatchMode::Strict);
        has_any.then(|| {
            Box::new(Self {
                overrides: overrides.take().map(OneOrMore::into_vec).unwrap_or_default(),
                openings: sandbox.as_ref().map(OrFalse::openings).unwrap_or_default(),
                expires_after: *expires_after,
                approvers: approvers.take().map(|named| Approvers {
                    rule: Some(id.clone()),
                    any_of: named.into_vec(),
                    others_only: spec.others_only,
                }),
                reason_code: reason_code.take(),
                message: message.take(),
                projects: project.as_deref().unwrap_or_default().iter().map(with_all_below).collect(),
                loses,
                read_only: spec.read_only,
            })
        })
    }
}

/// The kind of action that a rule is about.
#[derive(Clone, Debug)]
pub(crate) enum Subject {
    /// Programs, and perhaps their file operands.
    Run(Commands, Option<Box<FileTest>>),
    File(Box<FileTest>),
    Host(Box<HostTest>),
    /// Names, and if they matter, values and whether those are vetted.
    Env(Box<[String]>, Box<[String]>, Option<bool>),
    Print(Box<[String]>),
    Sql(Vec<Statement>),
    Protected(Box<Guarded>),
}

impl Rule {
    pub(crate) fn protecting(
        guarded: Guarded,
        effect: Effect,
        id: &str,
        reason_code: &str,
        message: &str,
    ) -> Self {
        let (reason_code, message) = (Some(reason_code.to_owned()), Some(message.to_owned()));
        Self {
            id: id.to_owned(),
            effect,
            tools: Box::default(),
            input: Box::default(),
            subject: Some(Subject::Protected(guarded.into())),
            extras: Some(Box::new(Extras { reason_code, message, ..Extras::NONE })),
        }
    }

    pub(crate) fn extras(&self) -> &Extras {
        self.extras.as_deref().unwrap_or(const { &Extras::NONE })
    }

    pub(crate) fn decision(&self, effect: Effect) -> Decision {
        Decision {
            effect,
            rule_id: Some(self.id.clone()),
            origin: None,
            reason_code: self.extras().reason_code.clone(),
            advice: self.extras().message.clone(),
        }
    }

    pub(crate) fn has_subject(&self) -> bool {
        self.subject.is_some()
    }

    /// Whether it can apply to a call of this tool.
    pub(crate) fn concerns(&self, tool: &Tool) -> bool {
        self.tools.is_empty() || self.tools.iter().any(|pattern| tool.is_named(pattern, self.mode()))
    }

    pub(crate) fn concerns_all_tools(&self) -> bool {
        self.tools.is_empty()
    }

    /// Whether it depends on the call's input or project.
    pub(crate) fn is_conditional(&self) -> bool {
        !self.input.is_empty() || !self.extras().projects.is_empty()
    }

    /// Whether it needs to know what git would say of a file.
    pub(crate) fn asks_git(&self) -> bool {
        matches!(&self.subject, Some(Subject::File(files) | Subject::Run(_, Some(files))) if files.asks_git())
    }

    /// The test that it would put to the file at `step`.
    pub(crate) fn file_test(&self, actions: &Actions, step: usize, folders: &Folders) -> Option<&FileTest> {
        let Step { action: Action::File(_), parent, .. } = &actions.steps[step] else { return None };
        match (self.subject.as_ref()?, parent.map(|parent| &actions.steps[parent].action)) {
            (Subject::File(files), _) => Some(files),
            (Subject::Run(commands, files), Some(Action::Run(run)))
                if commands.catch(run, folders) != Match::No =>
            {
                files.as_deref()
            }
            _ => None,
        }
    }

    /// For a deny or ask rule: the files that it matches below the folder at `step`, unless it matches the folder itself.
    pub(crate) fn caught_below(&self, facts: &Facts, step: usize) -> Vec<FilePath> {
        let test =
            self.file_test(facts.actions, step, facts.folders).filter(|_| self.effect != Effect::Allow);
        // A loss is told by itself.
        let (Some(test @ FileTest { loses: None, .. }), Action::File(file)) =
            (test, &facts.actions.steps[step].action)
        else {
            return Vec::new();
        };
        let mut caught = test.matching(file, facts.folders);
        if caught.first() == file.path.as_ref() {
            return Vec::new();
        }
        let narrowed =
            [(test.uncommitted, &file.uncommitted), (test.ignored == Some(false), &file.unignored)];
        for known in narrowed.into_iter().filter_map(|(asks, files)| files.as_ref().filter(|_| asks)) {
            let known: HashSet<&str> = known.iter().map(|file| file.real.as_str()).collect();
            caught.retain(|file| known.contains(file.real.as_str()));
        }
        caught.sort_by(|one, other| one.written().cmp(other.written()));
        caught
    }

    /// For a deny or ask rule: whether it applies to one action.
    pub(crate) fn catches(&self, facts: &Facts, step: usize) -> Match {
        match self.subject.as_ref().map_or(Match::No, |subject| subject.catches(facts, step)) {
            Match::No => Match::No,
            caught => caught.min(self.matches_loss(facts, step)).min(self.matches_call(facts)),
        }
    }

    /// For an allow: whether it surely matches an action, or the program whose file, host or statement that is.
    pub(crate) fn lifts(&self, facts: &Facts, step: usize) -> bool {
        let Step { action, parent, .. } = &facts.actions.steps[step];
        let is_own = match action {
            Action::Unknown(_) => return false,
            Action::Run(_) => false,
            Action::File(file) => file.path.is_some(),
            Action::Host(host) => host.name.is_some(),
            Action::Sql(_) | Action::Print(_) | Action::Env(_) => true,
        };
        self.allows_whole(facts)
            || self.covers(facts, step)
            || is_own && parent.is_some_and(|program| self.covers(facts, program))
    }

    /// For an allow: whether it matches the call, or any of its actions.
    pub fn bears_on(&self, call: &Call, actions: &Actions) -> bool {
        let facts = Facts::of(call, actions, &[]);
        self.allows_whole(&facts) || (0..actions.steps.len()).any(|step| self.covers(&facts, step))
    }

    /// Whether this allows the call, whatever its actions are.
    pub(crate) fn allows_whole(&self, facts: &Facts) -> bool {
        // A rule that names no tool either does nothing but open the sandbox.
        !self.tools.is_empty() && self.matches_whole(facts)
    }

    /// Whether this is an allow that names no action, and matches the call.
    pub(crate) fn matches_whole(&self, facts: &Facts) -> bool {
        self.effect == Effect::Allow && self.subject.is_none() && self.matches_call(facts) == Match::Yes
    }

    /// Whether this allows one action.
    pub(crate) fn covers(&self, facts: &Facts, step: usize) -> bool {
        self.effect == Effect::Allow
            && self.subject.as_ref().is_some_and(|subject| subject.covers(facts, step))
            && self.matches_loss(facts, step) == Match::Yes
            && self.matches_call(facts) == Match::Yes
    }

    fn matches_loss(&self, facts: &Facts, step: usize) -> Match {
        let (Some(wanted), Some(run)) = (self.extras().loses, facts.actions.run(step)) else {
            return Match::Yes;
        };
        // A command loses work unless the analysis has shown that it does not.
        let loss = run.discard.as_ref().and_then(|discard| discard.loss.as_ref());
        (loss.is_none_or(|loss| !loss.is_nothing()) == wanted).into()
    }

    pub(crate) fn matches_call(&self, facts: &Facts) -> Match {
        let (folders, mode) = (facts.folders, self.mode());
        let by_use = facts.uses.iter().map(|ToolUse { tool, input, path }| {
            if !self.concerns(tool) || self.extras().read_only && !only_reads(tool, input) {
                return Match::No;
            }
            Match::all(self.input.iter().map(|(field, condition)| {
                let path = path.as_ref().filter(|_| tool.path_field() == Some(field));
                condition.test(input.get(field), path, folders, mode)
            }))
        });
        let as_a_use = match mode {
            _ if self.tools.is_empty() && self.input.is_empty() => Match::Yes,
            MatchMode::Broad => Match::any(by_use),
            MatchMode::Strict => Match::all(by_use),
        };
        let projects = &self.extras().projects;
        let project = Some(&folders.project).filter(|_| !folders.is_project_unsure);
        as_a_use.min(is_among(projects, project, |project| {
            projects.iter().any(|folder| folder.names(project, folders, mode))
        }))
    }

    fn mode(&self) -> MatchMode {
        if self.effect == Effect::Allow { MatchMode::Strict } else { MatchMode::Broad }
    }
}

fn any_matches(patterns: &[String], name: &str) -> bool {
    patterns.iter().any(|pattern| glob::matches_text(pattern, name))
}

/// `prints` that are written in capitals hold for `$github_token` too.
pub(crate) fn names_variable(patterns: &[String], name: &str) -> bool {
    last_match(patterns, name) || last_match(patterns, &name.to_ascii_uppercase())
}

/// For a list that asks nothing if it is empty, and a part of an action that only the run may tell.
pub(crate) fn is_among<L, T>(list: &[L], part: Option<T>, is_listed: impl FnOnce(T) -> bool) -> Match {
    if list.is_empty() { Match::Yes } else { part.map_or(Match::Maybe, |part| is_listed(part).into()) }
}

impl Subject {
    fn catches(&self, facts: &Facts, step: usize) -> Match {
        let folders = facts.folders;
        match (self, &facts.actions.steps[step].action) {
            (_, Action::Unknown(_)) | (Self::Sql(_), Action::Sql(None)) => Match::Maybe,
            (Self::Sql(kinds), Action::Sql(Some(kind))) => kinds.contains(kind).into(),
            (Self::Host(hosts), Action::Host(host)) => hosts.matches(host),
            (Self::Protected(guarded), _) => guarded.catches(facts.actions, step),
            (Self::Run(commands, files), Action::Run(run)) => match (commands.catch(run, folders), files) {
                (Match::No, _) => Match::No,
                (caught, None) => caught,
                (caught, Some(files)) => caught
                    .min(Match::any(facts.actions.operands(step).map(|file| files.catches(file, folders)))),
            },
            (Self::File(files), Action::File(file)) => files.catches(file, folders),
            (Self::Env(names, values, vetted), Action::Env(Setting { name, value, is_vetted })) => {
                Match::from(any_matches(names, name) && vetted.is_none_or(|wanted| wanted == *is_vetted))
                    .min(is_among(values, value.as_deref(), |value| any_matches(values, value)))
            }
            (Self::Print(patterns), Action::Print(name)) => names_variable(patterns, name).into(),
            (
                Self::Run(..)
                | Self::File(_)
                | Self::Host(..)
                | Self::Env(..)
                | Self::Print(_)
                | Self::Sql(_),
                _,
            ) => Match::No,
        }
    }

    fn covers(&self, facts: &Facts, step: usize) -> bool {
        let folders = facts.folders;
        match (self, &facts.actions.steps[step].action) {
            (Self::Run(commands, None), Action::Run(_)) => commands.cover(facts.actions, step, folders),
            // Each of the program's files asks again.
            (Self::Run(commands, Some(files)), Action::Run(_)) => facts.cached(files.cache_key, step, || {
                commands.cover(facts.actions, step, folders)
                    && facts.actions.operands(step).all(|file| files.covers(file, folders))
            }),
            (Self::Run(_, Some(_)), Action::File(_)) => {
                facts.actions.steps[step].parent.is_some_and(|program| self.covers(facts, program))
            }
            (Self::File(files), Action::File(file)) => files.covers(file, folders),
            (Self::Host(..), Action::Host(..))
            | (Self::Env(..), Action::Env(_))
            | (Self::Print(_), Action::Print(_))
            | (Self::Sql(_), Action::Sql(_)) => self.catches(facts, step) == Match::Yes,
            _ => false,
        }
    }
}

impl TryFrom<RuleSpec> for Rule {
    type Error = String;

    fn try_from(mut spec: RuleSpec) -> Result<Self, String> {
        checked(&mut spec).map_err(|why| format!("rule {:?}: {why}", spec.id))
    }
}

/// Takes a rule out of its spec. The id stays there until the end, for an error to name.
fn checked(spec: &mut RuleSpec) -> Result<Rule, String> {
    let (has_command, has_path, allows) =
        (spec.command.is_some(), spec.path.is_some(), spec.effect == Effect::Allow);
    let is_run = has_command || spec.subcommand.is_some();
    let kinds = [
        is_run || has_path,
        spec.host.is_some(),
        spec.env.is_some(),
        spec.prints.is_some(),
        spec.sql.is_some(),
    ];
    let mistakes = [
        (spec.id.chars().all(char::is_whitespace), "give it an id"),
        (spec.effect == Effect::Pass, "its effect must be allow, ask or deny; only the default can be pass"),
        (
            !is_run && spec.flags.is_some() || !has_command && spec.exact,
            r#""flags" and "exact" need a "command""#,
        ),
        (!has_command && spec.branch.is_some(), r#""branch" needs a "command", such as "git push""#),
        (
            !has_command && (spec.repository.is_some() || spec.protected.or(spec.changes_ci).is_some()),
            r#""repository", "protected" and "changes_ci" need a "command", such as "git push""#,
        ),
        (
            !has_path && (spec.access.is_some() || spec.ignored.is_some() || spec.checkout.is_some()),
            r#""access" needs a "path", and so do "ignored" and "checkout""#,
        ),
        (
            !has_command && spec.host.is_none() && spec.method.is_some(),
            r#""method" needs a "host" or a "command""#,
        ),
        (
            !has_command && (spec.remote.is_some() || spec.inline.is_some()),
            r#""remote" and "inline" need a "command""#,
        ),
        (spec.worktree && (!allows || !has_path), r#""worktree" needs a "path", and can only allow"#),
        (!has_command && spec.launchers.is_some(), r#""launchers" needs a "command""#),
        (
            spec.read_only && (!allows || spec.tool.is_none()),
            r#""read_only" needs a "tool", and can only allow"#,
        ),
        (
            spec.project.as_deref().unwrap_or_default().iter().any(|folder| {
                !folder.starts_with('/') && !folder.starts_with("~/") || glob::validate(folder).is_err()
            }),
            r#"write each "project" as a folder or a glob that starts with / or ~/"#,
        ),
        (!has_command && !has_path && spec.loses.is_some(), r#""loses" needs a "command" or a "path""#),
        (spec.host.is_none() && spec.port.is_some(), r#""port" needs a "host""#),
        (spec.host.is_none() && spec.url.is_some(), r#""url" needs a "host""#),
        (
            (allows || !has_path) && (spec.when.is_some() || spec.uncommitted),
            r#""when" and "uncommitted" need a "path", and can only deny or ask"#,
        ),
        (
            spec.env.is_none() && (spec.value.is_some() || spec.vetted.is_some()),
            r#""value" and "vetted" need an "env""#,
        ),
        (
            spec.effect != Effect::Ask && spec.expires_after.is_some(),
            r#"only an ask can have "expires_after""#,
        ),
        (spec.effect != Effect::Ask && spec.approvers.is_some(), r#"only an ask can have "approvers""#),
        (spec.others_only && spec.approvers.is_none(), r#""others_only" needs "approvers""#),
        (!allows && spec.overrides.is_some(), r#"only an allow can have "overrides""#),
        (!allows && spec.sandbox.is_some(), r#"only an allow can have "sandbox""#),
        (
            !has_command
                && spec.tool.is_none()
                && spec.sandbox.as_ref().is_some_and(|spec| !spec.openings().iter().all(Opening::lasts)),
            r#""secrets" and "sandbox": false need a "command""#,
        ),
        (allows && spec.subcommand.is_some(), r#""subcommand" can only deny or ask; allow by "command""#),
        (
            allows && (spec.prints.is_some() || spec.sql.is_some()) && spec.overrides.is_none(),
            r#""prints" and "sql" need no allow; to lift an ask, name it in "overrides""#,
        ),
        (
            kinds.iter().filter(|is_kind| **is_kind).count() > 1,
            "it mixes kinds of action, and only command with path pair up; split it",
        ),
        (
            !kinds.contains(&true) && spec.tool.is_none() && spec.sandbox.is_none(),
            "say what it is about: tool, command, path, host, env, prints or sql",
        ),
    ];
    if let Some((_, cure)) = mistakes.iter().find(|(is_made, _)| *is_made) {
        return Err((*cure).into());
    }

    spec.spell_out_launchers();
    let files = spec.path.as_ref().map(|patterns| FileTest::new(patterns, spec).map(Box::new)).transpose()?;
    let subject = match (files, spec.host.take()) {
        (files, _) if is_run => Some(Subject::Run(Commands::new(spec)?, files)),
        (Some(files), _) => Some(Subject::File(files)),
        (_, Some(hosts)) => Some(Subject::Host(HostTest::new(&hosts, spec)?.into())),
        _ if spec.env.is_some() => {
            Some(Subject::Env(globs(&mut spec.env)?, globs(&mut spec.value)?, spec.vetted))
        }
        _ if spec.prints.is_some() => Some(Subject::Print(globs(&mut spec.prints)?)),
        _ => spec.sql.take().map(|kinds| Subject::Sql(kinds.into_vec())),
    };
    let tools = globs(&mut spec.tool)?;
    if let Some(name) = tools.iter().find(|name| name.bytes().any(|byte| b"(| ".contains(&byte))) {
        return Err(format!(
            "{name:?} is no tool name; list tools one by one, and use \"command\" or \"path\" for what they do"
        ));
    }
    let mut input = Vec::with_capacity(spec.input.as_ref().map_or(0, Input::len));
    for (field, written) in spec.input.take().into_iter().flatten() {
        let condition = Condition::new(written).map_err(|why| format!("input field {field:?}: {why}"))?;
        input.push((field, condition));
    }
    let extras = Extras::of(spec);
    Ok(Rule {
        id: std::mem::take(&mut spec.id),
        effect: spec.effect,
        tools,
        input: input.into(),
        subject,
        extras,
    })
}

/// Takes a list of globs, which may be absent.
pub(crate) fn globs(list: &mut Option<OneOrMore>) -> Result<Box<[String]>, String> {
    let Some(patterns) = list.take() else { return Ok(Box::default()) };
    patterns.iter().try_for_each(|pattern| glob::validate(pattern)).map(|()| patterns.into_vec().into())
}

// By hand and not with `try_from`, so that the check runs while the reader still stands at the rule.
impl<'de> de::Deserialize<'de> for Rule {
    fn deserialize<D: de::Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        struct Visitor;

        impl<'de> de::Visitor<'de> for Visitor {
            type Value = Rule;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a rule object")
            }

            fn visit_map<A: de::MapAccess<'de>>(self, keys: A) -> Result<Rule, A::Error> {
                let spec: RuleSpec =
                    de::Deserialize::deserialize(de::value::MapAccessDeserializer::new(keys))?;
                spec.try_into().map_err(de::Error::custom)
            }
        }

        from.deserialize_map(Visitor)
    }
}
