//! Functions that the line defines.

use std::mem;
use std::rc::Rc;

use brush_parser::ast;

use super::{Flow, Stdin};
use crate::actions::Word;
use crate::actions::analysis::Analysis;
use crate::actions::world::World;

pub(super) struct Function {
    /// Tells one definition from another, when a loop or a branch comes by it twice.
    identity: String,
    /// The text that the positions in `body` refer to.
    script: Rc<str>,
    body: Rc<ast::FunctionBody>,
    pub was_called: bool,
}

impl Analysis<'_> {
    pub(super) fn define(&mut self, definition: &ast::FunctionDefinition, mut world: World) -> Flow {
        if definition.fname.value.contains(['\'', '"', '\\', '$', '`']) {
            self.unknown("a function's name is not plain");
        }
        let (identity, functions) = (format!("{definition:?}"), &mut self.control.functions);
        let index = functions.iter().position(|known| known.identity == identity).unwrap_or(functions.len());
        if index == functions.len() {
            let script = self.control.scripts.last().cloned().unwrap_or_default();
            functions.push(Function {
                identity,
                script,
                body: Rc::new(definition.body.clone()),
                was_called: false,
            });
        }
        world.functions.insert(definition.fname.value.clone(), index);
        Flow::either(vec![world])
    }

    pub(super) fn call(
        &mut self,
        index: usize,
        mut world: World,
        arguments: Option<Vec<Word>>,
        stdin: Stdin,
    ) -> Flow {
        let function = &mut self.control.functions[index];
        function.was_called = true;
        let body = Rc::clone(&function.body);
        self.control.scripts.push(Rc::clone(&function.script));
        let callers_arguments = mem::replace(&mut world.arguments, arguments);
        let callers_locals = self.control.locals.replace(Vec::new());
        let (flow, escaped) = self.catching_escapes(|this| {
            this.redirected(body.1.as_ref(), world, stdin, |this, world, stdin| {
                this.compound(&body.0, world, stdin)
            })
        });
        let locals = mem::replace(&mut self.control.locals, callers_locals).unwrap_or_default();
        self.control.scripts.pop();

        let mut worlds = [flow.worlds(), escaped].concat();
        for world in &mut worlds {
            world.arguments.clone_from(&callers_arguments);
            world.variables.extend(locals.iter().map(|name| (name.clone(), Word::ANY)));
        }
        Flow::either(self.distinct(worlds))
    }
}
