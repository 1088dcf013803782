//! A rule, checked and ready to match.

use std::fmt;

use askgate_analysis::{Action, Actions, Folders};
use askgate_common::glob;
use serde::de;

use crate::call::{Facts, Tool};
use crate::command::Commands;
use crate::condition::Condition;
use crate::decide::{Decision, Effect, Match, MatchMode};
use crate::document::{OneOrMore, RuleSpec};
use crate::paths::FileTest;
use crate::protect::Guarded;

#[derive(Debug)]
pub struct Rule {
    pub id: String,
    pub effect: Effect,
    reason_code: Option<String>,
    message: Option<String>,
    /// Empty for any tool.
    tools: Vec<String>,
    input: Vec<(String, Condition)>,
    /// `None` for a rule about the call as a whole.
    subject: Option<Subject>,
}

/// The kind of action that a rule is about.
#[derive(Debug)]
enum Subject {
    /// Programs, and perhaps their file operands.
    Run(Commands, Option<FileTest>),
    File(FileTest),
    Host(Vec<String>),
    Env(Vec<String>),
    Print(Vec<String>),
    Protected(Guarded),
}

impl Rule {
    pub(crate) fn protecting(
        guarded: Guarded,
        effect: Effect,
        id: &str,
        reason_code: &str,
        message: &str,
    ) -> Self {
        Self {
            id: id.to_owned(),
            effect,
            reason_code: Some(reason_code.to_owned()),
            message: Some(message.to_owned()),
            tools: Vec::new(),
            input: Vec::new(),
            subject: Some(Subject::Protected(guarded)),
        }
    }

    pub(crate) fn decision(&self, effect: Effect) -> Decision {
        Decision {
            effect,
            rule_id: Some(self.id.clone()),
            reason_code: self.reason_code.clone(),
            advice: self.message.clone(),
        }
    }

    /// Whether this rule needs to know what git ignores of the file at `step`.
    pub(crate) fn asks_git(&self, actions: &Actions, step: usize, folders: &Folders) -> bool {
        match (&self.subject, actions.steps[step].parent.map(|parent| &actions.steps[parent].action)) {
            (Some(Subject::File(files)), _) => files.ignored.is_some(),
            (Some(Subject::Run(commands, Some(files))), Some(Action::Run(run))) => {
                files.ignored.is_some() && commands.catch(run, folders) != Match::No
            }
            _ => false,
        }
    }

    /// For a deny or ask rule: whether it applies to the call or to any of its facts.actions.
    pub(crate) fn catches(&self, facts: &Facts) -> Match {
        match (self.matches_call(facts), &self.subject) {
            (Match::No, _) => Match::No,
            (whole, None) => whole,
            (whole, Some(subject)) => {
                whole.min(Match::any((0..facts.actions.steps.len()).map(|step| subject.catches(facts, step))))
            }
        }
    }

    /// For a deny or ask rule: whether it applies to one action.
    pub(crate) fn catches_step(&self, facts: &Facts, step: usize) -> Match {
        let caught = self.subject.as_ref().map_or(Match::No, |subject| subject.catches(facts, step));
        caught.min(self.matches_call(facts))
    }

    /// Whether this allows the call, whatever its actions are.
    pub(crate) fn allows_whole(&self, facts: &Facts) -> bool {
        self.effect == Effect::Allow && self.subject.is_none() && self.matches_call(facts) == Match::Yes
    }

    /// Whether this allows one action.
    pub(crate) fn covers(&self, facts: &Facts, step: usize) -> bool {
        self.effect == Effect::Allow
            && self.subject.as_ref().is_some_and(|subject| subject.covers(facts, step))
            && self.matches_call(facts) == Match::Yes
    }

    fn matches_call(&self, facts: &Facts) -> Match {
        if !self.tools.is_empty() && !self.tools.iter().any(|pattern| names_tool(pattern, facts.tool)) {
            return Match::No;
        }
        let mode = if self.effect == Effect::Allow { MatchMode::Strict } else { MatchMode::Broad };
        Match::all(self.input.iter().map(|(field, condition)| {
            let path = facts.path.as_ref().filter(|_| facts.tool.path_field() == Some(field));
            condition.test(facts.input.get(field), path, facts.folders, mode)
        }))
    }
}

/// A built-in tool answers to its name in any letter case, and under the name that its host gives it.
fn names_tool(pattern: &str, tool: &Tool) -> bool {
    glob::matches_text(pattern, &tool.name)
        || tool.built_in.is_some_and(|own| {
            own.name.eq_ignore_ascii_case(pattern) || glob::matches_text(pattern, own.name)
        })
}

fn any_matches(patterns: &[String], name: &str) -> bool {
    patterns.iter().any(|pattern| glob::matches_text(pattern, name))
}

impl Subject {
    fn catches(&self, facts: &Facts, step: usize) -> Match {
        let folders = facts.folders;
        match (self, &facts.actions.steps[step].action) {
            (_, Action::Unknown(_)) | (Self::Host(_), Action::Host(None)) => Match::Maybe,
            (Self::Protected(guarded), action) => guarded.catches(action),
            (Self::Run(commands, files), Action::Run(run)) => match (commands.catch(run, folders), files) {
                (Match::No, _) => Match::No,
                (caught, None) => caught,
                (caught, Some(files)) => caught
                    .min(Match::any(facts.actions.operands(step).map(|file| files.catches(file, folders)))),
            },
            (Self::File(files), Action::File(file)) => files.catches(file, folders),
            (Self::Host(patterns), Action::Host(Some(name))) | (Self::Env(patterns), Action::Env(name)) => {
                any_matches(patterns, name).into()
            }
            (Self::Print(patterns), Action::Print(name)) => {
                let last = patterns
                    .iter()
                    .rfind(|pattern| glob::matches_text(pattern.trim_start_matches('!'), name));
                last.is_some_and(|pattern| !pattern.starts_with('!')).into()
            }
            (Self::Run(..) | Self::File(_) | Self::Host(_) | Self::Env(_) | Self::Print(_), _) => Match::No,
        }
    }

    fn covers(&self, facts: &Facts, step: usize) -> bool {
        let folders = facts.folders;
        match (self, &facts.actions.steps[step].action) {
            (Self::Run(commands, None), Action::Run(_)) => commands.cover(facts.actions, step, folders),
            // Each of the program's files asks again.
            (Self::Run(commands, Some(files)), Action::Run(_)) => facts.remembered(self, step, || {
                commands.cover(facts.actions, step, folders)
                    && facts.actions.operands(step).all(|file| files.covers(file, folders))
            }),
            (Self::Run(_, Some(_)), Action::File(_)) => {
                facts.actions.steps[step].parent.is_some_and(|program| self.covers(facts, program))
            }
            (Self::File(files), Action::File(file)) => files.covers(file, folders),
            (Self::Host(patterns), Action::Host(Some(name))) | (Self::Env(patterns), Action::Env(name)) => {
                any_matches(patterns, name)
            }
            _ => false,
        }
    }
}

impl TryFrom<RuleSpec> for Rule {
    type Error = String;

    fn try_from(spec: RuleSpec) -> Result<Self, String> {
        let RuleSpec {
            id,
            effect,
            tool,
            input,
            command,
            exact,
            flags,
            path,
            access,
            ignored,
            host,
            env,
            prints,
            reason_code,
            message,
        } = spec;
        let globs = |patterns: OneOrMore| {
            patterns.iter().try_for_each(|pattern| glob::validate(pattern)).map(|()| patterns.into_vec())
        };
        let check = || -> Result<_, String> {
            if id.trim().is_empty() {
                return Err("give it an id".into());
            }
            if effect == Effect::Pass {
                return Err("its effect must be allow, ask or deny; only the default can be pass".into());
            }
            if command.is_none() && (exact || flags.is_some()) {
                return Err("\"flags\" and \"exact\" need a \"command\"".into());
            }
            if path.is_none() && (access.is_some() || ignored.is_some()) {
                return Err("\"access\" needs a \"path\", and so does \"ignored\"".into());
            }
            let files = path
                .map(|patterns| FileTest::new(&patterns, access.as_deref(), ignored, effect))
                .transpose()?;
            let subject = match (command, files, host, env) {
                _ if prints.is_some() && effect == Effect::Allow => {
                    return Err("printing needs no allow; use \"prints\" to deny or ask".into());
                }
                (None, None, None, None) if prints.is_some() => {
                    prints.map(globs).transpose()?.map(Subject::Print)
                }
                _ if prints.is_some() => {
                    return Err("it mixes kinds of action; give \"prints\" a rule of its own".into());
                }
                (None, None, None, None) if tool.is_some() => None,
                (None, None, None, None) => {
                    return Err("say what it is about: tool, command, path, host, env or prints".into());
                }
                (Some(commands), files, None, None) => Some(Subject::Run(
                    Commands::new(
                        commands.into_vec(),
                        exact,
                        flags.map(OneOrMore::into_vec).unwrap_or_default(),
                    )?,
                    files,
                )),
                (None, Some(files), None, None) => Some(Subject::File(files)),
                (None, None, Some(hosts), None) => Some(Subject::Host(
                    hosts.iter().map(|host| host_pattern(host)).collect::<Result<_, _>>()?,
                )),
                (None, None, None, Some(names)) => Some(Subject::Env(globs(names)?)),
                _ => {
                    return Err(
                        "it mixes kinds of action, and only command with path pair up; split it".into()
                    );
                }
            };
            let tools = tool.map(globs).transpose()?.unwrap_or_default();
            if let Some(name) = tools.iter().find(|name| name.contains(['(', '|', ' '])) {
                return Err(format!(
                    "{name:?} is no tool name; list tools one by one, and use \"command\" or \"path\" for what they do"
                ));
            }
            let input = input.into_iter().flatten().map(|(field, written)| {
                Condition::new(written)
                    .map_err(|why| format!("input field {field:?}: {why}"))
                    .map(|condition| (field, condition))
            });
            Ok((tools, input.collect::<Result<_, _>>()?, subject))
        };
        let (tools, input, subject) = check().map_err(|why| format!("rule {id:?}: {why}"))?;
        Ok(Self { id, effect, reason_code, message, tools, input, subject })
    }
}

/// A host pattern in the form that parsed URLs have: lower case, Punycode, no final dot.
fn host_pattern(written: &str) -> Result<String, String> {
    let name = written.trim().trim_end_matches('.');
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "*?.-_".contains(c);
    if !name.is_empty() && name.chars().all(is_plain) {
        return Ok(name.to_ascii_lowercase());
    }
    match url::Host::parse(name) {
        Ok(url::Host::Domain(domain)) => Ok(domain),
        Ok(address) => Ok(glob::escape(&address.to_string())),
        Err(_) => Err(format!("{written:?} is no host name; leave out the scheme, port and path")),
    }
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
