//! What a CI service says about the change that it is checking.

use serde_json::Value;

use super::id::Oid;

#[derive(Debug, Default, PartialEq, Eq)]
pub struct CiEvent {
    pub default_branch: Option<String>,
    pub kind: Option<CiChange>,
}

#[derive(Debug, PartialEq, Eq)]
pub enum CiChange {
    /// A pull or merge request into this branch.
    Into(String),
    /// A merge queue's entry, on this commit.
    Onto(Oid),
    Push {
        branch: String,
        before: Oid,
    },
}

impl CiEvent {
    /// `payload` is GitHub's event file.
    pub fn new(variable: impl Fn(&str) -> Option<String>, payload: &Value) -> Self {
        let text = |pointer: &str| payload.pointer(pointer).and_then(Value::as_str).map(str::to_owned);
        let commit = |text: Option<String>| text?.parse().ok().filter(|id: &Oid| !id.is_zero());
        let push = |branch: Option<String>, before| {
            Some(CiChange::Push { branch: branch?, before: commit(before)? })
        };
        if variable("GITHUB_ACTIONS").is_some() {
            let branch = text("/ref")
                .or_else(|| variable("GITHUB_REF"))
                .and_then(|name| Some(name.strip_prefix("refs/heads/")?.to_owned()));
            let request =
                text("/pull_request/base/ref").or_else(|| variable("GITHUB_BASE_REF")).map(CiChange::Into);
            let kind = commit(text("/merge_group/base_sha"))
                .map(CiChange::Onto)
                .or(request)
                .or_else(|| push(branch, text("/before")));
            Self { default_branch: text("/repository/default_branch"), kind }
        } else if variable("GITLAB_CI").is_some() {
            let request = variable("CI_MERGE_REQUEST_TARGET_BRANCH_NAME").map(CiChange::Into);
            let kind =
                request.or_else(|| push(variable("CI_COMMIT_BRANCH"), variable("CI_COMMIT_BEFORE_SHA")));
            Self { default_branch: variable("CI_DEFAULT_BRANCH"), kind }
        } else {
            Self::default()
        }
    }
}
