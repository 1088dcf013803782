//! The inbox on an 80×24 screen in memory, over a real database.

use std::time::Instant;

use askgate_gate::{
    Adapter, Admission, Approvals, Away, CallId, Choice, Files, Gate, HostCall, HostOptions, Request, Review,
    Status, StoredCall, Time,
};
use askgate_hosts::clients::SETUPS;
use askgate_hosts::{FileFlags, restore};
use askgate_policy::{Lifetime, STANDARD};
use jiff::SignedDuration;
use ratatui::Terminal;
use ratatui::backend::TestBackend;
use ratatui::crossterm::event::{Event, KeyCode};
use ratatui::style::Color;
use serde_json::{Value, json};

use super::draw;
use super::state::{GLANCE, Inbox, Mode};
use askgate_review::Approver;
use askgate_review::view;

/// An inbox, the other side of its queue, and clocks that move only when told to.
struct Desk {
    _folder: tempfile::TempDir,
    gate: Gate,
    approvals: Approvals,
    inbox: Inbox,
    terminal: Terminal<TestBackend>,
    asked: Vec<String>,
    session: &'static str,
    has_dialog: bool,
    now: Time,
    clock: Instant,
}

struct Titled(&'static str);

impl Adapter for Titled {
    fn title(&self) -> Option<String> {
        Some(format!("Mend the {}", self.0))
    }
}

impl Desk {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let [policy, system_policy, db] = ["policy", "system", "db"].map(|name| folder.path().join(name));
        std::fs::write(&policy, STANDARD).unwrap();
        let files = Files {
            system_policy,
            ..FileFlags { policy: Some(policy.clone()), db: Some(db) }.locate().unwrap()
        };
        Self {
            _folder: folder,
            gate: Gate::open(files.clone()).unwrap(),
            approvals: Approvals::open(&files).unwrap(),
            inbox: Inbox::new(
                Approver::new(Approvals::open(&files).unwrap(), &files, "user:me".into()).unwrap(),
            ),
            terminal: Terminal::new(TestBackend::new(80, 24)).unwrap(),
            asked: Vec::new(),
            session: "cart",
            has_dialog: true,
            now: Time::now(),
            clock: Instant::now(),
        }
    }

    /// With these shell lines queued, and the first one looked at.
    fn with(commands: &[&str]) -> Self {
        let mut desk = Self::new();
        commands.iter().for_each(|command| desk.ask("Bash", json!({ "command": command })));
        desk.look();
        desk
    }

    fn ask(&mut self, tool: &str, input: Value) {
        self.ask_from("claude-code", tool, input);
    }

    fn ask_from(&mut self, host: &str, tool: &str, input: Value) {
        let input = input.as_object().unwrap().clone();
        let stored = StoredCall {
            host: host.into(),
            tool: tool.into(),
            external: false,
            input,
            cwd: "/srv/shop".into(),
            project: "/srv/shop".into(),
            environment: None,
        };
        let host =
            SETUPS.iter().map(|client| &client.profile().host).find(|known| known.name == host).unwrap();
        let id = CallId::new(host, self.session.into(), None, Some(format!("call-{}", self.asked.len())));
        let options = HostOptions {
            max_wait: Some(Lifetime::DEFAULT),
            opens_dialog: self.has_dialog,
            ..HostOptions::default()
        };
        let call = HostCall::new(id, restore(stored), options);
        match self.gate.present(&call, &Titled(self.session), self.now).unwrap() {
            Admission::Held(ticket) => self.asked.push(ticket.request),
            Admission::Answered(answer) => panic!("{answer:?}"),
        }
        self.now = self.now.plus(SignedDuration::from_secs(5));
        self.draw();
    }

    fn ask_in(&mut self, session: &'static str, command: &str) {
        self.session = session;
        self.ask("Bash", json!({ "command": command }));
    }

    fn granted(&self) -> Vec<String> {
        self.approvals
            .grants(false, Time::now())
            .unwrap()
            .into_iter()
            .flat_map(|grant| grant.allows)
            .collect()
    }

    fn request(&self, index: usize) -> Request {
        self.approvals.get(&self.asked[index]).unwrap().unwrap()
    }

    fn statuses(&self) -> Vec<Status> {
        (0..self.asked.len()).map(|index| self.request(index).record.status).collect()
    }

    fn deny_elsewhere(&mut self, index: usize) {
        let review = Review { message: Some("Not today.".into()), ..Review::new(Choice::Deny, "user:other") };
        self.approvals.answer(&self.request(index), &review, self.now).unwrap();
        self.draw();
    }

    fn draw(&mut self) {
        self.inbox.refresh(self.now).unwrap();
        self.terminal.draw(|frame| draw::inbox(frame, &mut self.inbox, self.now)).unwrap();
        self.inbox.mark_drawn(self.clock);
    }

    fn look(&mut self) {
        self.draw();
        self.clock += GLANCE;
    }

    fn send(&mut self, event: Event) {
        self.inbox.handle(&event, self.clock);
        self.draw();
    }

    /// Presses keys with no time between them.
    fn press(&mut self, keys: &str) {
        for key in keys.chars() {
            let code = match key {
                '\n' => KeyCode::Enter,
                '\t' => KeyCode::Tab,
                '\x1b' => KeyCode::Esc,
                '→' => KeyCode::Right,
                '\x08' => KeyCode::Backspace,
                other => KeyCode::Char(other),
            };
            self.send(Event::Key(code.into()));
        }
    }

    /// With the random ids replaced.
    fn screen(&self) -> String {
        (0..self.asked.len()).fold(self.terminal.backend().to_string(), |screen, index| {
            screen.replace(view::short_id(&self.request(index)), &format!("ID000{index}"))
        })
    }

    fn colour_of(&self, symbol: &str) -> Color {
        self.terminal.backend().buffer().content.iter().find(|cell| cell.symbol() == symbol).unwrap().fg
    }
}

#[test]
fn an_empty_queue_and_the_help() {
    let mut desk = Desk::with(&[]);
    desk.press("a\nd\njk G");
    insta::assert_snapshot!("empty", desk.screen());
    desk.press("?");
    insta::assert_snapshot!("help", desk.screen());
}

#[test]
fn a_command_is_shown_with_its_actions() {
    let mut desk = Desk::new();
    desk.ask("Bash", json!({ "command": "cargo test &&\n  git push origin main", "description": "Ship it" }));
    desk.ask("WebFetch", json!({ "url": "https://example.com/docs" }));
    insta::assert_snapshot!("command", desk.screen());
}

#[test]
fn an_edit_is_a_coloured_diff() {
    let mut desk = Desk::new();
    let (old, new) = ("keep\nold ¶\n", "keep\nnew §\n");
    desk.ask(
        "Edit",
        json!({ "file_path": "/srv/shop/.envrc", "old_string": old, "new_string": new, "replace_all": true }),
    );
    insta::assert_snapshot!("edit", desk.screen());
    assert_eq!((desk.colour_of("¶"), desk.colour_of("§")), (Color::Red, Color::Green));
}

#[test]
fn a_patch_is_a_diff_of_each_file() {
    let mut desk = Desk::new();
    let patch = "*** Begin Patch\n*** Update File: .envrc\n*** Move to: old\n@@ top\n keep\n-old ¶\n+new §\n*** Delete File: a\n*** End Patch";
    desk.ask_from("codex", "apply_patch", json!({ "command": patch }));
    insta::assert_snapshot!("patch", desk.screen());
    assert_eq!((desk.colour_of("¶"), desk.colour_of("§")), (Color::Red, Color::Green));
}

#[test]
fn any_other_input_is_indented_json() {
    let mut desk = Desk::new();
    desk.ask(
        "mcp__github__create_pull_request",
        json!({ "base": "main", "labels": ["bug"], "command": "x" }),
    );
    insta::assert_snapshot!("json", desk.screen());
}

#[test]
fn hidden_characters_are_spelled_out() {
    insta::assert_snapshot!("hidden", Desk::with(&["frob '\x1b[2K\r\u{202e}txt.exe'"]).screen());
}

#[test]
fn the_history_says_how_each_request_ended() {
    let mut desk = Desk::with(&["npm publish", "git push"]);
    desk.deny_elsewhere(1);
    desk.now = desk.now.plus(SignedDuration::from_mins(20));
    desk.press("\t");
    insta::assert_snapshot!("history", desk.screen());
}

#[test]
fn an_answer_takes_its_key_and_enter() {
    let mut desk = Desk::with(&["npm publish", "git push"]);
    desk.press("\na\x1b\nd\x1b\naj\n");
    assert_eq!(desk.statuses(), [Status::Pending; 2]);
    desk.press("a\nj");
    desk.look();
    desk.press("dUse a brancj\x08h");
    desk.send(Event::Paste(",\nplease.".into()));
    insta::assert_snapshot!("denying", desk.screen());
    desk.press("\n");
    assert_eq!(desk.statuses(), [Status::Approved, Status::Denied]);
    assert_eq!(desk.request(1).message.unwrap(), "Use a branch, please.");
    assert_eq!(desk.request(0).decision.unwrap().actor, "user:me");
}

#[test]
fn repeated_keys_answer_one_request() {
    let mut desk = Desk::with(&["npm publish", "git push"]);
    for keys in ["aaaa\n\n\n", "a\n", "d\n"] {
        desk.press(keys);
        desk.look();
    }
    assert_eq!(desk.statuses(), [Status::Approved, Status::Pending]);
}

#[test]
fn the_cursor_keeps_to_its_request_while_the_list_moves() {
    let mut desk = Desk::with(&["npm publish", "git push", "cargo publish"]);
    desk.press("j");
    desk.look();
    desk.deny_elsewhere(0);
    desk.press("a\n");
    assert_eq!(desk.statuses(), [Status::Denied, Status::Approved, Status::Pending]);
}

#[test]
fn keys_meant_for_a_request_that_has_ended_answer_no_other() {
    for (before, after) in [("", "a\n"), ("a", "\n"), ("dno, ", "ja\n")] {
        let mut desk = Desk::with(&["npm publish", "git push"]);
        desk.press(before);
        desk.deny_elsewhere(0);
        desk.look();
        desk.press(after);
        assert_eq!(desk.statuses(), [Status::Denied, Status::Pending]);
        assert_eq!(desk.screen().contains("Too late: denied by user:other"), !before.is_empty());
    }
}

#[test]
fn a_request_that_has_just_appeared_takes_no_answer() {
    let mut desk = Desk::with(&[]);
    desk.ask("Bash", json!({ "command": "npm publish" }));
    desk.ask("Bash", json!({ "command": "git push" }));
    desk.press("a\nja\nkd\n");
    assert_eq!(desk.statuses(), [Status::Pending; 2]);
}

#[test]
fn a_paste_is_no_key() {
    let mut desk = Desk::with(&["npm publish"]);
    desk.send(Event::Paste("a\n".into()));
    assert!(matches!(desk.inbox.mode, Mode::Browsing));
    desk.press("a");
    desk.send(Event::Paste("\n".into()));
    assert_eq!(desk.statuses(), [Status::Pending]);
}

#[test]
fn nothing_is_approved_before_its_end_has_been_on_screen() {
    let mut desk = Desk::with(&[&format!("git push{}&& frob {}", " ".repeat(900), "說".repeat(500))]);
    insta::assert_snapshot!("fold", desk.screen());
    let mut pages = String::new();
    while desk.screen().contains("↓ ") {
        desk.press("\na");
        assert!(matches!(desk.inbox.mode, Mode::Browsing));
        pages += &desk.screen();
    }
    assert!(pages.contains("&& frob") && pages.matches('說').count() >= 500, "{pages}");
    desk.press("a\n");
    assert_eq!(desk.statuses(), [Status::Approved]);
}

#[test]
fn a_screen_too_small_to_read_takes_no_answer() {
    let mut desk = Desk::with(&["npm publish"]);
    for (width, height) in [(49, 24), (80, 13), (0, 0)] {
        desk.terminal.backend_mut().resize(width, height);
        desk.look();
        desk.press("a\nd\n");
    }
    assert_eq!(desk.statuses(), [Status::Pending]);
}

#[test]
fn a_large_screen_lists_all_by_session() {
    let mut desk = Desk::new();
    desk.terminal.backend_mut().resize(120, 36);
    for number in 0..16 {
        desk.ask_in(["cart", "search", "invoices"][number % 3], &format!("frob logs service-{number}"));
    }
    insta::assert_snapshot!("sessions", desk.screen());
}

#[test]
fn a_grant_is_shown_before_it_is_given_and_covers_what_waits() {
    let mut desk = Desk::with(&["frob stack logs api", "frob stack up", "frob list"]);
    desk.press("sss\n");
    desk.look();
    desk.press("→\n");
    assert_eq!((desk.statuses(), desk.granted()), (vec![Status::Pending; 3], vec![]));
    desk.press("s");
    insta::assert_snapshot!("grant", desk.screen());
    desk.look();
    desk.press("\n");
    assert_eq!(desk.granted(), ["run `frob stack` with any arguments"]);
    assert_eq!(desk.statuses(), [Status::Approved, Status::Approved, Status::Pending]);
}

#[test]
fn always_reaches_other_sessions() {
    let mut desk = Desk::with(&["frob logs api"]);
    desk.ask_in("search", "frob logs db");
    desk.press("A");
    assert!(desk.screen().contains("always, in every project"));
    desk.look();
    desk.press("\n");
    assert_eq!(desk.statuses(), [Status::Approved; 2]);
}

#[test]
fn marked_requests_are_answered_together_and_only_those_that_were_seen() {
    let mut desk = Desk::with(&["frob a", "frob b", "frob c", "frob d"]);
    desk.press("xjxj");
    desk.look();
    desk.press("xja");
    insta::assert_snapshot!("marked", desk.screen());
    desk.ask_in("cart", "frob e");
    desk.press("\n");
    let [approved, pending] = [Status::Approved, Status::Pending];
    assert_eq!(desk.statuses(), [approved, pending, approved, pending, pending]);
}

#[test]
fn keys_meant_for_marked_requests_that_have_ended_answer_no_other() {
    let mut desk = Desk::with(&["frob a", "frob b"]);
    desk.press("xj");
    desk.deny_elsewhere(0);
    desk.look();
    desk.press("a\n");
    assert_eq!(desk.statuses(), [Status::Denied, Status::Pending]);
}

#[test]
fn a_long_request_is_not_marked_before_its_end_has_been_on_screen() {
    let mut desk = Desk::with(&[&format!("frob {}", "a ".repeat(3000))]);
    desk.press("x");
    assert!(desk.inbox.marked.is_empty());
}

#[test]
fn parked_requests_stand_under_their_own_heading_and_can_be_answered() {
    let mut desk = Desk::with(&["npm publish"]);
    desk.approvals.leave(Away { until: Some(desk.now) }, desk.now).unwrap();
    desk.has_dialog = false;
    desk.ask_in("cart", "git push");
    desk.look();
    insta::assert_snapshot!("parked", desk.screen());
    assert_eq!(desk.inbox.title(), "(2) askgate");

    desk.press("a\n");
    assert_eq!(
        (desk.statuses(), desk.request(0).choice()),
        (vec![Status::Expired, Status::Pending], Some(Choice::Allow))
    );
    assert!(desk.screen().contains("Go on with `askgate resume cart`."), "{}", desk.screen());
    desk.look();
    desk.press("d");
    assert!(desk.screen().contains("This request is already approved late."));
}
