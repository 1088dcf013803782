//! What changed between two policies, and which way. Whatever is not shown to be harmless is a loosening.

use std::cmp::Ordering;

use anyhow::Result;
use askgate_common::text_enum;
use askgate_policy::{
    Document, Effect, Fallback, Lifetime, Limits, OneOrMore, Opening, OrFalse, Pack, RuleSpec, UndoSettings,
};
use serde::Serialize;
use serde_json::{Value, json};

use super::clause::{Clause, clauses};
use super::{Draft, some_of};

text_enum! {
    /// In the order in which changes are listed.
    pub enum Direction {
        Looser = "looser",
        Tighter = "tighter",
        Neutral = "neutral",
        /// A remark on `version`.
        Note = "note",
    }
}

#[derive(Debug, Serialize)]
pub struct Change {
    pub direction: Direction,
    /// `rules`, or the setting that changed.
    pub key: &'static str,
    pub rule_id: Option<String>,
    pub summary: String,
    /// Null for what was added.
    pub old: Value,
    /// Null for what was removed.
    pub new: Value,
}

/// A policy with all that it includes, as [`diff`] takes it.
///
/// An included file's `overrides` do not reach the rules beside and above that file, which one list of rules would
/// not show. Where that matters the name gets the file's, so that moving the rule counts as a change.
pub fn flattened(draft: &Draft) -> Result<Document> {
    let policy = draft.policy()?;
    let specs = policy.specs()?;
    let flatten = |(from, rule): &(usize, RuleSpec)| {
        let qualified = |name: &String| {
            let is_missed = |(part, ask): &(usize, RuleSpec)| {
                policy.names(0, name, *part, &ask.id) && !policy.names(*from, name, *part, &ask.id)
            };
            match specs.iter().any(is_missed) {
                true => format!("{name} in {}", policy.parts[*from].content.name()),
                false => name.clone(),
            }
        };
        let overrides = rule.overrides.as_ref().and_then(|names| OneOrMore::of(names.iter().map(qualified)));
        RuleSpec { overrides, ..rule.clone() }
    };
    Ok(Document { rules: specs.iter().map(flatten).collect(), ..draft.whole.clone() })
}

pub fn diff(old: &Document, new: &Document) -> Vec<Change> {
    let mut changes = settings(old, new);
    let (before, after) = (Side::of(old), Side::of(new));
    let mut added: Vec<&RuleSpec> = new.rules.iter().collect();
    let mut take =
        |is_it: &dyn Fn(&RuleSpec) -> bool| Some(added.remove(added.iter().position(|rule| is_it(rule))?));
    let gone: Vec<&RuleSpec> =
        old.rules.iter().filter(|rule| take(&|other| other == *rule).is_none()).collect();
    for rule in gone {
        let is_renamed = |other: &RuleSpec| RuleSpec { id: rule.id.clone(), ..other.clone() } == *rule;
        let successor = take(&|other| other.id == rule.id).or_else(|| take(&is_renamed));
        changes.push(rule_change(Some(rule), successor, &before, &after));
    }
    changes.extend(added.into_iter().map(|rule| rule_change(None, Some(rule), &before, &after)));

    let order = |of: &Document, also_in: &Document| -> Vec<String> {
        of.rules.iter().filter(|rule| also_in.rules.contains(rule)).map(|rule| rule.id.clone()).collect()
    };
    let (old_order, new_order) = (order(old, new), order(new, old));
    if old_order != new_order && old_order.len() == new_order.len() {
        let summary = "reordered, which changes only the rule that a decision names".into();
        changes.push(change(Direction::Neutral, "rules", summary, old_order, new_order));
    }
    let remark = match new.version.cmp(&old.version) {
        Ordering::Equal if !changes.is_empty() => {
            Some(format!("still {}, though the content changed", new.version))
        }
        Ordering::Less => Some(format!("went down from {} to {}", old.version, new.version)),
        _ => None,
    };
    changes.extend(remark.map(|remark| change(Direction::Note, "version", remark, old.version, new.version)));
    changes.sort_by_key(|change| change.direction);
    changes
}

fn change<T: Serialize>(direction: Direction, key: &'static str, summary: String, old: T, new: T) -> Change {
    Change { direction, key, rule_id: None, summary, old: json!(old), new: json!(new) }
}

fn settings(old: &Document, new: &Document) -> Vec<Change> {
    fn setting<T: Serialize + PartialEq>(
        key: &'static str,
        old: T,
        new: T,
        direction: Direction,
    ) -> Option<Change> {
        let shown = |value: &T| {
            Some(json!(value))
                .filter(|value| !value.is_null())
                .map_or("none".into(), |value| super::inline(&value))
        };
        (old != new).then(|| change(direction, key, format!("{} to {}", shown(&old), shown(&new)), old, new))
    }
    let by_strictness = |order| match order {
        Ordering::Less => Direction::Looser,
        Ordering::Greater => Direction::Tighter,
        Ordering::Equal => Direction::Neutral,
    };
    // Named apart, so that a key added later cannot be forgotten here.
    let Document {
        schema,
        description,
        include,
        disable,
        version: _,
        default,
        expires_after,
        retention,
        undo,
        sandbox,
        require_schema,
        notify,
        notify_end,
        notify_desktop,
        server,
        wrappers,
        rules: _,
        tests,
    } = new;
    // An absent default is ask in the user's policy, and pass in one that only tightens.
    let against = |absent| by_strictness(default.unwrap_or(absent).cmp(&old.default.unwrap_or(absent)));
    let lifetime = |written: Option<Lifetime>| written.unwrap_or(Lifetime::DEFAULT);
    let has_same_wrappers = wrappers.iter().all(|one| old.wrappers.contains(one))
        && old.wrappers.iter().all(|one| wrappers.contains(one));
    // What an absent limit means depends on the database.
    let keeps_less = |one: &Document, other: &Document| {
        [Limits::DEFAULT, Limits::NONE].iter().any(|base| {
            base.under(one.retention.as_ref()).keep_less_than(base.under(other.retention.as_ref()))
        })
    };
    let by_records_kept = match (keeps_less(new, old), keeps_less(old, new)) {
        (true, _) => Direction::Looser,
        (false, true) => Direction::Tighter,
        (false, false) => Direction::Neutral,
    };
    let [old_undo, new_undo] = [&old.undo, undo].map(|spec| UndoSettings::DEFAULT.under(spec.as_ref()));
    let by_files_kept = match (new_undo.keep_less_than(old_undo), old_undo.keep_less_than(new_undo)) {
        (true, _) => Direction::Looser,
        (false, true) => Direction::Tighter,
        (false, false) => Direction::Neutral,
    };
    let opens_no_more = match [&old.sandbox, sandbox].map(|key| key.as_ref().and_then(OrFalse::object)) {
        [Some(old), Some(new)] => {
            new.openings().is_subset(&old.openings()) && old.runs_unasked() >= new.runs_unasked()
        }
        [None, Some(new)] => !new.runs_unasked(),
        [old, None] => old.is_none(),
    };
    let changes = [
        // With one, more runs unasked. Without, what the rules allow is no longer confined.
        setting(
            "sandbox",
            &old.sandbox,
            sandbox,
            if opens_no_more { Direction::Tighter } else { Direction::Looser },
        ),
        setting("default", old.default, *default, against(Fallback::Ask).min(against(Fallback::Pass))),
        // An approval can be spent for as long as its request lives.
        setting(
            "expires_after",
            old.expires_after,
            *expires_after,
            by_strictness(lifetime(old.expires_after).cmp(&lifetime(*expires_after))),
        ),
        setting("retention", &old.retention, retention, by_records_kept),
        setting("undo", &old.undo, undo, by_files_kept),
        setting(
            "require_schema",
            old.require_schema,
            *require_schema,
            by_strictness(require_schema.cmp(&old.require_schema)),
        ),
        // It is a program that gets run, or a person who is no longer told.
        setting("notify", &old.notify, notify, Direction::Looser),
        setting("notify_end", old.notify_end, *notify_end, Direction::Neutral),
        setting("notify_desktop", old.notify_desktop, *notify_desktop, Direction::Neutral),
        setting(
            "server",
            &old.server,
            server,
            if old.server.is_none() { Direction::Tighter } else { Direction::Looser },
        ),
        // They change what every rule sees of a command.
        setting(
            "wrappers",
            &old.wrappers,
            wrappers,
            if has_same_wrappers { Direction::Neutral } else { Direction::Looser },
        ),
        // What these bring and take shows in the rules.
        setting("include", &old.include, include, Direction::Neutral),
        setting("disable", &old.disable, disable, Direction::Neutral),
        setting("description", &old.description, description, Direction::Neutral),
        setting("$schema", &old.schema, schema, Direction::Neutral),
        (old.tests != *tests)
            .then(|| change(Direction::Neutral, "tests", "changed".into(), &old.tests, tests)),
    ];
    changes.into_iter().flatten().collect()
}

/// One of the two policies, taken apart.
struct Side<'d> {
    document: &'d Document,
    clauses: Vec<(Effect, Clause<'d>)>,
}

impl<'d> Side<'d> {
    fn of(document: &'d Document) -> Self {
        let of_rule = |rule: &'d RuleSpec| clauses(rule).into_iter().map(|clause| (rule.effect, clause));
        Self { document, clauses: document.rules.iter().flat_map(of_rule).collect() }
    }

    /// The parts of `rule` that no rule here stands in for: an allow for an allow, else one at least as strict.
    fn lacks(&self, rule: &RuleSpec) -> Vec<String> {
        let stands_in =
            |effect: Effect| effect == rule.effect || (effect, rule.effect) == (Effect::Deny, Effect::Ask);
        let is_here = |clause: &Clause| {
            self.clauses.iter().any(|(effect, wide)| {
                stands_in(*effect)
                    && (*effect == Effect::Deny || asks_no_others(wide.rule, rule))
                    && wide.includes(clause, &self.document.wrappers)
                    && (wide.rule.id == rule.id || !self.may_override(wide.rule))
            })
        };
        clauses(rule).iter().filter(|clause| !is_here(clause)).map(Clause::to_string).collect()
    }

    /// Whether an allow here may cut something out of `rule`, which then stands in for no other.
    fn may_override(&self, rule: &RuleSpec) -> bool {
        let mut names =
            self.document.rules.iter().flat_map(|allow| allow.overrides.as_deref().unwrap_or_default());
        rule.effect == Effect::Ask
            && rule.approvers.is_none()
            && names.any(|name| {
                [name.as_str(), name.split(" in ").next().unwrap_or(name)]
                    .iter()
                    .any(|name| *name == rule.id || Pack::named(name).is_some())
            })
    }
}

/// Whether all who can approve under `rule` can under `other` too.
fn asks_no_others(rule: &RuleSpec, other: &RuleSpec) -> bool {
    other.approvers.as_ref().is_none_or(|theirs| {
        rule.others_only >= other.others_only
            && rule.approvers.as_ref().is_some_and(|own| own.iter().all(|approver| theirs.contains(approver)))
    })
}

fn rule_change(old: Option<&RuleSpec>, new: Option<&RuleSpec>, before: &Side, after: &Side) -> Change {
    let is_edit = old.zip(new).is_some_and(|(old, new)| old.effect == new.effect);
    let lost = old.map(|rule| (rule.effect, after.lacks(rule))).filter(|(_, parts)| !parts.is_empty());
    let gained = new.map(|rule| (rule.effect, before.lacks(rule))).filter(|(_, parts)| !parts.is_empty());
    let lost = lost.map(|(effect, parts)| {
        let direction = if effect == Effect::Allow { Direction::Tighter } else { Direction::Looser };
        let (verb, parts) = (verb(effect), some_of(&parts));
        (
            direction,
            if is_edit { format!("{verb} less of {parts}") } else { format!("no longer {verb} {parts}") },
        )
    });
    let gained = gained.map(|(effect, parts)| {
        let said = format!("{}{} {}", verb(effect), if is_edit { " more of" } else { "" }, some_of(&parts));
        match effect {
            Effect::Ask if before.document.default == Some(Fallback::Deny) => {
                (Direction::Looser, said + ", which the default may have denied")
            }
            Effect::Ask | Effect::Deny => (Direction::Tighter, said),
            Effect::Allow | Effect::Pass => (Direction::Looser, said),
        }
    });
    let [opened_before, opened] = [old, new]
        .map(|rule| rule.and_then(|rule| rule.sandbox.as_ref()).map(OrFalse::openings).unwrap_or_default());
    // The same openings may now go to more commands.
    let is_same_rule = old.zip(new).is_some_and(|(old, new)| {
        RuleSpec { id: old.id.clone(), sandbox: old.sandbox.clone(), ..new.clone() } == *old
    });
    let more =
        Opening::in_words(opened.iter().filter(|opening| !is_same_rule || !opened_before.contains(opening)));
    let less = Opening::in_words(opened_before.difference(&opened));
    let openings =
        [(Direction::Looser, "gives commands", more), (Direction::Tighter, "no longer gives commands", less)];
    let openings = openings
        .into_iter()
        .filter(|(.., what)| !what.is_empty())
        .map(|(direction, verb, what)| (direction, format!("{verb} {what}")));
    let mut effects: Vec<_> = lost.into_iter().chain(gained).chain(openings).collect();
    effects.sort();

    let what = match (old, new) {
        (Some(old), Some(new)) if old.id != new.id => format!("renamed from {}", old.id),
        (Some(old), Some(new)) if old.effect != new.effect => format!("{} to {}", old.effect, new.effect),
        (Some(_), Some(_)) => "changed".to_owned(),
        (None, _) => "added".to_owned(),
        (_, None) => "removed".to_owned(),
    };
    let direction = effects.first().map_or(Direction::Neutral, |(direction, _)| *direction);
    let summary =
        [what].into_iter().chain(effects.into_iter().map(|(_, said)| said)).collect::<Vec<_>>().join("; ");
    Change {
        rule_id: new.or(old).map(|rule| rule.id.clone()),
        ..change(direction, "rules", summary, old, new)
    }
}

fn verb(effect: Effect) -> &'static str {
    match effect {
        Effect::Allow | Effect::Pass => "allows",
        Effect::Ask => "asks about",
        Effect::Deny => "denies",
    }
}
