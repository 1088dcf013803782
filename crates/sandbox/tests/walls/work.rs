//! Ordinary development, offline. These tests need `node`, `python3` with `venv`, `cargo` and `tmux`.

use std::env;

use crate::world::World;

#[cfg(target_os = "linux")]
#[test]
#[ignore = "needs user namespaces"]
fn a_node_server_loads_its_env_file_and_serves_later_calls_and_the_browser() {
    use crate::world::{SECRET, eventually, free_port};

    let (world, port) = (World::new(), free_port());
    world.write("app/.env", &format!("PORT={port}\nAPI_KEY={SECRET}\n"));
    world.write(
        "app/server.js",
        "require('http').createServer((_, to) => to.end(process.env.API_KEY)).listen(process.env.PORT)",
    );
    world.inside("set -a; source .env; node server.js > log 2>&1 & echo $! > pid").ok();
    let fetch = format!("curl -fs localhost:{port}");
    let key = world.inside(&format!("until {fetch}; do sleep 0.05; done")).ok();
    assert!(key.starts_with("sk_live_") && key != SECRET);
    assert_eq!(world.outside(&fetch).ok(), key);
    world.inside("kill $(cat pid)").ok();
    eventually("the port is free", || std::net::TcpListener::bind(("127.0.0.1", port)).is_ok());
}

#[test]
#[cfg_attr(target_os = "linux", ignore = "needs user namespaces")]
fn a_python_environment_runs_processes_in_parallel() {
    let world = World::new();
    let program = "import multiprocessing as m, sys; print(m.Pool(2).map(abs, [-1]), sys.prefix[-5:])";
    assert_eq!(
        world.inside(&format!("python3 -m venv --without-pip .env && .env/bin/python -c '{program}'")).ok(),
        "[1] /.env"
    );
    world.inside("touch .env/new").ok();
}

#[test]
#[cfg_attr(target_os = "linux", ignore = "needs user namespaces")]
fn cargo_builds_and_runs_a_program() {
    let mut world = World::new();
    let toolchain = std::path::Path::new(env!("CARGO")).parent().unwrap().display();
    world.variables.push(("PATH", format!("{toolchain}:{}", env::var("PATH").unwrap())));
    world.walls.writable.push(world.home.join(".cargo/registry"));
    assert_eq!(
        world.inside("cargo new -q hello && cd hello && cargo run -q --offline").ok(),
        "Hello, world!"
    );
}

#[cfg(target_os = "linux")]
#[test]
#[ignore = "needs user namespaces"]
fn tmux_keeps_a_session_from_call_to_call() {
    let world = World::new();
    world.inside("tmux new-session -d -s dev 'sleep 600'").ok();
    assert_eq!(world.inside("tmux list-sessions -F '#S'").ok(), "dev");
}

#[cfg(target_os = "linux")]
#[test]
#[ignore = "needs chromium"]
fn a_headless_browser_loads_a_page_from_the_sessions_server() {
    let (world, port) = (World::new(), crate::world::free_port());
    world.write("app/index.html", "<body><script>document.body.textContent = 6 * 7</script>");
    let start = "python3 -m http.server -b 127.0.0.1";
    world
        .inside(&format!(
            "{start} {port} >/dev/null 2>&1 & until curl -fs localhost:{port}; do sleep 0.05; done"
        ))
        .ok();
    let browser = "chromium --headless --no-sandbox --disable-background-networking --dump-dom";
    assert!(world.inside(&format!("{browser} http://localhost:{port}")).ok().contains("<body>42"));
}

#[cfg(target_os = "linux")]
#[test]
#[ignore = "needs PostgreSQL's server programs on PATH"]
fn postgresql_runs_in_one_session_and_another_reaches_it_by_its_port() {
    let (mut world, port) = (World::new(), crate::world::free_port());
    // PostgreSQL refuses to run as root.
    let user = if rustix::process::geteuid().is_root() {
        "setpriv --reuid 65534 --regid 65534 --clear-groups"
    } else {
        ""
    };
    world.outside("chmod 755 ~; chmod 777 .").ok();
    world
        .inside(&format!(
            "{user} initdb -N -U test db && {user} pg_ctl -D db -l log -o \"-p {port} -k $PWD\" start"
        ))
        .ok();
    let query = |host: &str| format!("psql -h {host} -p {port} -U test -Atc 'select 42' postgres");
    assert_eq!(world.inside(&query("$PWD")).ok(), "42");
    assert!(world.inside(&format!("{user} lsof -i :{port}")).ok().contains("postgres"));
    world.session_id = "another";
    world.inside(&query("localhost")).teaches(&format!("port {port}"));
    world.walls.ports.push(port);
    assert_eq!(world.inside(&query("localhost")).ok(), "42");
}
