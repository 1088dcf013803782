//! A request as a message on the phone, in plain text and with its credentials masked.

use askgate_common::text::{counted, shortened, visible};
use askgate_gate::{Choice, Phone, Request, Status};
use askgate_review::layout::{self, Block, Body};
use askgate_review::masked::{self, MaskedInput};
use askgate_review::view;

use super::PUBLIC_SERVER;
use super::button::Button;
use super::ntfy::Message;

/// The bytes of a whole message, buttons and all. ntfy turns a text of 4,096 bytes into an attachment.
const ROOM: usize = 4000;
/// The public server delivers through Firebase, in 4,000 bytes that hold the message twice. It cuts a longer text, and
/// leaves the buttons.
const PUBLIC_ROOM: usize = 1700;
const LONGEST_NAME: usize = 40;
const SILENT: u8 = 1;
const USUAL: u8 = 3;
const URGENT: u8 = 4;

/// What the title says. A message is sent again when its title changes.
pub(super) fn title(request: &Request, has_agent_gone: bool) -> String {
    let state = if request.record.status == Status::Pending { "Waiting" } else { "Parked" };
    format!("{state} in {}{}", place(request), if has_agent_gone { "; its agent has gone" } else { "" })
}

/// The messages that one request can have.
pub(super) struct Draft<'d> {
    pub request: &'d Request,
    pub phone: &'d Phone,
    pub title: String,
    /// The phone shows the request already, so it need not ring again.
    pub is_update: bool,
}

impl Draft<'_> {
    /// The fullest message that fits. It can approve only a call that it shows whole, and grant only what it spells out.
    pub fn fullest(&self, offer: &[String]) -> Message {
        let Some(call) = whole_call(self.request) else { return self.for_denying() };
        let lines = [call, self.grounds(usize::MAX)].concat();
        let with_offer = (!offer.is_empty()).then(|| {
            let heading = ["".into(), "Approving for the session also lets it:".into()];
            let lines: Vec<String> = lines
                .iter()
                .cloned()
                .chain(heading)
                .chain(offer.iter().map(|words| format!("+ {words}")))
                .collect();
            self.message(&lines, &[Button::Approve, Button::Deny, Button::for_session(offer)])
        });
        let once = self.message(&lines, &[Button::Approve, Button::Deny]);
        with_offer
            .into_iter()
            .chain([once])
            .find(|message| self.fits(message))
            .unwrap_or_else(|| self.for_denying())
    }

    /// A short message, for a call that cannot be shown whole.
    pub fn for_denying(&self) -> Message {
        let command = format!("askgate show {}", view::short_id(self.request));
        let call = vec![
            summary(self.request),
            format!(
                "This is not all of the call, so you can only deny it here. On its machine, run: {command}"
            ),
        ];
        let message = |lines: &[String]| self.message(lines, &[Button::Deny]);
        let with_grounds = message(&[call.clone(), self.grounds(160)].concat());
        if self.fits(&with_grounds) { with_grounds } else { message(&call) }
    }

    /// Where the call runs, why it is held and what is at stake, with at most `longest` characters for each.
    fn grounds(&self, longest: usize) -> Vec<String> {
        let folder = self.request.context.masked(&format!("In {}", self.request.cwd.display()));
        let parked = (self.request.record.status == Status::Expired)
            .then(|| format!("After answering, run: {}", view::resume_command(self.request)));
        let lines = [String::new(), folder].into_iter().chain(layout::reasons(self.request)).chain(parked);
        lines.map(|line| shortened(&line, longest).into_owned()).collect()
    }

    fn message(&self, lines: &[String], buttons: &[Button]) -> Message {
        let priority = match self.request.record.status {
            _ if self.is_update => SILENT,
            Status::Pending => URGENT,
            _ => USUAL,
        };
        Message {
            topic: self.phone.topic.clone(),
            sequence_id: self.request.record.id.clone(),
            title: self.title.clone(),
            message: lines.iter().map(|line| visible(line)).collect::<Vec<_>>().join("\n"),
            priority,
            actions: buttons.iter().map(|button| button.on(self.request, self.phone)).collect(),
        }
    }

    fn fits(&self, message: &Message) -> bool {
        let room = if self.phone.route.url.to_string() == PUBLIC_SERVER { PUBLIC_ROOM } else { ROOM };
        // The server writes each of these characters as an escape of six bytes.
        serde_json::to_string(message)
            .is_ok_and(|json| json.len() + 5 * json.matches(['<', '>', '&']).count() <= room)
    }
}

/// The message that replaces a request's own once its buttons no longer work. The request may have been pruned.
pub(super) fn ending(id: &str, request: Option<&Request>, phone: &Phone, is_unanswered: bool) -> Message {
    let (title, message) = request.map_or_else(
        || ("Ended".into(), "This request has ended.".into()),
        |request| {
            let (state, next) = match request.choice() {
                Some(choice) if request.record.status == Status::Expired && choice == Choice::Allow => {
                    (view::verb(choice), format!("\nTo go on, run: {}", view::resume_command(request)))
                }
                Some(choice) => (view::verb(choice), String::new()),
                None if is_unanswered => {
                    ("Still parked", "\nIts buttons have lapsed. Answer it in: askgate inbox".into())
                }
                None => ("Ended", String::new()),
            };
            (format!("{state} in {}", place(request)), visible(&summary(request)).into_owned() + &next)
        },
    );
    Message {
        topic: phone.topic.clone(),
        sequence_id: id.into(),
        title,
        message,
        priority: SILENT,
        actions: Vec::new(),
    }
}

/// `shop (fix-login)`.
fn place(request: &Request) -> String {
    let [repository, branch, _] = view::session(request)
        .map(|name| name.map(|name| shortened(&visible(&name), LONGEST_NAME).into_owned()));
    repository.unwrap_or_default() + &branch.map(|branch| format!(" ({branch})")).unwrap_or_default()
}

fn summary(request: &Request) -> String {
    format!("{} {}", shortened(&request.record.tool_name, 2 * LONGEST_NAME), masked::summary(request))
}

/// Every field of the input, line by line. `None` if masking would hide more than tokens.
fn whole_call(request: &Request) -> Option<Vec<String>> {
    let MaskedInput { blocks, is_whole, .. } = MaskedInput::of(request);
    let lines: Vec<String> = blocks.iter().flat_map(block).collect();
    // A notification shows only its first lines until it is opened, so the count tells that there are more.
    let count = if lines.len() > 3 { format!(" ({})", counted(lines.len(), "line")) } else { String::new() };
    let heading = format!("{}{count}{}", request.record.tool_name, view::side(request.leaves_sandbox()));
    is_whole.then(|| [vec![heading], lines].concat())
}

/// Each line has a margin, which keeps it from passing for one of askgate's.
fn block(Block { label, body }: &Block) -> Vec<String> {
    let quoted = |text: &str| -> Vec<String> { text.split('\n').map(|line| format!("│ {line}")).collect() };
    let named = |lines: Vec<String>| [vec![format!("■ {label}")], lines].concat();
    match body {
        Body::Command(line) => quoted(line),
        Body::Text(text) if !text.contains('\n') => vec![format!("■ {label}: {text}")],
        Body::Text(text) => named(quoted(text)),
        Body::Change(lines) | Body::File(lines) => {
            named(lines.iter().map(|(mark, line)| format!("│{} {line}", layout::sign(*mark))).collect())
        }
        Body::Heading => named(Vec::new()),
    }
}
