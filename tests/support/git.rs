//! Real repositories, made with the machine's git.

use super::{Running, Sandbox};

pub const REMOTE: &str = "https://github.com/acme/shop.git";

impl Sandbox {
    /// Runs a shell script in the project, with git at hand.
    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        let mut shell = self.program("/bin/sh");
        shell.args(["-ec", script]).env("PATH", std::env::var_os("PATH").unwrap());
        for who in ["AUTHOR", "COMMITTER"] {
            shell.env(format!("GIT_{who}_NAME"), "Test").env(format!("GIT_{who}_EMAIL"), "test@example.com");
        }
        Running::start(&mut shell, "").finish().ok().stdout
    }

    /// Writes a file and commits it, with its name as the subject.
    pub fn commit(&self, file: &str) {
        let old = std::fs::read_to_string(self.project.join(file)).unwrap_or_default();
        self.write(file, old + "one more line\n");
        self.sh(&format!("git add -f -- '{file}' && git commit -qm 'Change {file}'"));
    }

    /// Makes the project a clone of [`REMOTE`], whose default branch is `stable`. It is on a new branch, `topic`.
    pub fn cloned(self) -> Self {
        self.write(".github/workflows/test.yml", "on: push\n");
        self.sh(&format!(
            "git init -q -b stable && git add -A && git commit -qm Start && git remote add origin {REMOTE}
             git update-ref refs/remotes/origin/stable HEAD
             git symbolic-ref refs/remotes/origin/HEAD refs/remotes/origin/stable
             git switch -qc topic"
        ));
        self
    }
}
