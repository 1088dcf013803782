//! Turns a copy of a released starter into an `include`, and keeps what its owner changed.

use askgate_policy::{Document, Effect, OneOrMore, Pack, RuleSpec};

/// `guard` was the same without its allows.
const RELEASED: &str = include_str!("../released/standard-0.1.0.json");

/// `None` if the policy is no such copy.
pub fn upgrade(old: &Document) -> Option<Document> {
    let mut starter: Document = serde_json::from_str(RELEASED).ok()?;
    let own = |rule: &RuleSpec| old.rules.iter().find(|own| own.id == rule.id);
    let has_most_of = |allows: bool| {
        let (kept, lost): (Vec<_>, Vec<_>) = starter
            .rules
            .iter()
            .filter(|rule| (rule.effect == Effect::Allow) == allows)
            .partition(|rule| own(rule).is_some());
        kept.len() > lost.len()
    };
    let (is_standard, is_guard) = (has_most_of(true), has_most_of(false));
    if !is_standard && !is_guard || old.include.iter().any(|name| Pack::named(name).is_some()) {
        return None;
    }
    starter.rules.retain(|rule| is_standard || rule.effect != Effect::Allow);

    let mut new = old.clone();
    new.include.insert(0, if is_standard { "standard" } else { "guard" }.into());
    new.tests.retain(|test| !starter.tests.contains(test));
    for rule in &starter.rules {
        let place = new.rules.iter().position(|own| own.id == rule.id);
        match place.map(|place| (place, additions(&new.rules[place], rule))) {
            Some((place, _)) if new.rules[place] == *rule => drop(new.rules.remove(place)),
            Some((place, Some(added))) => new.rules[place] = added,
            // It was removed, or changed in a way that takes the pack's place.
            _ => new.disable.push(rule.id.clone()),
        }
    }
    // The released rule covered env files too.
    if new.disable.iter().any(|id| id == "deny-secrets") {
        new.disable.extend(["deny-env-files", "ask-env-files"].map(str::to_owned));
    }
    Some(new)
}

/// A rule for what `own` has beyond `released`, if it differs only by more items in one list.
fn additions(own: &RuleSpec, released: &RuleSpec) -> Option<RuleSpec> {
    type List = fn(&mut RuleSpec) -> &mut Option<OneOrMore>;
    let lists: [List; 5] = [
        |rule| &mut rule.command,
        |rule| &mut rule.path,
        |rule| &mut rule.tool,
        |rule| &mut rule.host,
        |rule| &mut rule.env,
    ];
    lists.into_iter().find_map(|list| {
        let (mut rest, mut before) = (own.clone(), released.clone());
        let (items, old_items) = (list(&mut rest).take()?, list(&mut before).take()?);
        let added = OneOrMore::of(items.iter().filter(|item| !old_items.contains(item)).cloned())?;
        // An exception bears on the items before it, so a list with a new one stays whole.
        let has_only_more = rest == before
            && items.iter().filter(|item| old_items.contains(item)).eq(old_items.iter())
            && !added.iter().any(|item| item.starts_with('!'));
        *list(&mut rest) = Some(added);
        has_only_more.then(|| RuleSpec { id: format!("{}-own", own.id), ..rest })
    })
}
