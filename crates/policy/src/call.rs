//! A tool call, in the one form that every host is translated to.

use askgate_analysis::{Action, Actions, Environment, Operation};
use serde_json::{Map, Value};

use crate::Rule;
use crate::decide::Active;

/// A tool's arguments, exactly as the model wrote them.
pub type Input = Map<String, Value>;

#[derive(Clone, Debug)]
pub struct Call {
    pub tool: Tool,
    pub input: Input,
    pub env: Environment,
}

#[derive(Clone, Debug)]
pub struct Tool {
    /// As the host gave it.
    pub name: String,
    pub built_in: Option<&'static BuiltIn>,
    /// An MCP or custom tool: its input was checked by nobody, and what it does is not known.
    pub external: bool,
}

/// A row in a host's table of tools.
#[derive(Debug)]
pub struct BuiltIn {
    /// What rules call it.
    pub name: &'static str,
    pub kind: ToolKind,
    /// The input field that holds the path it works on.
    pub path_field: Option<&'static str>,
    /// The input field by which a call asks to run outside its host's sandbox.
    pub unconfined_field: Option<&'static str>,
    pub operations: fn(&Input) -> Vec<Operation<'_>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ToolKind {
    Shell,
    Read,
    Edit,
    /// Starts a subagent.
    Agent,
    /// Is itself a question to the user. Allowing it would skip the question.
    Dialog,
    Other,
}

impl Tool {
    pub fn external(name: &str) -> Self {
        Self { name: name.to_owned(), built_in: None, external: true }
    }

    pub fn is(&self, kind: ToolKind) -> bool {
        self.built_in.is_some_and(|tool| tool.kind == kind)
    }

    pub fn path_field(&self) -> Option<&'static str> {
        self.built_in?.path_field
    }

    pub fn operations<'i>(&self, input: &'i Input) -> Vec<Operation<'i>> {
        self.built_in.map_or_else(Vec::new, |tool| (tool.operations)(input))
    }
}

impl Call {
    pub fn leaves_sandbox(&self) -> bool {
        let field = self.tool.built_in.and_then(|tool| self.input.get(tool.unconfined_field?));
        field.is_some_and(|value| !matches!(value, Value::Null | Value::Bool(false)))
    }

    /// `wrappers` are the policy's additions to the program table.
    pub fn actions(&self, wrappers: &[String]) -> Actions {
        askgate_analysis::analyze(&self.tool.operations(&self.input), &self.env, wrappers)
    }

    /// Adds to the actions what these rules will want to know of the disk.
    pub(crate) fn look_up(&self, actions: &mut Actions, rules: &[Active]) {
        let asking: Vec<&Rule> =
            rules.iter().map(|active| active.rule).filter(|rule| rule.asks_git()).collect();
        for step in 0..actions.steps.len() {
            for test in asking
                .iter()
                .filter_map(|rule| rule.file_test(actions, step, &self.env.folders))
                .collect::<Vec<_>>()
            {
                let Action::File(file) = &mut actions.steps[step].action else { break };
                test.ignored.inspect(|_| file.look_up_ignored(&self.env));
                test.checkout.inspect(|_| file.look_up_checkout(&self.env));
            }
        }
    }
}
