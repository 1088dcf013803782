//! The judge behind a call's stubs. It sees one command with nothing unknown in it, and gives that the usual verdict.

mod git;
mod order;
mod signing;

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::{Context, Result};
use askgate_analysis::{Access, Action, Actions, FilePath, FileUse};
use askgate_policy::{
    Call, Confinement, Decision, Effect, GitUse, HeldCommand, HostFacts, Input, Program, SessionSandbox, Way,
};
use askgate_sandbox::{Answer, Question, Stubs};
use serde::{Deserialize, Serialize};

use self::order::Outside;
use crate::store::{Approval, Store, StubUse};
use crate::{CallId, Files, HostCall, HostOptions, Judge, StoredCall};

/// The flag with which `askgate-hook` answers a stub's question.
pub const JUDGE_FLAG: &str = "judge-stub";
/// A shorter placeholder could be in an argument by chance.
const SHORTEST_PLACEHOLDER: usize = 8;

/// What the hook leaves for the judge. Confined code can read none of it.
#[derive(Serialize, Deserialize)]
struct Brief {
    policy: PathBuf,
    policy_is_named: bool,
    db: PathBuf,
    host: String,
    tool: String,
    session: String,
    agent: String,
    tool_use_id: String,
    project: PathBuf,
    home: PathBuf,
    tmp: PathBuf,
    sandbox: SessionSandbox,
    /// A held call runs only once a person has approved it, so its running stands for their approval of these.
    held: Vec<HeldCommand>,
}

/// Gives a call's walls the stubs of `programs`, and one for signing if git may want that.
pub(super) fn add(
    walls: &mut askgate_sandbox::Walls,
    HostCall { id, call, .. }: &HostCall,
    actions: &Actions,
    (programs, held): (&BTreeSet<String>, &[HeldCommand]),
    mut sandbox: SessionSandbox,
    files: &Files,
) -> Result<()> {
    let mut programs = Vec::from_iter(programs.iter().cloned());
    if signing::is_wanted(actions, &call.env) {
        programs.push(signing::STUB.into());
        super::walls::set_for_git(walls, &signing::SETTINGS.map(|key| (key, signing::STUB)), &call.env);
    }
    if programs.is_empty() {
        return Ok(());
    }
    sandbox.openings.extend(super::openings(walls.lasting.clone()));
    let folders = &call.env.folders;
    let brief = Brief {
        policy: files.policy.clone(),
        policy_is_named: files.policy_is_named,
        db: files.db.clone(),
        host: id.host.name.into(),
        tool: call.tool.name.clone(),
        session: id.session.clone(),
        agent: id.agent.clone(),
        tool_use_id: id.tool_use_id.clone(),
        project: folders.project.written().into(),
        home: folders.home.written().into(),
        tmp: folders.tmp.written().into(),
        sandbox,
        held: held.to_vec(),
    };
    let judge = files.sandbox()?.program.into_iter().take(1).chain([format!("--{JUDGE_FLAG}")]).collect();
    walls.stubs = Some(Stubs { programs, judge, brief: serde_json::to_string(&brief)? });
    Ok(())
}

/// Reads a question, and returns its answer. `restore` makes a call as its host would.
pub fn judge(question: &[u8], files: Files, restore: fn(StoredCall) -> Call) -> Result<String> {
    let question: Question = serde_json::from_slice(question)?;
    let brief: Brief = serde_json::from_str(&question.brief)?;
    let files = Files {
        policy: brief.policy.clone(),
        policy_is_named: brief.policy_is_named,
        policy_may_be_pipe: false,
        db: brief.db.clone(),
        home: Some(brief.home.clone()),
        ..files
    };
    let mut shell = restore(StoredCall {
        host: brief.host.clone(),
        tool: brief.tool.clone(),
        external: false,
        input: Input::from_iter([(super::COMMAND.into(), "".into())]),
        cwd: question.folder.clone(),
        project: brief.project.clone(),
        environment: None,
    });
    let env = &mut shell.env;
    (env.folders.home, env.folders.tmp) = (env.resolve(&brief.home), env.resolve(&brief.tmp));
    // The program gets no terminal, and its words are those that the stub got.
    (env.may_have_terminal, env.may_be_any_shell, env.folders.is_cwd_chosen) = (false, false, false);
    let judge = Judge { store: Store::open(&files.db)?, files };
    Ok(serde_json::to_string(&Hearing { question, brief, shell, judge }.answer()?)?)
}

struct Hearing {
    question: Question,
    brief: Brief,
    /// An empty call of the session's shell, in the stub's folder.
    shell: Call,
    judge: Judge,
}

impl Hearing {
    fn answer(&self) -> Result<Answer> {
        let Self { question, brief, judge, .. } = self;
        if question.program == signing::STUB {
            return self.sign();
        }
        let (arguments, is_fetch_of_pull) = git::as_judged(question);
        let call = self.call(&arguments, is_fetch_of_pull)?;
        let layers = judge.layers(&call.env)?;
        let actions = layers.actions(&call);
        let inside = |why| {
            let variables = git::variables_inside(question, false);
            Ok(Answer::Inside { program: question.program.clone(), variables, why })
        };
        let alone = match layers.way(&call, &actions, &brief.sandbox) {
            Way::Inside(why) => return inside(why),
            Way::WithLine(why) => return inside(Some(why)),
            Way::Alone(alone) => alone,
        };
        if !is_fetch_of_pull && git::is_pull(&actions) {
            let variables = git::variables_inside(question, true);
            return Ok(Answer::Inside { program: question.program.clone(), variables, why: None });
        }
        let relied_on = alone.git.iter().flat_map(GitUse::relies_on);
        if let Some(file) = relied_on.into_iter().find(|file| question.exposes(file)) {
            return inside(Some(format!("confined code can change {}", file.display())));
        }
        if self.sends_placeholder(&actions) {
            let why = "it would be given a placeholder in place of a secret. If it needs the real one, ask the user by \
                sending the command again with this first line: # askgate: secrets";
            return Ok(Answer::Refused(why.into()));
        }

        let host = HostFacts { can_pass: false, confinement: Confinement::None, ..HostFacts::default() };
        let verdict = judge.verdict(&layers, &call, Some(&brief.session), &host)?;
        // The order is made first, so that the audit has no allow for a program that is not there.
        let outside = Outside::new(question, &call.env, alone.program)?;
        let order = match &alone.git {
            Some(used) => git::order(outside, used, &arguments, verdict.actions())?,
            None => outside.order(&alone, verdict.actions(), &judge.files)?,
        };
        let approvals = match verdict.effect() {
            Effect::Ask => self.approvals(layers.fitting(&brief.held, &call, verdict.actions(), &alone)),
            Effect::Allow | Effect::Pass | Effect::Deny => Vec::new(),
        };
        let used = StubUse { decision: verdict.decision(), revision: Some(verdict.revision()), approvals };
        Ok(match judge.store.record_stub(&self.presented(call)?, &used)? {
            None => Answer::Outside(order),
            Some(denial) => Answer::Refused(refusal(&denial, verdict.effect())),
        })
    }

    /// The command as a line would have it, with the variables that the line has set for its program.
    fn call(&self, arguments: &[String], is_fetch_of_pull: bool) -> Result<Call> {
        let Question { program, changed, .. } = &self.question;
        // git itself tells the fetch which repository it is in.
        let counts = |name: &str| {
            Program::named(program).is_some_and(|program| program.takes(name)) && !is_fetch_of_pull
        };
        let set = changed.iter().filter(|(name, _)| counts(name));
        let set: Vec<(&str, &str)> =
            set.filter_map(|(name, value)| Some((name.as_str(), value.as_deref()?))).collect();
        let words: Vec<String> = [program].into_iter().chain(arguments).cloned().collect();
        self.shell.of_one_command(&set, &words).context("an argument has a zero byte")
    }

    fn presented(&self, call: Call) -> Result<HostCall> {
        let Brief { host, session, agent, tool_use_id, .. } = &self.brief;
        let host = self
            .judge
            .files
            .hosts
            .iter()
            .find(|known| known.name == host)
            .context("the client is unknown")?;
        let id = CallId::new(host, session.clone(), Some(agent.clone()), Some(tool_use_id.clone()));
        Ok(HostCall::new(id, Call { tool: self.shell.tool.clone(), ..call }, HostOptions::default()))
    }

    /// The uses that these held commands stand for, each by the first command of its place in the text.
    fn approvals(&self, fitting: Vec<usize>) -> Vec<Approval> {
        let held = &self.brief.held;
        let first =
            fitting.into_iter().filter_map(|at| held.iter().position(|first| first.is_same_use(&held[at])));
        first
            .map(|number| Approval { number, is_for_a_loop: held[number].repeated_program().is_some() })
            .collect()
    }

    fn sends_placeholder(&self, actions: &Actions) -> bool {
        let Question { arguments, placeholders, copies, .. } = &self.question;
        let mut long = placeholders.iter().filter(|placeholder| placeholder.len() >= SHORTEST_PLACEHOLDER);
        let is_copy = |path: &FilePath| copies.iter().any(|copy| copy.as_os_str() == path.real.as_str());
        long.any(|placeholder| arguments.iter().any(|argument| argument.contains(placeholder)))
            || actions.steps.iter().any(|step| {
                matches!(&step.action, Action::File(FileUse { path: Some(path), access, .. }) if *access != Access::List && is_copy(path))
            })
    }

    /// The call's own verdict has let git commit, and signing is a part of that.
    fn sign(&self) -> Result<Answer> {
        let answer = signing::answer(&self.question, &self.shell.env)?;
        if matches!(answer, Answer::Outside(_)) {
            let decision = &Decision::because(Effect::Allow, "signs_commit");
            let call = self.presented(self.call(&self.question.arguments, false)?)?;
            self.judge
                .store
                .record_stub(&call, &StubUse { decision, revision: None, approvals: Vec::new() })?;
        }
        Ok(answer)
    }
}

fn refusal(denial: &Decision, by_rules: Effect) -> String {
    match by_rules {
        Effect::Deny => crate::Answer::denial_text(denial).trim_end_matches('.').to_owned(),
        _ => "no rule allows just this command, and the user has not approved it, or not a second time. To ask the user, \
            send it as a call of its own, with all its arguments written out"
            .into(),
    }
}
