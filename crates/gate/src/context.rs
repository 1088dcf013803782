//! What a person needs to know of a held call. It is stored with the request, so that showing it takes no judging.

use std::collections::BTreeSet;

use askgate_analysis::{Actions, Environment, Nested, Repository, Step};
use askgate_common::patch::{Patch, PatchedFile};
use askgate_common::text::shortened;
use askgate_policy::{Call, Effect, Input, Layers, Match, Pin, Quorum};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{HostCall, mask};

/// A long script has thousands of actions. Past this many, only those that are not allowed are kept.
const MOST_FINDINGS: usize = 100;
const LONGEST_ACTION: usize = 1000;
const LONGEST_TITLE: usize = 100;
/// A shorter one would be found in ordinary words.
const SHORTEST_SECRET: usize = 5;
const MOST_SECRETS: usize = 100;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Context {
    /// As [`askgate_analysis::Environment::repository`] names it.
    pub repository: String,
    pub branch: Option<String>,
    /// The session's title or first prompt, masked.
    pub title: Option<String>,
    /// The branch on which each push would land, where that is sure.
    pub pushes: Vec<Option<String>>,
    pub findings: Vec<FindingRecord>,
    #[serde(skip_serializing_if = "Quorum::is_empty")]
    pub quorum: Quorum,
    /// With a quorum: the scripts as its approvers are shown them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub pins: Vec<Pin>,
    /// The credentials in the input and its scripts. A variable can carry one to where no name gives it away.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    secrets: Vec<String>,
}

/// What the rules say of one action.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FindingRecord {
    pub action: String,
    /// How many scripts and remote commands lead to it.
    pub depth: usize,
    pub rule: Option<(Effect, String, Match)>,
    pub origin: Option<String>,
}

impl Context {
    pub(crate) fn of(
        HostCall { call, options, .. }: &HostCall,
        layers: &Layers,
        actions: &Actions,
        quorum: Quorum,
    ) -> Self {
        let (env, mut findings) = (&call.env, FindingRecord::all(layers, call, actions));
        if findings.len() > MOST_FINDINGS {
            findings.retain(|found| !matches!(found.rule, Some((Effect::Allow, ..))));
            findings.truncate(MOST_FINDINGS);
        }
        findings
            .iter_mut()
            .for_each(|found| found.action = shortened(&found.action, LONGEST_ACTION).into_owned());
        let title = options.transcript.as_ref().and_then(|transcript| (transcript.title)(&transcript.file));
        let runs = actions.runs();
        let scripts =
            runs.clone().filter_map(|run| run.script.as_ref()?.file.as_ref()).collect::<BTreeSet<_>>();
        let scripts: Vec<String> = scripts.into_iter().filter_map(|file| env.fs.read(file)).collect();
        let secrets = mask::secrets_in(&call.input)
            .into_iter()
            .chain(scripts.iter().flat_map(|text| mask::secrets(text)));
        let secrets: BTreeSet<&str> = secrets.filter(|secret| secret.len() >= SHORTEST_SECRET).collect();
        Self {
            pins: if quorum.is_empty() { Vec::new() } else { pins(actions, env) },
            // A longer one before any that it starts with.
            secrets: secrets.into_iter().rev().take(MOST_SECRETS).map(str::to_owned).collect(),
            repository: env.repository(),
            branch: Repository::around(env.cwd(), env).and_then(|repository| repository.branch()),
            title: title.map(|title| {
                let masked = mask::credentials(&title);
                shortened(&masked.split_whitespace().collect::<Vec<_>>().join(" "), LONGEST_TITLE)
                    .into_owned()
            }),
            pushes: runs.flat_map(|run| run.branches.clone()).collect(),
            findings,
            quorum,
        }
    }

    /// A text that was made from the call, such as an action, without the call's credentials.
    pub fn masked(&self, text: &str) -> String {
        mask::credentials(
            &self.secrets.iter().fold(text.to_owned(), |text, secret| text.replace(secret, mask::MASK)),
        )
    }
}

/// The files that decide what the line's programs do, where that is known.
pub(crate) fn pins(actions: &Actions, env: &Environment) -> Vec<Pin> {
    let outermost = (0..actions.steps.len())
        .filter(|step| matches!(actions.steps[*step], Step { parent: None, nested: None, .. }));
    outermost.filter_map(|step| Pin::all(actions, step, env)).flatten().collect()
}

impl FindingRecord {
    /// For the actions of a call that bear on its outcome.
    pub fn all(layers: &Layers, call: &Call, actions: &Actions) -> Vec<Self> {
        let findings = layers.findings(call, actions).into_iter().zip(&actions.steps);
        let bearing = findings.filter(|(found, step)| {
            let needs_allow =
                found.action.needs_allow() && !matches!(step.nested, Some(Nested::Elsewhere(_)));
            needs_allow || !matches!(found.rule, None | Some((Effect::Allow, ..)))
        });
        bearing
            .map(|(found, step)| Self {
                action: found.action.to_string(),
                depth: std::iter::successors(step.nested, |nested| actions.steps[nested.runner()].nested)
                    .count(),
                rule: found.rule,
                origin: found.origin,
            })
            .collect()
    }
}

/// The part of an input that says most about it. Hidden characters are still in it.
pub fn gist(tool: &str, input: &Input) -> String {
    const TELLING: [&str; 8] =
        ["command", "file_path", "notebook_path", "url", "pattern", "query", "path", "dir_path"];
    const LONGEST: usize = 120;
    if let Some(patch) = Patch::of_call(tool, input) {
        let files: Vec<String> = patch.files.iter().map(PatchedFile::in_words).collect();
        return shortened(&files.join(", "), LONGEST).into_owned();
    }
    // What matters in an MCP call's input is anyone's guess, so none of it is left out.
    let telling =
        TELLING.iter().find_map(|field| input.get(*field)?.as_str()).filter(|_| !tool.starts_with("mcp__"));
    telling.map_or_else(
        || shortened(&Value::Object(input.clone()).to_string(), LONGEST).into_owned(),
        |text| shortened(text, LONGEST).into_owned(),
    )
}
