//! What a CI service says about the change that it is checking.

use serde_json::Value;

use super::id::Oid;

/// The event that started a CI job. Empty outside GitHub Actions and GitLab CI.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct CiEvent {
    pub default_branch: Option<String>,
    /// `None` if the event does not tell what the change is based on.
    pub kind: Option<CiChange>,
    /// The last commit of the pull request.
    pub head: Option<Oid>,
    /// The URL of the project that a merge request is for, where the job runs in a fork of it.
    pub target_url: Option<String>,
    /// The URL of the fork that a request comes from, where the job runs in the target.
    pub fork_url: Option<String>,
    /// Whether the forge's squashes may look like anyone's commits, as GitLab's do.
    pub has_unmarked_squashes: bool,
}

/// Whether the commits that are checked are on a protected branch already, where a forge may have made them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Landing {
    Proposed,
    Landed,
    /// Landed, on a forge whose squashes cannot be told from other commits.
    LandedUnmarked,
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
    /// The push that made this branch.
    FirstPush(String),
}

impl CiEvent {
    /// `variable` reads the environment, and `payload` is GitHub's event file.
    pub fn new(variable: impl Fn(&str) -> Option<String>, payload: &Value) -> Self {
        if variable("GITHUB_ACTIONS").is_some() {
            Self {
                default_branch: string_at(payload, "/repository/default_branch"),
                kind: github_change(variable, payload),
                head: string_at(payload, "/pull_request/head/sha").and_then(|hash| parse_commit(&hash)),
                fork_url: github_fork(payload),
                ..Self::default()
            }
        } else if variable("GITLAB_CI").is_some() {
            Self {
                default_branch: variable("CI_DEFAULT_BRANCH"),
                target_url: gitlab_other_project(&variable, "CI_MERGE_REQUEST_PROJECT"),
                fork_url: gitlab_other_project(&variable, "CI_MERGE_REQUEST_SOURCE_PROJECT"),
                kind: gitlab_change(variable),
                head: None,
                has_unmarked_squashes: true,
            }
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
    Some(match parse_commit(&string_at(payload, "/before")?) {
        Some(before) => CiChange::Push { branch, before },
        None => CiChange::FirstPush(branch),
    })
}

fn github_fork(payload: &Value) -> Option<String> {
    let url = string_at(payload, "/pull_request/head/repo/clone_url")?;
    (Some(&url) != string_at(payload, "/repository/clone_url").as_ref()).then_some(url)
}

fn gitlab_change(variable: impl Fn(&str) -> Option<String>) -> Option<CiChange> {
    if let Some(branch) = variable("CI_MERGE_REQUEST_TARGET_BRANCH_NAME") {
        return Some(CiChange::Into(branch));
    }

    let branch = variable("CI_COMMIT_BRANCH")?;
    match parse_commit(&variable("CI_COMMIT_BEFORE_SHA")?) {
        Some(before) => Some(CiChange::Push { branch, before }),
        // A scheduled or manual pipeline has zeros there too.
        None if variable("CI_PIPELINE_SOURCE")? == "push" => Some(CiChange::FirstPush(branch)),
        None => None,
    }
}

/// The URL of one end of a merge request, if that is another project than the job's. `end` starts its variables.
fn gitlab_other_project(variable: impl Fn(&str) -> Option<String>, end: &str) -> Option<String> {
    if variable(&format!("{end}_ID")) == variable("CI_PROJECT_ID") {
        return None;
    }
    Some(format!("{}.git", variable(&format!("{end}_URL"))?.trim_end_matches(".git")))
}

fn string_at(payload: &Value, pointer: &str) -> Option<String> {
    payload.pointer(pointer)?.as_str().map(str::to_owned)
}

/// Both services write all zeros for "no commit", as on the first push of a branch.
fn parse_commit(hash: &str) -> Option<Oid> {
    let id: Oid = hash.parse().ok()?;
    if id.is_zero() { None } else { Some(id) }
}
