//! Path patterns in the client's spelling.
//!
//! The client reads `./name` as `name` at any depth, has no braces and no `[!…]`, and lets a `!` take back only from
//! patterns that are relative to its folder.

use askgate_analysis::{Access, Environment};
use askgate_common::glob;
use askgate_policy::{Effect, RuleSpec};

use super::stops::globs_on;
use super::{Destination, Projection, entry, start_of};
use crate::clause::{Clause, Pattern, Subject, clauses, is_literal, is_name};
use crate::native::{Note, Treatment};

const ANY_DEPTH: &str = "the client finds a name that is one step from its folder at any depth";

/// A pattern's anchor as the client writes it, and the rest.
fn anchored<'p>(pattern: &'p str, env: Option<&Environment>) -> Option<(String, &'p str)> {
    let (first, rest) = pattern.split_once('/').unwrap_or((pattern, ""));
    let (anchor, rest) = match first {
        _ if is_name(pattern.trim_end_matches('/')) && !first.is_empty() => ("//**/".to_owned(), first),
        "" => ("//".to_owned(), rest),
        "**" => ("//".to_owned(), pattern),
        "~" | "$HOME" => ("~/".to_owned(), rest),
        "$TMPDIR" => (format!("/{}/", glob::escape(env?.folders.tmp.written())), rest),
        "." => ("./".to_owned(), rest),
        _ => ("./".to_owned(), pattern),
    };
    let rest = Some(rest.trim_end_matches('/')).filter(|rest| !rest.is_empty()).unwrap_or("**");
    rest.split('/').all(|step| !matches!(step, "" | "." | "..")).then_some((anchor, rest))
}

/// The client's patterns for the same paths, if it has any.
fn spelled(anchor: &str, rest: &str) -> Option<Vec<String>> {
    let choices = glob::choices(rest).filter(|_| !rest.contains("[!") && !rest.contains("[^"))?;
    Some(choices.iter().map(|choice| format!("{anchor}{choice}")).collect())
}

fn is_one_step(anchor: &str, rest: &str) -> bool {
    anchor == "./" && !rest.contains('/') && rest != "**"
}

/// The take-backs that can bear on a pattern. `!.env.example` has none on `.env`, and `!**/.env/bin` has none on a
/// file of that name.
fn exceptions<'p>(pattern: &Pattern<'p>) -> Vec<&'p str> {
    let is_apart = |taken: &str| {
        let misses = |glob, name| is_literal(name) && !glob::matches(glob, name);
        is_name(pattern.text)
            && (is_name(taken) && (misses(pattern.text, taken) || misses(taken, pattern.text))
                || taken.starts_with(&format!("**/{}/", pattern.text)))
    };
    pattern.except.iter().copied().filter(|taken| !is_apart(taken)).collect()
}

/// Entries for `tools` that catch every path that the pattern does.
pub(super) fn at_least(pattern: &Pattern, tools: &[&str], env: &Environment) -> Projection {
    let exact = anchored(pattern.text, Some(env));
    let last_step = || {
        (
            "//**/".to_owned(),
            pattern.text.rsplit('/').find(|step| !matches!(*step, "" | "." | ".." | "**")).unwrap_or("*"),
        )
    };
    let (anchor, rest) = exact.clone().unwrap_or_else(last_step);
    let same = spelled(&anchor, rest);
    let is_cut = exact.is_none() || same.is_none();
    let specifiers = same.unwrap_or_else(|| vec![format!("{anchor}{}", start_of(rest))]);
    Projection::of(tools.iter().flat_map(|tool| specifiers.iter().map(|path| entry(tool, path))))
        .noting(is_cut, Treatment::Widened, "the client cannot spell this pattern")
        .noting(is_one_step(&anchor, rest), Treatment::Widened, ANY_DEPTH)
        .noting(
            !exceptions(pattern).is_empty(),
            Treatment::Widened,
            "the client's ! does not reach outside its folder, so nothing is taken back",
        )
}

/// The same for conditions on a tool's path field, in which even a bare name starts at the project root.
pub(super) fn of_field(globs: &[String], tool: &str, env: &Environment) -> Projection {
    let mut all = Projection::default();
    for glob in globs {
        let text = if is_name(glob) { format!("./{glob}") } else { glob.clone() };
        let Projection { entries, gaps, .. } =
            at_least(&Pattern { text: &text, except: Vec::new() }, &[tool], env);
        all.entries.extend(entries);
        all.gaps.extend(gaps);
    }
    all
}

/// Specifiers that allow no path that the pattern does not, if there are any.
pub(super) fn at_most(pattern: &Pattern, destination: Destination) -> Option<Vec<String>> {
    let (anchor, rest) = anchored(pattern.text, None).filter(|_| pattern.except.is_empty())?;
    match anchor.as_str() {
        // In an allow a bare name counts only in the project.
        "//**/" => spelled("./**/", rest),
        "./" if destination == Destination::Project => spelled("/", rest),
        // In an allow the client's `./` follows the shell's `cd`, which only a pattern for any depth can bear.
        "./" if rest != "**" && !rest.starts_with("**/") => None,
        _ => spelled(&anchor, rest),
    }
}

/// The `Read` denies that stand beside the hook, for what no hook sees: a file that a prompt mentions with `@`.
///
/// The client enforces them before it runs the hook, so here one that would deny too much is left out.
pub fn read_denies(rules: &[RuleSpec], env: &Environment) -> (Vec<String>, Vec<Note>) {
    let (mut denies, mut notes) = (Vec::new(), Vec::new());
    for rule in rules.iter().filter(|rule| rule.effect == Effect::Deny) {
        for clause in clauses(rule).iter().filter(|clause| clause.applies_to("Read")) {
            read_deny(clause, env).record(rule, clause, &mut denies, &mut notes);
        }
    }
    (denies, notes)
}

fn read_deny(clause: &Clause, env: &Environment) -> Projection {
    let unstopped = || {
        Projection::left_out(
            "the client would deny more than the policy, so a prompt can still mention it with @",
        )
    };
    let projection = match (&clause.subject, clause.input.map(|input| input.len())) {
        (Subject::File(files), None) if files.access.contains(&Access::Read) && !clause.is_conditional() => {
            let pattern = &files.patterns[0];
            match exceptions(pattern).as_slice() {
                [] => at_least(pattern, &["Read"], env),
                taken => return with_exceptions(pattern.text, taken).map_or_else(unstopped, Projection::of),
            }
        }
        (Subject::File(files), _) if files.access.contains(&Access::Read) => return unstopped(),
        (Subject::Call, Some(fields))
            if clause.input.is_some_and(|input| input.contains_key("file_path")) =>
        {
            let Some(globs) = globs_on(clause, "file_path").filter(|_| fields == 1) else {
                return unstopped();
            };
            of_field(&globs, "Read", env)
        }
        _ => return Projection::default(),
    };
    if projection.gaps.iter().all(|(_, why)| *why == ANY_DEPTH) { projection } else { unstopped() }
}

/// A name and what is taken back from it, which the client can say only for the files in its folder.
fn with_exceptions(name: &str, taken: &[&str]) -> Option<Vec<String>> {
    let mut specifiers = spelled("", name).filter(|_| is_name(name))?;
    for pattern in taken {
        let (anchor, rest) = anchored(pattern, None)?;
        // The client takes nothing out of a folder that it denies.
        let is_file = rest.rsplit('/').next().is_some_and(|last| glob::matches(name, last));
        let is_in_folder = anchor == "//**/" || anchor == "./";
        specifiers.extend(spelled("!", rest).filter(|_| is_file && is_in_folder)?);
    }
    Some(specifiers.iter().map(|path| entry("Read", path)).collect())
}
