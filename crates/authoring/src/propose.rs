//! The narrowest rules that would allow a call that is now asked about.

use std::collections::BTreeSet;

use askgate_analysis::{Action, ArgKind, Environment, FileUse, Run, runs_any_code};
use askgate_common::glob;
use askgate_policy::{Call, Effect, Input, Layers, OneOrMore, RuleSpec, below};
use serde_json::json;

#[derive(Debug, PartialEq)]
pub enum Proposal {
    /// With these added to the user's policy the call is allowed. None are needed if it already is.
    Rules(Vec<RuleSpec>),
    /// A deny or ask rule with this id wins over any allow.
    Blocked(String),
    /// No rule can cover the call, for this reason.
    Impossible(String),
}

/// Proposes rules for `call`, and tries them out: what it returns does allow the call.
pub fn propose(layers: Layers, call: &Call) -> Proposal {
    let explanation = layers.judge(call);
    match (explanation.decision.effect, explanation.decision.rule_id) {
        (Effect::Allow, _) => return Proposal::Rules(Vec::new()),
        (_, Some(rule))
            if layers.findings(call, &explanation.actions).iter().all(|found| is_seen(found.action)) =>
        {
            return Proposal::Blocked(rule);
        }
        _ => {}
    }

    let mut specs: Vec<RuleSpec> = Vec::new();
    let (actions, findings) = (&explanation.actions, layers.findings(call, &explanation.actions));
    if let Some(unseen) = findings.iter().find(|finding| !is_seen(finding.action)) {
        return Proposal::Impossible(format!("no rule can cover \"{}\"", unseen.action));
    }
    let is_uncovered = |step: usize| findings[step].rule.is_none() && findings[step].action.needs_allow();
    let program_of = |step: usize| {
        actions.steps[step].parent.filter(|_| matches!(actions.steps[step].action, Action::File(_)))
    };
    let uncovered = || (0..findings.len()).filter(|step| is_uncovered(*step));
    let paired: Vec<usize> = uncovered().filter_map(program_of).collect();
    for step in uncovered().map(|step| program_of(step).unwrap_or(step)) {
        let spec = for_action(&actions.steps[step].action, call);
        let spec = if paired.contains(&step) {
            spec.and_then(|spec| on_files(spec, actions.operands(step), &call.env))
        } else {
            spec
        };
        specs.extend(spec.filter(|spec| !specs.contains(spec)));
    }
    if !explanation.actions.steps.iter().any(|step| step.action.needs_allow()) {
        specs.push(for_whole(call));
    }
    for index in 0..specs.len() {
        let is_taken =
            |id: &str| layers.user().has_rule(id) || specs[..index].iter().any(|other| other.id == id);
        specs[index].id = free_id(&specs[index].id, is_taken);
    }

    let after = match layers.with_rules(&specs) {
        Ok(layers) => layers.judge(call),
        Err(why) => return Proposal::Impossible(why),
    };
    match (after.decision.effect, after.decision.rule_id) {
        (Effect::Allow, _) => Proposal::Rules(specs),
        (_, Some(rule)) => Proposal::Blocked(rule),
        (_, None) => {
            Proposal::Impossible(format!("no narrow rule overcomes the default of {}", after.revision.name))
        }
    }
}

/// `id`, with a number after it if it is taken.
pub(crate) fn free_id(id: &str, is_taken: impl Fn(&str) -> bool) -> String {
    let numbered = (2..).map(|number| format!("{id}-{number}"));
    std::iter::once(id.to_owned()).chain(numbered).find(|id| !is_taken(id)).unwrap_or_default()
}

fn is_seen(action: &Action) -> bool {
    !matches!(action, Action::Unknown(_) | Action::Host(None, _) | Action::File(FileUse { path: None, .. }))
}

fn allow(about: &str) -> RuleSpec {
    let words = about.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).take(4);
    RuleSpec::new(
        ["allow"].into_iter().chain(words).collect::<Vec<_>>().join("-").to_lowercase(),
        Effect::Allow,
    )
}

fn for_action(action: &Action, call: &Call) -> Option<RuleSpec> {
    Some(match action {
        Action::Run(run) => for_program(run, &call.env)?,
        Action::File(file) => {
            let name = file.path.as_ref()?.real.rsplit('/').find(|name| *name != "*")?;
            on_files(allow(&format!("{} {name}", file.access)), [file], &call.env)?
        }
        Action::Host(host, _) => {
            RuleSpec { host: Some(OneOrMore::one(host.clone()?)), ..allow(host.as_ref()?) }
        }
        // A rule cannot name the value, and one for `PATH` could run anything. So it holds for this line alone.
        Action::Env(name) => RuleSpec {
            env: Some(OneOrMore::one(glob::escape(name))),
            input: Some(Input::from_iter([(
                "command".into(),
                json!({ "const": call.input.get("command")? }),
            )])),
            ..allow(name)
        },
        Action::Print(_) | Action::Sql(_) | Action::Unknown(_) => return None,
    })
}

/// `rule`, limited to these uses of files. A pattern takes in all below it, so a program's files are only ever
/// allowed together with its command: `mkdir ~/x` must not open `~/x` to `rm`.
fn on_files<'f>(
    rule: RuleSpec,
    files: impl IntoIterator<Item = &'f FileUse>,
    env: &Environment,
) -> Option<RuleSpec> {
    let (mut patterns, mut access) = (BTreeSet::new(), BTreeSet::new());
    for file in files {
        let real = &file.path.as_ref()?.real;
        patterns.insert(glob::escape(&anchored(real.strip_suffix("/*").unwrap_or(real), env)));
        access.insert(file.access);
    }
    Some(RuleSpec { path: OneOrMore::of(patterns), access: OneOrMore::of(access), ..rule })
}

/// The exact command, or its known start if some word is only known at run time.
fn for_program(run: &Run, env: &Environment) -> Option<RuleSpec> {
    let program = run.file.as_ref().map_or_else(|| run.program.clone(), |file| anchored(&file.real, env));
    let known = run.args.iter().map_while(|arg| arg.word.text());
    let words: Vec<&str> = [program.as_str()].into_iter().chain(known).collect();
    let exact = words.len() > run.args.len();
    let names_a_script = run.args[..words.len() - 1]
        .iter()
        .any(|arg| arg.kind == ArgKind::Operand && !arg.word.start().starts_with('-'));
    if !exact && runs_any_code(run.name()) && !names_a_script {
        return None;
    }
    let quoted = |word: &&str| match word.is_empty()
        || word.contains(|c: char| c.is_whitespace() || "'\"\\#*".contains(c))
    {
        true => shlex::try_quote(word).ok().map(String::from),
        false => Some((*word).to_owned()),
    };
    let command = words.iter().map(quoted).collect::<Option<Vec<_>>>()?.join(" ");
    Some(RuleSpec { command: Some(OneOrMore::one(command.clone())), exact, ..allow(&command) })
}

/// For a call without actions: its tool, with each field of its input as it is.
fn for_whole(call: &Call) -> RuleSpec {
    let fields = call.input.iter().map(|(field, value)| (field.clone(), json!({ "const": value })));
    RuleSpec {
        tool: Some(OneOrMore::one(glob::escape(&call.tool.name))),
        input: (!call.input.is_empty()).then(|| fields.collect()),
        ..allow(call.tool.name.trim_start_matches("mcp__"))
    }
}

/// An absolute path as a policy would write it.
fn anchored(path: &str, env: &Environment) -> String {
    let from = |(start, folder): (&str, &str)| Some(format!("{start}/{}", below(folder, path)?));
    [(".", env.folders.project.real.as_str()), ("~", &env.folders.home.real)]
        .into_iter()
        .find_map(from)
        .unwrap_or_else(|| path.to_owned())
}
