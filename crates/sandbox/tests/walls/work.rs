//! Ordinary development, offline. These tests need `node`, `python3` with `venv`, `cargo` and `tmux`.

use std::env;

use crate::world::World;

#[cfg(target_os = "linux")]
#[test]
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
fn tmux_keeps_a_session_from_call_to_call() {
    let world = World::new();
    world.inside("tmux new-session -d -s dev 'sleep 600'").ok();
    assert_eq!(world.inside("tmux list-sessions -F '#S'").ok(), "dev");
}
