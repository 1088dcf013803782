//! A tool call, in the one form that every host is translated to.

use askgate_analysis::{Action, Actions, Environment, Operation};
use askgate_common::glob;
use serde_json::{Map, Value};

use crate::Rule;
use crate::decide::{Active, MatchMode};

/// A tool's arguments, exactly as the model wrote them.
pub type Input = Map<String, Value>;

#[derive(Clone, Debug)]
pub struct Call {
    pub tool: Tool,
    pub input: Input,
    pub env: Environment,
    /// Set if its host has tools of its own, which rules do not know.
    pub translation: Option<Translation>,
}

/// A call in the terms that rules are written in.
#[derive(Clone, Debug)]
pub struct Translation {
    /// All that it amounts to or may: a patch is one use for each file, and a path that the host may rewrite one
    /// for each reading. A deny or an ask needs to match one use, and an allow all.
    first: (Tool, Input),
    rest: Vec<(Tool, Input)>,
    /// An allow would let it out of its host's sandbox.
    pub leaves_sandbox: bool,
}

impl Translation {
    /// `None` if there is no use.
    pub fn of(uses: impl IntoIterator<Item = (Tool, Input)>) -> Option<Self> {
        let mut uses = uses.into_iter();
        Some(Self { first: uses.next()?, rest: uses.collect(), leaves_sandbox: false })
    }
}

#[derive(Clone, Debug)]
pub struct Tool {
    /// As the host gave it. An MCP tool's is always `mcp__SERVER__TOOL`.
    pub name: String,
    pub spelling: Spelling,
    pub built_in: Option<&'static BuiltIn>,
    /// An MCP or custom tool: its input was checked by nobody, and what it does is not known.
    pub external: bool,
    /// Its server's annotations say that it changes nothing. Only [`crate::judge`] is told so.
    pub is_marked_read_only: bool,
}

/// What a host has lost of the name of an MCP tool.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Spelling {
    Exact,
    /// It writes `_` for `-`.
    Underscored,
    /// It does not say where the server's name ends, so the tool may be one of these instead.
    Ambiguous(Vec<String>),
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
    pub fn new(name: &str, built_in: Option<&'static BuiltIn>) -> Self {
        Self {
            name: name.to_owned(),
            spelling: Spelling::Exact,
            built_in,
            external: false,
            is_marked_read_only: false,
        }
    }

    pub fn external(name: &str) -> Self {
        Self { external: true, ..Self::new(name, None) }
    }

    /// What rules call it.
    pub fn rule_name(&self) -> &str {
        self.built_in.map_or(&self.name, |own| own.name)
    }

    /// Whether its host would call a tool of this name just as it has called this one.
    pub fn may_be(&self, name: &str) -> bool {
        match &self.spelling {
            _ if name == self.name => true,
            Spelling::Exact => false,
            Spelling::Underscored => name.replace('-', "_") == self.name,
            Spelling::Ambiguous(others) => others.iter().any(|other| other == name),
        }
    }

    /// A built-in tool answers to its name in any letter case, and under the name that its host gives it.
    pub(crate) fn is_named(&self, pattern: &str, mode: MatchMode) -> bool {
        let matches = |name: &str| glob::matches_text(pattern, name);
        matches(&self.name)
            || self.built_in.is_some_and(|own| own.name.eq_ignore_ascii_case(pattern) || matches(own.name))
            || match &self.spelling {
                Spelling::Exact => false,
                Spelling::Underscored => glob::matches_text(&underscored(pattern), &self.name),
                // `mcp__my__*` must not allow the tools of the server `my-hub`.
                Spelling::Ambiguous(others) => {
                    let names_tools = pattern.rsplit("__").next().is_some_and(|tools| !tools.contains('*'));
                    (mode == MatchMode::Broad || names_tools) && others.iter().any(|other| matches(other))
                }
            }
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

/// The glob with `_` for each `-`, but for those in a class.
fn underscored(pattern: &str) -> String {
    let outside = |part: &str| {
        let (plain, class) = part.split_at(part.find('[').unwrap_or(part.len()));
        plain.replace('-', "_") + class
    };
    pattern.split_inclusive(']').map(outside).collect()
}

impl Call {
    pub fn new(tool: Tool, input: Input, env: Environment) -> Self {
        Self { tool, input, env, translation: None }
    }

    /// A call of the same shell that runs one program, with these variables set. `None` if a word has a zero byte.
    pub fn of_one_command(&self, variables: &[(&str, &str)], words: &[String]) -> Option<Self> {
        let set =
            variables.iter().map(|(name, value)| Some(format!("{name}={} ", shlex::try_quote(value).ok()?)));
        let command =
            set.collect::<Option<String>>()? + &shlex::try_join(words.iter().map(String::as_str)).ok()?;
        let input = Input::from_iter([("command".into(), command.into())]);
        Some(Self::new(self.first_use().0.clone(), input, self.env.clone()))
    }

    /// The first of [`Self::uses`].
    pub fn first_use(&self) -> (&Tool, &Input) {
        self.translation
            .as_ref()
            .map_or((&self.tool, &self.input), |Translation { first, .. }| (&first.0, &first.1))
    }

    /// The tools and inputs that rules see.
    pub fn uses(&self) -> impl Iterator<Item = (&Tool, &Input)> {
        let rest = self.translation.iter().flat_map(|translation| &translation.rest);
        [self.first_use()].into_iter().chain(rest.map(|(tool, input)| (tool, input)))
    }

    /// Whether it is a call of a tool that only reads files.
    pub fn only_reads(&self) -> bool {
        self.uses().all(|(tool, _)| tool.is(ToolKind::Read))
    }

    /// Whether it would leave a sandbox that its host runs without askgate.
    pub(crate) fn leaves_clients_own_sandbox(&self) -> bool {
        self.translation.as_ref().is_some_and(|translation| translation.leaves_sandbox)
    }

    /// Whether it sets a client's own flag for running outside a sandbox.
    pub fn asks_to_leave(&self) -> bool {
        let field = self.tool.built_in.and_then(|tool| self.input.get(tool.unconfined_field?));
        self.leaves_clients_own_sandbox()
            || field.is_some_and(|value| !matches!(value, Value::Null | Value::Bool(false)))
    }

    pub fn operations(&self) -> Vec<Operation<'_>> {
        self.uses().flat_map(|(tool, input)| tool.operations(input)).collect()
    }

    /// `wrappers` are the policy's additions to the program table.
    pub fn actions(&self, wrappers: &[String]) -> Actions {
        askgate_analysis::analyze(&self.operations(), &self.env, wrappers)
    }

    /// Adds to the actions what these rules will want to know of the disk.
    pub(crate) fn look_up(&self, actions: &mut Actions, rules: &[Active]) {
        let asking: Vec<&Rule> =
            rules.iter().map(|active| active.rule).filter(|rule| rule.asks_git()).collect();
        let asks_of_commands = rules.iter().any(|active| active.rule.extras().loses.is_some());
        let mut may_lose = Vec::new();
        for step in 0..actions.steps.len() {
            if asks_of_commands && actions.run(step).is_some_and(|run| run.discard.is_some()) {
                may_lose.push(step);
            }
            for test in asking
                .iter()
                .filter_map(|rule| rule.file_test(actions, step, &self.env.folders))
                .collect::<Vec<_>>()
            {
                let Action::File(file) = &mut actions.steps[step].action else { break };
                may_lose.extend((test.loses.is_some() && test.is_about(file)).then_some(step));
                test.ignored.inspect(|_| file.look_up_ignored(&self.env));
                test.checkout.inspect(|_| file.look_up_checkout(&self.env));
                if test.worktree && test.is_about(file) {
                    file.look_up_worktree(&self.env);
                }
                if test.uncommitted {
                    file.look_up_uncommitted(test.matching(file, &self.env.folders), &self.env);
                }
            }
        }
        may_lose.dedup();
        actions.look_up_losses(&may_lose, &self.env);
        actions.look_up_pushes(&self.env);
    }
}
