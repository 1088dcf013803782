//! Ways to connect to PostgreSQL. All but the first need `ASKGATE_TEST_POSTGRES`, and `--include-ignored`.

use std::fs;
use std::net::{TcpListener, TcpStream};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use super::database::{Database, PASSWORD, Postgres};
use super::rig::{Server, copy};
use crate::support::{Output, Running, Sandbox, eventually};

/// Uses the database at `url`, on a machine whose own authority is the one in `public.pem`.
fn invite(postgres: &Postgres, url: &str) -> Output {
    let (sandbox, password) = (Sandbox::new(), postgres.folder.join("password"));
    let mut command =
        sandbox.command(&["serve", "invite", "dana", "--database", url, "--database-password-file"]);
    command.arg(password).env("SSL_CERT_FILE", postgres.folder.join("public.pem"));
    Running::start(&mut command, "").finish()
}

fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

#[test]
fn a_parameter_that_cannot_be_honoured_is_an_error() {
    let sandbox = Sandbox::new();
    for (parameter, words) in [
        ("channel_binding=require", "cannot honour channel_binding=require"),
        ("target_session_attrs=read-write", "cannot honour target_session_attrs"),
        ("sslcrl=revoked.pem", "cannot honour the parameter \"sslcrl\""),
        ("sslmod=require", "cannot honour the parameter \"sslmod\""),
        ("sslmode=strict", "strict"),
        ("connect_timeout=soon", "takes seconds"),
    ] {
        let url = format!("postgres://me:hunter2@/db?host={}&{parameter}", sandbox.root.display());
        let refusal = sandbox.run(&["serve", "export", "--database", &url]).fails(1, &["--database", words]);
        assert!(!refusal.stderr.contains("hunter2"));
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_socket_can_be_named_in_each_way_that_psql_takes() {
    let database = Database::new();
    let postgres = database.postgres.as_ref().unwrap();
    let folder = postgres.folder.to_str().unwrap();
    for url in [
        format!("postgres://askgate@/postgres?host={folder}"),
        format!("postgresql://askgate@:5432/postgres?host={folder}&sslmode=require&channel_binding=prefer"),
        format!("postgres://askgate@{}/postgres?connect_timeout=30", folder.replace('/', "%2F")),
    ] {
        invite(postgres, &url).ok();
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_certificate_that_psql_would_refuse_is_refused() {
    let (mut database, port) = (Database::new(), free_port());
    let postgres = database.postgres.as_mut().unwrap();
    let certify = |name: &str, more: &str| {
        let request = format!(
            "req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN={name} -out {name}.pem -keyout {name}.key {more}"
        );
        let made = postgres.command("/usr/bin/openssl").args(request.split_whitespace()).output().unwrap();
        assert!(made.status.success(), "{made:?}");
    };
    ["own", "other", "public"].iter().for_each(|authority| certify(authority, ""));
    for (name, authority, host) in
        [("db", "own", "IP:127.0.0.1"), ("stranger", "public", "DNS:stranger.example")]
    {
        let extensions = format!("-addext basicConstraints=CA:FALSE -addext subjectAltName={host}");
        certify(name, &format!("-CA {authority}.pem -CAkey {authority}.key {extensions}"));
    }
    let folder = postgres.folder.display().to_string();
    let url = |mode: &str, authority: &str| {
        format!(
            "postgres://askgate@127.0.0.1:{port}/postgres?sslmode={mode}&sslrootcert={folder}/{authority}.pem"
        )
    };
    for (certificate, authority, is_trusted) in
        [("db", "own", true), ("db", "other", false), ("stranger", "own", false)]
    {
        let flags = format!(
            "--listen_addresses=127.0.0.1 --port={port} --ssl=on --ssl_cert_file={folder}/{certificate}.pem --ssl_key_file={folder}/{certificate}.key"
        );
        postgres.flags = flags.split(' ').map(str::to_owned).collect();
        postgres.stop();
        postgres.start();
        for mode in ["require", "verify-ca", "verify-full"] {
            let url = url(mode, authority);
            assert_eq!(
                postgres.client("psql", &["--dbname", &url, "--command", "SELECT"]).is_ok(),
                is_trusted,
                "{url}"
            );
            let output = invite(postgres, &url);
            _ = if is_trusted { output.ok() } else { output.fails(1, &["certificate"]) };
        }
    }
    invite(postgres, &format!("postgres://askgate@127.0.0.1:{port}/postgres?sslmode=require")).ok();
}

#[test]
#[ignore = "needs PostgreSQL and PgBouncer"]
fn the_server_works_through_pgbouncer_as_it_comes() {
    let (mut database, port) = (Database::new(), free_port());
    let postgres = database.postgres.as_ref().unwrap();
    let settings = format!(
        "[databases]\npostgres = host={}\n[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n\
        auth_type = scram-sha-256\nauth_file = users\n",
        postgres.folder.display()
    );
    fs::write(postgres.folder.join("pgbouncer.ini"), settings).unwrap();
    fs::write(postgres.folder.join("users"), format!("\"askgate\" \"{PASSWORD}\"\n")).unwrap();
    let _pooler = Running::start(postgres.command("/usr/sbin/pgbouncer").arg("pgbouncer.ini"), "");
    eventually(|| TcpStream::connect(("127.0.0.1", port)).ok());

    database.flags[0] = format!("--database=postgres://askgate@127.0.0.1:{port}/postgres");
    let server = Server::on(database, &[]);
    let (dana, ci) = (server.person("dana", &[]), server.machine("ci", "dana"));
    assert_eq!(dana.decide(&ci.submit("apr_1", copy("make")).ok(), "allow").ok()["status"], "approved");
    listener(&server, None);
}

/// The PostgreSQL process, other than `old`, that serves the server's listening connection.
fn listener(server: &Server, old: Option<Pid>) -> Pid {
    let find = "SELECT pid FROM pg_stat_activity WHERE query LIKE 'LISTEN%' OR query = 'SELECT 1'";
    eventually(|| {
        let found = server.database.postgres.as_ref()?.client("psql", &["-At", "--command", find]).ok()?;
        found.lines().map(|pid| Pid::from_raw(pid.parse().unwrap())).find(|pid| Some(*pid) != old)
    })
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_listening_connection_that_falls_silent_is_replaced() {
    let mut database = Database::new();
    database.flags[0] += "&connect_timeout=4";
    let server = Server::on(database, &[]);
    let silent = listener(&server, None);
    kill(silent, Signal::SIGSTOP).unwrap();
    listener(&server, Some(silent));
    kill(silent, Signal::SIGCONT).unwrap();
    assert!(server.process.log().contains("stopped answering"));
}
