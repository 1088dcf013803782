//! A call's layout as a Seatbelt profile. Of the rules that match an access, the last one wins.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Context, Result};
use askgate_common::glob;

use crate::Walls;
use crate::layout::{Layer, Layout};
use crate::paths::Route;

/// Dependencies bring certificates and sample keys of their own.
const DEPENDENCIES: &str = r#"(regex "/(node_modules|site-packages|vendor|target)/")"#;
/// Naming each operation matters: a rule for `file-read*` does not override one for `file-read-data`.
const READ: &str = "file-read-data file-read-xattr";
const WRITE: &str = "file-write* file-write-unlink file-link";

pub(super) fn write(walls: &Walls, layout: &Layout, closed_ports: &BTreeSet<u16>) -> Result<String> {
    let mut rules = vec![include_str!("base.sb").to_owned()];
    rules.extend(layers(layout)?);
    // A profile can protect what does not exist yet, so nothing has to be set aside or watched.
    for path in &layout.absent {
        // A missing folder on the way could be moved into place with the file already in it.
        let first_missing = path.ancestors().take_while(|path| !path.exists()).last().unwrap_or(path);
        rules.push(format!("(deny {WRITE} (subpath {}))", quoted_path(first_missing)?));
    }
    for pin in &layout.pins {
        rules.push(format!("(deny file-write-unlink (literal {}))", quoted_path(pin)?));
    }

    let project = Route::of(&walls.project).real;
    let root = glob::escape(&project.to_string_lossy());
    let mut exceptions = vec![DEPENDENCIES.to_owned()];
    exceptions.extend(walls.reopened.iter().map(|glob| regex(glob)));
    for file in &layout.spared {
        exceptions.push(format!("(literal {})", quoted_path(file)?));
    }
    let env_files = walls.env_files.iter().filter(|_| !walls.secrets);
    let names: Vec<String> =
        walls.secret_files.iter().chain(env_files).map(|glob| regex(&format!("{root}/{glob}"))).collect();
    if !names.is_empty() {
        let exceptions: String = exceptions.iter().map(|filter| format!(" (require-not {filter})")).collect();
        let names = names.join(" ");
        rules.push(format!(
            "(deny {READ} (require-all (vnode-type REGULAR-FILE) (require-any {names}){exceptions}))"
        ));
    }

    // Outside programs keep their sockets in the temporary folders, so only the project's can be reached.
    rules.push(format!("(allow network-outbound (remote unix-socket (subpath {})))", quoted_path(&project)?));
    for (stubs, _) in
        layout.layers.iter().filter(|(path, _)| walls.stubs.is_some() && path.ends_with("stubs"))
    {
        rules
            .push(format!("(allow network-outbound (remote unix-socket (subpath {})))", quoted_path(stubs)?));
    }
    for port in closed_ports.iter().chain(&walls.own_ports) {
        rules.push(format!("(deny network-outbound (remote tcp \"localhost:{port}\"))"));
    }
    Ok(rules.join("\n") + "\n")
}

/// For a program that a stub starts. It may do all but use the files that its layout closes.
pub(super) fn outside(layout: &Layout) -> Result<String> {
    let base = format!("(version 1)\n(allow default)\n(deny {WRITE})\n(allow {WRITE} (subpath \"/dev\"))");
    Ok([vec![base], layers(layout)?].concat().join("\n") + "\n")
}

fn layers(layout: &Layout) -> Result<Vec<String>> {
    let mut rules = Vec::new();
    for (path, layer) in &layout.layers {
        let place = format!("(subpath {})", quoted_path(path)?);
        rules.push(match layer {
            Layer::Writable => {
                format!("(allow {READ} {WRITE} {place})\n(allow network-bind (local unix-socket {place}))")
            }
            Layer::Reopened => format!("(allow {READ} {place})"),
            Layer::ReadOnly => format!("(deny {WRITE} {place})"),
            // Only git's list of ignored files is a copy with nothing to hide.
            Layer::Copy(_) if path.ends_with("info/exclude") => continue,
            Layer::Copy(_) | Layer::Closed => format!("(deny {READ} {WRITE} {place})"),
        });
    }
    Ok(rules)
}

fn quoted_path(path: &Path) -> Result<String> {
    Ok(quoted(path.to_str().with_context(|| format!("the name of {} is not UTF-8", path.display()))?))
}

fn quoted(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\""))
}

/// The filter for what a glob without braces matches, and all below that.
fn regex(glob: &str) -> String {
    format!("(regex {})", quoted(&expression(glob)))
}

fn expression(glob: &str) -> String {
    let literal = |c: char| if r"\.+*?()|[]{}^$".contains(c) { format!("\\{c}") } else { c.to_string() };
    let mut expression = String::from("^");
    let mut rest = glob.trim_end_matches("/**").chars();
    while let Some(next) = rest.next() {
        match next {
            '*' if let Some(after) = rest.as_str().strip_prefix("*/") => {
                expression += "(.*/)?";
                rest = after.chars();
            }
            '*' => expression += "[^/]*",
            '?' => expression += "[^/]",
            '[' if let Some((class, after)) = rest.as_str().split_once(']') => {
                expression +=
                    &class.strip_prefix('!').map_or(format!("[{class}]"), |class| format!("[^{class}]"));
                rest = after.chars();
            }
            '\\' => expression.extend(rest.next().map(literal)),
            other => expression += &literal(other),
        }
    }
    expression + "(/|$)"
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;
    use crate::Found;
    use crate::secrets::Committed;

    /// The rules that follow the base, with `~` for the home folder, for a project in a closed folder.
    fn rules(change: impl FnOnce(&mut Walls)) -> Vec<String> {
        let scratch = tempfile::Builder::new().prefix("home").tempdir().unwrap();
        let home = scratch.path().canonicalize().unwrap();
        let project = home.join("Documents/app");
        ["api", ".git/objects"].iter().for_each(|folder| fs::create_dir_all(project.join(folder)).unwrap());
        fs::write(project.join("api/.env"), "KEY=Zebra-42\n").unwrap();
        fs::write(project.join(".git/config"), "").unwrap();
        let mut walls = Walls {
            read_only: vec![project.join(".mcp.json")],
            closed: vec![format!("{}/Documents", home.display())],
            reopened: vec![format!("{}/**/.env.example", project.display())],
            env_files: vec!["**/.env*".into()],
            own_ports: vec![7465],
            project,
            ..Walls::default()
        };
        change(&mut walls);
        let committed = Committed::new(home.join("committed"));
        let layout = Layout::new(&walls, &Found::search(&walls).unwrap(), &committed, &home.join("state"));
        let profile = write(&walls, &layout, &[5432].into()).unwrap();
        let short =
            profile.replace(home.to_str().unwrap(), "~").replace(READ, "READ").replace(WRITE, "WRITE");
        short.strip_prefix(include_str!("base.sb")).unwrap().trim().lines().map(str::to_owned).collect()
    }

    #[test]
    fn deeper_rules_come_later_and_so_win() {
        let expected = r#"(deny READ WRITE (subpath "~/Documents"))
            (allow READ WRITE (subpath "~/Documents/app"))
            (allow network-bind (local unix-socket (subpath "~/Documents/app")))
            (deny WRITE (subpath "~/Documents/app/.git/config"))
            (deny WRITE (subpath "~/Documents/app/.git/hooks"))
            (deny READ WRITE (subpath "~/Documents/app/api/.env"))
            (deny READ WRITE (subpath "~/state"))
            (deny WRITE (subpath "~/Documents/app/.git/commondir"))
            (deny WRITE (subpath "~/Documents/app/.git/config.worktree"))
            (deny WRITE (subpath "~/Documents/app/.mcp.json"))
            (deny WRITE (subpath "~/Documents/app/HEAD"))
            (deny file-write-unlink (literal "~/Documents/app/.git"))
            (deny file-write-unlink (literal "~/Documents/app/.git/info"))
            (deny file-write-unlink (literal "~/Documents/app/api"))
            (allow network-outbound (remote unix-socket (subpath "~/Documents/app")))
            (deny network-outbound (remote tcp "localhost:5432"))
            (deny network-outbound (remote tcp "localhost:7465"))"#;
        let (by_name, others): (Vec<String>, Vec<String>) =
            rules(|_| {}).into_iter().partition(|rule| rule.contains("regex"));
        assert_eq!(others, expected.lines().map(str::trim).collect::<Vec<_>>());
        assert!(
            matches!(&by_name[..], [rule] if rule.starts_with("(deny READ") && rule.contains(r"\\.env[^/]*(/|$)"))
        );
    }

    #[test]
    fn a_call_with_secrets_may_read_env_files() {
        assert!(rules(|walls| walls.secrets = true).iter().all(|rule| !rule.contains("env")));
    }

    #[test]
    fn a_name_cannot_add_a_rule() {
        assert_eq!(quoted(r#"a\") (allow default) (""#), r#""a\\\") (allow default) (\"""#);
    }

    #[test]
    fn an_expression_matches_what_its_glob_does() {
        let paths =
            ["/p/.env", "/p/a/b/.env", "/p/xenv", "/p/a/k.pem", "/p/k.pem", "/p/k1", "/p/kx", "/p (1)/[a]"];
        for glob in ["/p/**/.env", "/p/*.pem", "/p/k?", "/p/k[0-9]", "/p/k[!0-9]", r"/p (1)/\[a\]"] {
            let expression = regex_lite::Regex::new(&expression(glob)).unwrap();
            paths.iter().for_each(|path| {
                assert_eq!(expression.is_match(path), glob::matches(glob, path), "{glob} {path}")
            });
        }
    }
}
