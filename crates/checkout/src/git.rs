//! Runs git's plumbing on a repository that an agent may have prepared.

use std::io::{Read, Write};
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use crate::Checkout;

/// The hook's own `PATH` may start with a folder of the project, where an agent could put a `git` of its own.
const SYSTEM_PATH: &str = "/opt/homebrew/bin:/usr/local/bin:/usr/bin:/bin:/run/current-system/sw/bin";
/// A pipe in the place of one of git's files would keep git waiting for ever.
const LONGEST_RUN: Duration = Duration::from_secs(5);
const LARGEST_OUTPUT: usize = 16 << 20;

/// git fetches no missing object, and takes the history from the commits themselves, as a push does.
const VARIABLES: [(&str, &str); 7] = [
    ("PATH", SYSTEM_PATH),
    ("GIT_CONFIG_NOSYSTEM", "1"),
    ("GIT_ALLOW_PROTOCOL", ""),
    ("GIT_NO_REPLACE_OBJECTS", "1"),
    ("GIT_GRAFT_FILE", "/dev/null/none"),
    ("GIT_LITERAL_PATHSPECS", "1"),
    ("GIT_OPTIONAL_LOCKS", "0"),
];
const SETTINGS: [&str; 3] = ["core.hooksPath=/dev/null", "core.fsmonitor=", "core.commitGraph=false"];

impl Checkout {
    /// What a git command prints, or `None` if it fails or passes a limit. The command must compare no contents, since
    /// the repository can name filters and converters for those.
    pub(crate) fn git(&self, arguments: &[&str], input: &str) -> Option<String> {
        let mut git = Command::new("git")
            .env_clear()
            .envs(VARIABLES)
            .envs([("GIT_DIR", self.index_file.parent()?), ("GIT_WORK_TREE", &self.root)])
            .current_dir(&self.root)
            .args(SETTINGS.into_iter().flat_map(|setting| ["-c", setting]))
            .args(arguments)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .ok()?;
        let (mut stdin, stdout) = (git.stdin.take()?, git.stdout.take()?);
        let (sender, receiver) = mpsc::channel();
        // Killing git ends both threads.
        thread::scope(|scope| {
            scope.spawn(move || stdin.write_all(input.as_bytes()));
            scope.spawn(move || {
                let mut output = Vec::new();
                let size = stdout.take(LARGEST_OUTPUT as u64).read_to_end(&mut output);
                _ = sender.send(size.is_ok_and(|size| size < LARGEST_OUTPUT).then_some(output));
            });
            let output = receiver.recv_timeout(LONGEST_RUN).ok().flatten();
            if output.is_none() {
                _ = git.kill();
            }
            git.wait().ok().filter(|status| status.success())?;
            Some(String::from_utf8_lossy(&output?).into_owned())
        })
    }
}
