"""The web inbox in Chromium, at the size of a phone and of a desktop."""

import re

import pytest
from model import bash
from playwright.sync_api import expect
from web import SIZES, Server, answer_of, button, check_layout_and_access, hold, row, sign_in, token_of

APPEND = "echo ran >> log"


@pytest.fixture
def server(rig):
    rig.policy({"id": "ask-push", "effect": "ask", "command": "git push", "reason_code": "publishes"})
    return Server(rig)


@pytest.fixture
def page(server, open_page, request):
    page = open_page(getattr(request, "param", "phone"))
    sign_in(page, server.link())
    return page


at_both_sizes = pytest.mark.parametrize("page", SIZES, indirect=True)


def test_a_real_clients_call_is_released_from_the_browser(rig, model, page):
    rig.askgate("install")
    model.will(call := bash(APPEND))
    client = rig.start_client("--permission-mode", "bypassPermissions")
    row(page, APPEND).tap()
    expect(page.locator("pre").first).to_have_text(APPEND)
    assert rig.lines("log") == []

    button(page, "Approve").tap()
    rig.finish(client)
    assert rig.lines("log") == ["ran"]
    assert rig.audit_of(call)["actor"].startswith("web:")
    expect(page.locator(".result")).to_contain_text("· Ran")


def test_an_approval_in_the_browser_closes_the_clients_dialog(rig, model, terminal, page):
    rig.askgate("install")
    model.will(bash(APPEND))
    terminal.open()
    terminal.await_text("1. Yes")
    row(page, APPEND).tap()
    button(page, "Approve").tap()
    expect(page.locator(".result")).to_contain_text("· Ran")
    assert rig.lines("log") == ["ran"]


@at_both_sizes
def test_a_request_is_listed_explained_denied_and_found_in_the_history(rig, page):
    expect(page.get_by_text("Nothing is waiting")).to_be_visible()
    check_layout_and_access(page)
    rig.write(".git/HEAD", "ref: refs/heads/fix-login\n")
    hook = hold(rig, "push", "git push origin main")
    expect(page.locator(".heading h2")).to_have_text("project fix-login")
    expect(row(page, "git push")).to_contain_text(re.compile(r"\d+ min left"))
    expect(page).to_have_title("(1) askgate")
    check_layout_and_access(page)

    row(page, "git push").click()
    expect(page.get_by_text("The rule ask-push asks about calls like this (publishes).")).to_be_visible()
    expect(page.locator(".actions")).to_contain_text("held by ask-push")
    expect(button(page, "Approve")).to_be_enabled()
    check_layout_and_access(page)
    button(page, "Deny…").click()
    page.get_by_label("Tell the agent why").fill("Use a <b>branch</b>.")
    check_layout_and_access(page)
    button(page, "Deny").click()
    decision, reason = answer_of(rig, hook)
    assert decision == "deny" and reason.endswith("Use a <b>branch</b>.")
    expect(page.locator(".result")).to_contain_text("Use a <b>branch</b>.")

    page.get_by_role("link", name="History").click()
    expect(row(page, "git push")).to_contain_text(re.compile(r"Denied by \w+Did not run"))
    check_layout_and_access(page)
    page.get_by_label("Outcome").select_option("approved")
    expect(page.get_by_text("Nothing matches")).to_be_visible()
    page.get_by_label("Outcome").select_option("denied")
    expect(row(page, "git push")).to_be_visible()
    page.get_by_label("Decided by").fill("nobody")
    expect(page.get_by_text("Nothing matches")).to_be_visible()


@at_both_sizes
def test_a_diff_is_coloured_and_a_calls_text_stays_text(rig, page):
    markup = "<img src=x onerror=alert(1)>"
    file = str(rig.project / f"{markup}.js")
    hold(
        rig,
        "edit",
        tool="Edit",
        file_path=file,
        old_string="a\nb\n",
        new_string=f"a\n{markup}\u202e{'x' * 300}\n",
    )
    row(page, markup).click()
    expect(page.locator("del")).to_have_text("b")
    expect(page.locator("ins")).to_contain_text(markup)
    expect(page.locator("ins mark")).to_have_text(r"\u{202e}")
    assert page.locator("main img").count() == 0
    colours = page.locator(".kept, del, ins").evaluate_all(
        "(all) => all.map((it) => getComputedStyle(it).background)"
    )
    assert len(set(colours)) == 3
    check_layout_and_access(page)


def test_an_approval_for_the_session_shows_what_it_allows_first(rig, page):
    hook = hold(rig, "first", "docker compose logs web")
    row(page, "docker").tap()
    button(page, "For session…").tap()
    expect(page.get_by_role("dialog")).to_contain_text("docker compose logs")
    button(page, "Approve for the session").tap()
    assert answer_of(rig, hook)[0] == "allow"
    assert answer_of(rig, hold(rig, "second", "docker compose logs db"))[0] == "allow"


def test_a_long_command_can_be_approved_only_after_its_end_was_in_view(rig, page):
    hook = hold(rig, "long", "make" + "\n" * 120 + "rm -r src")
    row(page, "make").tap()
    expect(button(page, "Read to the end to approve")).to_be_enabled()
    expect(button(page, "Approve")).to_have_count(0)
    page.locator(".end").scroll_into_view_if_needed()
    button(page, "Approve").tap()
    assert answer_of(rig, hook)[0] == "allow"


def test_steady_taps_on_read_to_the_end_never_reach_approve(rig, page):
    hold(rig, "long", "make" + "\n" * 60 + "rm -r src")
    row(page, "make").tap()
    expect(button(page, "Read to the end to approve")).to_be_enabled()
    box = button(page, "Read to the end to approve").bounding_box()
    for _ in range(6):
        page.touchscreen.tap(box["x"] + box["width"] - 10, box["y"] + 2)
        page.wait_for_timeout(700)
    expect(button(page, "Approve")).to_be_enabled()
    assert "rm -r src" in rig.askgate("pending", "--json")
    check_layout_and_access(page)


def test_a_half_typed_denial_outlives_changes_of_its_request(rig, server, page):
    lee = rig.askgate("serve", "token", "lee", "--person").strip()
    server.link("kim")
    machine = server.machine("ci")
    request = server.submit(machine, "apr_1", "make deploy", approvers=["lee", "kim"])
    row(page, "make deploy").tap()
    button(page, "Deny…").tap()
    message = page.get_by_label("Tell the agent why")
    message.fill("Not on a Fri")
    server.call(lee, "POST", "/requests/apr_1/decision", {"decision": "allow", "digest": request["digest"]})
    expect(page.locator(".footer")).to_contain_text("Approved by lee")
    expect(message).to_be_focused()

    page.go_back()
    row(page, "make deploy").tap()
    button(page, "Deny…").tap()
    server.withdraw(machine, "apr_1")
    expect(page.get_by_role("dialog")).to_contain_text("This request has ended")
    expect(message).to_have_value("Not on a Fri")


def test_the_page_of_a_request_that_has_not_arrived_shows_it_when_it_does(server, page):
    page.goto(f"{server.url}/#/requests/apr_late")
    expect(page.get_by_text("No such request")).to_be_visible()
    server.submit(server.machine("ci"), "apr_late", "make late")
    expect(page.locator("pre")).to_have_text("make late")
    expect(button(page, "Approve")).to_be_enabled()


@at_both_sizes
def test_the_history_keeps_its_filters_and_its_place(server, page):
    machine = server.machine("ci")
    calls = [("shop", f"git push origin b{number}") for number in range(70)]
    for number, (repository, command) in enumerate([("blog", "git push old"), ("shop", "make"), *calls]):
        server.submit(machine, f"apr_{number:02}", command, repository)
        server.withdraw(machine, f"apr_{number:02}")
    server.sql("UPDATE requests SET created_at = 1615809600000 WHERE id = 'apr_00'")
    page.get_by_role("link", name="History").click()
    page.get_by_label("Day").fill("2021-03-15")
    expect(page.locator("a.row")).to_have_text([re.compile("2021.*git push old")])
    page.get_by_label("Day").fill("")
    expect(page.locator("a.row")).to_have_count(50)
    page.get_by_label("Repository").fill("blog")
    expect(page.locator("a.row")).to_have_text([re.compile("git push old")])
    page.get_by_label("Repository").fill("")
    page.get_by_label("Search").press_sequentially("shop push", delay=100)
    expect(page).to_have_url(re.compile(r"text=shop\+push$"))

    button(page, "Older").click()
    expect(page.locator("a.row")).to_have_count(20)
    expect(page.locator("a.row").first).to_be_in_viewport()
    page.reload()
    expect(page.get_by_label("Search")).to_have_value("shop push")
    expect(page.locator("a.row")).to_have_count(20)

    last = row(page, "origin b0")
    last.click()
    expect(page.locator("pre")).to_have_text("git push origin b0")
    page.go_back()
    expect(last).to_be_in_viewport()
    expect(last).to_be_focused()
    page.go_back()
    expect(page.locator("a.row")).to_have_count(50)
    expect(button(page, "Older")).to_be_in_viewport()


def test_a_call_whose_machine_was_revoked_may_have_run(server, page):
    machine = server.machine("ci")
    server.submit(machine, "apr_1", "make deploy")
    server.call(token_of(page), "DELETE", f"/tokens/{server.call(machine, 'GET', '/me')['token_id']}")
    page.get_by_role("link", name="History").click()
    expect(row(page, "make deploy")).to_contain_text("Its machine was revokedMay have been answered there")


def test_a_link_says_whom_it_signs_in_and_whom_it_replaces(server, page):
    page.goto(server.link("o'brien@example.com"))
    words = re.compile("signs you in as o'brien@example.com. It replaces this browser's sign-in as")
    expect(page.get_by_text(words)).to_be_visible()
    check_layout_and_access(page)


def test_a_tap_never_lands_on_what_has_just_moved_or_appeared(rig, page):
    hold(rig, "first", "make first")
    expect(row(page, "first")).to_be_visible()
    hold(rig, "second", "make second")
    expect(row(page, "second")).to_be_enabled()
    # The page taps for itself, since only it can be sure to do so at the very moment of a change.
    tap_at_once = """(selector) => {
        window.tapped = new Promise((done) => new MutationObserver((_, watcher) => {
            const target = document.querySelector(selector);
            if (target) watcher.disconnect(), target.click(), done(target.textContent);
        }).observe(document.body, { childList: true, subtree: true }));
        window.posts = 0;
        addEventListener("submit", () => posts++);
    }"""
    page.evaluate(tap_at_once, "li:only-child .row")
    rig.askgate("deny", "first")
    assert "make second" in page.evaluate("tapped")
    assert page.evaluate("location.hash") == "#/requests"

    page.evaluate(tap_at_once, ".footer .primary")
    row(page, "second").tap()
    assert (page.evaluate("tapped"), page.evaluate("posts")) == ("Approve", 0)

    hold(rig, "third", "make third")
    rig.askgate("deny", "second")
    expect(page.locator(".result")).to_contain_text("at the machine")
    expect(page.locator("pre")).to_have_text("make second")
    expect(button(page, "Approve")).to_have_count(0)


def test_a_page_that_has_lost_its_server_says_so_and_answers_nothing_until_it_is_back(rig, server, page):
    hook = hold(rig, "call", "make deploy")
    row(page, "make deploy").tap()
    expect(button(page, "Approve")).to_be_enabled()
    server.process.kill()
    server.process.wait()
    expect(page.get_by_text("The connection is lost")).to_be_visible()
    expect(button(page, "Approve")).to_be_disabled()
    page.locator(".back").tap(trial=True)

    Server(rig, listen=server.url.removeprefix("http://"))
    button(page, "Approve").tap()
    expect(page.get_by_text("The connection is lost")).to_be_hidden()
    assert answer_of(rig, hook)[0] == "allow"


@pytest.mark.parametrize("page", ["desktop"], indirect=True)
def test_the_keyboard_alone_answers_a_request(rig, page):
    hook = hold(rig, "call", "make deploy")
    expect(row(page, "make deploy")).to_be_enabled()
    page.keyboard.press("j")
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", name="Bash in project")).to_be_focused()
    expect(button(page, "Approve")).to_be_enabled()
    for key in "Tab", "Tab", "Tab", "Enter":
        page.keyboard.press(key)
    assert answer_of(rig, hook)[0] == "allow"


@at_both_sizes
def test_settings_add_and_revoke_a_device_and_a_machine(rig, server, page, open_page):
    page.get_by_role("link", name="Settings").first.click()
    button(page, "Add a device").click()
    link = page.locator("dialog code").inner_text()
    expect(page.get_by_alt_text("QR code")).to_have_count(0)
    check_layout_and_access(page)
    button(page, "Close").click()
    expect(button(page, "Revoke Unused link")).to_be_visible()

    # As on an iPhone, where a page on the home screen cannot be opened by a link.
    other = open_page("phone")
    other.goto(link)
    other.goto(server.url)
    other.get_by_label("Sign-in link").fill(link)
    other.get_by_label("Name of this device").fill("tablet")
    check_layout_and_access(other)
    button(other, "Sign in").click()
    expect(other.get_by_text("Nothing is waiting")).to_be_visible()
    assert other.context.cookies() == []

    expect(button(page, "Revoke Unused link")).to_have_count(0)
    button(page, "Revoke tablet").click()
    button(page, "Revoke").click()
    expect(other.get_by_role("heading", name="Sign in")).to_be_visible()
    other.goto(link)
    button(other, "Sign in").click()
    expect(other.get_by_role("alert")).to_contain_text("used already")

    button(page, "Add a machine").click()
    page.get_by_label("Name", exact=True).fill("ci")
    button(page, "Make its token").click()
    expect(page.locator("dialog code")).to_have_count(2)
    command, token = page.locator("dialog code").all_inner_texts()
    assert "as ci" in rig.finish(rig.spawn("sh", "-c", f"echo {token} | {command}"))
    button(page, "Close").click()
    check_layout_and_access(page)
    button(page, "Revoke ci").click()
    button(page, "Revoke").click()
    expect(button(page, "Revoke ci")).to_have_count(0)
    assert "revoked" in rig.finish(rig.spawn("sh", "-c", "askgate doctor || true"))


def test_a_call_that_would_leave_the_sandbox_says_so(rig, page):
    rig.policy(sandbox={})
    hold(rig, "call", "make deploy", dangerouslyDisableSandbox=True)
    row(page, "Bash outside the sandbox").tap()
    expect(page.get_by_text("With an approval, this runs outside the sandbox.")).to_be_visible()


def test_a_parked_request_has_its_own_heading_and_can_be_approved(rig, page):
    hook = hold(rig, "night", "npm publish")
    row(page, "npm publish").tap()
    rig.askgate("away")
    assert answer_of(rig, hook)[0] == "deny"
    expect(page.get_by_text("It is parked")).to_be_visible()

    page.get_by_role("link", name="Inbox").first.tap()
    expect(page.get_by_role("heading", name="Parked")).to_be_visible()
    check_layout_and_access(page)
    row(page, "npm publish").tap()
    button(page, "Approve").tap()
    expect(page.locator(".result")).to_contain_text("Not picked up yet")
    assert answer_of(rig, hold(rig, "morning", "npm publish"))[0] == "allow"
