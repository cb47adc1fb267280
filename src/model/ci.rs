//! What a CI service says about the change that it is checking.

use serde_json::Value;

use super::id::Oid;

/// The event that started a CI job. Empty outside GitHub Actions and GitLab CI.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct CiEvent {
    pub default_branch: Option<String>,
    /// `None` if the event does not tell what the change is based on.
    pub kind: Option<CiChange>,
}

/// How the change reached CI, which decides its base.
#[derive(Debug, PartialEq, Eq)]
pub enum CiChange {
    /// A pull or merge request into this branch.
    Into(String),
    /// A merge queue's entry, on this commit.
    Onto(Oid),
    /// A push to `branch`, which pointed at `before` until then.
    Push { branch: String, before: Oid },
}

impl CiEvent {
    /// `variable` reads the environment, and `payload` is GitHub's event file.
    pub fn new(variable: impl Fn(&str) -> Option<String>, payload: &Value) -> Self {
        if variable("GITHUB_ACTIONS").is_some() {
            Self {
                default_branch: string_at(payload, "/repository/default_branch"),
                kind: github_change(variable, payload),
            }
        } else if variable("GITLAB_CI").is_some() {
            Self { default_branch: variable("CI_DEFAULT_BRANCH"), kind: gitlab_change(variable) }
        } else {
            Self::default()
        }
    }
}

fn github_change(variable: impl Fn(&str) -> Option<String>, payload: &Value) -> Option<CiChange> {
    if let Some(hash) = string_at(payload, "/merge_group/base_sha")
        && let Some(base) = parse_commit(&hash)
    {
        return Some(CiChange::Onto(base));
    }

    let target_branch = string_at(payload, "/pull_request/base/ref").or_else(|| variable("GITHUB_BASE_REF"));
    if let Some(branch) = target_branch {
        return Some(CiChange::Into(branch));
    }

    let pushed_ref = string_at(payload, "/ref").or_else(|| variable("GITHUB_REF"))?;
    let branch = pushed_ref.strip_prefix("refs/heads/")?.to_owned();
    let before = parse_commit(&string_at(payload, "/before")?)?;
    Some(CiChange::Push { branch, before })
}

fn gitlab_change(variable: impl Fn(&str) -> Option<String>) -> Option<CiChange> {
    if let Some(branch) = variable("CI_MERGE_REQUEST_TARGET_BRANCH_NAME") {
        return Some(CiChange::Into(branch));
    }

    let branch = variable("CI_COMMIT_BRANCH")?;
    let before = parse_commit(&variable("CI_COMMIT_BEFORE_SHA")?)?;
    Some(CiChange::Push { branch, before })
}

fn string_at(payload: &Value, pointer: &str) -> Option<String> {
    payload.pointer(pointer)?.as_str().map(str::to_owned)
}

/// Both services write all zeros for "no commit", as on the first push of a branch.
fn parse_commit(hash: &str) -> Option<Oid> {
    let id: Oid = hash.parse().ok()?;
    if id.is_zero() { None } else { Some(id) }
}
