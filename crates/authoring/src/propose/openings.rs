//! The kinds that open the sandbox for a call.

use askgate_analysis::{Actions, Run};
use askgate_policy::{Call, Kind, Layers, Opening, Openings, OrFalse, Placement, Ruling};

use super::{Breadth, Held, Obstacle, allow};

/// For what the call's first line asks for.
pub(super) fn requested(
    layers: &Layers,
    call: &Call,
    actions: &Actions,
    breadth: Breadth,
) -> Result<Vec<Kind>, Obstacle> {
    let mut wanted = Layers::requested_openings(call).unwrap_or_default();
    if wanted.is_empty() || layers.sandbox().is_none() {
        return Ok(Vec::new());
    }
    match layers.confined_ruling(call, actions.clone(), &[]).placement() {
        Some(Placement::Inside { openings, .. }) => wanted.retain(|it| !it.lasts() || openings.contains(it)),
        _ => wanted.retain(|it| !it.lasts()),
    }
    kinds(call, actions, wanted, breadth)
}

/// For what the text of a call shows that it needs, if only that still holds it.
pub(super) fn shown(call: &Call, ruling: &Ruling, breadth: Breadth) -> Result<Vec<Kind>, Obstacle> {
    let actions = &ruling.actions;
    let name = |step: usize| actions.run(step).map(Run::name);
    let wanted = match ruling.placement().filter(|_| ruling.decision.rule_id.is_none()) {
        Some(Placement::Inside { openings, .. }) => {
            openings.iter().filter(|it| it.lasts()).cloned().collect()
        }
        // A program that could run confined must not be let out for good because it once stood beside one that cannot.
        Some(Placement::Outside { program: Some(program), .. })
            if Layers::programs_needing_a_rule(actions).all(|step| name(step) == name(*program)) =>
        {
            [Opening::Outside].into()
        }
        _ => Openings::new(),
    };
    kinds(call, actions, wanted, breadth)
}

/// A host, a port or a folder stays open for every later call, so its kind names no command. The secrets and leaving
/// are for one call, so their kinds name its programs.
fn kinds(call: &Call, actions: &Actions, wanted: Openings, breadth: Breadth) -> Result<Vec<Kind>, Obstacle> {
    let (lasting, for_call): (Openings, Openings) = wanted.into_iter().partition(Opening::lasts);
    let mut kinds = Vec::from_iter((!lasting.is_empty()).then(|| {
        let words = Opening::in_words(&lasting);
        allow(&words.replace("the ", ""), format!("{words} in the sandbox"), |rule| {
            rule.sandbox = Some(OrFalse::of(&lasting))
        })
    }));
    if for_call.is_empty() {
        return Ok(kinds);
    }

    let each_time = || {
        Obstacle::Other(format!(
            "such a call is approved each time to run with {}",
            Opening::in_words(&for_call)
        ))
    };
    let held = Held { call, actions, objections: &[] };
    let mut programs = Layers::programs_needing_a_rule(actions).peekable();
    programs.peek().ok_or_else(each_time)?;
    for step in programs {
        let mut kind = held.kind(Some(step), breadth.narrower()).ok_or_else(each_time)?;
        kind.words += &format!(", with {}", Opening::in_words(&for_call));
        kind.rule.sandbox = Some(OrFalse::of(&for_call));
        kinds.extend((!kinds.contains(&kind)).then_some(kind));
    }
    Ok(kinds)
}
