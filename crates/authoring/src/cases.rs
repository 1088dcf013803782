//! A policy's own `tests`.

use anyhow::Result;
use askgate_analysis::Environment;
use askgate_common::json::JsonError;
use askgate_gate::Files;
use askgate_hosts::claude_code::tools;
use askgate_policy::{Call, Effect, Input, TestCase};
use serde::Serialize;

use super::Draft;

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

/// Judges each test under this policy alone, so that no other layer and no database changes the result.
pub fn run_tests(draft: &Draft, files: &Files, env: &Environment) -> Result<Vec<TestResult>> {
    let layers = files.protect(draft.policy()?);
    let run = |(index, test): (usize, &TestCase)| {
        let call = call_of(draft, index, env)?;
        let decision = layers.judge(&call).decision;
        let JsonError { file, line, .. } = draft.outline.fault(&format!("/tests/{index}"), String::new());
        Ok(TestResult {
            file,
            line,
            tool: call.tool.name,
            input: call.input,
            expect: test.expect,
            effect: decision.effect,
            rule_id: decision.rule_id,
            reason_code: decision.reason_code,
            passed: decision.effect == test.expect,
        })
    };
    draft.document.tests.iter().enumerate().map(run).collect()
}

/// The call of the test at `index`.
pub(super) fn call_of(draft: &Draft, index: usize, env: &Environment) -> Result<Call, JsonError> {
    match &draft.document.tests[index] {
        TestCase { command: Some(command), tool: None, input: None, .. } => {
            Ok(tools::shell_call(command, env.clone()))
        }
        TestCase { command: None, tool: Some(tool), input, .. } => Ok(Call {
            tool: tools::named(&super::native::tool_name(tool)),
            input: input.clone().unwrap_or_default(),
            env: env.clone(),
        }),
        _ => {
            let cure = "a test has either \"command\", or \"tool\" and its \"input\"";
            Err(draft.outline.fault(&format!("/tests/{index}"), cure.into()))
        }
    }
}
