//! SSH signatures, made by `ssh-keygen` so that agents and hardware keys work.

use std::process::{Command, Stdio};

use anyhow::{Context, Result};

use crate::model::record::Record;
use crate::model::refusal::Kind;
use crate::model::trust::SIGNATURE_NAMESPACE;

/// `key` is a key's file, or a public key whose private half the SSH agent holds.
pub fn sign(key: &str, records: &[Record]) -> Result<Vec<String>> {
    let folder = tempfile::tempdir()?;
    let mut keygen = Command::new("ssh-keygen");
    keygen.args(["-q", "-Y", "sign", "-n", SIGNATURE_NAMESPACE, "-f"]);
    let literal = key.strip_prefix("key::").unwrap_or(key);
    if ssh_key::PublicKey::from_openssh(literal).is_ok() {
        std::fs::write(folder.path().join("key"), literal)?;
        keygen.arg(folder.path().join("key")).arg("-U");
    } else {
        keygen.arg(
            key.strip_prefix("~/")
                .zip(std::env::home_dir())
                .map_or(key.into(), |(rest, home)| home.join(rest)),
        );
    }
    for (at, record) in records.iter().enumerate() {
        std::fs::write(folder.path().join(at.to_string()), record.signable())?;
        keygen.arg(folder.path().join(at.to_string()));
    }
    let output = keygen
        .stdin(Stdio::null())
        .output()
        .context("cannot start ssh-keygen, which anchors.signingKey needs")?;
    if !output.status.success() {
        let refusal = Kind::Io.because(format!(
            "ssh-keygen could not sign: {}",
            String::from_utf8_lossy(&output.stderr).trim()
        ));
        return Err(refusal.suggest("nothing was recorded; check `git config anchors.signingKey`").into());
    }
    (0..records.len())
        .map(|at| Ok(std::fs::read_to_string(folder.path().join(format!("{at}.sig")))?))
        .collect()
}
