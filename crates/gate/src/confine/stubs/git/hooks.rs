//! The hooks that git finds outside the sandbox. Each has the repository's own hook run confined.

use anyhow::Result;
use askgate_analysis::{Actions, Push};
use askgate_policy::GitRepository;
use askgate_sandbox::Question;

use super::{Settings, in_home_or};
use crate::confine::stubs::order::script;

/// Their folder, in the program's scratch folder.
pub(super) const HOOKS: &str = "hooks";

pub(super) fn write(
    question: &Question,
    repository: &GitRepository,
    settings: &Settings,
    actions: &Actions,
    arguments: &mut [String],
) -> Result<()> {
    let named = settings.get("core.hookspath").map(|path| in_home_or(&repository.root, path));
    let (own, hooks) =
        (named.unwrap_or_else(|| repository.common.join("hooks")), question.scratch.join(HOOKS));
    let confined = |name: &str| -> Result<Option<String>> {
        let hook = own.join(name);
        let quoted = shlex::try_quote(hook.to_str().unwrap_or_default())?;
        // As with git, the shell runs a hook that has no `#!` line.
        let run = r#"sh -c 'test ! -x "$0" || exec "$0" "$@"'"#;
        Ok(hook.exists().then(|| format!(r#"{} {run} {quoted} "$@""#, question.back)))
    };
    confined("reference-transaction")?
        .map_or(Ok(()), |line| script(&hooks.join("reference-transaction"), &line))?;
    let Some(push) = actions.pushes().next() else { return Ok(()) };

    // askgate's own check runs in any case. git takes any start of an option for all of it.
    let is_skip =
        |word: &&mut String| word.len() > "--no-ver".len() && "--no-verify".starts_with(word.as_str());
    let skips_hook = arguments.iter_mut().filter(is_skip).map(|word| *word = "--verify".into()).count() > 0;
    script(&hooks.join("pre-push"), &pre_push(push, settings, confined("pre-push")?.filter(|_| !skips_hook))?)
}

/// A hook that lets git push only what was judged. Confined code can move a branch, or `HEAD`, at any moment.
fn pre_push(push: &Push, settings: &Settings, own_hook: Option<String>) -> Result<String> {
    let mut allowed = Vec::new();
    for branch in &push.branches {
        let target = match branch {
            Some(branch) => shlex::try_quote(&format!("refs/heads/{branch}"))?.into_owned(),
            None => "*".into(),
        };
        match push.outgoing.as_ref().filter(|outgoing| branch.is_some() && !outgoing.tips.is_empty()) {
            Some(outgoing) => allowed.extend(outgoing.tips.iter().map(|tip| format!("{target}' {tip}'"))),
            None => allowed.push(format!("{target}' '*")),
        }
    }
    allowed.extend(
        settings.get("push.followtags").filter(|value| *value != "false").map(|_| "refs/tags/*".into()),
    );
    Ok(format!(
        r#"cat > "$TMPDIR/refs"
while read -r _ commit target _; do
    case "$target $commit" in
    {}) ;;
    *) echo "askgate: $target has changed since this push was judged; send the command again" >&2; exit 1 ;;
    esac
done < "$TMPDIR/refs"
{} < "$TMPDIR/refs""#,
        allowed.join("|"),
        own_hook.as_deref().unwrap_or("true")
    ))
}
