//! The kinds that open the sandbox for a call whose first line asks for that.

use askgate_analysis::Actions;
use askgate_policy::{Call, Kind, Layers, Opening, Openings, OrFalse, Placement};

use super::{Breadth, Held, Obstacle, allow};

/// A host, a port or a folder stays open for every later call, so its kind names no command. The secrets and leaving
/// are for one call, so their kinds name its programs.
pub(super) fn kinds(
    layers: &Layers,
    call: &Call,
    actions: &Actions,
    breadth: Breadth,
) -> Result<Vec<Kind>, Obstacle> {
    let requested = Layers::requested_openings(call).unwrap_or_default();
    if requested.is_empty() || layers.sandbox().is_none() {
        return Ok(Vec::new());
    }
    let (mut lasting, for_call): (Openings, Openings) = requested.into_iter().partition(Opening::lasts);
    match layers.confined_ruling(call, actions.clone(), &[]).placement() {
        Some(Placement::Inside { openings, .. }) => lasting.retain(|opening| openings.contains(opening)),
        _ => lasting.clear(),
    }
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
