//! A request's input as it may leave the machine: laid out for a person, with its credentials masked.

use askgate_common::patch::{Mark, Patch};
use askgate_gate::{Request, gist, mask};
use askgate_hosts::restore;
use askgate_policy::{Input, ToolKind};

use crate::layout::{self, Block, Body};

#[derive(Debug)]
pub struct MaskedInput {
    pub blocks: Vec<Block>,
    /// Whether any credential was replaced by `***`.
    pub is_masked: bool,
    /// Whether each mask hides only one inert word. If not, nobody can approve the call from these blocks.
    pub is_whole: bool,
}

impl MaskedInput {
    pub fn of(request: &Request) -> Self {
        let input = &request.record.input;
        if !changes_files(request) {
            let masked = mask::all_but_contents(input);
            return Self {
                blocks: layout::blocks(request, &masked),
                is_masked: masked != *input,
                is_whole: mask::secrets_in(input).into_iter().all(mask::is_one_word)
                    && !uses_masked_variable(&masked),
            };
        }
        // The texts are compared first and masked after, or a changed credential would be drawn as no change.
        let mut blocks = layout::blocks(request, input);
        if request.reason_code.as_deref() == Some("may_be_secret") {
            blocks.iter_mut().for_each(|block| mask_values(&mut block.body));
            return Self { blocks, is_masked: true, is_whole: false };
        }
        let is_whole =
            blocks.iter().flat_map(|block| new_secrets(&block.body)).all(|secret| mask::is_one_word(&secret));
        let secrets = blocks.iter_mut().flat_map(|block| mask_body(&mut block.body)).count();
        Self { blocks, is_masked: secrets > 0, is_whole }
    }
}

/// The call in one line, with its credentials masked.
pub fn summary(request: &Request) -> String {
    let gist = gist(&request.record.tool_name, &mask::all_but_contents(&request.record.input));
    gist.split('\n').map(str::trim).collect::<Vec<_>>().join(" ↵ ")
}

/// As in `TOKEN=***; git push https://$TOKEN/shop.git`, where the mask hides a host.
fn uses_masked_variable(masked: &Input) -> bool {
    let command = masked.get("command").and_then(|command| command.as_str()).unwrap_or_default();
    let before_masks = command
        .rmatch_indices(mask::MASK)
        .filter_map(|(at, _)| command[..at].trim_end_matches(['"', '\'']).strip_suffix('='));
    let mut names =
        before_masks.filter_map(|start| start.rsplit(|c: char| !c.is_alphanumeric() && c != '_').next());
    names.any(|name| command.contains(&format!("${name}")) || command.contains(&format!("${{{name}")))
}

/// In a file of secrets, no name tells which values are harmless.
fn mask_values(body: &mut Body) {
    let (Body::Change(lines) | Body::File(lines)) = body else { return drop(mask_body(body)) };
    for (_, line) in lines.iter_mut().filter(|(_, line)| !line.trim().is_empty()) {
        // A line of base 64 can end in `=`.
        let name = line
            .split_once('=')
            .filter(|(_, value)| !value.trim_matches('=').is_empty())
            .map(|(name, _)| name);
        let name = name.filter(|name| name.chars().all(|c| c.is_alphanumeric() || "_ ".contains(c)));
        *line = name.map_or(mask::MASK.into(), |name| format!("{name}={}", mask::MASK));
    }
}

fn changes_files(request: &Request) -> bool {
    Patch::of_call(&request.record.tool_name, &request.record.input).is_some()
        || restore(request.call()).tool.built_in.is_some_and(|tool| tool.kind == ToolKind::Edit)
}

/// The secrets in what the call would write. A mask on a line that the file has already hides nothing of that.
fn new_secrets(body: &Body) -> Vec<String> {
    match body {
        Body::Text(text) | Body::Command(text) => mask::secrets(text).map(str::to_owned).collect(),
        Body::Change(lines) | Body::File(lines) => {
            let added = lines.iter().filter(|(mark, _)| *mark == Mark::Added);
            mask::lines(&mut added.map(|(_, line)| line.clone()).collect::<Vec<_>>())
        }
        Body::Heading => Vec::new(),
    }
}

/// Returns the secrets that `body` held.
fn mask_body(body: &mut Body) -> Vec<String> {
    match body {
        Body::Text(text) | Body::Command(text) => {
            let secrets = mask::secrets(text).map(str::to_owned).collect();
            *text = mask::credentials(text);
            secrets
        }
        Body::Change(lines) | Body::File(lines) => mask::lines(lines.iter_mut().map(|(_, line)| line)),
        Body::Heading => Vec::new(),
    }
}
