//! Asking the configured judge, in parallel and within its budget.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc;
use std::time::Duration;

use anyhow::Result;

use super::backend::{self, Backend, Call, Usage};
use super::budget::Budget;
use super::prompt::reply_schema;
use super::{Destination, JudgePrompt, JudgeResult, answers};
use crate::git::Repo;
use crate::model::console::Console;
use crate::model::policy::{Api, JudgeSettings, Policy};
use crate::model::refusal::{Kind, Refusal};
use crate::system::threads::in_parallel;
use crate::system::variable;

const DEFAULT_PARALLEL_CALLS: usize = 4;
const DEFAULT_MAX_TOKENS: u32 = 4096;
/// What a coding agent's own instructions may add to a call.
const AGENT_OVERHEAD_TOKENS: u32 = 30_000;
/// The likely length of the answer to one item.
const TOKENS_PER_ANSWER: usize = 100;

/// Follows the material in a second call. It has none of the model's own words, which the content may have put there.
const SECOND_TRY: &str = " An earlier reply was turned down. Answer each item once, under the schema, and copy each citation exactly.";

/// The model that a policy names, with the way to reach it and the budget for its calls.
pub struct Judge {
    pub settings: JudgeSettings,
    backend: Box<dyn Backend>,
    budget: Budget,
    /// For one call.
    timeout: Duration,
}

struct Attempt {
    result: JudgeResult,
    /// What the model wrote, if that was no verdict.
    rejected_reply: Option<String>,
}

/// In the currency of the judge's `price`.
pub struct CostEstimate {
    pub likely: f64,
    pub max: f64,
}

impl Judge {
    /// Refuses whatever can be known to be wrong before a call. `spent` counts against the bound.
    pub fn new(repo: &Repo, policy: &Policy, spent: f64) -> Result<Self> {
        let Some(settings) = policy.judge.clone() else {
            return Err(Kind::InvalidJudge
                .because("the policy has no judge")
                .suggest("add one, such as `judge: { api: ollama, model: NAME }`")
                .into());
        };
        if policy.cost_bound.is_some() && settings.price.is_none() {
            return Err(Kind::InvalidJudge
                .because("`bounds.cost` cannot be kept without a price")
                .suggest("add `price: { input: N, output: N }` to `judge`, for a million tokens")
                .into());
        }

        let user_url = variable("ANCHORS_JUDGE_URL").or_else(|| repo.config("anchors.judgeUrl"));
        let remaining = policy.cost_bound.map(|bound| bound * settings.budget_share.unwrap_or(1.0) - spent);
        let timeout = settings.timeout().map_err(Refusal::from)?;
        let backend = backend::new(&settings, user_url, repo.root()?);
        Ok(Self { settings, backend, budget: Budget::new(remaining), timeout })
    }

    pub fn require_ready(&self) -> Result<(), Refusal> {
        self.backend.require_ready()
    }

    pub fn destination(&self) -> Destination {
        self.backend.destination()
    }

    /// What a prompt is likely to cost, and the most that it can. `None` without a price.
    pub fn estimate(&self, prompt: &JudgePrompt) -> Option<CostEstimate> {
        let price = self.settings.price?;
        let input = prompt.input_tokens();
        let mut max_input = input.max;
        if matches!(self.settings.api, Api::Claude | Api::Codex) {
            max_input = max_input.saturating_add(AGENT_OVERHEAD_TOKENS);
        }

        let max_output = self.max_tokens();
        let answer_tokens = u32::try_from(prompt.items.len() * TOKENS_PER_ANSWER).unwrap_or(u32::MAX);
        let likely_output = answer_tokens.min(max_output);
        Some(CostEstimate {
            likely: price.of(input.likely, likely_output),
            max: price.of(max_input, max_output),
        })
    }

    /// Sends each prompt, showing its label meanwhile. `on_result` gets each result as it arrives,
    /// with the index of its prompt, so that an interrupt loses none that was paid for.
    pub fn ask_all(
        &self,
        prompts: &[(String, JudgePrompt)],
        console: &dyn Console,
        mut on_result: impl FnMut(usize, JudgeResult) -> Result<()>,
    ) -> Result<()> {
        let (sender, receiver) = mpsc::channel();
        let stopped = &AtomicBool::new(false);
        let parallel_calls =
            self.settings.parallel.map_or(DEFAULT_PARALLEL_CALLS, |limit| limit.get().into());

        std::thread::scope(|scope| {
            scope.spawn(move || {
                in_parallel(prompts, parallel_calls, |index, (label, prompt)| {
                    console.started(label);
                    let result = self.ask(prompt, stopped);
                    console.finished(label);
                    // The receiver is gone only after an error, which is reported instead.
                    let _ = sender.send((index, result));
                });
            });

            for (index, result) in receiver {
                if let Err(error) = on_result(index, result) {
                    stopped.store(true, Ordering::Relaxed);
                    return Err(error);
                }
            }
            Ok(())
        })
    }

    /// Asks, and once more if the model's reply is no verdict.
    fn ask(&self, prompt: &JudgePrompt, stopped: &AtomicBool) -> JudgeResult {
        let Attempt { result: first, rejected_reply } = self.call(prompt, "", stopped);
        let Some(reply) = rejected_reply else { return first };
        let second = self.call(prompt, SECOND_TRY, stopped).result;
        let Some(spent) = first.usage else { return first };
        let Some(more) = second.usage else { return first };

        // Asking again must not turn a fail into a pass.
        let is_reversed = second.is_pass() && answers::claims_a_fail(&reply);
        JudgeResult {
            answers: if is_reversed { first.answers } else { second.answers },
            usage: Some(Usage {
                input: spent.input.saturating_add(more.input),
                output: spent.output.saturating_add(more.output),
            }),
            cost: first.cost + second.cost,
            ..second
        }
    }

    /// Makes one call, unless `stopped` is set. Sets it if no later call can get through.
    fn call(&self, prompt: &JudgePrompt, postscript: &str, stopped: &AtomicBool) -> Attempt {
        let not_asked = |reason| Attempt { result: JudgeResult::not_asked(reason), rejected_reply: None };
        if stopped.load(Ordering::Relaxed) {
            return not_asked("not asked, since an earlier call showed that it would be in vain");
        }

        let max_cost = self.estimate(prompt).map_or(0.0, |cost| cost.max);
        let call = Call {
            system: prompt.system(),
            prompt: prompt.prompt() + postscript,
            schema: reply_schema(),
            items: &prompt.items,
            max_tokens: self.max_tokens(),
            timeout: self.timeout,
        };
        if !self.budget.reserve(max_cost) {
            return not_asked("the budget does not cover this call; raise `bounds.cost` or `budget_share`");
        }

        let reply = self.backend.call(&call);
        if reply.is_fatal {
            stopped.store(true, Ordering::Relaxed);
        }
        let cost = match (reply.usage, self.settings.price) {
            (Some(usage), Some(price)) => price.of(usage.input, usage.output),
            (Some(_), None) => 0.0,
            // A call that does not say what it used may have used all that it could.
            (None, _) => max_cost,
        };
        self.budget.settle(max_cost, cost);

        let usage = reply.usage.unwrap_or_default();
        let answers = reply.text.clone().and_then(|text| answers::read(&text, prompt));
        let rejected_reply = if answers.is_err() { reply.text.ok() } else { None };
        let mut result = JudgeResult {
            answers,
            usage: Some(usage),
            cost,
            is_fatal: reply.is_fatal,
            sampled: reply.sampled,
        };
        // The other APIs refuse a prompt that is too long.
        if self.settings.api == Api::Openai && result.is_pass() && prompt.is_cut_at(usage.input) {
            result.answers = Err(format!(
                "the server read only {} tokens, which is not all of the content; give its model a larger context",
                usage.input
            ));
        }
        Attempt { result, rejected_reply }
    }

    fn max_tokens(&self) -> u32 {
        self.settings.max_tokens.map_or(DEFAULT_MAX_TOKENS, u32::from)
    }
}
