//! Where requests wait, and where the first answer to each is taken.

use std::time::{Duration, Instant};

use anyhow::Result;

use super::{Purpose, Request};
use crate::git::Repo;
use crate::ledger::{Draft, Ledger};
use crate::model::actor::Actor;
use crate::model::clause::Layer;
use crate::model::console::{Answer, Console};
use crate::model::id::Digest;
use crate::model::policy::Transport;
use crate::model::record::{Assent, Body, Evidence, LedgerRef};
use crate::system::store::{Lock, Store};

const SERVING: &str = "serve.lock";

/// How long the asking command waits for a person.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WaitMode {
    /// For as long as there is a terminal, or a page being served.
    Unlimited,
    AtMost(Duration),
    /// Only leave the request.
    None,
}

pub struct AssentQueue<'a> {
    pub repo: &'a Repo,
    pub ledger: &'a Ledger,
    pub console: &'a dyn Console,
    pub person: Actor,
}

impl AssentQueue<'_> {
    /// The slot of this worktree's requests about `name`, for one `occasion`.
    pub fn slot(&self, occasion: &str, name: &impl serde::Serialize) -> String {
        format!("{}{}", self.slot_prefix(occasion), Digest::of(name).short())
    }

    fn slot_prefix(&self, occasion: &str) -> String {
        format!(
            "{occasion}-{}-",
            Digest::of_bytes(self.repo.worktree_store().path("").as_os_str().as_encoded_bytes()).short()
        )
    }

    pub fn has_pending(&self, occasion: &str) -> bool {
        let prefix = self.slot_prefix(occasion);
        self.requests().names().iter().any(|slot| slot.starts_with(&prefix))
    }

    pub fn pending(&self) -> Vec<Request> {
        let store = self.requests();
        store.expire(Duration::from_hours(14 * 24));
        let mut requests: Vec<Request> = Vec::new();
        for request in store.names().iter().filter_map(|slot| store.load::<Request>(slot)) {
            if requests.iter().all(|known| known.purpose != request.purpose) {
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
        let start = Instant::now();
        if request.transport != Transport::Web && self.console.has_terminal() {
            self.ask_on_terminal(request)?;
        } else if request.transport != Transport::Cli && self.is_served() {
            self.console.notice(&format!(
                "waiting for an answer on the page of `git anchors serve`: {}",
                request.question.title
            ));
            while self.is_waiting(request)
                && self.is_served()
                && !matches!(wait, WaitMode::AtMost(most) if start.elapsed() > most)
            {
                std::thread::sleep(Duration::from_millis(50));
            }
        }
        Ok(())
    }

    /// The answer, if it was given here and came first.
    pub fn ask_on_terminal(&self, request: &Request) -> Result<Option<Answer>> {
        match self.console.ask(&request.question, &|| !self.is_waiting(request)) {
            Some(answer) if self.answer(request, &answer)? => Ok(Some(answer)),
            _ => Ok(None),
        }
    }

    /// Records an answer, unless the request was answered or replaced first.
    pub fn answer(&self, request: &Request, answer: &Answer) -> Result<bool> {
        let (yes, reason) = match answer {
            Answer::Yes => (true, request.question.reason.clone()),
            Answer::No { reason } => {
                (false, Some(reason.trim().to_owned()).filter(|reason| !reason.is_empty()))
            }
        };
        let drafts = match request.purpose.clone() {
            Purpose::Assent { on, subjects, paths } => {
                let assent = |gate| {
                    Body::Assent(Assent { on, gate, yes, reason: reason.clone(), paths: paths.clone() })
                };
                subjects
                    .into_iter()
                    .map(|(subject, gate)| Draft::on(LedgerRef::Evidence, subject, assent(gate)))
                    .collect()
            }
            Purpose::Criterion { run, criterion, snapshot, scope } => {
                let verdict = reason.or(Some(if yes { "allowed" } else { "refused" }.to_owned()));
                let evidence =
                    Evidence { verdict, ..Evidence::new(criterion, Layer::Assent, yes, snapshot, scope) };
                vec![Draft::on(LedgerRef::Runs, run, Body::Evidence(evidence))]
            }
        };
        self.ledger.exclusively(|| {
            if !self.is_waiting(request) {
                return Ok(false);
            }
            self.ledger.append(&self.person, drafts, &[])?;
            let store = self.requests();
            let is_settled = |slot: &&String| {
                store.load::<Request>(slot).is_none_or(|other| other.purpose == request.purpose)
            };
            store.names().iter().filter(is_settled).for_each(|slot| store.remove(slot));
            Ok(true)
        })
    }

    /// Tells asking commands that a page is being served, for as long as the lock is held.
    pub fn open_for_serving(&self) -> Result<Lock> {
        self.repo.store().lock(SERVING, Duration::from_millis(300))
    }

    fn is_served(&self) -> bool {
        self.repo.store().is_locked(SERVING)
    }

    fn is_waiting(&self, request: &Request) -> bool {
        self.requests().load::<Request>(&request.slot).as_ref() == Some(request)
    }

    fn requests(&self) -> Store {
        self.repo.store().folder("requests")
    }
}
