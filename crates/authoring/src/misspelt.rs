//! Patterns that load, and are written so that they do not match what their author meant.

use askgate_policy::{RuleSpec, is_option};

/// Says what is wrong with a pattern, and the cure.
type Check = fn(&str) -> Option<String>;

const ONE_BY_ONE: &str = "is read as one name; list each by itself, as [\"a\", \"b\"]";

/// Each such pattern of a rule: its key, and what to say of it.
pub(crate) fn find(rule: &RuleSpec) -> Vec<(String, String)> {
    let keys: [(_, _, Check); 6] = [
        ("tool", &rule.tool, tool),
        ("command", &rule.command, command),
        ("flags", &rule.flags, flag),
        ("path", &rule.path, path),
        ("host", &rule.host, host),
        ("env", &rule.env, variable),
    ];
    let mut found = Vec::new();
    for (key, patterns, check) in keys {
        let patterns = patterns.as_deref().unwrap_or_default();
        for (index, pattern) in patterns.iter().enumerate() {
            let part = if patterns.len() > 1 { format!("/{key}/{index}") } else { format!("/{key}") };
            let fault = typeset(pattern, key == "path").or_else(|| check(pattern));
            found.extend(fault.map(|fault| (part, format!("{pattern:?} {fault}"))));
        }
    }
    found
}

fn say(faults: &[(bool, &str)]) -> Option<String> {
    faults.iter().find(|(holds, _)| *holds).map(|(_, said)| (*said).to_owned())
}

/// What a word processor or a web page makes of plain characters. A file's name may well have those.
fn typeset(text: &str, is_path: bool) -> Option<String> {
    let is_dash =
        |c| matches!(c, '\u{2010}'..='\u{2015}' | '\u{2212}' | '\u{fe58}' | '\u{fe63}' | '\u{ff0d}');
    let is_quote = |c| matches!(c, '\u{2018}'..='\u{201f}');
    say(&[
        (!is_path && text.contains(is_dash), "has a typographic dash; type - or -- in its place"),
        (
            if is_path { text.starts_with(is_quote) } else { text.contains(is_quote) },
            "has a typographic quote; remove it",
        ),
    ])
}

/// The characters of a glob that stand for themselves unescaped, outside `{…}` and `[…]`. The rest become `_`.
fn bare(glob: &str) -> String {
    let (mut depth, mut is_escaped) = (0_usize, false);
    let mask = |c: char| {
        let is_bare = depth == 0 && !is_escaped;
        match c {
            _ if is_escaped => {}
            '{' | '[' => depth += 1,
            '}' | ']' => depth = depth.saturating_sub(1),
            _ => {}
        }
        is_escaped = c == '\\' && !is_escaped;
        if is_bare { c } else { '_' }
    };
    glob.chars().map(mask).collect()
}

/// The faults that any glob can have.
fn glob(text: &str, separators: &[char]) -> Option<String> {
    let mut groups = text.split('{').skip(1).filter_map(|rest| Some(rest.split_once('}')?.0));
    say(&[
        (bare(text).contains(separators), ONE_BY_ONE),
        (
            groups.any(|group| group.contains(", ") || group.contains('|')),
            "has a space or a | between {…}, which is matched as it stands; write {a,b}",
        ),
        (text.starts_with('^') || text.ends_with('$'), "is a glob and no regular expression; drop ^ and $"),
    ])
}

fn tool(text: &str) -> Option<String> {
    glob(text, &[',', ';']).or_else(|| {
        say(&[
            (text.contains(".*"), "is a glob and no regular expression; write * for .*"),
            (text.contains(':'), "is no tool's name; use \"command\" or \"path\" for what a tool does"),
        ])
    })
}

fn host(text: &str) -> Option<String> {
    glob(text, &[',', ';'])
        .or_else(|| say(&[(text.starts_with('.'), "starts with a dot, as no host does; put * before it")]))
}

fn variable(text: &str) -> Option<String> {
    glob(text, &[',', ';', '|', ' ']).or_else(|| {
        say(&[
            (text.contains(['$', '%', '=']), "is more than a variable's name; give the name alone"),
            (text.contains(".*"), "is a glob and no regular expression; write * for .*"),
        ])
    })
}

fn path(text: &str) -> Option<String> {
    let (text, bare) = (text.trim_start_matches('!'), bare(text));
    let mut escaped = text.split('\\').skip(1).map(|rest| rest.chars().next());
    // A name may have a space, but then the next word does not start as a path does.
    let is_spaced_list =
        bare.split(' ').skip(1).any(|word| word.starts_with(['.', '/', '~']) || word.starts_with("*."));
    let is_native = ["Read(", "Edit(", "Write("].iter().any(|tool| text.starts_with(tool));
    say(&[
        (
            escaped.any(|next| next.is_none_or(|c| c.is_alphanumeric() || matches!(c, '.' | '*' | '_'))),
            "has a backslash, which only escapes the next character; write / between folders",
        ),
        (
            is_spaced_list || bare.contains([',', ';', '|']),
            "is read as one path; list each by itself, as [\"a\", \"b\"], or put \\ before a separator that is part of a name",
        ),
        (is_native || text.starts_with(['"', '\'']), "has more than a path; give the pattern alone"),
        (text.starts_with('%') && text.contains("%/"), "starts at an unknown folder; use /, ./, ~/ or $TMPDIR/"),
    ])
    .or_else(|| glob(text, &[]))
}

fn command(text: &str) -> Option<String> {
    // What is quoted is meant as it stands.
    let unquoted = text.split(['\'', '"']).next().unwrap_or_default();
    let words: Vec<&str> = unquoted.split_whitespace().collect();
    let program = words.first()?;
    let is_operator = |word: &&str| matches!(*word, "|" | "||" | "&" | "&&") || word.starts_with(['<', '>']);
    // The value of an option may be a list, as in `--features a,b`.
    let operands = || words.iter().take_while(|word| !is_option(word));
    let is_list = operands().any(|word| word.contains([',', '|', ';']))
        || words.iter().any(|word| word.contains("|-") || word.contains(",-"))
        // But not `cut -d,`.
        || words.iter().any(|word| word.len() > "-d,".len() && word.ends_with([',', ';']));
    // `rake db:*` and `npm run e2e:*` name tasks, but these programs have no subcommand with a colon.
    let has_no_tasks =
        ["git", "gh", "npm", "pip", "cargo", "go", "docker", "kubectl", "terraform"].contains(program);
    let is_native_prefix = match words.as_slice() {
        _ if unquoted != text => false,
        [_, .., "*"] => true,
        [.., last] if last.ends_with(":*") => {
            words.len() == 1 || is_option(last) || has_no_tasks && !words.contains(&"run")
        }
        _ => false,
    };
    say(&[
        (
            words.iter().any(is_operator),
            "joins commands or redirects one, but a rule sees each program by itself; name one, or list several",
        ),
        (
            is_list,
            "is read as one command; list each by itself, as [\"rm\", \"curl\"], or quote a word that is meant so",
        ),
        (
            unquoted.split('\\').skip(1).any(|rest| rest.starts_with(char::is_alphanumeric)),
            "has a backslash, which only escapes the next character; write / between folders",
        ),
        (
            program.contains('='),
            "starts with a variable, which is no part of a command; drop it, or use \"env\"",
        ),
        (
            program.contains(['?', '^', '(', '$']),
            "starts with no program's name; a command is plain words and *, so list each program",
        ),
        (
            is_native_prefix,
            "ends as Claude Code's rules do, but here the * has to match something; drop it, since any words may follow a command",
        ),
    ])
}

fn flag(text: &str) -> Option<String> {
    let is_list = [",-", ";-", "/-", "&-"].iter().any(|joint| text.contains(joint));
    say(&[(is_list, "is read as one flag; write \"-f|--force\" for either, or [\"-f\", \"-r\"] for both")])
}
