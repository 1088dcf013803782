//! What a script may do beyond what its name promises.
//!
//! A pack allows `npm run build` for what builds usually do. If this build deploys or writes outside the project, it
//! gets no further than the same commands would by themselves.

use askgate_analysis::{Action, ArgKind, FileUse, Folders, HostUse, Presence, Run, is_utility};
use askgate_common::text::is_among;

use crate::below;

/// They work on another machine, whatever they are told.
const REMOTE_PROGRAMS: &str =
    "ansible-playbook aws az gcloud gsutil kubectl lftp np pulumi railway rclone s3cmd scp sftp ssh surge";
const VERBS: &str = "deploy publish push release ship upload";
const OPTIONS: [&str; 4] = ["--deploy", "--publish", "--push", "--upload"];
const LOOPBACK: &str = "localhost 127.0.0.1 [::1] 0.0.0.0";

pub(crate) fn reaches_out(action: &Action, folders: &Folders) -> bool {
    match action {
        Action::Run(run) => run.has("--dry-run") != Presence::Yes && ships(run),
        Action::File(FileUse { access, guessed: false, path: Some(path), .. }) if access.is_write() => {
            below(&folders.project.real, &path.real).is_none()
        }
        Action::Host(HostUse { name: Some(name), method: Some(method), .. }) => {
            !is_among("GET HEAD", method) && !is_among(LOOPBACK, name)
        }
        _ => false,
    }
}

fn ships(run: &Run) -> bool {
    let has_word = |words: &str| {
        run.args.iter().any(|arg| is_among(words, arg.word.start().rsplit('=').next().unwrap_or_default()))
    };
    // `deploy:prod` and `scripts/deploy.js`, but not `release/app.js`.
    let names_verb = |text: &str| {
        let name = text.rsplit('/').next().unwrap_or_default();
        name.split(['-', '_', ':', '.']).any(|word| VERBS.split(' ').any(|verb| verb == word))
    };
    let mut operands = run.args.iter().filter(|arg| arg.kind == ArgKind::Operand).take(3);
    match run.name() {
        name if is_among(REMOTE_PROGRAMS, name) => true,
        "rsync" => run.operands().any(|word| word.start().contains(':')),
        "vercel" => !has_word("build dev pull"),
        "electron-builder" => has_word("always onTag onTagOrDraft"),
        name if is_utility(name) => false,
        name => {
            names_verb(name)
                || operands.any(|arg| names_verb(arg.word.start()))
                || !has_word("never false")
                    && run.flags.iter().any(|(flag, _)| OPTIONS.contains(&flag.as_str()))
        }
    }
}
