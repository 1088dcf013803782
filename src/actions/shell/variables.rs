//! Setting variables, and when that reaches a program.

use brush_parser::ast::{BinaryPredicate, ExtendedTestExpr as Test, UnaryPredicate};

use super::Flow;
use super::expand::Part;
use super::parse::Context;
use crate::actions::analysis::Analysis;
use crate::actions::word::is_name_char;
use crate::actions::world::World;
use crate::actions::{Action, Word};

/// These steer the shell, or are exported wherever they exist.
#[rustfmt::skip]
const STEERING: &[&str] = &[
    "PATH", "IFS", "HOME", "CDPATH", "ENV", "SHELL", "SHELLOPTS", "GLOBIGNORE", "EXECIGNORE", "PS4", "PROMPT_COMMAND",
    "POSIXLY_CORRECT", "HISTFILE", "TMPDIR", "PWD", "OLDPWD", "EDITOR", "VISUAL", "PAGER", "MANPAGER", "BROWSER",
    "PYTHONPATH", "NODE_OPTIONS", "OPTIND", "RANDOM", "SRANDOM", "SECONDS", "HISTCMD",
];
/// The shell's own, apart from those that steer it.
const ARRAYS: [&str; 4] = ["DIRSTACK", "FUNCNAME", "GROUPS", "PIPESTATUS"];
const STEERING_FAMILIES: [&str; 5] = ["BASH", "LD_", "DYLD_", "GIT_", "XDG_"];
const STEERING_IN_ZSH: [&str; 5] = ["path", "cdpath", "fpath", "NULLCMD", "READNULLCMD"];

impl Analysis<'_> {
    /// A plain assignment, which is an action only if more than the line itself will see it.
    pub(super) fn assign(&mut self, name: &str, value: Word, world: &mut World) {
        let steers_zsh = STEERING_IN_ZSH.contains(&name)
            && self.scene.variable("SHELL").is_some_and(|shell| shell.ends_with("zsh"));
        let steers = STEERING.contains(&name)
            || STEERING_FAMILIES.iter().any(|start| name.starts_with(start))
            || steers_zsh;
        if !is_name(name) {
            // A subscript in a name is evaluated.
            self.unknown("a variable's name is not plain");
        } else if steers
            || world.exports_all
            || world.exported.contains(name)
            || self.scene.variable(name).is_some()
        {
            self.export(name, Some(value), world);
        } else {
            world.variables.insert(name.to_owned(), value);
        }
    }

    pub fn export(&mut self, name: &str, value: Option<Word>, world: &mut World) {
        if !is_name(name) {
            return self.unknown("a variable's name is not plain");
        }
        self.push(Action::Env(name.to_owned()), None);
        world.exported.insert(name.to_owned());
        world.variables.extend(value.map(|value| (name.to_owned(), value)));
    }

    /// Sets a variable that a builtin's argument names.
    pub(super) fn assign_named(&mut self, name: &Word, value: Word, world: &mut World) {
        self.assign(name.text().unwrap_or_default(), value, world);
    }

    /// `export`, `declare`, `local` and their kin.
    pub(super) fn declare(&mut self, builtin: &str, arguments: &[Word], world: &mut World) {
        let options: Vec<&str> = arguments.iter().map_while(|word| word.text()?.strip_prefix('-')).collect();
        let (options, operands) = (options.concat(), &arguments[options.len()..]);
        if options.contains(|option| !"-xrapg".contains(option)) {
            self.unknown(format!("{builtin} -{options} changes what a variable means"));
        }
        // With no name it prints every variable of its kind.
        if operands.is_empty() {
            self.program(&["env".into()], world, None, None);
        }
        for word in operands {
            let (name, value) = match word.start().split_once('=') {
                Some((name, _)) if !word.splits() => (name, Some(word.after(name.len() + 1))),
                _ => (word.text().unwrap_or_default(), None),
            };
            // Into an array, a quoted `(…)` is expanded once more.
            let is_fresh =
                self.control.locals.as_ref().is_some_and(|locals| !locals.iter().any(|local| local == name));
            let may_be_array = options.contains('a')
                || builtin != "export"
                    && (!is_fresh || options.contains('g'))
                    && (world.variables.get(name) == Some(&Word::ANY) || ARRAYS.contains(&name));
            if value
                .as_ref()
                .is_some_and(|value| value.start().starts_with('(') || may_be_array && value.text().is_none())
            {
                self.unknown("a declaration may evaluate its value");
            }
            // Outside a function `local` fails, and the old value stays.
            let value = value.filter(|_| builtin != "local" || self.control.locals.is_some());
            if builtin == "export" || options.contains('x') {
                self.export(name, value, world);
            } else {
                self.assign(name, value.unwrap_or(Word::ANY), world);
            }
            if builtin == "readonly" || options.contains('r') {
                world.frozen.insert(name.to_owned());
            }
            if let Some(locals) = self.control.locals.as_mut().filter(|_| builtin != "export") {
                locals.push(name.to_owned());
            }
        }
    }

    /// `[[ … ]]` is syntax and no action, but its words are expanded and some of them evaluated.
    pub(super) fn extended_test(&mut self, test: &Test, mut world: World) -> Flow {
        use BinaryPredicate as Is;
        let mut open = vec![test];
        while let Some(test) = open.pop() {
            match test {
                Test::And(left, right) | Test::Or(left, right) => open.extend([&**right, &**left]),
                Test::Not(inner) | Test::Parenthesized(inner) => open.push(inner),
                Test::UnaryTest(predicate, word) => {
                    let word = self.expand_whole(&word.value, &mut world);
                    if matches!(predicate, UnaryPredicate::ShellVariableIsSetAndAssigned)
                        && !word.text().is_some_and(is_name)
                    {
                        self.unknown("a variable's name is not plain");
                    }
                }
                Test::BinaryTest(predicate, left, right) => {
                    for word in [left, right] {
                        match predicate {
                            Is::ArithmeticEqualTo
                            | Is::ArithmeticNotEqualTo
                            | Is::ArithmeticLessThan
                            | Is::ArithmeticLessThanOrEqualTo
                            | Is::ArithmeticGreaterThan
                            | Is::ArithmeticGreaterThanOrEqualTo => {
                                let value = self.expand_whole(&word.value, &mut world);
                                self.evaluate(vec![Part::Quoted(value)], &mut world);
                            }
                            Is::StringMatchesRegex | Is::StringContainsSubstring
                                if word.value.contains("<(") || word.value.contains(">(") =>
                            {
                                self.unknown("a pattern may hold a process substitution");
                            }
                            // A regular expression has brackets and bars that no other word may have.
                            Is::StringMatchesRegex | Is::StringContainsSubstring => {
                                drop(self.all_parts(&word.value, Context::Document, &mut world))
                            }
                            _ => drop(self.expand_whole(&word.value, &mut world)),
                        }
                    }
                }
            }
        }
        Flow::either(vec![world])
    }
}

pub(super) fn is_name(text: &str) -> bool {
    text.starts_with(|c: char| !c.is_ascii_digit()) && text.chars().all(is_name_char)
}
