//! A policy's own `tests`.

use anyhow::Result;
use serde::Serialize;

use super::Draft;
use crate::actions::Scene;
use crate::call::{Call, Input, Tool, shell_input};
use crate::files::Files;
use crate::json::Fault;
use crate::policy::{Effect, Layers, TestCase};

#[derive(Debug, Serialize)]
pub(crate) struct Trial {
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
pub(crate) fn run_tests(draft: &Draft, files: &Files, scene: &Scene) -> Result<Vec<Trial>> {
    let layers = Layers::alone(draft.policy()?, files);
    let run = |(index, test): (usize, &TestCase)| {
        let (tool, input) = call_of(draft, index)?;
        let call = Call::hypothetical(tool, input, scene.clone());
        let decision = layers.judge(&call).decision;
        let Fault { file, line, .. } = draft.outline.fault(&format!("/tests/{index}"), String::new());
        Ok(Trial {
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

/// The tool and input of the test at `index`.
pub(super) fn call_of(draft: &Draft, index: usize) -> Result<(Tool, Input), Fault> {
    match &draft.document.tests[index] {
        TestCase { command: Some(command), tool: None, input: None, .. } => {
            Ok((Tool::named("Bash"), shell_input(command)))
        }
        TestCase { command: None, tool: Some(tool), input, .. } => {
            Ok((Tool::named(&super::native::tool_name(tool)), input.clone().unwrap_or_default()))
        }
        _ => {
            let cure = "a test has either \"command\", or \"tool\" and its \"input\"";
            Err(draft.outline.fault(&format!("/tests/{index}"), cure.into()))
        }
    }
}
