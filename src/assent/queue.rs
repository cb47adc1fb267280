//! Where requests wait, and where the first answer to each is taken.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::{Purpose, Request, WatchedContent, answer_verb};
use crate::git::Repo;
use crate::ledger::{Draft, Ledger};
use crate::model::actor::Actor;
use crate::model::clause::Layer;
use crate::model::console::{Answer, Console};
use crate::model::id::Digest;
use crate::model::policy::Transport;
use crate::model::record::{Assent, Body, Evidence, LedgerRef};
use crate::system;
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

/// Where a request came from.
#[derive(Clone, Serialize, Deserialize)]
pub struct Asker {
    request: Digest,
    pub by: Actor,
    pub at: String,
    /// Its top folder.
    pub worktree: PathBuf,
    pub branch: Option<String>,
    pub content: Option<WatchedContent>,
    /// The lock of a command that waits to act. If that is freed, the command was ended and the request with it.
    lock: Option<String>,
}

/// The requests that wait for a person. They are files, so one process can ask and another answer.
pub struct AssentQueue<'a> {
    pub repo: &'a Repo,
    pub ledger: &'a Ledger,
    pub console: &'a dyn Console,
    /// Who the requests are shown as coming from.
    pub asker: Actor,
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

    /// The waiting requests of all worktrees. Several may have one purpose.
    pub fn pending(&self) -> Vec<Request> {
        let store = self.requests();
        store.expire(REQUEST_LIFETIME);
        self.askers().expire(REQUEST_LIFETIME);

        let mut requests: Vec<Request> = store.names().iter().filter_map(|slot| store.load(slot)).collect();
        for request in requests.extract_if(.., |request| self.is_abandoned(request)) {
            self.forget(&request.slot);
        }
        requests
    }

    pub fn asker_of(&self, request: &Request) -> Option<Asker> {
        self.askers().load::<Asker>(&request.slot).filter(|asker| asker.request == request.id())
    }

    /// A request that is there already keeps its asker.
    pub fn post(&self, request: &Request) -> Result<()> {
        if self.is_waiting(request) {
            return Ok(());
        }
        self.post_from(self.new_asker(request)?, request)
    }

    /// Posts `request` in the name of one who asked the same about earlier content.
    pub fn post_from(&self, asker: Asker, request: &Request) -> Result<()> {
        self.askers().save(
            &request.slot,
            &Asker { request: request.id(), content: request.content.clone(), ..asker },
        )?;
        self.requests().save(&request.slot, request)
    }

    fn new_asker(&self, request: &Request) -> Result<Asker> {
        let head = self.repo.symbolic_target("HEAD")?;
        Ok(Asker {
            request: request.id(),
            by: self.asker.clone(),
            at: system::now(),
            worktree: self.repo.root()?.to_owned(),
            branch: head.and_then(|name| name.strip_prefix("refs/heads/").map(str::to_owned)),
            content: None,
            lock: None,
        })
    }

    pub fn withdraw(&self, slot: &str) {
        self.requests().remove(slot);
    }

    /// Posts the request, and waits for the answer where there is anybody to give one.
    pub fn ask(&self, request: &Request, wait: WaitMode) -> Result<()> {
        if wait == WaitMode::None {
            return self.post(request);
        }
        let asker = self.new_asker(request)?;
        if !request.purpose.is_action() {
            self.post_from(asker, request)?;
            return self.ledger.wait_for_others(|| self.wait_for_answer(request, wait));
        }

        // Each waiting command has a request of its own, so that ending one leaves the others waiting.
        let token = system::random_token()?;
        let lock_name = format!("lock-{token}");
        let _lock = self.askers().lock(&lock_name, Duration::from_secs(1))?;
        let own = Request { slot: format!("{}-{token}", request.slot), ..request.clone() };
        self.post_from(Asker { lock: Some(lock_name), ..asker.clone() }, &own)?;
        self.withdraw(&request.slot);
        self.ledger.wait_for_others(|| self.wait_for_answer(&own, wait))?;
        // If nobody was there to answer, the request stays, for when the command is run again.
        if self.is_waiting(&own) {
            self.post_from(asker, request)?;
        }
        self.forget(&own.slot);
        Ok(())
    }

    /// Removes all that a waiting command has left.
    fn forget(&self, slot: &str) {
        self.withdraw(slot);
        if let Some(lock) = self.askers().load::<Asker>(slot).and_then(|asker| asker.lock) {
            self.askers().remove(&lock);
        }
        self.askers().remove(slot);
    }

    fn is_abandoned(&self, request: &Request) -> bool {
        request.purpose.is_action()
            && self
                .asker_of(request)
                .and_then(|asker| asker.lock)
                .is_some_and(|lock| !self.askers().is_locked(&lock))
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
        let is_same =
            |posted: Request| posted.purpose == request.purpose && posted.question == request.question;
        self.requests().load(&request.slot).is_some_and(is_same) && !self.is_abandoned(request)
    }

    fn askers(&self) -> Store {
        self.repo.store().folder("askers")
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
