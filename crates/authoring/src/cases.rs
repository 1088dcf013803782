//! A policy's own `tests`.

use anyhow::Result;
use askgate_analysis::Environment;
use askgate_common::json::{JsonError, Outline};
use askgate_gate::Files;
use askgate_hosts::tools;
use askgate_policy::{
    Call, Content, Decision, Document, Effect, Input, Layers, Part, Policy, STARTERS, Source, TestCase,
};
use serde::Serialize;

#[derive(Debug, Serialize)]
pub struct TestResult {
    pub file: String,
    pub line: usize,
    pub tool: String,
    pub input: Input,
    pub expect: Effect,
    pub effect: Effect,
    pub rule_id: Option<String>,
    pub reason_code: Option<String>,
    pub passed: bool,
}

/// Judges the tests of a policy and of all that it includes. `layers` are what a file's tests are judged under.
///
/// A pack's tests are about the pack, so they are judged under the starter that brings it, whatever the file excepts.
pub fn run_tests(
    policy: &Policy,
    layers: &Layers,
    files: &Files,
    env: &Environment,
) -> Result<Vec<TestResult>> {
    let starter = |(name, text): (&str, &str)| {
        Policy::parse(&Source { name: name.into(), text: text.into() })
            .and_then(|policy| files.protect(policy))
    };
    let starters: Vec<Layers> = STARTERS.into_iter().rev().map(starter).collect::<Result<_>>()?;
    let env = Environment { assumes_loss: true, ..env.clone() };
    let mut results = Vec::new();
    for (place, part) in policy.parts.iter().enumerate() {
        let is_it = |other: &Part| other.content.name() == part.content.name();
        if policy.parts[..place].iter().any(is_it) {
            continue;
        }
        let bringing = starters.iter().find(|starter| {
            matches!(part.content, Content::Pack(_)) && starter.user().parts.iter().any(is_it)
        });
        // No project's files have a say in a pack's tests.
        let (layers, env) = bringing.map_or((layers, env.clone()), |starter| (starter, Environment::empty()));
        let source = part.content.source();
        let (document, outline) = (Document::parse(&source)?, Outline::of(&source.name, &source.text)?);
        for (index, test) in document.tests.iter().enumerate() {
            let call = call_of(&document, &outline, index, &env)?;
            let Decision { effect, rule_id, reason_code, .. } = layers.ruling(&call).decision;
            let JsonError { file, line, .. } = outline.fault(&format!("/tests/{index}"), String::new());
            let (tool, input, expect) = (call.tool.name, call.input, test.expect);
            results.push(TestResult {
                file,
                line,
                tool,
                input,
                expect,
                effect,
                rule_id,
                reason_code,
                passed: effect == expect,
            });
        }
    }
    Ok(results)
}

/// The call of the test at `index`.
pub(super) fn call_of(
    document: &Document,
    outline: &Outline,
    index: usize,
    env: &Environment,
) -> Result<Call, JsonError> {
    match &document.tests[index] {
        TestCase { command: Some(command), tool: None, input: None, .. } => {
            Ok(tools::shell_call(command, env.clone()))
        }
        TestCase { command: None, tool: Some(tool), input, .. } => Ok(Call::new(
            tools::named(&super::native::tool_name(tool)),
            input.clone().unwrap_or_default(),
            env.clone(),
        )),
        _ => {
            let cure = "a test has either \"command\", or \"tool\" and its \"input\"";
            Err(outline.fault(&format!("/tests/{index}"), cure.into()))
        }
    }
}
