//! Every server here is the test's own, on loopback. `localhost` stands for another host when `curl` is made to
//! send it to the proxy.

use askgate_sandbox::Refusal;

use crate::world::{Server, World};

const BY_PROXY: &str = "curl -fsS --noproxy ''";

#[test]
#[cfg_attr(target_os = "linux", ignore = "needs user namespaces")]
fn the_proxy_serves_a_private_registry_that_the_walls_name() {
    let (mut world, registry, other) = (World::new(), Server::start(), Server::start());
    world.walls.private_hosts = vec![format!("localhost:{}", registry.port)];
    for tunnel in ["", "--proxytunnel"] {
        assert_eq!(
            world.inside(&format!("{BY_PROXY} {tunnel} http://LocalHost:{}/a?b", registry.port)).ok(),
            "served"
        );
        world.stops(&format!("{BY_PROXY} {tunnel} http://localhost:{}", other.port));
        world.stops(&format!("{BY_PROXY} {tunnel} http://127.0.0.1:{}", registry.port));
    }
    assert!(registry.saw("GET /a?b HTTP/1.1") && !registry.saw("Proxy-"));
    world.walls.own_ports = vec![registry.port];
    world.stops(&format!("{BY_PROXY} http://localhost:{}", registry.port));
}

#[test]
#[cfg_attr(target_os = "linux", ignore = "needs user namespaces")]
fn an_open_name_that_leads_to_a_private_address_is_refused() {
    let (mut world, server) = (World::new(), Server::start());
    world.walls.hosts = vec!["localhost".into()];
    world.stops(&format!("{BY_PROXY} http://localhost:{}", server.port));
    assert_eq!(world.session().take_refusals()[0].1, Refusal::PrivateHost("localhost".into()));
}

#[test]
#[cfg_attr(target_os = "linux", ignore = "needs user namespaces")]
fn a_closed_or_denied_host_is_refused_with_the_way_to_ask() {
    let (mut world, server) = (World::new(), Server::start());
    let fetch = format!("{BY_PROXY} http://localhost:{}", server.port);
    world.inside(&fetch).teaches("host localhost");
    world.walls.private_hosts = vec!["localhost".into()];
    world.inside(&fetch).ok();
    world.walls.denied_hosts = vec!["local*".into()];
    world.stops(&fetch);
}

#[test]
#[cfg_attr(target_os = "linux", ignore = "needs user namespaces")]
fn an_upstream_proxy_gets_only_open_hosts_and_its_login_stays_outside() {
    let (mut world, upstream) = (World::new(), Server::start());
    let url = format!("http://me:p%40ss@127.0.0.1:{}", upstream.port);
    world.variables = vec![("http_proxy", url.clone()), ("HTTPS_PROXY", url)];
    world.walls.private_hosts = vec!["localhost:81".into()];
    assert_eq!(world.inside(&format!("{BY_PROXY} http://localhost:81/plain")).ok(), "served");
    assert_eq!(world.inside(&format!("{BY_PROXY} --proxytunnel http://localhost:81/inner")).ok(), "served");
    for line in [
        "GET http://localhost:81/plain",
        "CONNECT localhost:81",
        "GET /inner",
        "Authorization: Basic bWU6cEBzcw==",
    ] {
        assert!(upstream.saw(line), "{line}");
    }
    let two_requests = "exec 3<> /dev/tcp/127.0.0.1/${http_proxy##*:}
        env printf 'GET http://localhost:81/ HTTP/1.1\r\n\r\nGET http://localhost:82/ HTTP/1.1\r\n\r\n' >&3; head -1 <&3";
    assert!(world.inside(two_requests).ok().contains("200") && !upstream.saw(":82"));
    assert!(!world.inside("env").ok().contains("p%40ss"));
}

#[test]
#[cfg_attr(target_os = "linux", ignore = "needs user namespaces")]
fn a_local_port_is_closed_until_opened_and_askgates_own_stays_closed() {
    let (mut world, database, own) = (World::new(), Server::start(), Server::start());
    let fetch = |server: &Server| format!("curl -fsS http://localhost:{}", server.port);
    world.walls.own_ports = vec![own.port];
    world.stops(&fetch(&database));
    world.inside(&fetch(&database)).teaches(&format!("port {}", database.port));
    world.walls.lasting.ports = [database.port, own.port].into();
    assert_eq!(world.inside(&fetch(&database)).ok(), "served");
    world.stops(&fetch(&own));
    world.walls.lasting.ports.clear();
    assert_eq!(world.inside(&fetch(&database)).ok(), "served");
    assert!(world.session().openings().ports.contains(&database.port));
}

#[cfg(target_os = "linux")]
#[test]
#[ignore = "needs user namespaces"]
fn the_session_has_only_a_loopback_of_its_own_so_no_datagram_leaves() {
    let world = World::new();
    let resolver = std::net::UdpSocket::bind("127.0.0.1:0").unwrap();
    let send =
        |text| format!("echo -n {text} > /dev/udp/127.0.0.1/{}", resolver.local_addr().unwrap().port());
    world.inside(&send("inside"));
    world.outside(&send("outside")).ok();
    let mut first = [0; 7];
    resolver.recv(&mut first).unwrap();
    assert_eq!(&first, b"outside");
    assert_eq!(
        world.inside("grep -v Iface /proc/net/route; awk '$10 != \"lo\"' /proc/net/ipv6_route").ok(),
        ""
    );
}

#[cfg(target_os = "linux")]
#[test]
#[ignore = "needs user namespaces"]
fn two_sessions_can_listen_on_one_port_and_the_second_is_told_that_it_is_not_published() {
    let (mut world, port) = (World::new(), crate::world::free_port());
    let fetch = format!("curl -fs http://localhost:{port}/name");
    let start = format!(
        "python3 -m http.server -b 127.0.0.1 {port} >/dev/null 2>&1 & until {fetch}; do sleep 0.05; done"
    );
    world.write("app/name", "first");
    assert_eq!(world.inside(&start).stderr, "");
    world.session_id = "second";
    world.write("tmp/name", "second");
    assert_eq!(
        world.inside(&format!("cd ~/tmp; {start}")).stderr,
        format!("{}\n", Refusal::Unpublished(port))
    );
    assert_eq!((world.inside(&fetch).ok(), world.outside(&fetch).ok()), ("second".into(), "first".into()));

    world.sandbox.session("session").end().unwrap();
    crate::world::eventually("the port is free for the second", || world.outside(&fetch).stdout == "second");
    world.walls.own_ports = vec![port];
    world.inside("true").ok();
    assert_ne!(world.outside(&fetch).code, Some(0));
}
