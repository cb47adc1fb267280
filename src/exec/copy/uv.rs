//! Telling uv that a project's editable install is as current in the copy as it is in the worktree.
//!
//! uv notes the times of a project's files, and builds the project again when they differ. That would need
//! the network.

use std::path::Path;
use std::time::UNIX_EPOCH;

use serde_json::{Value, json};

use super::python_install::source_folder;
use super::supply::{Sites, Step};
use crate::dependencies::VirtualEnv;
use crate::system::files;

const RECORD: &str = "uv_cache.json";
const WATCHED_FILES: [&str; 3] = ["pyproject.toml", "setup.py", "setup.cfg"];

/// `target` is where `env` is copied to.
pub(super) fn renew_records(sites: &Sites, env: &VirtualEnv, target: &Path) -> Vec<Step> {
    let renew = |distribution: &Path| {
        let record: Value = serde_json::from_slice(&std::fs::read(distribution.join(RECORD)).ok()?).ok()?;
        let project = source_folder(distribution)?;
        // A record that is out of date, or that we do not understand, stays as it is.
        if with_times_of(&project, &record)? != record {
            return None;
        }
        let in_copy = sites.copy.root().join(project.strip_prefix(sites.worktree.root()).ok()?);
        let to = target.join(distribution.strip_prefix(&env.folder).ok()?).join(RECORD);
        Some(Step::Write { to, content: with_times_of(&in_copy, &record)?.to_string() })
    };
    env.distributions().iter().filter_map(|distribution| renew(distribution)).collect()
}

fn with_times_of(project: &Path, record: &Value) -> Option<Value> {
    let as_json = |time: std::time::Duration| json!({ "secs_since_epoch": time.as_secs(), "nanos_since_epoch": time.subsec_nanos() });
    let mut record = record.clone();
    let last_change =
        WATCHED_FILES.iter().filter_map(|name| files::change_time(&project.join(name))).max()?;
    *record.get_mut("timestamp")? = as_json(last_change);
    for (name, time) in record.get_mut("directories").and_then(Value::as_object_mut).into_iter().flatten() {
        *time = match project.join(name).metadata() {
            Ok(folder) => as_json(folder.created().ok()?.duration_since(UNIX_EPOCH).ok()?),
            Err(_) => Value::Null,
        };
    }
    Some(record)
}
