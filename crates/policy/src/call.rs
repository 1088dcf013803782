//! A tool call, in the one form that every host is translated to.

use std::cell::RefCell;
use std::collections::BTreeMap;

use askgate_analysis::{Action, Actions, Environment, FilePath, Folders, Operation};
use serde_json::{Map, Value};

use crate::Rule;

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
    /// `wrappers` are the policy's additions to the program table.
    pub fn actions(&self, wrappers: &[String]) -> Actions {
        askgate_analysis::analyze(&self.tool.operations(&self.input), &self.env, wrappers)
    }

    /// Adds to the actions what these rules will want to know of the disk.
    pub(crate) fn look_up<'r>(&self, actions: &mut Actions, rules: impl Iterator<Item = &'r Rule> + Clone) {
        for step in 0..actions.steps.len() {
            let is_file = matches!(actions.steps[step].action, Action::File(_));
            if is_file
                && rules.clone().any(|rule| rule.asks_git(actions, step, &self.env.folders))
                && let Action::File(file) = &mut actions.steps[step].action
            {
                file.look_up_ignored(&self.env);
            }
        }
    }
}

/// All that rules may know of a call. It has no way to the disk, which keeps deciding pure.
pub(crate) struct Facts<'c> {
    pub tool: &'c Tool,
    pub input: &'c Input,
    pub folders: &'c Folders,
    pub actions: &'c Actions,
    /// The tool's path field, resolved.
    pub path: Option<FilePath>,
    /// Answers that take long to find, by who asked and about which step.
    answers: RefCell<BTreeMap<(usize, usize), bool>>,
}

impl<'c> Facts<'c> {
    pub fn of(Call { tool, input, env }: &'c Call, actions: &'c Actions) -> Self {
        let written = tool.path_field().and_then(|field| input.get(field)?.as_str());
        let path = written.filter(|path| path.len() <= askgate_analysis::LONGEST_PATH);
        Self {
            tool,
            input,
            folders: &env.folders,
            actions,
            path: path.map(|path| env.resolve(&env.absolute(path))),
            answers: RefCell::default(),
        }
    }

    pub fn remembered<T>(&self, asker: &T, step: usize, find: impl FnOnce() -> bool) -> bool {
        let key = (std::ptr::from_ref(asker).addr(), step);
        let known = self.answers.borrow().get(&key).copied();
        let answer = known.unwrap_or_else(find);
        self.answers.borrow_mut().insert(key, answer);
        answer
    }
}
