//! What is valid in a policy, and still likely a mistake.

use anyhow::Result;
use askgate_analysis::{Action, Step, runs_any_code};
use askgate_common::json::{JsonError, closest};
use askgate_common::text::visible;
use askgate_gate::SchemaRecord;
use askgate_hosts::tools;
use askgate_policy::{Document, Effect, Fallback, Input, PACKS, RuleSpec, ToolKind};
use serde_json::{Map, Value};

use super::clause::{Clause, Subject, actions_of, clauses, clauses_as, imagined, is_literal};
use super::native::is_server;
use super::{Draft, cases, misspelt, some_of};

#[derive(Debug)]
pub struct Warning {
    pub code: &'static str,
    pub rule_id: Option<String>,
    pub fault: JsonError,
}

/// The warnings, in the order of the file. A malformed test is an error.
pub fn lint(draft: &Draft, schemas: &[SchemaRecord]) -> Result<Vec<Warning>> {
    let document = &draft.document;
    (0..document.tests.len())
        .try_for_each(|index| cases::call_of(document, &draft.outline, index, &imagined("").env).map(drop))?;
    let mut warnings = Vec::new();
    if document.default == Some(Fallback::Allow) {
        let message = "the default allows whatever no rule foresaw; use \"ask\" or \"deny\"".into();
        warnings.push(Warning {
            code: "default_allow",
            rule_id: None,
            fault: draft.outline.fault("/default", message),
        });
    }

    let rules = Rules {
        specs: &draft.whole.rules,
        clauses: draft.whole.rules.iter().map(clauses).collect(),
        wrappers: &draft.whole.wrappers,
    };
    warnings.extend(unknown_names(draft)?);
    warnings.extend(split_rule(draft));
    for (index, rule) in document.rules.iter().enumerate() {
        let mut warn = |code, part: &str, said: String| {
            let fault =
                draft.outline.fault(&format!("/rules/{index}{part}"), format!("rule {:?}: {said}", rule.id));
            warnings.push(Warning { code, rule_id: Some(rule.id.clone()), fault });
        };
        if let Some(first) = document.rules[..index].iter().position(|other| other.id == rule.id) {
            let line = draft.outline.fault(&format!("/rules/{first}"), String::new()).line;
            warn("repeated_id", "", format!("the rule on line {line} has this id too; rename one"));
        }
        if let Some(winners) = rules.winners_over(index) {
            warn(
                "never_wins",
                "",
                format!(
                    "it can never win, because of {}; remove it, or narrow, disable or override that",
                    some_of(&winners)
                ),
            );
        }
        for tool in tools::names(ToolKind::Shell).into_iter().filter(|tool| rules.leaves_open(index, tool)) {
            warn("monitor_open", "/tool", format!("{tool} runs shell commands too; add it to \"tool\""));
        }
        for server in
            rule.tool.as_deref().unwrap_or_default().iter().filter(|name| is_server(name) && is_literal(name))
        {
            warn(
                "server_as_tool",
                "/tool",
                format!("no tool is called {server:?}; for all of that server's, write \"{server}__*\""),
            );
        }
        for (key, texts) in [("/tool", &rule.tool), ("/command", &rule.command), ("/path", &rule.path)] {
            for text in texts.as_deref().unwrap_or_default().iter().filter(|text| visible(text) != **text) {
                warn(
                    "hidden_character",
                    key,
                    format!("{text:?} has a character that does not show; type it anew"),
                );
            }
        }
        // An allow that matches nothing shows itself by asking.
        for (part, said) in misspelt::find(rule).into_iter().filter(|_| rule.effect != Effect::Allow) {
            warn("never_matches", &part, said);
        }
        for field in rule.unknown_conditions() {
            let said = "is not one of const, enum, glob, has and not, so it is never more than a maybe";
            warn(
                "unknown_condition",
                &format!("/input/{field}"),
                format!("the condition on {field:?} {said}"),
            );
        }
        for clause in rules.clauses[index].iter().filter(|_| rule.effect == Effect::Allow) {
            let is_one_line = clause
                .input
                .and_then(|input| input.get("command"))
                .is_some_and(|line| crate::clause::values(line).is_some());
            if !is_one_line && allows_any_code(clause, &draft.whole.wrappers) {
                let said = format!("\"{clause}\" runs any code; name the script or module, or add \"exact\"");
                warn("allows_any_code", "/command", said);
            }
            if allows_any_input(clause, schemas) {
                let said = format!(
                    "it allows {clause} with any arguments; narrow it with \"input\", \"command\", \"path\" or \"host\""
                );
                warn("allows_any_input", "/tool", said);
            }
        }
        let is_named = |tool: &str| {
            rule.tool.is_some() && rules.clauses[index].iter().any(|clause| clause.applies_to(tool))
        };
        let named: Vec<&SchemaRecord> = schemas.iter().filter(|stored| is_named(&stored.tool_name)).collect();
        // Under a glob, a field needs only one of the tools to have it.
        let known: Option<Vec<Vec<String>>> =
            named.iter().map(|stored| fields(&stored.declaration.schema)).collect();
        let Some(known) = known.filter(|known| !known.is_empty()).map(|known| known.concat()) else {
            continue;
        };
        for field in rule.input.iter().flat_map(Map::keys).filter(|field| !known.contains(field)) {
            let tools: Vec<String> = named.iter().map(|stored| stored.tool_name.clone()).collect();
            let hint = closest(field, known.iter().map(String::as_str)).map_or_else(
                || "`askgate schemas list` shows its fields".into(),
                |likely| format!("did you mean {likely:?}?"),
            );
            let said = format!("the stored schema of {} has no field {field:?}; {hint}", some_of(&tools));
            warn("unknown_field", &format!("/input/{field}"), said);
        }
    }
    warnings.sort_by_key(|warning| (warning.fault.line, warning.fault.column));
    Ok(warnings)
}

/// `deny-secrets` once covered env files too, so whoever switches it off may be after those.
fn split_rule(draft: &Draft) -> Option<Warning> {
    const OLD: &str = "deny-secrets";
    let Document { disable, rules, .. } = &draft.document;
    let overrides_it =
        |rule: &RuleSpec| rule.overrides.iter().flat_map(|names| names.iter()).any(|name| name == OLD);
    let disabled = disable.iter().position(|name| name == OLD).map(|place| format!("/disable/{place}"));
    let pointer =
        disabled.or_else(|| Some(format!("/rules/{}/overrides", rules.iter().position(overrides_it)?)))?;
    let is_on = |id: &str| draft.whole.rules.iter().any(|rule| rule.id == id);
    let said = format!(
        "{OLD:?} covers the home folder's credentials and private keys, and no longer env files; those have the rules \
         \"deny-env-files\" and \"ask-env-files\". If you meant env files, name those rules in its place"
    );
    is_on("deny-env-files").then(|| Warning {
        code: "split_rule",
        rule_id: None,
        fault: draft.outline.fault(&pointer, said),
    })
}

/// The names in `disable` and `overrides` that mean nothing.
fn unknown_names(draft: &Draft) -> Result<Vec<Warning>> {
    let policy = draft.policy()?;
    let mut rules = Vec::new();
    for (index, part) in policy.parts.iter().enumerate() {
        rules.extend(
            Document::<RuleSpec>::parse(&part.content.source())?.rules.into_iter().map(|rule| (index, rule)),
        );
    }
    let disabled = draft
        .document
        .disable
        .iter()
        .enumerate()
        .map(|(place, name)| (format!("/disable/{place}"), None, name));
    let overridden = draft.document.rules.iter().enumerate().flat_map(|(place, rule)| {
        rule.overrides
            .as_deref()
            .unwrap_or_default()
            .iter()
            .map(move |name| (format!("/rules/{place}/overrides"), Some(rule.id.clone()), name))
    });
    let unknown = disabled.chain(overridden).filter_map(|(pointer, rule_id, name)| {
        let is_reached = |(part, rule): &&(usize, RuleSpec)| {
            if rule_id.is_some() { rule.effect == Effect::Ask } else { *part > 0 }
        };
        let reached = rules.iter().filter(is_reached);
        if reached.clone().any(|(part, rule)| policy.names(0, name, *part, &rule.id)) {
            return None;
        }
        let known = reached
            .map(|(_, rule)| rule.id.as_str())
            .chain(PACKS.iter().map(|pack| pack.name))
            .filter(|known| known != name);
        let hint = closest(name, known)
            .map_or_else(|| "remove it".into(), |likely| format!("did you mean {likely:?}?"));
        let (code, kind) = if rule_id.is_some() {
            ("overrides_nothing", "ask rule")
        } else {
            ("disables_nothing", "included rule")
        };
        Some(Warning {
            code,
            rule_id,
            fault: draft.outline.fault(
                &pointer,
                format!("{name:?} names no {kind} of this policy, and no pack with one; {hint}"),
            ),
        })
    });
    Ok(unknown.collect())
}

struct Rules<'d> {
    specs: &'d [RuleSpec],
    clauses: Vec<Vec<Clause<'d>>>,
    wrappers: &'d [String],
}

impl Rules<'_> {
    /// The rules that come before the one at `index` wherever it applies, if between them they leave it nothing.
    fn winners_over(&self, index: usize) -> Option<Vec<String>> {
        let rule = &self.specs[index];
        let winners = |read_as: Effect| {
            let comes_first = |(at, other): &(usize, &RuleSpec)| {
                let is_overridden =
                    other.effect == Effect::Ask && other.approvers.is_none() && rule.overrides.is_some();
                // Approvers count whichever ask is named.
                let adds_approvers = other.effect == Effect::Ask && rule.approvers.is_some();
                !is_overridden
                    && !adds_approvers
                    && (other.effect == Effect::Allow) == (read_as == Effect::Allow)
                    && (other.effect > rule.effect || other.effect == rule.effect && *at < index)
            };
            let winner = |clause: &Clause| {
                let mut earlier = self.specs.iter().enumerate().filter(comes_first);
                earlier.find(|(at, _)| self.includes(*at, clause)).map(|(_, other)| format!("{:?}", other.id))
            };
            clauses_as(rule, read_as).iter().map(winner).collect::<Option<Vec<_>>>()
        };
        let mut winners = winners(Effect::Deny).or_else(|| winners(rule.effect))?;
        winners.sort();
        winners.dedup();
        // A rule that only opens the sandbox has no clause to lose.
        (!winners.is_empty()).then_some(winners)
    }

    /// Whether a deny on `Bash` misses another tool that runs a shell.
    fn leaves_open(&self, index: usize, tool: &str) -> bool {
        let is_denied = |clause: &Clause| {
            (0..self.specs.len()).any(|at| self.specs[at].effect == Effect::Deny && self.includes(at, clause))
        };
        let is_open = |clause: &Clause| clause.applies_to("Bash") && !is_denied(&clause.for_tool(tool));
        self.specs[index].effect == Effect::Deny && self.clauses[index].iter().any(is_open)
    }

    fn includes(&self, index: usize, clause: &Clause) -> bool {
        self.clauses[index].iter().any(|wide| wide.includes(clause, self.wrappers))
    }
}

/// `python`, `bash -c` and `uv run python`, but not `python -m pytest` or `node --version`.
fn allows_any_code(clause: &Clause, wrappers: &[String]) -> bool {
    let Subject::Run(command, _) = &clause.subject else { return false };
    let only_informs = |word: &String| matches!(word.as_str(), "--version" | "--help");
    let names_no_script = |words: &[String]| {
        words.split_first().is_some_and(|(program, rest)| {
            runs_any_code(program.rsplit('/').next().unwrap_or_default())
                && rest.iter().all(|word| word.starts_with('-') && !only_informs(word))
        })
    };
    let is_wrapped = |program: &String| {
        let runs_it = |step: &Step| matches!(&step.action, Action::Run(run) if run.program == *program);
        actions_of(command.text, wrappers).steps.iter().any(runs_it)
    };
    let words = &command.words;
    !command.exact
        && (0..words.len()).any(|at| names_no_script(&words[at..]) && (at == 0 || is_wrapped(&words[at])))
}

fn allows_any_input(clause: &Clause, schemas: &[SchemaRecord]) -> bool {
    let has_fields =
        |stored: &&SchemaRecord| fields(&stored.declaration.schema).is_some_and(|fields| !fields.is_empty());
    let stored = schemas.iter().filter(has_fields).map(|stored| stored.tool_name.as_str());
    let acting = tools::TABLE.iter().filter(|tool| !(tool.operations)(&Input::new()).is_empty());
    matches!(clause.subject, Subject::Call)
        && clause.input.is_none()
        && acting.map(|tool| tool.name).chain(stored).any(|tool| clause.applies_to(tool))
}

/// The fields in a tool's schema, if it names them all in one place.
fn fields(schema: &Value) -> Option<Vec<String>> {
    let is_flat =
        ["$ref", "allOf", "anyOf", "oneOf", "patternProperties"].iter().all(|key| schema.get(key).is_none());
    Some(schema["properties"].as_object().filter(|_| is_flat)?.keys().cloned().collect())
}
