//! SSH signatures, made by `ssh-keygen` so that agents and hardware keys work.

use std::path::PathBuf;
use std::process::{Command, Stdio};

use anyhow::{Context, Result};

use super::Ledger;
use crate::model::record::Record;
use crate::model::refusal::Kind;
use crate::model::trust::SIGNATURE_NAMESPACE;

impl Ledger {
    /// A key's file, or a public key whose private half the SSH agent holds.
    pub fn signing_key(&self) -> Option<String> {
        self.repo.config("anchors.signingKey")
    }

    pub fn signing_key_file(&self) -> Option<PathBuf> {
        file_of(&self.signing_key()?)
    }
}

fn literal(key: &str) -> &str {
    key.strip_prefix("key::").unwrap_or(key)
}

fn file_of(key: &str) -> Option<PathBuf> {
    let in_home = key.strip_prefix("~/").zip(std::env::home_dir()).map(|(rest, home)| home.join(rest));
    ssh_key::PublicKey::from_openssh(literal(key)).is_err().then(|| in_home.unwrap_or_else(|| key.into()))
}

pub fn sign(key: &str, records: &[Record]) -> Result<Vec<String>> {
    let folder = tempfile::tempdir()?;
    let mut keygen = Command::new("ssh-keygen");
    keygen.args(["-q", "-Y", "sign", "-n", SIGNATURE_NAMESPACE, "-f"]);
    if let Some(file) = file_of(key) {
        keygen.arg(file);
    } else {
        std::fs::write(folder.path().join("key"), literal(key))?;
        keygen.arg(folder.path().join("key")).arg("-U");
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
