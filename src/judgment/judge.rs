//! Asking the configured judge, in parallel and within its budget.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc;
use std::time::Duration;

use anyhow::Result;

use super::backend::{self, Backend, Call, Reply};
use super::budget::Budget;
use super::{JudgePrompt, JudgeResult, answers, prompt};
use crate::git::Repo;
use crate::model::console::Console;
use crate::model::policy::{Api, JudgeSettings, Policy};
use crate::model::refusal::{Kind, Refusal};
use crate::system::threads::in_parallel;
use crate::system::variable;

pub struct Judge {
    pub settings: JudgeSettings,
    backend: Box<dyn Backend>,
    budget: Budget,
    timeout: Duration,
}

impl Judge {
    /// Refuses whatever can be known to be wrong before a call. `spent` counts against the bound.
    pub fn new(repo: &Repo, policy: &Policy, spent: f64) -> Result<Self> {
        let no_judge = || {
            Kind::InvalidJudge
                .because("the policy has no judge")
                .suggest("add one, such as `judge: { api: ollama, model: NAME }`")
        };
        let settings = policy.judge.clone().ok_or_else(no_judge)?;
        if policy.cost_bound.is_some() && settings.price.is_none() {
            let refusal = Kind::InvalidJudge.because("`bounds.cost` cannot be kept without a price");
            return Err(refusal
                .suggest("add `price: { input: N, output: N }` to `judge`, for a million tokens")
                .into());
        }
        let users_url = variable("ANCHORS_JUDGE_URL").or_else(|| repo.config("anchors.judgeUrl"));
        let left = policy.cost_bound.map(|bound| bound * settings.budget_share.unwrap_or(1.0) - spent);
        let timeout = settings.timeout().map_err(Refusal::from)?;
        Ok(Self {
            backend: backend::new(&settings, users_url, repo.root()?),
            settings,
            budget: Budget::new(left),
            timeout,
        })
    }

    pub fn require_ready(&self) -> Result<(), Refusal> {
        self.backend.require_ready()
    }

    /// Where calls go, and whether a key goes with them.
    pub fn destination(&self) -> (String, bool) {
        self.backend.destination()
    }

    /// What a brief is likely to cost, and the most that it can.
    pub fn estimate(&self, brief: &JudgePrompt) -> Option<(f64, f64)> {
        /// What a coding agent's own instructions may add to a call.
        const AGENT_TOKENS: u32 = 30_000;
        let (likely, most) = brief.input_tokens();
        let overhead = if matches!(self.settings.api, Api::Claude | Api::Codex) { AGENT_TOKENS } else { 0 };
        let reply = u32::try_from(brief.items.len() * 100).unwrap_or(u32::MAX).min(self.max_tokens());
        self.settings.price.map(|price| {
            (price.of(likely, reply), price.of(most.saturating_add(overhead), self.max_tokens()))
        })
    }

    /// Hands each result to `take` as it arrives, so that an interrupt loses none that was paid for.
    pub fn ask_all(
        &self,
        briefs: &[(String, JudgePrompt)],
        console: &dyn Console,
        mut take: impl FnMut(usize, JudgeResult) -> Result<()>,
    ) -> Result<()> {
        let (sender, results) = mpsc::channel();
        let stopped = AtomicBool::new(false);
        let limit = self.settings.parallel.map_or(4, |limit| limit.get().into());
        std::thread::scope(|scope| {
            let stopped = &stopped;
            scope.spawn(move || {
                in_parallel(briefs, limit, |at, (label, brief)| {
                    console.started(label);
                    let judged = self.ask(brief, stopped);
                    console.finished(label);
                    let _ = sender.send((at, judged));
                });
            });
            results
                .into_iter()
                .try_for_each(|(at, judged)| take(at, judged))
                .inspect_err(|_| stopped.store(true, Ordering::Relaxed))
        })
    }

    fn ask(&self, brief: &JudgePrompt, stopped: &AtomicBool) -> JudgeResult {
        let unasked = |why: &str| JudgeResult {
            answers: Err(why.to_owned()),
            usage: None,
            cost: 0.0,
            hopeless: true,
            sampled: false,
        };
        if stopped.load(Ordering::Relaxed) {
            return unasked("not asked, since an earlier call showed that it would be in vain");
        }
        let most = self.estimate(brief).map_or(0.0, |(_, most)| most);
        let call = Call {
            system: brief.system(),
            prompt: brief.prompt(),
            schema: prompt::schema(),
            items: &brief.items,
            max_tokens: self.max_tokens(),
            timeout: self.timeout,
        };
        let judged = self.budget.spend(most, || {
            let Reply { text, usage, sampled, hopeless } = self.backend.call(&call);
            stopped.fetch_or(hopeless, Ordering::Relaxed);
            // A call that does not say what it used may have used all that it could.
            let cost = usage.map_or(most, |usage| {
                self.settings.price.map_or(0.0, |price| price.of(usage.input, usage.output))
            });
            let answers = text.and_then(|text| answers::read(&text, brief));
            (JudgeResult { answers, usage: Some(usage.unwrap_or_default()), cost, hopeless, sampled }, cost)
        });
        judged.unwrap_or_else(|| {
            unasked("the budget does not cover this call; raise `bounds.cost` or `budget_share`")
        })
    }

    fn max_tokens(&self) -> u32 {
        self.settings.max_tokens.map_or(4096, u32::from)
    }
}
