//! Choosing and printing the kinds of a call, for `approve` and `allow`.

use anyhow::Result;
use askgate_authoring::{Breadth, inline};
use askgate_review::{Offer, Reach};
use serde_json::{Value, json};

use super::output::{self, cell};

pub(super) fn breadth(is_narrower: bool, is_wider: bool) -> Breadth {
    match (is_narrower, is_wider) {
        (true, _) => Breadth::Narrow,
        (_, true) => Breadth::Wide,
        _ => Breadth::Usual,
    }
}

/// What a call's kinds would allow at each breadth.
pub(super) struct Choices<R> {
    chosen: Breadth,
    offers: [(Breadth, Result<Offer<R>>); 3],
}

impl<R> Choices<R> {
    pub fn new(chosen: Breadth, offer: impl Fn(Breadth) -> Result<Offer<R>>) -> Self {
        Self {
            chosen,
            offers: [Breadth::Narrow, Breadth::Usual, Breadth::Wide].map(|breadth| (breadth, offer(breadth))),
        }
    }

    /// A record for each breadth that has an offer.
    pub fn records(&self) -> impl Iterator<Item = Value> {
        self.offers.iter().filter_map(|(breadth, offer)| {
            let offer = offer.as_ref().ok()?;
            let rules: Vec<_> = offer.kinds.iter().map(|kind| &kind.rule).collect();
            Some(json!({ "breadth": breadth, "chosen": *breadth == self.chosen, "allows": offer.words(), "rules": rules }))
        })
    }

    fn print(&self) -> Result<()> {
        let rows = self.offers.iter().flat_map(|(breadth, offer)| {
            let flag = if *breadth == Breadth::Usual { "(no flag)".into() } else { format!("--{breadth}") };
            let label = format!("{} {flag}", if *breadth == self.chosen { '>' } else { ' ' });
            let lines = offer.as_ref().map_or_else(|why| vec![format!("nothing: {why:#}")], Offer::words);
            let labels = [label].into_iter().chain(std::iter::repeat(String::new()));
            labels.zip(lines).map(|(label, line)| vec![cell(label), cell(line)])
        });
        output::table(&[], rows)
    }

    /// Prints the choices, and the rules that the `chosen` offer would write.
    pub fn preview(&self, chosen: &Offer<R>) -> Result<()> {
        output::line(format!("This would allow, {}:", chosen.extent()))?;
        self.print()?;
        let mut written = chosen.kinds.iter().filter(|_| !matches!(chosen.reach, Reach::Grant(_)));
        written.try_for_each(|kind| output::line(format!("It would add: {}", inline(&json!(kind.rule)))))
    }
}

/// What to say once `offer` is applied. `done` is the approver's own account, and `asked` the reach that was asked for.
pub(super) fn account<R>(offer: &Offer<R>, done: String, asked: Reach) -> Vec<String> {
    let moved =
        "A project's policy cannot lift the rule that asks, so yours gets the new rule, for this project.";
    let mut lines = Vec::from_iter((offer.reach != asked).then(|| moved.to_owned()));
    lines.push(done);
    for (words, kind) in offer.words().iter().zip(&offer.kinds) {
        lines.push(format!("  {words}"));
        if !matches!(offer.reach, Reach::Grant(_)) {
            lines.push(format!("    {}", inline(&json!(kind.rule))));
        }
    }
    lines
}
