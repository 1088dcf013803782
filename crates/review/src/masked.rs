//! A request's input as it may leave the machine: laid out for a person, with its credentials masked.

use askgate_common::patch::Patch;
use askgate_gate::{Request, gist, mask};
use askgate_hosts::restore;
use askgate_policy::ToolKind;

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
                is_whole: mask::secrets_in(input).into_iter().all(mask::is_one_word),
            };
        }
        // The texts are compared first and masked after, or a changed credential would be drawn as no change.
        let mut blocks = layout::blocks(request, input);
        let secrets: Vec<String> = blocks.iter_mut().flat_map(|block| mask_body(&mut block.body)).collect();
        let is_whole = secrets.iter().all(|secret| mask::is_one_word(secret));
        Self { blocks, is_masked: !secrets.is_empty(), is_whole }
    }
}

/// The call in one line, with its credentials masked.
pub fn summary(request: &Request) -> String {
    let gist = gist(&request.record.tool_name, &mask::all_but_contents(&request.record.input));
    gist.split('\n').map(str::trim).collect::<Vec<_>>().join(" ↵ ")
}

fn changes_files(request: &Request) -> bool {
    Patch::of_call(&request.record.tool_name, &request.record.input).is_some()
        || restore(request.call()).tool.built_in.is_some_and(|tool| tool.kind == ToolKind::Edit)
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
