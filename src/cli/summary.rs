//! `audit --summary`.

use std::path::Path;

use anyhow::Result;
use askgate_authoring::{Breadth, Cost, costs};
use askgate_common::text;
use askgate_common::text::counted;
use askgate_common::text::shortened;
use askgate_gate::Undo;
use askgate_gate::{Approvals, Audit, AuditFilter, Files, Judge, Request, Session, Summary, Time, roughly};
use askgate_policy::Effect;
use askgate_review::losses::Losses;
use askgate_undo::Target;
use jiff::SignedDuration;
use serde::Serialize;
use serde_json::json;

use super::output::{self, cell, effect_cell};
use askgate_review::view;

/// From Friday morning to Monday's.
const USUAL_SPAN: SignedDuration = SignedDuration::from_hours(3 * 24);
/// The rows of each table, so that all of them fit one screen.
const ROWS: usize = 8;

pub(super) fn print(audit: &Audit, mut filter: AuditFilter, is_json: bool, files: &Files) -> Result<()> {
    let now = Time::now();
    let until = filter.until.unwrap_or(now);
    let since = *filter.since.get_or_insert(until.plus(-USUAL_SPAN));
    let Summary { mut sessions, requests } = audit.summary(&filter, now)?;
    let denied = Approvals::open_or_empty(files)?.denied()?;
    let costs = costs(&Judge::open(files.clone())?, &requests, &denied, now)?;
    let prompts: usize = sessions.iter().map(|session| session.asked).sum();
    let left_out = prompts - requests.len();
    let losses = losses(&sessions, files)?;
    let waiting = waiting(&sessions, files, now)?;
    if is_json {
        let costs: Vec<_> = costs.iter().map(|cost| {
            json!({ "kind": cost.kind, "prompts": cost.prompts, "denied": cost.denied, "waited_ms": cost.waited_ms, "command": command(cost) })
        }).collect();
        return output::json(
            &json!({ "since": since, "until": until, "sessions": sessions, "losses": losses, "kinds": costs, "prompts_left_out": left_out, "waiting": waiting }),
        );
    }
    if sessions.is_empty() {
        return output::line(format!("No call matches since {}.", since.local()));
    }

    let calls = sessions.iter().map(|session| session.calls).sum();
    let totals = [counted(sessions.len(), "session"), counted(calls, "call"), counted(prompts, "prompt")];
    output::line(format!("Since {}: {}", since.local(), totals.join(", ")))?;
    // Those that were kept from something need a person most.
    sessions.sort_by_key(|session| session.stopped.is_empty());
    print_sessions(&sessions)?;
    print_losses(&losses)?;
    print_stopped(&sessions)?;
    print_costs(&costs)?;
    if left_out > 0 {
        output::line(format!(
            "The oldest {} are not in this table; narrow it with --since.",
            counted(left_out, "prompt")
        ))?;
    }
    print_waiting(&waiting)
}

/// A call that waits for a person's answer, or for its session to go on with a late one.
#[derive(Serialize)]
struct Waiting {
    approval_id: String,
    session_id: String,
    state: &'static str,
    /// Masked.
    call: String,
    command: String,
}

fn waiting(sessions: &[Session], files: &Files, now: Time) -> Result<Vec<Waiting>> {
    let approvals = Approvals::open_or_empty(files)?;
    let mut requests = [approvals.pending(now)?, approvals.left_over(now)?].concat();
    requests.retain(|request| sessions.iter().any(|session| session.session_id == request.record.session_id));
    requests.sort_by_key(|request| request.decision.is_some());
    let waiting = requests.into_iter().map(Request::masked).map(|request| Waiting {
        state: view::state(&request),
        call: view::call(&request),
        command: match request.decision {
            None => format!("askgate approve {}", view::short_id(&request)),
            Some(_) => view::resume_command(&request),
        },
        approval_id: request.record.id,
        session_id: request.record.session_id,
    });
    Ok(waiting.collect())
}

fn print_waiting(all: &[Waiting]) -> Result<()> {
    let row = |Waiting { session_id, state, call, command, .. }: &Waiting| {
        [view::session_name(session_id), state, command, &shortened(call, 60)].map(cell).into()
    };
    section(
        &["SESSION", "WAITS", "TO GO ON", "CALL"],
        all.iter().map(row).collect(),
        "`askgate pending` and `askgate resume` list them",
    )?;
    if all.iter().any(|one| one.state == "parked") {
        output::line(
            "Read and answer them in `askgate inbox`, then continue their sessions with `askgate resume`.",
        )?;
    }
    Ok(())
}

fn print_sessions(sessions: &[Session]) -> Result<()> {
    let row = |session: &Session| {
        let Session { session_id, project, branch, title, calls, ran, asked, denied, expired, .. } = session;
        let about = [Some(view::folder_name(Path::new(project))), branch.clone(), title.clone()];
        let about = about.into_iter().flatten().collect::<Vec<_>>().join(" · ");
        let counts = [calls, ran, asked, denied, expired].map(|count| cell(count.to_string()));
        [cell(view::session_name(session_id))]
            .into_iter()
            .chain(counts)
            .chain([cell(shortened(&about, 60))])
            .collect()
    };
    let header = ["SESSION", "CALLS", "RAN", "ASKED", "DENIED", "EXPIRED", "WHERE"];
    section(&header, sessions.iter().map(row).collect(), "--json lists them")
}

/// What one session lost that git cannot give back.
#[derive(Serialize)]
struct Lost {
    session_id: String,
    project: String,
    #[serde(flatten)]
    losses: Losses,
    command: String,
}

fn losses(sessions: &[Session], files: &Files) -> Result<Vec<Lost>> {
    // The rest of the summary is of use without the store.
    let undo = Undo::open(files).inspect_err(|why| text::warn(format!("{why:#}")));
    let Ok(Some(undo)) = undo else { return Ok(Vec::new()) };
    undo.catch_up().unwrap_or_else(|why| text::warn(format!("{why:#}")));
    let mut all = Vec::new();
    for Session { session_id, project, .. } in
        sessions.iter().filter(|session| undo.may_show(Some(&session.session_id)))
    {
        let losses = Losses::beyond_git(&undo, &Target::Session(session_id.clone()))?;
        let command = format!(
            "askgate undo --session {} --beyond-git",
            shlex::try_quote(view::session_name(session_id))?
        );
        all.extend((!losses.is_empty()).then(|| Lost {
            session_id: session_id.clone(),
            project: project.clone(),
            losses,
            command,
        }));
    }
    Ok(all)
}

fn print_losses(all: &[Lost]) -> Result<()> {
    let rows =
        all.iter().map(|lost| vec![cell(&lost.command), cell(lost.losses.in_words(lost.project.as_ref()))]);
    section(&["TO RESTORE IT", "LOST, AND NOT IN GIT"], rows.collect(), "--json lists them")
}

fn print_stopped(sessions: &[Session]) -> Result<()> {
    let stops = sessions.iter().enumerate().flat_map(|(place, session)| {
        session.stopped.iter().enumerate().map(move |(rank, stopped)| (rank, place, stopped))
    });
    // Each session's latest come before any session's older ones.
    let mut stops: Vec<_> = stops.collect();
    stops.sort_by_key(|(rank, place, _)| (*rank, *place));
    let shown = stops.len().min(ROWS);
    stops[..shown].sort_by_key(|(rank, place, _)| (*place, *rank));
    let rows = stops.into_iter().map(|(_, place, stopped)| {
        let (effect, word) =
            if stopped.is_expired { (Effect::Ask, "expired") } else { (Effect::Deny, "denied") };
        let times = if stopped.times > 1 { format!(" ×{}", stopped.times) } else { String::new() };
        vec![
            cell(view::session_name(&sessions[place].session_id)),
            effect_cell(effect, format!("{word}{times}")),
            cell(
                stopped
                    .rule_id
                    .as_deref()
                    .or(stopped.reason_code.as_deref().filter(|_| !stopped.is_expired))
                    .unwrap_or_default(),
            ),
            cell(shortened(&stopped.call, 60)),
        ]
    });
    section(
        &["SESSION", "STOPPED", "RULE", "CALL"],
        rows.collect(),
        "`askgate audit --effect deny` lists them",
    )
}

fn print_costs(costs: &[Cost]) -> Result<()> {
    let rows = costs.iter().map(|cost| {
        let denied = if cost.denied > 0 { format!(" ({} denied)", cost.denied) } else { String::new() };
        vec![
            cell(format!("{}{denied}", cost.prompts)),
            cell(roughly(SignedDuration::from_millis(cost.waited_ms))),
            cell(command(cost).unwrap_or_else(|| "-".into())),
            cell(shortened(&cost.kind, 100)),
        ]
    });
    section(&["PROMPTS", "WAITED", "TO STOP THEM", "KIND"], rows.collect(), "--json lists them")
}

fn command(cost: &Cost) -> Option<String> {
    cost.cure.as_ref().map(|id| view::always_command(id, Breadth::Usual))
}

fn section(header: &[&str], rows: Vec<Vec<comfy_table::Cell>>, way_to_the_rest: &str) -> Result<()> {
    let count = rows.len();
    if count > 0 {
        output::line("")?;
        output::table(header, rows.into_iter().take(ROWS))?;
    }
    if count > ROWS {
        output::line(format!("and {} more; {way_to_the_rest}", count - ROWS))?;
    }
    Ok(())
}
