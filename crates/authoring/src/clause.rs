//! Rules taken apart, so that one can be shown to apply wherever another does.
//!
//! The comparison goes by the text alone and errs one way: it may miss an inclusion, and never claims a false one.

use std::fmt;
use std::mem::discriminant;
use std::path::Path;

use askgate_analysis::{Access, Action, Actions, Environment, Statement, Treatment, runs_any_code};
use askgate_common::glob;
use askgate_hosts::tools;
use askgate_policy::{Call, Effect, Input, OneOrMore, RuleSpec, WILDCARD};
use serde_json::Value;

use super::native::tool_name;

/// A rule with one choice made from each of its lists. A rule applies exactly where one of its clauses does.
#[derive(Clone, Debug)]
pub(super) struct Clause<'r> {
    pub tool: Option<&'r str>,
    pub input: Option<&'r Input>,
    pub subject: Subject<'r>,
    /// For the keys that are compared whole.
    pub rule: &'r RuleSpec,
    /// Read as an allow, which must cover all of a call. Else as a deny or ask, which catches any part.
    covers: bool,
}

#[derive(Clone, Debug)]
pub(super) enum Subject<'r> {
    Call,
    Run(Command<'r>, Option<Paths<'r>>),
    File(Paths<'r>),
    Host(&'r str),
    Env(&'r str),
    /// With all its patterns, since a later one can take back from an earlier one.
    Print(&'r [String]),
    Sql(Statement),
}

#[derive(Clone, Debug)]
pub(super) struct Command<'r> {
    pub text: &'r str,
    pub words: Vec<String>,
    pub exact: bool,
    pub flags: &'r [String],
}

#[derive(Clone, Debug)]
pub(super) struct Paths<'r> {
    pub patterns: Vec<Pattern<'r>>,
    pub access: Vec<Access>,
    pub ignored: Option<bool>,
}

/// A path pattern, with what the patterns after it take back.
#[derive(Clone, Debug)]
pub(super) struct Pattern<'r> {
    pub text: &'r str,
    pub except: Vec<&'r str>,
}

pub(super) fn clauses(rule: &RuleSpec) -> Vec<Clause<'_>> {
    clauses_as(rule, rule.effect)
}

/// The clauses that `rule` would have with another effect.
pub(super) fn clauses_as(rule: &RuleSpec, effect: Effect) -> Vec<Clause<'_>> {
    fn each(list: &Option<OneOrMore>) -> Vec<Option<&str>> {
        list.as_ref().map_or(vec![None], |list| list.iter().map(|item| Some(item.as_str())).collect())
    }
    if rule.only_opens() {
        return Vec::new();
    }
    let covers = effect == Effect::Allow;
    let files: Vec<Option<Paths>> = match &rule.path {
        Some(written) => Paths::split(written, rule, covers).into_iter().map(Some).collect(),
        None => vec![None],
    };
    let command = |text| Command {
        text,
        words: askgate_policy::words(text).into_iter().map(String::from).collect(),
        exact: rule.exact,
        flags: rule.flags.as_deref().unwrap_or_default(),
    };
    let subjects: Vec<Subject> = match (&rule.command, &rule.host, &rule.env) {
        _ if let Some(names) = &rule.prints => vec![Subject::Print(names)],
        _ if let Some(kinds) = &rule.sql => kinds.iter().map(|kind| Subject::Sql(*kind)).collect(),
        (None, ..) if rule.subcommand.is_some() => {
            files.into_iter().map(|files| Subject::Run(command("*"), files)).collect()
        }
        (Some(commands), ..) => (commands.iter())
            .flat_map(|text| files.iter().map(|files| Subject::Run(command(text), files.clone())))
            .collect(),
        (_, Some(hosts), _) => hosts.iter().map(|host| Subject::Host(host)).collect(),
        (.., Some(names)) => names.iter().map(|name| Subject::Env(name)).collect(),
        _ => files.into_iter().map(|files| files.map_or(Subject::Call, Subject::File)).collect(),
    };
    let input = rule.input.as_ref().filter(|input| !input.is_empty());
    let of_tool = |tool| {
        subjects.iter().map(move |subject| Clause { tool, input, subject: subject.clone(), rule, covers })
    };
    each(&rule.tool).into_iter().flat_map(of_tool).collect()
}

impl<'r> Clause<'r> {
    pub fn for_tool(&self, tool: &'r str) -> Self {
        Self { tool: Some(tool), ..self.clone() }
    }

    /// Whether this applies, at least as surely, wherever `narrow` does. Both must be read the same way.
    pub fn includes(&self, narrow: &Clause, wrappers: &[String]) -> bool {
        let paths = |wide: &Paths, narrow| wide.includes(narrow, self.covers);
        let has_subject = match (&self.subject, &narrow.subject) {
            (Subject::Call, _) => true,
            (Subject::Run(wide, wide_files), Subject::Run(command, files)) => {
                wide.includes(command)
                    // An allow that names a wrapper and its program covers both; one on the wrapper does not.
                    && (!self.covers || wide.words == command.words || !command.may_wrap(wrappers))
                    && match (wide_files, files) {
                        (Some(wide), Some(narrow)) => paths(wide, narrow),
                        (None, None) => true,
                        (None, Some(_)) => !self.covers,
                        (Some(_), None) => false,
                    }
            }
            (Subject::File(wide), Subject::File(narrow)) => paths(wide, narrow),
            (Subject::Host(wide), Subject::Host(narrow)) => {
                let plain = |host: &str| host.trim().trim_end_matches('.').to_ascii_lowercase();
                glob_includes(&plain(wide), &plain(narrow))
            }
            (Subject::Sql(wide), Subject::Sql(narrow)) => wide == narrow,
            (Subject::Env(wide), Subject::Env(narrow)) => glob_includes(wide, narrow),
            (Subject::Print(wide), Subject::Print(narrow)) => {
                wide == narrow
                    || !wide.concat().contains('!')
                        && narrow.iter().all(|name| name.starts_with('!') || wide.contains(name))
            }
            (
                Subject::Run(..)
                | Subject::File(_)
                | Subject::Host(_)
                | Subject::Env(_)
                | Subject::Print(_)
                | Subject::Sql(_),
                _,
            ) => false,
        };
        let has_field = |(field, wide): (&String, &Value)| {
            narrow
                .input
                .and_then(|input| input.get(field))
                .is_some_and(|narrow| condition_includes(wide, narrow))
        };
        fn is_absent_or<T: PartialEq>(wide: &Option<T>, narrow: &Option<T>) -> bool {
            wide.is_none() || wide == narrow
        }
        let (own, other) = (self.rule, narrow.rule);
        let lifts_as_much = other
            .overrides
            .as_deref()
            .unwrap_or_default()
            .iter()
            .all(|name| !self.covers || own.overrides.as_ref().is_some_and(|own| own.contains(name)));
        has_subject
            && lifts_as_much
            && is_absent_or(&own.branch, &other.branch)
            && is_absent_or(&own.method, &other.method)
            && is_absent_or(&own.port, &other.port)
            && is_absent_or(&own.url, &other.url)
            && is_absent_or(&own.when, &other.when)
            && (!own.uncommitted || other.uncommitted)
            && (!own.worktree || other.worktree)
            && (!own.read_only || other.read_only)
            && is_absent_or(&other.launchers, &own.launchers)
            && is_absent_or(&own.value, &other.value)
            && is_absent_or(&own.vetted, &other.vetted)
            && is_absent_or(&own.remote, &other.remote)
            && is_absent_or(&own.protected, &other.protected)
            && is_absent_or(&own.repository, &other.repository)
            && is_absent_or(&own.changes_ci, &other.changes_ci)
            && is_absent_or(&own.inline, &other.inline)
            && is_absent_or(&own.project, &other.project)
            && is_absent_or(&own.loses, &other.loses)
            && is_absent_or(&own.checkout, &other.checkout)
            && (own.subcommand.is_none()
                || own.subcommand == other.subcommand && own.command.is_some() == other.command.is_some())
            && self.tool.is_none_or(|wide| tool_includes(wide, narrow.tool.unwrap_or("*")))
            && self.input.into_iter().flatten().all(has_field)
    }

    /// Whether it has a condition that the client's rules have no words for.
    pub fn is_conditional(&self) -> bool {
        let RuleSpec {
            project,
            subcommand,
            branch,
            remote,
            protected,
            repository,
            changes_ci,
            inline,
            method,
            port,
            value,
            vetted,
            ignored,
            checkout,
            loses,
            url,
            when,
            uncommitted,
            read_only,
            worktree,
            ..
        } = self.rule;
        [project, subcommand, branch, remote, repository, method, value, url].iter().any(|list| list.is_some())
            || [inline, vetted, ignored, checkout, loses, protected, changes_ci].iter().any(|switch| switch.is_some())
            || port.is_some()
            || *uncommitted
            || *read_only
            || *worktree
            // Whatever the client reads, it shows.
            || *when == Some(Treatment::Replaced)
    }

    pub fn applies_to(&self, tool: &str) -> bool {
        self.tool.is_none_or(|pattern| tool_includes(pattern, tool))
    }
}

impl Command<'_> {
    fn includes(&self, narrow: &Command) -> bool {
        let has_words = if self.exact {
            narrow.exact && self.words == narrow.words
        } else {
            narrow.words.starts_with(&self.words)
        };
        has_words && self.flags.iter().all(|wide| narrow.flags.iter().any(|flag| flag_includes(wide, flag)))
    }

    fn may_wrap(&self, wrappers: &[String]) -> bool {
        let wraps = |action: &Action| matches!(action, Action::Run(run) if run.wraps_at.is_some());
        let line = shlex::try_join(self.words.iter().map(String::as_str).chain(["x"])).unwrap_or_default();
        self.words.iter().any(|word| runs_any_code(word) || word.contains(WILDCARD))
            || actions_of(&line, wrappers).steps.iter().any(|step| wraps(&step.action))
    }
}

/// A shell call that says nothing of this machine's disk.
pub(super) fn imagined(line: &str) -> Call {
    tools::shell_call(line, Environment::remote(Path::new("/project")))
}

pub(super) fn actions_of(line: &str, wrappers: &[String]) -> Actions {
    imagined(line).actions(wrappers)
}

impl<'r> Paths<'r> {
    /// An allow stays whole: only together do its patterns cover a copy from one to another.
    fn split(written: &'r [String], rule: &RuleSpec, covers: bool) -> Vec<Self> {
        let pattern = |(at, text): (usize, &'r String)| Pattern {
            text,
            except: written[at..].iter().filter_map(|later| later.strip_prefix('!')).collect(),
        };
        let patterns = written.iter().enumerate().filter(|(_, text)| !text.starts_with('!')).map(pattern);
        let mut access = rule.access.as_deref().unwrap_or(&[Access::Read, Access::Write]).to_vec();
        if covers {
            access.extend(access.contains(&Access::Read).then_some(Access::List));
            return vec![Self { patterns: patterns.collect(), access, ignored: rule.ignored }];
        }
        patterns
            .map(|pattern| Self { patterns: vec![pattern], access: access.clone(), ignored: rule.ignored })
            .collect()
    }

    fn includes(&self, narrow: &Paths, covers: bool) -> bool {
        // Any take-back keeps an allow from covering a tree that cannot be seen.
        let takes_back = |paths: &Paths| paths.patterns.iter().any(|pattern| !pattern.except.is_empty());
        (!covers || !takes_back(self) || takes_back(narrow))
            && self.ignored.is_none_or(|ignored| narrow.ignored == Some(ignored))
            && narrow.access.iter().all(|access| self.access.iter().any(|wide| wide.includes(*access)))
            && narrow.patterns.iter().all(|pattern| self.patterns.iter().any(|wide| wide.includes(pattern)))
    }
}

impl Pattern<'_> {
    fn includes(&self, narrow: &Pattern) -> bool {
        let folder = self.text.strip_suffix("/**").unwrap_or(self.text);
        let is_anchored = ["./", "/", "~/", "$TMPDIR/"].iter().any(|start| self.text.starts_with(start));
        let is_below = narrow
            .text
            .strip_prefix(folder)
            .is_some_and(|rest| rest.starts_with('/') && !rest.contains(".."));
        let is_named = !self.text.contains('/') && is_literal(narrow.text) && is_name(narrow.text);
        (self.text == narrow.text
            || self.text == "/**"
            || is_anchored && is_below
            || is_named && glob_includes(self.text, narrow.text))
            && self.except.iter().all(|taken| narrow.except.contains(taken))
    }
}

/// Whether a path pattern is one name, which counts at any depth.
pub(super) fn is_name(pattern: &str) -> bool {
    !pattern.contains('/') && !matches!(pattern, "." | ".." | "**" | "~" | "$HOME" | "$TMPDIR")
}

pub(super) fn is_literal(pattern: &str) -> bool {
    !pattern.contains(glob::is_special)
}

/// Where `*` is the only wildcard, a glob includes each glob whose text it matches.
fn glob_includes(wide: &str, narrow: &str) -> bool {
    let is_simple = |pattern: &str| pattern.is_ascii() && is_literal(&pattern.replace('*', ""));
    wide == narrow
        || wide == "*"
        || (is_simple(wide) && is_simple(narrow) || narrow.is_ascii() && is_literal(narrow))
            && glob::matches_text(wide, narrow)
}

fn tool_includes(wide: &str, narrow: &str) -> bool {
    // `bash` names the built-in tool as well, whatever a host calls it.
    let name = tool_name(narrow);
    glob_includes(wide, narrow) && (wide == narrow || glob_includes(wide, &name))
        || tools::named(narrow).built_in.is_some_and(|own| own.name.eq_ignore_ascii_case(wide))
}

fn flag_includes(wide: &str, narrow: &str) -> bool {
    let within = |few: &str, many: &str| {
        few.split('|').all(|one| many.split('|').any(|other| one.trim() == other.trim()))
    };
    match (wide.strip_prefix('!'), narrow.strip_prefix('!')) {
        (None, None) => within(narrow, wide),
        (Some(wide), Some(narrow)) => within(wide, narrow),
        _ => false,
    }
}

fn condition_includes(wide: &Value, narrow: &Value) -> bool {
    match (values(wide), values(narrow), sole(wide, "not").zip(sole(narrow, "not"))) {
        _ if wide == narrow => true,
        // A value of a type that a list lacks is a maybe, which one more type would turn into a no.
        (Some(wide), Some(narrow), _) => {
            narrow.iter().all(|value| wide.contains(value))
                && wide
                    .iter()
                    .all(|value| narrow.iter().any(|other| discriminant(other) == discriminant(value)))
        }
        (.., Some((wide, narrow))) => condition_includes(narrow, wide),
        _ => false,
    }
}

/// The argument of a condition, if it is of this kind.
pub(super) fn sole<'c>(condition: &'c Value, kind: &str) -> Option<&'c Value> {
    let (key, argument) = condition.as_object().filter(|keys| keys.len() == 1)?.iter().next()?;
    key.eq_ignore_ascii_case(kind).then_some(argument)
}

/// The values of a `const` or an `enum`.
pub(super) fn values(condition: &Value) -> Option<&[Value]> {
    sole(condition, "const").map(std::slice::from_ref).or_else(|| Some(sole(condition, "enum")?.as_array()?))
}

impl fmt::Display for Clause<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let listed =
            |paths: &Paths| paths.patterns.iter().map(|pattern| pattern.text).collect::<Vec<_>>().join(" ");
        let subject = match &self.subject {
            Subject::Call => self.tool.unwrap_or_default().to_owned(),
            Subject::Run(command, None) => command.text.to_owned(),
            Subject::Run(command, Some(paths)) => format!("{} on {}", command.text, listed(paths)),
            Subject::File(paths) => listed(paths),
            Subject::Sql(kind) => format!("SQL {kind}"),
            Subject::Print(names) => format!("printing {}", crate::some_of(names)),
            Subject::Host(name) | Subject::Env(name) => (*name).to_owned(),
        };
        f.write_str(&subject)?;
        self.rule
            .port
            .iter()
            .try_for_each(|ports| write!(f, " on port {}", crate::inline(&serde_json::json!(ports))))?;
        for (lead, list) in [
            ("with", &self.rule.subcommand),
            ("as", &self.rule.value),
            ("to", &self.rule.branch),
            ("at", &self.rule.remote),
            ("in", &self.rule.repository),
            ("by", &self.rule.method),
            ("within", &self.rule.project),
            ("despite", &self.rule.overrides),
        ] {
            list.iter().try_for_each(|items| write!(f, " {lead} {}", items.join("|")))?;
        }
        for (switch, if_true, if_false) in [
            (self.rule.protected, "to a protected branch", "to an unprotected branch"),
            (self.rule.changes_ci, "with a change to CI", "without a change to CI"),
        ] {
            switch
                .iter()
                .try_for_each(|is_true| write!(f, " {}", if *is_true { if_true } else { if_false }))?;
        }
        self.tool
            .filter(|_| !matches!(self.subject, Subject::Call))
            .map_or(Ok(()), |tool| write!(f, " in {tool}"))?;
        self.input.map_or(Ok(()), |input| write!(f, " if {}", crate::inline(&Value::Object(input.clone()))))
    }
}
