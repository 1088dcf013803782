//! Functions that the line defines.

use std::mem;
use std::rc::Rc;

use brush_parser::ast;

use super::{Flow, Shell, ShellState, Stdin, dash};
use crate::{Nested, Word};

pub(super) struct Function {
    /// Tells one definition from another, when a loop or a branch comes by it twice.
    identity: String,
    /// The text that the positions in `body` refer to.
    script: Rc<str>,
    body: Rc<ast::FunctionBody>,
    pub was_called: bool,
    pub nested: Option<Nested>,
}

impl Shell<'_> {
    pub(super) fn define(&mut self, definition: &ast::FunctionDefinition, mut state: ShellState) -> Flow {
        if definition.fname.value.contains(['\'', '"', '\\', '$', '`']) {
            self.unknown("a function's name is not plain");
        }
        let name = definition.fname.value.as_str();
        let is_hook = ["command_not_found_handle", "TRAP", "chpwd", "zshexit", "zsh_directory_name"]
            .iter()
            .any(|start| name.starts_with(start));
        if is_hook || self.has_trap {
            self.unknown("a function may be called at a time that the text does not show");
        }
        // dash has no such keyword, and runs the body on the spot.
        if self.scripts.last().is_some_and(|script| script.contains("function")) && self.is_dash() {
            self.unknown(dash::OTHERWISE);
        }
        let (identity, functions) = (format!("{definition:?}"), &mut self.functions);
        let index = functions.iter().position(|known| known.identity == identity).unwrap_or(functions.len());
        if index == functions.len() {
            let script = self.scripts.last().cloned().unwrap_or_default();
            functions.push(Function {
                identity,
                script,
                body: Rc::new(definition.body.clone()),
                was_called: false,
                nested: self.recorder.nested,
            });
        }
        state.functions.insert(definition.fname.value.clone(), index);
        Flow::either(vec![state])
    }

    pub(super) fn call(
        &mut self,
        index: usize,
        mut state: ShellState,
        arguments: Option<Vec<Word>>,
        stdin: Stdin,
    ) -> Flow {
        let function = &mut self.functions[index];
        function.was_called = true;
        let body = Rc::clone(&function.body);
        self.scripts.push(Rc::clone(&function.script));
        let callers_arguments = mem::replace(&mut state.arguments, arguments);
        let callers_locals = self.locals.replace(Vec::new());
        let aborted_before = mem::take(&mut self.aborted);
        self.values.keep();
        let (flow, escaped) = self.catching_escapes(|this| {
            this.redirected(body.1.as_ref(), state, stdin, |this, state, stdin| {
                this.compound(&body.0, state, stdin)
            })
        });
        let locals = mem::replace(&mut self.locals, callers_locals).unwrap_or_default();
        self.scripts.pop();

        let mut states = [flow.states(), escaped].concat();
        for state in states.iter_mut().chain(&mut self.aborted) {
            state.arguments.clone_from(&callers_arguments);
            locals.iter().for_each(|name| state.set(name, Word::ANY));
        }
        self.aborted.extend(aborted_before);
        Flow::either(self.distinct(states))
    }
}
