//! Runs git, for listing and restoring. Saving never comes here.

use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use askgate_checkout::{HashKind, ObjectId};
use tempfile::TempDir;

use crate::Store;

const NO_GIT: &str = "cannot run git; install it, or add it to PATH";

/// A git folder to run commands in.
pub(crate) struct Git {
    pub folder: PathBuf,
    _scratch: Option<TempDir>,
}

impl Git {
    pub fn real(repository: &Path) -> Self {
        Self { folder: repository.to_owned(), _scratch: None }
    }

    /// An empty repository that has both the objects of `repository` and those that the store has kept of it.
    pub fn scratch(store: &Store, repository: &Path, hash: HashKind, has_reftable: bool) -> Result<Self> {
        let scratch = tempfile::tempdir_in(&store.folder)?;
        let folder = scratch.path().to_owned();
        fs::create_dir_all(folder.join("objects/info"))?;
        fs::create_dir(folder.join("refs"))?;
        // The list of alternates cannot hold every path, so it names symlinks.
        symlink(store.objects_of(repository), folder.join("kept"))?;
        symlink(repository.join("objects"), folder.join("own"))?;
        let alternates = ["kept", "own"].iter().filter(|link| folder.join(link).is_dir());
        fs::write(
            folder.join("objects/info/alternates"),
            alternates.map(|it| format!("../{it}\n")).collect::<String>(),
        )?;
        let hash = if hash == HashKind::Sha256 { "objectformat = sha256\n" } else { "" };
        let refs = if has_reftable { "refstorage = reftable\n" } else { "" };
        let config = format!("[core]\nrepositoryformatversion = 1\nbare = true\n[extensions]\n{hash}{refs}");
        fs::write(folder.join("config"), config)?;
        fs::write(folder.join("HEAD"), "ref: refs/heads/none\n")?;
        Ok(Self { folder, _scratch: Some(scratch) })
    }

    pub fn run(&self, arguments: &[&str]) -> Result<String> {
        let ran = self.command(arguments).stdin(Stdio::null()).output().context(NO_GIT)?;
        ensure!(
            ran.status.success(),
            "git {}: {}",
            arguments[0],
            String::from_utf8_lossy(&ran.stderr).trim()
        );
        Ok(String::from_utf8_lossy(&ran.stdout).into_owned())
    }

    /// Runs no hook or monitor, and fetches nothing.
    fn command(&self, arguments: &[&str]) -> Command {
        let mut git = Command::new("git");
        git.env_clear().envs(env::var_os("PATH").map(|path| ("PATH", path)));
        git.envs([("GIT_CONFIG_NOSYSTEM", "1"), ("GIT_ALLOW_PROTOCOL", ""), ("GIT_NO_REPLACE_OBJECTS", "1")]);
        git.env("GIT_DIR", &self.folder).current_dir("/");
        git.args(["-c", "core.hooksPath=/dev/null", "-c", "core.fsmonitor="]).args(arguments);
        git
    }
}

/// A running `git cat-file`.
pub(crate) struct Blobs {
    process: Child,
    output: BufReader<ChildStdout>,
    _git: Git,
}

impl Blobs {
    pub fn start(store: &Store, repository: &Path, hash: HashKind) -> Result<Self> {
        let git = Git::scratch(store, repository, hash, false)?;
        let mut command = git.command(&["cat-file", "--batch=%(objectsize)"]);
        let mut process = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .context(NO_GIT)?;
        Ok(Self { output: BufReader::new(process.stdout.take().context(NO_GIT)?), process, _git: git })
    }

    pub fn read(&mut self, blob: ObjectId) -> Result<Vec<u8>> {
        self.process.stdin.as_ref().context(NO_GIT)?.write_all(format!("{blob}\n").as_bytes())?;
        let (mut size, mut bytes) = (String::new(), Vec::new());
        self.output.read_line(&mut size)?;
        let size: u64 = size.trim().parse().ok().context("git no longer has its blob")?;
        // A line feed follows the blob.
        self.output.by_ref().take(size + 1).read_to_end(&mut bytes)?;
        bytes.pop();
        Ok(bytes)
    }
}

impl Drop for Blobs {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
