//! The copy of an env file that confined code sees: the same names and quotes, with placeholders for the secrets.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex_lite::Regex;

use super::Secret;
use super::placeholder::{is_flag, url_in};
use crate::Walls;
use crate::paths::{Route, read_exactly};

/// The syntax that the dotenv libraries share. Their own parsers expand variables and drop the quotes, so a copy
/// written from their results would mean something else to a shell.
const ASSIGNMENT: &str = r#"(?m)^[ \t]*((?:export[ \t]+)?([A-Za-z_][\w.-]*)(?:[ \t]*=[ \t]*|:[ \t]+))(?:"((?:\\[\s\S]|[^"\\])*)"|'([^']*)'|`([^`]*)`|([^\r\n]*))"#;

const EXAMPLES: [&str; 4] = [".env.example", ".env.sample", ".env.template", ".env.dist"];
/// Programs choose what to do by these values, and nobody's secret is among them.
const SETTINGS: &str = "development dev production prod test testing staging local trace debug info warn warning \
    error json text localhost 127.0.0.1 0.0.0.0 ::1 utc utf-8 utf8 http https mysql pgsql sqlite redis file sync";
/// A value under such a name is a setting, unless the name is also a secret variable's.
const SETTING_NAMES: [&str; 10] =
    ["_ENV", "_LEVEL", "_REGION", "_LOCALE", "_TIMEZONE", "_DRIVER", "_MODE", "_TIMEOUT", "_MS", "_SIZE"];

#[derive(Debug)]
pub(crate) struct EnvFile {
    pub path: PathBuf,
    /// `None` if the file has nothing to hide.
    pub copy: Option<Vec<u8>>,
    /// The copy's names and values.
    #[cfg_attr(not(target_os = "macos"), allow(dead_code, reason = "only macOS sets them as variables"))]
    pub variables: Vec<(String, String)>,
    pub secrets: Vec<Secret>,
}

struct Assignment<'a> {
    /// All before the value, such as `export NAME=`.
    start: &'a str,
    name: &'a str,
    quote: &'a str,
    value: &'a str,
}

impl EnvFile {
    /// The copy has only the assignments, since a comment often holds an earlier secret.
    pub fn new(path: &Path, content: &[u8], walls: &Walls) -> Self {
        let (text, examples) = (String::from_utf8_lossy(content), examples_beside(path, walls));
        let public: Vec<Assignment> = examples.iter().flat_map(|example| assignments(example)).collect();
        let (mut copy, mut variables, mut secrets) = (String::new(), Vec::new(), Vec::new());
        for Assignment { start, name, quote, value } in assignments(&text) {
            let is_public = public.iter().any(|other| (other.name, other.value) == (name, value));
            let secret = (!is_public && !is_setting(name, value, walls)).then(|| Secret::new(name, value));
            let shown = secret.as_ref().map_or(value, |secret| &secret.placeholder);
            copy += &format!("{start}{quote}{shown}{quote}\n");
            variables.push((name.to_owned(), shown.to_owned()));
            secrets.extend(secret);
        }
        let is_harmless = copy == text || examples.iter().any(|example| *example == text);
        Self { path: path.to_owned(), copy: (!is_harmless).then(|| copy.into_bytes()), variables, secrets }
    }
}

fn is_setting(name: &str, value: &str, walls: &Walls) -> bool {
    let is_small_number = value.len() <= 5 && value.chars().all(|c| c.is_ascii_digit());
    let is_usual = SETTINGS.split(' ').any(|setting| value.eq_ignore_ascii_case(setting));
    let is_named_so = value.len() <= 24 && SETTING_NAMES.iter().any(|end| name.ends_with(end));
    is_flag(value)
        || !walls.is_secret_variable(name)
            && (is_small_number || is_usual || is_named_so || is_plain_url(value))
}

/// A URL such as `https://api.example.com/v1` has no room for a token.
fn is_plain_url(value: &str) -> bool {
    let is_word =
        |part: &str| part.len() <= 3 || part.len() <= 12 && part.chars().all(|c| c.is_ascii_lowercase());
    url_in(value).is_some_and(|url| !value.contains(['@', '?', '#']) && url.path().split('/').all(is_word))
}

/// An example counts only if confined code can read it anyway. A symlink could lead to the env file itself.
fn examples_beside(file: &Path, walls: &Walls) -> Vec<String> {
    let folder = Route::of(file.parent().unwrap_or(file)).real;
    let own = askgate_common::files::beside(file.file_name().unwrap_or_default().as_ref(), ".example");
    let names = EXAMPLES.iter().map(PathBuf::from).chain([own]);
    let open = names.filter(|name| walls.hides(&file.with_file_name(name)).is_none());
    open.filter_map(|name| String::from_utf8(read_exactly(&folder.join(name))?).ok()).collect()
}

fn assignments(text: &str) -> Vec<Assignment<'_>> {
    static SYNTAX: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(ASSIGNMENT).ok());
    let matches = SYNTAX.iter().flat_map(|syntax| syntax.captures_iter(text.trim_start_matches('\u{feff}')));
    let all = matches.filter_map(|parts| {
        let mut values = ["\"", "'", "`", ""].into_iter().zip(3..);
        let (quote, value) = values.find_map(|(quote, group)| Some((quote, parts.get(group)?.as_str())))?;
        let value = if quote.is_empty() { value.split(" #").next()?.trim_end() } else { value };
        Some(Assignment { start: parts.get(1)?.as_str(), name: parts.get(2)?.as_str(), quote, value })
    });
    // The last line of an unquoted key in base64 ends with `=`, and so looks like a name without a value.
    let is_base64 =
        |it: &Assignment| it.value.trim_matches('=').is_empty() && it.name.contains(char::is_lowercase);
    all.filter(|assignment| !is_base64(assignment)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn copy_of(text: &str) -> String {
        let walls = Walls { secret_variables: vec![vec!["*PASSWORD*".into()]], ..Walls::default() };
        let copy = EnvFile::new("/nowhere/.env".as_ref(), text.as_bytes(), &walls).copy;
        copy.map_or(text.to_owned(), |copy| String::from_utf8(copy).unwrap())
    }

    #[test]
    fn settings_stay_as_they_are() {
        let text = "PORT=3000\nexport DEBUG=true\nNODE_ENV='development'\nAWS_REGION=eu-west-1\nEMPTY=\nAPI=https://api.example.com/v1\n\
            DB=\"postgres://app:pw@localhost/app\"\n";
        assert_eq!(copy_of(text), text);
    }

    #[test]
    fn no_spelling_of_a_secret_survives() {
        for text in [
            "KEY=hunter2",
            "\u{feff}KEY = 'hunter2' # was hunter2\r\n",
            "export KEY=\"one\nhunter2=x\n\"",
            "KEY=\"unclosed hunter2",
            "KEY=a#hunter2",
            "KEY: hunter2",
            "KEY=https://example.com/hooks/hunter2",
            "KEY=https://hunter2@example.com",
            "# OLD=hunter2\nKEY=x",
            "KEY=-----BEGIN KEY-----\nabc\nhunter2==\n-----END KEY-----",
        ] {
            let copy = copy_of(text);
            assert!(copy.contains("KEY") && !copy.contains("hunter2"), "{text:?} gave {copy:?}");
        }
        assert!(!copy_of("PASSWORD=4071").contains("4071"));
    }
}
