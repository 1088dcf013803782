"""The server's edges: a terminal, TLS, push, the home screen and the API's description."""

import json
import re
import socket
import subprocess
from contextlib import closing

import pytest
from openapi_spec_validator import validate
from playwright.sync_api import expect
from rig import eventually
from web import PushService, Server, answer_of, button, decode, hold, row, sign_in

# Headless Chromium has no push service of its own, so the page is handed a subscription to the mock one.
SUBSCRIBE = """PushManager.prototype.subscribe = async ({ applicationServerKey }) => {
    window.serverKey = applicationServerKey;
    return { toJSON: () => (%s) };
}"""
SHOWN = """navigator.serviceWorker.ready.then((worker) => worker.getNotifications())
    .then((all) => all.map(({ body }) => body))"""


@pytest.fixture
def push():
    with closing(PushService()) as service:
        yield service


def subscribed(server, open_page, service, name=None):
    """A device's Settings, with notifications turned on."""
    page = open_page(permissions=["notifications"])
    page.add_init_script(SUBSCRIBE % json.dumps(service.subscription()))
    sign_in(page, server.link(name))
    page.goto(f"{server.url}/#/settings")
    button(page, "Turn on").click()
    expect(page.get_by_text("They are on")).to_be_visible()
    return page


def test_in_a_terminal_a_first_serve_prints_a_link_and_no_qr_code_for_loopback(rig, open_page):
    log = rig.root / "terminal"
    rig.spawn("script", "--quiet", "--flush", "--command", "askgate serve --listen 127.0.0.1:0", log)
    screen = eventually(lambda: log.exists() and "this machine only" in log.read_text() and log.read_text())
    assert "▀" not in screen and "askgate phone" in screen
    sign_in(open_page(), re.search(r"http\S+sign-in/\w+", screen)[0])


def test_a_link_to_a_public_address_comes_with_its_qr_code(rig, open_page):
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    server, page = Server(rig, "--public-url", "https://askgate.example", listen=address), open_page()
    assert "▀" in rig.finish(
        rig.spawn("script", "--quiet", "--command", "askgate serve invite lee", "/dev/null")
    )
    sign_in(page, server.link().replace(server.url, f"http://{address}"))
    page.goto(f"http://{address}/#/settings")
    button(page, "Add a device").click()
    assert page.get_by_alt_text("QR code").evaluate(
        "(image) => image.decode().then(() => image.naturalWidth)"
    )


def test_with_certificate_files_it_serves_tls_and_a_machine_trusts_only_what_it_was_told(rig, open_page):
    rig.policy()
    certificate, key = rig.root / "cert.pem", rig.root / "key.pem"
    request = "req -x509 -nodes -newkey rsa:2048 -subj /CN=askgate -addext subjectAltName=IP:127.0.0.1"
    ends = "-addext", "basicConstraints=CA:FALSE", "-out", certificate, "-keyout", key
    subprocess.run(["openssl", *request.split(), *ends], check=True, capture_output=True)
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    url = f"https://{address}"
    server = Server(rig, "--public-url", url, "--tls-cert", certificate, "--tls-key", key, listen=address)

    connect = f"askgate serve token ci --owner dana | askgate connect {url}"
    assert "certificate" in rig.finish(rig.spawn("sh", "-c", f"{connect} 2>&1"), code=1).lower()
    rig.finish(rig.spawn("sh", "-c", f"{connect} --ca {certificate}"))
    hook, page = (
        hold(rig, "call", "make deploy"),
        open_page(ignore_https_errors=True, service_workers="block"),
    )
    sign_in(page, server.link("dana"))
    row(page, "make deploy").click()
    button(page, "Approve").click()
    assert answer_of(rig, hook)[0] == "allow"


def test_a_push_reaches_the_device_and_its_notification_opens_the_request(rig, open_page, push):
    rig.policy()
    server, page = Server(rig, "--push-service", push.url), open_page("phone", permissions=["notifications"])
    page.add_init_script(SUBSCRIBE % json.dumps(push.subscription()))
    devtools, workers = page.context.new_cdp_session(page), []
    devtools.on("ServiceWorker.workerRegistrationUpdated", lambda it: workers.extend(it["registrations"]))
    devtools.send("ServiceWorker.enable")
    sign_in(page, server.link())
    page.goto(f"{server.url}/#/settings")
    button(page, "Turn on").tap()
    expect(page.get_by_text("They are on")).to_be_visible()
    key = page.evaluate("serverKey")

    push.statuses = [503]
    hold(rig, "call", "API_TOKEN=hunter2 make deploy")
    message = push.receive(key)
    assert push.receive(key) == message, "it is sent again after a failure"
    target = {"origin": server.url, "registrationId": workers[0]["registrationId"]}

    def shown():
        # Now and then Chromium shows nothing for a message. Another replaces it, since it has the same tag.
        devtools.send("ServiceWorker.deliverPushMessage", target | {"data": message})
        page.wait_for_timeout(1000)
        return page.evaluate(SHOWN)

    assert eventually(shown) == ["Bash API_TOKEN=*** make deploy"]
    (worker,) = page.context.service_workers

    # An event that a script makes may not keep the worker alive or take the focus, and does all the rest.
    worker.evaluate("""async () => {
        const [notification] = await registration.getNotifications();
        const click = new NotificationEvent("notificationclick", { notification });
        click.waitUntil = (work) => work.catch(() => {});
        dispatchEvent(click);
    }""")
    expect(page.locator("pre")).to_have_text("API_TOKEN=*** make deploy")

    push.statuses = [410]
    hold(rig, "next", "make next")
    push.receive(key)
    page.goto(f"{server.url}/#/settings")
    expect(page.get_by_text("They are off")).to_be_visible()


def test_settings_says_when_the_push_service_refuses_or_the_browser_blocks(rig, open_page, push):
    server = Server(rig, "--push-service", push.url)
    page, machine = subscribed(server, open_page, push), server.machine("ci")
    key, push.statuses = page.evaluate("serverKey"), [403]
    server.submit(machine, "apr_1", "make first")
    expect(page.get_by_text("did not arrive: the push service answered 403")).to_be_visible()
    server.submit(machine, "apr_2", "make second")
    expect(page.get_by_text("They are on")).to_be_visible()

    assert "first" in push.receive(key) and "second" in push.receive(key)
    assert push.tokens[0] == push.tokens[1], "Apple wants a token reused"
    assert json.loads(decode(push.tokens[0].split(".")[1]))["sub"].startswith("mailto:")

    page.add_init_script("Object.defineProperty(Notification, 'permission', { value: 'denied' })")
    page.reload()
    expect(page.get_by_text("The browser blocks notifications")).to_be_visible()


def test_notifications_follow_a_second_sign_in_and_end_with_sign_out(rig, open_page, push):
    server = Server(rig, "--push-service", push.url)
    page, machine = subscribed(server, open_page, push), server.machine("ci")
    key = page.evaluate("serverKey")
    sign_in(page, server.link())
    page.goto(f"{server.url}/#/settings")
    expect(page.get_by_text("They are on")).to_be_visible()
    server.submit(machine, "apr_1", "make first")
    assert "first" in push.receive(key)

    page.get_by_role("button", name="Sign out").click()
    button(page, "Sign out").click()
    expect(page.get_by_role("heading", name="Sign in")).to_be_visible()
    server.submit(machine, "apr_2", "make second")
    subscribed(server, open_page, push)
    server.submit(machine, "apr_3", "make third")
    assert "third" in push.receive(key)


def test_a_sign_in_that_has_ended_is_told_of_requests_without_their_calls(rig, open_page, push):
    server = Server(rig, "--push-service", push.url)
    page, machine = subscribed(server, open_page, push, "lee"), server.machine("ci")
    key = page.evaluate("serverKey")
    # As on the day after a single sign-on.
    server.sql("UPDATE tokens SET ends_at = 1 WHERE kind = 'device'")
    server.sql("INSERT INTO claimed_members VALUES ('lee', 'ops', 1)")
    server.submit(machine, "apr_1", "make first", approvers=["group:ops"])
    assert json.loads(push.receive(key))["body"] == "A request is waiting. Sign in to see it."

    page.reload()
    expect(page.get_by_role("heading", name="Sign in")).to_be_visible()
    sign_in(page, server.link("lee", "--group", "ops"))
    server.submit(machine, "apr_2", "make second", approvers=["group:ops"])
    assert "make second" in push.receive(key)


def test_it_can_be_installed_and_opens_without_its_server(rig, open_page):
    server, page, asked = Server(rig), open_page("phone"), []
    page.context.on("request", lambda request: asked.append(request.url))
    sign_in(page, server.link())
    faults = page.context.new_cdp_session(page).send("Page.getInstallabilityErrors")["installabilityErrors"]
    # A test's device is a private window, from which nothing can be installed.
    assert {fault["errorId"] for fault in faults} <= {"in-incognito"}
    eventually(lambda: page.evaluate("navigator.serviceWorker.controller !== null"))
    page.reload()
    expect(page.get_by_text("Nothing is waiting")).to_be_visible()
    assert all(url.startswith(server.url) for url in asked)

    server.process.kill()
    server.process.wait()
    page.reload()
    expect(page.get_by_text("The server cannot be reached")).to_be_visible()


def test_the_openapi_description_is_valid(rig):
    url = f"{Server(rig).url}/api/v1/openapi.json"
    validate(json.loads(rig.finish(rig.spawn("curl", "--silent", "--fail", url))))


def test_the_approvers_are_notified_and_not_an_owner_who_may_not_approve(rig, open_page, push):
    rig.policy({"id": "prod", "effect": "ask", "command": "make deploy", "approvers": "lee"})
    with closing(PushService()) as lees:
        server = Server(rig, "--push-service", f"{push.url},{lees.url}")
        subscribed(server, open_page, push)
        key = subscribed(server, open_page, lees, "lee").evaluate("serverKey")
        hold(rig, "first", "make deploy")
        assert "make deploy" in lees.receive(key)
        hold(rig, "second", "make test")
        assert "make test" in push.receive(key)
