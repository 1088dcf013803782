//! Signed commits. git runs confined, and only the program that holds the key runs outside. That program signs a commit
//! or a tag, and nothing else.

use std::path::{Path, PathBuf};

use anyhow::Result;
use askgate_analysis::{Actions, Environment, Presence, Repository, Run};
use askgate_common::files::variable;
use askgate_common::text::is_among;
use askgate_sandbox::{Answer, Question};

use super::git::{Settings, in_home_or};
use super::order::Outside;

pub(super) const STUB: &str = "askgate-sign";
/// The settings by which git finds that stub.
pub(super) const SETTINGS: [&str; 3] = ["gpg.openpgp.program", "gpg.x509.program", "gpg.ssh.program"];

const VARIABLES: &str = "GNUPGHOME GPG_TTY SSH_AUTH_SOCK SSH_ASKPASS GIT_CONFIG_GLOBAL GIT_CONFIG_SYSTEM";
/// Ends the script unless `$TMPDIR/object` starts as a commit or a tag does.
const CHECK: &str = r#"head -n 1 "$TMPDIR/object" | grep -Eq '^(tree|object) [0-9a-f]{40,64}$' ||
    { echo "askgate: only a commit or a tag can be signed from the sandbox" >&2; exit 1; }"#;

pub(super) fn is_wanted(actions: &Actions, env: &Environment) -> bool {
    const COMMITS: &str = "commit commit-tree tag merge pull rebase cherry-pick revert am";
    let commits = |run: &&Run| {
        run.name() == "git" && run.operands().next().is_some_and(|verb| is_among(COMMITS, verb.start()))
    };
    let mut runs = actions.runs().filter(commits).peekable();
    let is_set = || {
        let config = Repository::around(env.project(), env).map(|repository| repository.config());
        config.is_some_and(|config| {
            config.all().any(|(key, value)| key.ends_with(".gpgsign") && value != "false")
        })
    };
    let signs = |run: &Run| {
        let of_tag = if run.operands().next().is_some_and(|verb| verb.is("tag")) {
            "-s --sign -u --local-user"
        } else {
            ""
        };
        ["-S", "--gpg-sign"]
            .into_iter()
            .chain(of_tag.split_whitespace())
            .any(|flag| run.has(flag) > Presence::Maybe)
    };
    runs.peek().is_some() && (runs.any(signs) || is_set())
}

pub(super) fn answer(question: &Question, env: &Environment) -> Result<Answer> {
    let mut outside = Outside::bare(question)?;
    outside.pass_on(|name| is_among(VARIABLES, name));
    let repository =
        Repository::around(env.project(), env).filter(|it| !question.exposes(&it.common.join("config")));
    // The worktree's own folder may have a config that confined code has written.
    let settings = Settings::read(&outside, repository.as_ref().map(|it| (&*it.common, &*it.common)))?;
    let arguments: Vec<&str> = question.arguments.iter().map(String::as_str).collect();
    let program = match (arguments.first(), settings.get("gpg.format")) {
        (Some(&"-Y"), _) => settings.get("gpg.ssh.program").unwrap_or("ssh-keygen"),
        (_, Some("x509")) => settings.get("gpg.x509.program").unwrap_or("gpgsm"),
        _ => settings.get("gpg.openpgp.program").or(settings.get("gpg.program")).unwrap_or("gpg"),
    };
    let (script, file, arguments) = match &arguments[..] {
        ["--status-fd=2", "-bsau", _] => {
            let home = variable("GNUPGHOME").unwrap_or_else(|| env.home().join(".gnupg"));
            let sockets = PathBuf::from(format!("/run/user/{}/gnupg", nix::unistd::getuid()));
            outside.writable.extend([home, sockets]);
            (
                format!("cat > \"$TMPDIR/object\"\n{CHECK}\nexec \"$@\" < \"$TMPDIR/object\""),
                "sh",
                &arguments[..],
            )
        }
        [options @ .., file]
            if matches!(
                options,
                ["-Y", "sign", "-n", "git", "-f", _] | ["-Y", "sign", "-n", "git", "-f", _, "-U"]
            ) =>
        {
            let key = settings.get("user.signingkey").map(|key| in_home_or(Path::new("/"), key));
            outside
                .readable
                .extend(key.filter(|key| key.is_file()).into_iter().chain([env.home().join(".ssh")]));
            let sign = r#""$@" "$TMPDIR/object" && cat "$TMPDIR/object.sig" > "$0.sig""#;
            (format!("cat < \"$0\" > \"$TMPDIR/object\"\n{CHECK}\n{sign}"), *file, options)
        }
        // git checks a signature with the same program, which needs no key for that.
        _ => return Ok(Answer::Inside { program: program.into(), variables: Vec::new(), why: None }),
    };
    let words = ["/bin/sh", "-c", &script, file, &outside.find(program)?].map(str::to_owned);
    let command = words.into_iter().chain(arguments.iter().map(|word| (*word).to_owned())).collect();
    Ok(Answer::Outside(outside.with_command(command)?))
}
