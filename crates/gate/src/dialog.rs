//! The gate's part when a host asks about a call by itself. The host then presents the call again, without its id.

use std::mem;
use std::time::{Duration, Instant};

use anyhow::Result;
use askgate_policy::ToolKind;

use crate::process::Interrupt;
use crate::store::{Admission, Allowed, Answer, Choice, Recalled, Recorded, Ticket, Wait};
use crate::{Adapter, Gate, HostCall, Time, confine, saving};

/// How long the dialog of an earlier, identical call may take to open. None opens if another hook denied that call.
const DIALOG_DELAY: Duration = Duration::from_secs(3);
/// How long a request stays in a queue that nobody watches, if its dialog cannot open meanwhile.
const HEAD_START: Duration = Duration::from_secs(5);
/// How often the scripts of a call are compared with those of its request while the dialog is open.
const SCRIPT_CHECK: Duration = Duration::from_millis(200);

/// The least time between two savings for undo while the dialog is open.
const SAVING_PAUSE: Duration = Duration::from_secs(2);

pub struct Dialog<'g> {
    pub(crate) gate: &'g Gate,
}

/// How a wait beside an open dialog has ended.
#[derive(Debug)]
pub enum DialogEnd<'c> {
    /// The queue has answered, or the request has expired.
    Answered(Recorded<'c>),
    /// The dialog must be closed with this denial. The request stays open, since the person may have said yes just
    /// before, and the call may have changed its own script.
    ScriptChanged(String),
    /// The person said yes in the dialog, and the call has run.
    Overtaken,
}

impl Dialog<'_> {
    /// Waits until a held call may open its dialog, and says whether its request is still unanswered then.
    ///
    /// The dialog's event names no id, so identical calls go to their dialogs one by one. Each event then finds just
    /// one call that nobody waits on, and the id that a dialog shows is the one that closes it.
    pub fn await_turn(&self, ticket: &Ticket, interrupt: &Interrupt) -> Result<bool> {
        let (start, store) = (Instant::now(), self.gate.store());
        // Only the server can answer for named approvers.
        Ok(ticket.context.quorum.is_empty()
            && self.gate.wait_until(ticket, interrupt, || {
                Ok(!store.has_earlier_duplicate(ticket)? || start.elapsed() > DIALOG_DELAY)
            })?)
    }

    /// Saves a held call's files before the call goes to its dialog, where a yes runs it with no word to askgate.
    pub fn hand_over(&self, call: &HostCall, ticket: &mut Ticket) -> Result<()> {
        let Some(mut saving) = ticket.saving.take() else { return Ok(()) };
        saving.begin_again(&self.gate.judge.files);
        self.gate.store().note_saving(ticket, &saving, call)
    }

    /// Takes askgate's own lines off the command that a dialog is about, so that people see what the model sent.
    pub fn restore_input(&self, call: &mut HostCall) -> Result<()> {
        for own in
            confine::without_lines(&call.call.input).filter(|_| call.options.can_confine).collect::<Vec<_>>()
        {
            // A model can write such lines too, so only the record tells whose they are.
            if self.gate.store().has_rewritten(call, &own)? {
                call.options.rewritten = Some(mem::replace(&mut call.call.input, own));
                break;
            }
        }
        Ok(())
    }

    /// Finds the call that a dialog is about, or records it as a new one. If askgate had let the call through, it is
    /// the host that wants a person, and the queue may answer too if the dialog really opens.
    pub fn recall<'c>(&self, call: &'c HostCall, adapter: &dyn Adapter) -> Result<Recalled<'c>> {
        let (gate, now) = (self.gate, Time::now());
        let judged = gate.judge.judge(call, adapter)?;
        let may_queue = call.options.opens_dialog && !call.call.tool.is(ToolKind::Dialog);
        let wait = Wait::of(call, &judged, adapter);
        let ticket = match gate.store().recall(call, wait.as_ref(), may_queue, now)? {
            Some(Recalled::Held(ticket)) => gate.announce(&judged.layers, ticket)?,
            Some(other) => return Ok(other),
            None => match gate.present(call, adapter, now)? {
                Admission::Held(ticket) => ticket,
                Admission::Answered(recorded) => return Ok(Recalled::Answered(recorded)),
            },
        };
        let quorum = judged.verdict.quorum();
        if quorum.is_empty() || !gate.is_pending(&ticket)? {
            return Ok(Recalled::Held(ticket));
        }
        let denial = quorum.denial("needs_approvers", "the client's dialog cannot give that");
        gate.store()
            .conclude(call, ticket, Some(&denial), judged.verdict.revision(), now)
            .map(Recalled::Answered)
    }

    /// For a call that the host asks about although askgate has just allowed it: that allow, one more time, if it
    /// `counts`.
    pub fn confirm<'c>(
        &self,
        call: &'c HostCall,
        counts: impl Fn(Allowed) -> bool,
    ) -> Result<Option<Recorded<'c>>> {
        self.gate.store().confirm(call, counts)
    }

    /// For a call whose dialog may open only once the hook has ended: waits for as long as somebody would hear of the
    /// request in the queue, and says whether the hook should now end and leave the request to the dialog.
    ///
    /// That is so for a subagent in the background. While a call of one of `subagent_tools` runs, the subagent is in
    /// the foreground, and its dialog is open already.
    pub fn gives_way(
        &self,
        call: &HostCall,
        ticket: &Ticket,
        interrupt: &Interrupt,
        subagent_tools: &[&str],
    ) -> Result<bool> {
        let (start, store) = (Instant::now(), self.gate.store());
        let is_watched = || -> Result<bool> {
            let layers = self.gate.judge.layers(&call.call.env)?;
            Ok(store.is_watched()? || layers.notifiers().any(|notifier| !notifier.command.is_empty()))
        };
        Ok(self.gate.wait_until(ticket, interrupt, || Ok(start.elapsed() > HEAD_START && !is_watched()?))?
            && !store.is_running(&call.id.session, subagent_tools)?)
    }

    /// Whether the hook itself may put a held call to the person at the client. Only the process that made the request
    /// may, so that a second hook with a forged event cannot answer it.
    pub fn may_answer(&self, ticket: &Ticket) -> bool {
        ticket.is_new && ticket.context.quorum.is_empty()
    }

    /// For a dialog whose answer comes back to the hook: waits for that `answer` or the queue's. The first one wins.
    pub fn wait_for_either<'c>(
        &self,
        call: &'c HostCall,
        ticket: Ticket,
        interrupt: &Interrupt,
        mut answer: impl FnMut() -> Option<Choice>,
    ) -> Result<Recorded<'c>> {
        self.gate.wait_for_end(call, &ticket, interrupt, || {
            if let Some(choice) = answer().filter(|_| self.may_answer(&ticket)) {
                self.gate.store().answer_in_dialog(call, &ticket, choice, Time::now())?;
            }
            Ok(false)
        })?;
        self.gate.conclude(call, ticket)
    }

    /// Waits for the queue's answer while the dialog is open. The first answer wins.
    pub fn wait<'c>(
        &self,
        call: &'c HostCall,
        ticket: Ticket,
        interrupt: &Interrupt,
    ) -> Result<DialogEnd<'c>> {
        let (mut denial, mut checked) = (None, None::<Instant>);
        let (undo_id, mut next_saving) = (self.gate.store().undo_id(&ticket)?, Instant::now() + SAVING_PAUSE);
        // A yes in the dialog runs the call with no word to askgate. So a change of script must close the dialog, and
        // what the person edits meanwhile must be saved as they go.
        self.gate.wait_for_end(call, &ticket, interrupt, || {
            if let Some(id) = undo_id.as_ref().filter(|_| Instant::now() > next_saving) {
                let started = Instant::now();
                saving::with_store(&self.gate.judge.files, |store| store.refresh(id));
                next_saving = Instant::now() + SAVING_PAUSE.max(started.elapsed() * 10);
            }
            if checked.is_none_or(|at| at.elapsed() > SCRIPT_CHECK) {
                (denial, checked) = (ticket.context.changed_script(&call.call.env), Some(Instant::now()));
            }
            Ok(denial.is_some())
        })?;
        Ok(match denial {
            _ if self.gate.store().is_overtaken(&ticket)? => DialogEnd::Overtaken,
            Some(denial) => DialogEnd::ScriptChanged(Answer::denial_text(&denial)),
            None => DialogEnd::Answered(self.gate.conclude(call, ticket)?),
        })
    }
}
