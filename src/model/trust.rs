//! Which keys may speak for which layers.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer};
use ssh_key::{Algorithm, PublicKey, SshSig};

use super::clause::Layer;
use super::document::List;
use super::record::Record;

/// Keeps our signatures apart from those that the same key makes for anything else.
pub const SIGNATURE_NAMESPACE: &str = "git-anchors";

/// A key whose signed records `verify` believes.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "the form `{ name: NAME, key: KEY, may: [assent] }`")]
pub struct TrustedKey {
    /// How reports name the key's owner.
    pub name: String,
    /// An SSH public key, as in a `.pub` file.
    pub key: Key,
    /// The layers that the key may speak for.
    pub may: List<Layer>,
}

/// An SSH public key, read from its OpenSSH text form.
#[derive(Clone, Debug)]
pub struct Key(pub PublicKey);

impl<'de> Deserialize<'de> for Key {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        let key = PublicKey::from_openssh(text.trim()).map_err(|error| {
            serde::de::Error::custom(format!(
                "not an SSH public key ({error}); paste the line from its .pub file"
            ))
        })?;
        match key.algorithm() {
            Algorithm::Ed25519
            | Algorithm::Ecdsa { .. }
            | Algorithm::Rsa { .. }
            | Algorithm::SkEd25519
            | Algorithm::SkEcdsaSha2NistP256 => Ok(Self(key)),
            other => Err(serde::de::Error::custom(format!(
                "signatures of a key of type {other} cannot be checked; use an Ed25519, ECDSA or RSA key"
            ))),
        }
    }
}

impl JsonSchema for Key {
    fn schema_name() -> Cow<'static, str> {
        "Key".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "type": "string" })
    }
}

impl TrustedKey {
    /// Whether `record` carries a valid signature by this key.
    pub fn signed(&self, record: &Record) -> bool {
        record.signatures().any(|(message, armoured)| self.key.has_signed(message, armoured))
    }
}

impl Key {
    fn has_signed(&self, message: &[u8], armoured: &str) -> bool {
        let Ok(signature) = SshSig::from_pem(armoured) else { return false };
        self.0.verify(SIGNATURE_NAMESPACE, message, &signature).is_ok() && !lacks_touch(&signature)
    }
}

/// Whoever asks a hardware key to sign chooses whether it waits for a touch. Only the signature tells.
fn lacks_touch(signature: &SshSig) -> bool {
    const USER_PRESENT: u8 = 1;
    let is_hardware = matches!(signature.algorithm(), Algorithm::SkEd25519 | Algorithm::SkEcdsaSha2NistP256);
    // It ends in a byte of flags and four of a counter.
    is_hardware
        && !matches!(signature.signature_bytes(), [.., flags, _, _, _, _] if flags & USER_PRESENT != 0)
}

/// Which records a check trusts.
#[derive(Clone, Debug)]
pub enum TrustPolicy {
    /// Hooks and `check`: any verdict or assent.
    Local,
    /// `verify`: only what one of these keys signed.
    Signed(Vec<TrustedKey>),
}

impl TrustPolicy {
    /// The trusted name that signed `record` for `layer`.
    pub fn signer(&self, record: &Record, layer: Layer) -> Option<&str> {
        let Self::Signed(keys) = self else { return None };
        let key = keys.iter().find(|key| key.may.contains(&layer) && key.signed(record))?;
        Some(&key.name)
    }

    /// Whether `record` is trusted to decide a gate of `layer`.
    pub fn counts(&self, record: &Record, layer: Layer) -> bool {
        self.is_local() || self.signer(record, layer).is_some()
    }

    pub fn is_local(&self) -> bool {
        matches!(self, Self::Local)
    }

    /// Whether any record could count for `layer`. If none can, the ledger need not be read.
    pub fn may_count(&self, layer: Layer) -> bool {
        match self {
            Self::Local => true,
            Self::Signed(keys) => keys.iter().any(|key| key.may.contains(&layer)),
        }
    }
}

/// Where there are trusted keys, a redaction takes effect only with the signature of one.
pub fn may_redact(keys: &[TrustedKey], redaction: &Record) -> bool {
    keys.is_empty() || keys.iter().any(|key| key.signed(redaction))
}

#[cfg(test)]
mod tests {
    use sha2::{Digest, Sha256};
    use signature::Signer;
    use ssh_key::private::Ed25519Keypair;
    use ssh_key::public::{KeyData, SkEd25519};
    use ssh_key::{HashAlg, LineEnding, Signature};

    use super::*;

    #[test]
    fn a_hardware_key_counts_only_when_it_was_touched() {
        let pair = Ed25519Keypair::from_seed(&[7; 32]);
        let public = KeyData::SkEd25519(SkEd25519::new(pair.public, "ssh:"));
        let data = SshSig::signed_data(SIGNATURE_NAMESPACE, HashAlg::Sha512, b"record").unwrap();
        for (flags, counts) in [(1, true), (5, true), (0, false), (4, false)] {
            let trailer = [flags, 0, 0, 0, 1];
            let signed: Signature =
                pair.sign(&[&Sha256::digest("ssh:")[..], &trailer, &Sha256::digest(&data)].concat());
            let signature =
                Signature::new(Algorithm::SkEd25519, [signed.as_bytes(), &trailer].concat()).unwrap();
            let signature =
                SshSig::new(public.clone(), SIGNATURE_NAMESPACE, HashAlg::Sha512, signature).unwrap();
            let armoured = signature.to_pem(LineEnding::LF).unwrap();
            assert_eq!(Key(public.clone().into()).has_signed(b"record", &armoured), counts, "{flags}");
        }
    }
}
