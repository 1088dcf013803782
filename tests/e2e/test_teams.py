"""Single sign-on at a real provider, the admins' page, and a second person's approval."""

import json
import re

import pytest
from model import bash
from playwright.sync_api import expect
from rig import HERE
from web import SIZES, Server, button, check_layout_and_access, row, sign_in, token_of

SECRET = "the-client-secret"
APPEND = "echo ran >> log"


def account(email, *groups, **claims):
    return {"email": email, "email_verified": True, "groups": groups} | claims


class Team:
    """A server whose people sign in at a provider."""

    def __init__(self, rig, open_page, *flags, claims_in_id_token=False):
        self.rig, self.open_page, self.file = rig, open_page, rig.root / "provider.json"
        issuer = rig.spawn("node", HERE / "provider.mjs", self.file).stdout.readline().strip()
        secret = rig.write(rig.root / "secret", f"\ufeff{SECRET}\r\n")
        sso = "--oidc-issuer", issuer, "--oidc-client-id", "askgate", "--oidc-secret-file", secret
        self.server = Server(rig, *sso, "--oidc-admin-group", "leads", *flags)
        self.settings = {
            "redirect": f"{self.server.url}/",
            "secret": SECRET,
            "claimsInIdToken": claims_in_id_token,
        }

    def sign_in(self, subject, claims):
        """A new device, back from the provider."""
        self.rig.write(self.file, self.settings | {"accounts": {subject: claims}})
        page = self.open_page()
        # The provider's own pages name a font on the internet.
        page.route(lambda url: not url.startswith("http://127.0.0.1:"), lambda route: route.abort())
        page.goto(self.server.url)
        button(page, "Use single sign-on").click()
        page.locator("[name=login]").fill(subject)
        page.locator("[name=password]").fill("any")
        button(page, "Sign-in").click()
        button(page, "Continue").click()
        page.get_by_role("heading", name="Inbox").or_(page.get_by_role("alert")).wait_for()
        return page


def me(page):
    ask = "fetch('/api/v1/me', { headers: { authorization: `Bearer ${localStorage.token}` } })"
    found = page.evaluate(f"{ask}.then((reply) => reply.json())")
    return found["owner"], found["groups"]


@pytest.mark.parametrize("in_id_token", [False, True])
def test_groups_come_from_the_claim_at_each_sign_in(rig, open_page, in_id_token):
    team = Team(rig, open_page, "--oidc-allow", "@example.com", claims_in_id_token=in_id_token)
    first = team.sign_in("1", account("Dana@example.com", "ops", "leads"))
    assert me(first) == ("dana@example.com", ["admin", "leads", "ops"])
    assert "code=" not in first.url
    team.sign_in("1", account("renamed@example.com", "web", "admin"))
    assert me(first) == ("dana@example.com", ["web"])


def test_only_those_who_may_join_do(rig, open_page):
    team = Team(rig, open_page, "--oidc-allow", "@example.com,group:guests")
    ada = team.sign_in("1", account("ada@example.com", "leads"))
    assert me(team.sign_in("2", account("lee@other.example", "guests")))[0] == "lee@other.example"
    ada.get_by_role("link", name="People").click()
    button(ada, "Remove lee@other.example").click()
    button(ada, "Remove").click()
    expect(button(ada, "Remove lee@other.example")).to_have_count(0)
    for subject, claims, words in [
        ("2", account("renamed@other.example", "guests"), "has removed you"),
        ("3", account("sam@not-example.com"), "may not join"),
        ("4", account("sam@example.com", email_verified=False), "not verified"),
        ("5", account("ada@example.com"), "Somebody else"),
    ]:
        expect(team.sign_in(subject, claims).get_by_role("alert")).to_contain_text(words)


def test_a_name_that_its_user_can_choose_takes_over_nobody(rig, open_page):
    team = Team(rig, open_page, "--oidc-allow", "group:staff", "--oidc-name-claim", "preferred_username")
    team.server.link("ada", "--group", "admin")
    page = team.sign_in("1", {"preferred_username": "ada", "groups": ["staff"]})
    expect(page.get_by_role("alert")).to_contain_text("Somebody else")
    assert me(team.sign_in("2", {"preferred_username": "lee", "groups": "staff"})) == ("lee", ["staff"])


def test_a_scope_that_the_provider_advertises_and_the_client_lacks_is_left_out(rig, open_page):
    team = Team(rig, open_page, "--oidc-allow", "@example.com")
    team.settings["clientScope"] = "openid email profile"
    assert me(team.sign_in("1", account("dana@example.com", "ops"))) == ("dana@example.com", [])


def test_the_people_page_follows_other_admins_and_an_older_dialog_undoes_nothing(rig, open_page):
    server, page = Server(rig), open_page()
    server.link("lee", "--group", "admin")
    sign_in(page, server.link())
    page.get_by_role("link", name="People").click()
    button(page, "Groups of lee").click()
    page.get_by_role("textbox").fill("admin, bad!")
    button(page, "Save").click()
    expect(page.get_by_role("dialog").get_by_role("alert")).to_have_text(re.compile(r'^"bad!" is no name'))

    server.call(token_of(page), "DELETE", "/people/lee")
    expect(page.locator("li", has_text="lee")).to_have_count(0)
    page.get_by_role("textbox").fill("admin, ops")
    button(page, "Save").click()
    expect(page.get_by_text("Somebody has just removed lee")).to_be_visible()


def test_a_code_that_this_tab_did_not_ask_for_is_not_spent(rig, open_page):
    team, page = Team(rig, open_page, "--oidc-allow", "@example.com"), open_page("phone")
    page.goto(f"{team.server.url}/?code=planted&state=planted")
    expect(page.get_by_role("alert")).to_contain_text("did not begin in this tab")
    expect(button(page, "Use single sign-on")).to_be_visible()
    check_layout_and_access(page)


@pytest.mark.parametrize("size", SIZES)
def test_an_admin_adds_regroups_and_removes_a_person(rig, open_page, size):
    page, lee = open_page(size), open_page()
    sign_in(page, Server(rig).link())
    page.get_by_role("link", name="People").click()
    button(page, "Add a person").click()
    page.get_by_label("Name", exact=True).fill(me(page)[0])
    button(page, "Save").click()
    expect(page.get_by_text("That person is here already")).to_be_visible()
    page.get_by_label("Name", exact=True).fill("Lee")
    button(page, "Save").click()
    sign_in(lee, page.locator("dialog code").inner_text())
    expect(lee.get_by_role("link", name="People")).to_have_count(0)
    button(page, "Close").click()

    button(page, "Groups of lee").click()
    page.get_by_role("textbox").fill("ops, web")
    button(page, "Save").click()
    expect(page.locator("li", has_text="lee")).to_contain_text("ops")
    assert me(lee) == ("lee", ["ops", "web"])
    check_layout_and_access(page)
    button(page, "Remove lee").click()
    button(page, "Remove").click()
    expect(lee.get_by_role("heading", name="Sign in")).to_be_visible()


def test_the_real_client_opens_no_dialog_and_waits_for_a_second_person(rig, model, terminal, open_page):
    rig.askgate("install")
    rig.policy({"id": "prod", "effect": "ask", "tool": "Bash", "approvers": "group:ops", "others_only": True})
    server, owner, lee = Server(rig), open_page("phone"), open_page("phone")
    sign_in(owner, server.link(None, "--group", "ops"))
    sign_in(lee, server.link("lee", "--group", "ops"))
    model.will(call := bash(APPEND))
    terminal.open()

    row(owner, "Waits for someone in ops other than").tap()
    expect(button(owner, "Deny…")).to_be_enabled()
    expect(button(owner, "Approve")).to_have_count(0)
    check_layout_and_access(owner)
    assert "1. Yes" not in terminal.screen()

    row(lee, APPEND).tap()
    button(lee, "Approve").tap()
    expect(owner.locator(".result")).to_contain_text("Approved by lee · Ran")
    assert (rig.lines("log"), rig.audit_of(call)["actor"]) == (["ran"], "web:lee")
    assert json.loads(rig.askgate("serve", "export"))["outcome"]["run"] == "ran"
