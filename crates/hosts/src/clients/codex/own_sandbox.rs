//! Codex's own sandbox. askgate adds its walls inside that one, and puts a call that leaves it in the session's.

use std::cell::OnceCell;
use std::fs;
use std::path::{Path, PathBuf};

use askgate_common::patch;
use askgate_gate::{Adapter, Files, HostCall};
use askgate_policy::{Call, Confinement, HostFacts, Strength};
use askgate_sandbox::{Nesting, Ticket, Walls};

use super::PROFILE;
use super::tools::{LEAVING, SHELL};
use super::turn::Turn;

/// The line that puts a call's stubs on `PATH`, as one literal word. At a `$` Codex would skip the user's own rules.
pub(super) fn literal_stubs_line() -> [String; 2] {
    ["eval".into(), Ticket::stubs_line()]
}

/// The session behind one event.
pub(super) struct Session<'s> {
    call: &'s HostCall,
    files: &'s Files,
    transcript: Option<PathBuf>,
    turn: OnceCell<Option<Turn>>,
}

impl<'s> Session<'s> {
    pub fn new(call: &'s HostCall, files: &'s Files, transcript: Option<PathBuf>) -> Self {
        Self { call, files, transcript, turn: OnceCell::new() }
    }

    fn turn(&self) -> Option<&Turn> {
        self.turn.get_or_init(|| Turn::read(self.transcript.as_deref()?)).as_ref()
    }

    /// Whether a rule's allow may answer for the user when Codex asks about the call. It may not if their own settings
    /// go beyond Codex's usual ones.
    pub fn lets_rules_answer(&self) -> bool {
        self.turn().is_some_and(|turn| turn.may_leave() && turn.is_at_most_workspace_write())
            && !may_match_prompt_rule(&self.call.call)
    }

    fn obstacle(&self, strength: Strength) -> Option<&'static str> {
        let own = std::env::current_exe().unwrap_or_default();
        match self.turn() {
            Some(turn) if !turn.has_sandbox() => None,
            _ if strength != Strength::Isolated => {
                Some("on this machine, askgate's cannot be built inside Codex's own")
            }
            Some(turn) if !turn.shows(&[&own, &self.files.db]) => {
                Some("Codex's permission profile hides askgate's files")
            }
            _ => None,
        }
    }
}

impl Adapter for Session<'_> {
    fn read_settings(&self, facts: &mut HostFacts, _: &Call) {
        if let Confinement::Available(sandbox) = &facts.confinement
            && let Some(why) = self.obstacle(sandbox.strength)
        {
            facts.confinement = Confinement::Unavailable(why.into());
        }
        let HostCall { id, options, .. } = self.call;
        let stays =
            |turn: &Turn| turn.has_sandbox() && turn.may_leave() && turn.stays_inside(&id.tool_use_id);
        facts.way_out = (options.can_confine && self.turn().is_some_and(stays)).then(|| {
            format!("It needs the user's approval, and would then fail in Codex's sandbox. Send it again with {}.", flag())
        });
    }

    fn add_walls(&self, walls: &mut Walls) {
        let way_out = match self.turn().is_none_or(Turn::may_leave) {
            true => format!("send it again with {}", flag()),
            false => "ask the user by sending it again with this first line: # askgate: outside".to_owned(),
        };
        let hint = format!(
            "this command ran inside Codex's sandbox. If it needs the network, credentials, a server that outlasts it \
             or to change .git, {way_out}"
        );
        walls.nesting = Some(Nesting { hint, ..Nesting::default() });
    }

    /// Inside Codex's sandbox, the shell's arguments can be read only while that shell is there.
    fn entry(&self, ticket: &Ticket) -> String {
        ticket.lines_without_exec(ticket.program())
    }

    fn stubs_line(&self) -> String {
        let [eval, line] = literal_stubs_line();
        format!("{eval} '{line}'")
    }

    fn note(&self) -> Option<&'static str> {
        let HostCall { call, .. } = self.call;
        let may_leave = [SHELL, patch::TOOL].contains(&call.tool.name.as_str())
            && self.turn().is_none_or(Turn::has_sandbox);
        may_leave.then_some("If Codex asks to run it outside Codex's own sandbox, a yes covers that too.")
    }
}

/// For the request that is made when Codex asks about a call, and no earlier allow answers that.
pub(super) struct Leaving {
    /// The command has askgate's lines before it.
    pub is_confined: bool,
}

impl Adapter for Leaving {
    fn note(&self) -> Option<&'static str> {
        self.is_confined.then_some("That is Codex's sandbox; the command still runs in askgate's.")
    }
}

fn flag() -> String {
    format!("\"{}\": \"{}\"", LEAVING.0, LEAVING.1)
}

/// Whether one of the user's own files of rules has a `prompt` in it, and names a program of the call. Codex does not
/// say why it asks.
fn may_match_prompt_rule(call: &Call) -> bool {
    let folders =
        call.env.cwd().ancestors().chain(call.env.project().ancestors()).map(|folder| folder.join(".codex"));
    let folders = folders.chain([PROFILE.switches.folder.path(&call.env), "/etc/codex".into()]);
    let files = folders
        .flat_map(|folder| fs::read_dir(folder.join("rules")))
        .flatten()
        .flatten()
        .map(|entry| entry.path());
    let texts =
        files.chain([Path::new("/etc/codex/requirements.toml").to_owned()]).flat_map(fs::read_to_string);
    texts.filter(|text| text.contains("prompt")).any(|text| {
        let words = || text.split(['"', '\'', '/']);
        call.actions(&[]).runs().any(|run| words().any(|word| word == run.name()))
    })
}
