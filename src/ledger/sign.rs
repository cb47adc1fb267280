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
        key_file(&self.signing_key()?)
    }
}

/// Like git, we accept `key::` before a public key.
fn strip_key_prefix(key: &str) -> &str {
    key.strip_prefix("key::").unwrap_or(key)
}

/// The file that the setting names; `None` if the setting is itself a public key.
fn key_file(key: &str) -> Option<PathBuf> {
    if ssh_key::PublicKey::from_openssh(strip_key_prefix(key)).is_ok() {
        return None;
    }
    if let Some(relative) = key.strip_prefix("~/")
        && let Some(home) = std::env::home_dir()
    {
        return Some(home.join(relative));
    }
    Some(PathBuf::from(key))
}

/// One signature for each record, in order, from a single start of `ssh-keygen`.
pub fn sign(key: &str, records: &[&Record]) -> Result<Vec<String>> {
    let folder = tempfile::tempdir()?;
    let mut keygen = Command::new("ssh-keygen");
    keygen.args(["-q", "-Y", "sign", "-n", SIGNATURE_NAMESPACE, "-f"]);
    if let Some(file) = key_file(key) {
        keygen.arg(file);
    } else {
        // `-U` says that the SSH agent holds the private half.
        let public_key_file = folder.path().join("key");
        std::fs::write(&public_key_file, strip_key_prefix(key))?;
        keygen.arg(public_key_file).arg("-U");
    }

    let mut signature_files = Vec::new();
    for (index, record) in records.iter().enumerate() {
        let message_file = folder.path().join(index.to_string());
        std::fs::write(&message_file, record.signable())?;
        keygen.arg(&message_file);
        signature_files.push(message_file.with_extension("sig"));
    }

    // It asks for a passphrase on the terminal only if that is its input, which in a hook ours is not.
    let input = std::fs::File::open("/dev/tty").map_or(Stdio::null(), Stdio::from);
    let output =
        keygen.stdin(input).output().context("cannot start ssh-keygen, which anchors.signingKey needs")?;
    if !output.status.success() {
        let refusal = Kind::Io.because(format!(
            "ssh-keygen could not sign: {}",
            String::from_utf8_lossy(&output.stderr).trim()
        ));
        return Err(refusal.suggest("nothing was recorded; check `git config anchors.signingKey`").into());
    }

    let mut signatures = Vec::new();
    for file in signature_files {
        signatures.push(std::fs::read_to_string(file)?);
    }
    Ok(signatures)
}
