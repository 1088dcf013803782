//! A test's own database: a SQLite file, or if `ASKGATE_TEST_POSTGRES` names the folder of PostgreSQL's programs, a
//! whole PostgreSQL server.

use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::{env, fs};

use nix::sys::signal::{Signal, kill};
use nix::unistd::{Pid, Uid, User, chown};

use crate::support::eventually;

pub const PASSWORD: &str = "p%41ss w@rd&";

pub struct Database {
    /// For `askgate serve`.
    pub flags: Vec<String>,
    pub postgres: Option<Postgres>,
    folder: tempfile::TempDir,
}

pub struct Postgres {
    programs: PathBuf,
    /// It listens on a socket in here, and on no port unless `flags` name one.
    pub folder: PathBuf,
    /// For its next start.
    pub flags: Vec<String>,
    process: Option<Child>,
}

impl Database {
    pub fn new() -> Self {
        // A socket's path must be short.
        let folder = tempfile::tempdir_in("/tmp").unwrap();
        let postgres = env::var_os("ASKGATE_TEST_POSTGRES")
            .map(|programs| Postgres::new(programs.into(), folder.path()));
        let place = folder.path().display();
        let flags = match postgres {
            Some(_) => vec![
                format!("--database=postgres:///postgres?user=askgate&host={place}"),
                format!("--database-password-file={place}/password"),
            ],
            None => vec![format!("--database={place}/server.db")],
        };
        Self { flags, postgres, folder }
    }

    pub fn sql(&self, statement: &str) -> Result<(), String> {
        match &self.postgres {
            Some(postgres) => postgres.client("psql", &["--command", statement]).map(drop),
            None => {
                let db = rusqlite::Connection::open(self.folder.path().join("server.db")).unwrap();
                db.execute_batch(statement).map_err(|why| why.to_string())
            }
        }
    }

    /// Fills it from a SQLite file, or from a dump of PostgreSQL.
    pub fn restore(&self, file: &Path) {
        fs::copy(file, self.folder.path().join("server.db")).unwrap();
        if let Some(postgres) = &self.postgres {
            postgres.client("psql", &["--set=ON_ERROR_STOP=1", "--file=server.db"]).unwrap();
        }
    }

    /// All that it holds. For SQLite, that includes what is left on disk of deleted rows.
    pub fn contents(&self) -> String {
        let read = |name| fs::read(self.folder.path().join(name)).unwrap_or_default();
        match &self.postgres {
            Some(postgres) => postgres.client("pg_dump", &[]).unwrap(),
            None => String::from_utf8_lossy(&["server.db", "server.db-wal"].map(read).concat()).into(),
        }
    }
}

impl Postgres {
    fn new(programs: PathBuf, folder: &Path) -> Self {
        fs::write(folder.join("password"), format!("{PASSWORD}\n")).unwrap();
        chown(folder, owner().map(|user| user.uid), None).unwrap();
        let mut postgres = Self { programs, folder: folder.to_owned(), flags: Vec::new(), process: None };
        let flags = [
            "data",
            "--username=askgate",
            "--pwfile=password",
            "--auth=scram-sha-256",
            "-EUTF8",
            "--no-sync",
        ];
        let made = postgres.command("initdb").args(flags).output().unwrap();
        assert!(made.status.success(), "{made:?}");
        postgres.start();
        postgres
    }

    pub fn start(&mut self) {
        let mut server = self.command("postgres");
        server.args(["-D", "data", "-h", "", "-k"]).arg(&self.folder).args(&self.flags).stderr(Stdio::null());
        self.process = Some(server.spawn().unwrap());
        let port = self.flags.iter().filter(|flag| flag.starts_with("--port=")).map(String::as_str);
        let ping: Vec<&str> = port.chain(["--command", "SELECT"]).collect();
        eventually(|| self.client("psql", &ping).ok());
    }

    /// As in a crash: nothing is written first, and the next start must recover.
    pub fn stop(&mut self) {
        if let Some(mut process) = self.process.take() {
            kill(Pid::from_raw(process.id().try_into().unwrap()), Signal::SIGQUIT).unwrap();
            process.wait().unwrap();
        }
    }

    pub fn client(&self, program: &str, args: &[&str]) -> Result<String, String> {
        let mut client = self.command(program);
        client
            .env("PGHOST", &self.folder)
            .env("PGPASSWORD", PASSWORD)
            .args(["-U", "askgate", "-d", "postgres"]);
        let output = client.args(args).output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        if output.status.success() { Ok(text(output.stdout)) } else { Err(text(output.stderr)) }
    }

    /// An absolute `program` need not be one of PostgreSQL's.
    pub fn command(&self, program: &str) -> Command {
        let mut command = Command::new(self.programs.join(program));
        command.env_clear().current_dir(&self.folder);
        if let Some(user) = owner() {
            command.uid(user.uid.as_raw()).gid(user.gid.as_raw());
        }
        command
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        self.stop();
    }
}

/// PostgreSQL refuses to run as root.
fn owner() -> Option<User> {
    Uid::current().is_root().then(|| User::from_name("nobody").unwrap().unwrap())
}
