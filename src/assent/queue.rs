//! Where requests wait, and where the first answer to each is taken.

use std::time::{Duration, Instant};

use anyhow::Result;

use super::{Purpose, Request, answer_verb};
use crate::git::Repo;
use crate::ledger::{Draft, Ledger};
use crate::model::actor::Actor;
use crate::model::clause::Layer;
use crate::model::console::{Answer, Console};
use crate::model::id::Digest;
use crate::model::policy::Transport;
use crate::model::record::{Assent, Body, Evidence, LedgerRef};
use crate::system::store::{Lock, Store};

/// Held by `git anchors serve` for as long as it runs.
const SERVE_LOCK: &str = "serve.lock";
/// A request that nobody answered is dropped after this long.
const REQUEST_LIFETIME: Duration = Duration::from_hours(14 * 24);
const POLL_INTERVAL: Duration = Duration::from_millis(50);

/// How long the asking command waits for a person.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WaitMode {
    /// For as long as there is a terminal, or a page being served.
    Unlimited,
    AtMost(Duration),
    /// Only leave the request.
    None,
}

/// The requests that wait for a person. They are files, so one process can ask and another answer.
pub struct AssentQueue<'a> {
    pub repo: &'a Repo,
    pub ledger: &'a Ledger,
    pub console: &'a dyn Console,
    /// Who the answers are recorded as coming from.
    pub person: Actor,
}

impl AssentQueue<'_> {
    /// The slot of this worktree's requests about `name`, for one `occasion`.
    pub fn slot(&self, occasion: &str, name: &impl serde::Serialize) -> String {
        format!("{}{}", self.slot_prefix(occasion), Digest::of(name).short())
    }

    fn slot_prefix(&self, occasion: &str) -> String {
        let worktree_path = self.repo.worktree_store().path("");
        let worktree_id = Digest::of_bytes(worktree_path.as_os_str().as_encoded_bytes()).short();
        format!("{occasion}-{worktree_id}-")
    }

    pub fn has_pending(&self, occasion: &str) -> bool {
        let prefix = self.slot_prefix(occasion);
        self.requests().names().iter().any(|slot| slot.starts_with(&prefix))
    }

    /// The waiting requests of all worktrees, one for each purpose.
    pub fn pending(&self) -> Vec<Request> {
        let store = self.requests();
        store.expire(REQUEST_LIFETIME);

        let mut requests: Vec<Request> = Vec::new();
        for slot in store.names() {
            let Some(request) = store.load::<Request>(&slot) else { continue };
            let is_duplicate = requests.iter().any(|other| other.purpose == request.purpose);
            if !is_duplicate {
                requests.push(request);
            }
        }
        requests
    }

    pub fn post(&self, request: &Request) -> Result<()> {
        self.requests().save(&request.slot, request)
    }

    pub fn withdraw(&self, slot: &str) {
        self.requests().remove(slot);
    }

    /// Posts the request, and waits for the answer where there is anybody to give one.
    pub fn ask(&self, request: &Request, wait: WaitMode) -> Result<()> {
        self.post(request)?;
        if wait == WaitMode::None {
            return Ok(());
        }
        self.ledger.wait_for_others(|| self.wait_for_answer(request, wait))
    }

    fn wait_for_answer(&self, request: &Request, wait: WaitMode) -> Result<()> {
        if request.transport != Transport::Web && self.console.has_terminal() {
            self.ask_on_terminal(request)?;
        } else if request.transport != Transport::Cli && self.is_served() {
            self.wait_for_page(request, wait);
        }
        Ok(())
    }

    fn wait_for_page(&self, request: &Request, wait: WaitMode) {
        let start = Instant::now();
        self.console.notice(&format!(
            "waiting for an answer on the page of `git anchors serve`: {}",
            request.question.title
        ));

        while self.is_waiting(request) && self.is_served() {
            if let WaitMode::AtMost(timeout) = wait
                && start.elapsed() > timeout
            {
                break;
            }
            std::thread::sleep(POLL_INTERVAL);
        }
    }

    /// The answer, if it was given here and came first.
    pub fn ask_on_terminal(&self, request: &Request) -> Result<Option<Answer>> {
        let is_settled = || !self.is_waiting(request);
        let Some(answer) = self.console.ask(&request.question, &is_settled) else { return Ok(None) };

        let was_recorded = self.answer(request, &answer)?;
        Ok(was_recorded.then_some(answer))
    }

    /// Records an answer. Returns `false` if the request was answered or replaced first.
    pub fn answer(&self, request: &Request, answer: &Answer) -> Result<bool> {
        let drafts = drafts_for(request, answer);
        self.ledger.with_lock(|| {
            if !self.is_waiting(request) {
                return Ok(false);
            }
            self.ledger.append(&self.person, drafts)?;
            self.remove_requests_for(&request.purpose);
            Ok(true)
        })
    }

    /// One answer settles every request with the same purpose. Unreadable requests go too.
    fn remove_requests_for(&self, purpose: &Purpose) {
        let store = self.requests();
        for slot in store.names() {
            if store.load::<Request>(&slot).is_none_or(|request| request.purpose == *purpose) {
                store.remove(&slot);
            }
        }
    }

    /// Tells asking commands that a page is being served, for as long as the lock is held.
    pub fn open_for_serving(&self) -> Result<Lock> {
        self.repo.store().lock(SERVE_LOCK, Duration::from_millis(300))
    }

    fn is_served(&self) -> bool {
        self.repo.store().is_locked(SERVE_LOCK)
    }

    fn is_waiting(&self, request: &Request) -> bool {
        self.requests().load::<Request>(&request.slot).as_ref() == Some(request)
    }

    fn requests(&self) -> Store {
        self.repo.store().folder("requests")
    }
}

/// The records that an answer to `request` turns into.
fn drafts_for(request: &Request, answer: &Answer) -> Vec<Draft> {
    let yes = matches!(answer, Answer::Yes);
    let reason = match answer {
        Answer::Yes => request.question.reason.clone(),
        Answer::No { reason } if reason.trim().is_empty() => None,
        Answer::No { reason } => Some(reason.trim().to_owned()),
    };

    match request.purpose.clone() {
        Purpose::Assent { on, subjects, paths } => {
            let mut drafts = Vec::new();
            for (subject, gate) in subjects {
                let assent = Assent { on, gate, yes, reason: reason.clone(), paths: paths.clone() };
                drafts.push(Draft::on(LedgerRef::Evidence, subject, Body::Assent(assent)));
            }
            drafts
        }
        Purpose::Criterion { run, criterion, snapshot, scope } => {
            let verdict = reason.unwrap_or_else(|| answer_verb(yes).to_owned());
            let evidence = Evidence {
                verdict: Some(verdict),
                ..Evidence::new(criterion, Layer::Assent, yes, snapshot, scope)
            };
            vec![Draft::on(LedgerRef::Runs, run, Body::Evidence(evidence))]
        }
    }
}
