//! Hashes: git's object ids, and our own digests.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use sha2::{Digest as _, Sha256};

/// The id of a git object, SHA-1 or SHA-256.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Oid {
    bytes: [u8; 32],
    len: usize,
}

impl Oid {
    /// `hash` is 20 or 32 bytes long.
    pub fn from_bytes(hash: &[u8]) -> Self {
        let mut bytes = [0; 32];
        bytes[..hash.len()].copy_from_slice(hash);
        Self { bytes, len: hash.len() }
    }

    pub fn as_bytes(&self) -> &[u8] {
        &self.bytes[..self.len]
    }

    pub fn is_zero(&self) -> bool {
        self.bytes == [0; 32]
    }

    pub fn short(&self) -> String {
        hex::encode(&self.bytes[..5])
    }

    /// Lends the hex digits to `use_hex`, without allocating.
    fn with_hex<T>(&self, use_hex: impl FnOnce(&str) -> T) -> T {
        let mut buffer = [0; 64];
        let digits = &mut buffer[..self.len * 2];
        hex::encode_to_slice(self.as_bytes(), digits).expect("two digits for each byte");
        use_hex(str::from_utf8(digits).expect("hex digits are ASCII"))
    }
}

/// Whether a SHA-1 or a SHA-256 has this many bytes.
fn is_hash_length(len: usize) -> bool {
    matches!(len, 20 | 32)
}

impl FromStr for Oid {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let len = text.len() / 2;
        let mut bytes = [0; 32];
        if !is_hash_length(len) || hex::decode_to_slice(text, &mut bytes[..len]).is_err() {
            return Err("not a full hash".to_owned());
        }
        Ok(Self { bytes, len })
    }
}

impl fmt::Display for Oid {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.with_hex(|hex| f.write_str(hex))
    }
}

impl fmt::Debug for Oid {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.short())
    }
}

impl Serialize for Oid {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if serializer.is_human_readable() {
            self.with_hex(|hex| serializer.serialize_str(hex))
        } else {
            serializer.serialize_bytes(self.as_bytes())
        }
    }
}

impl<'de> Deserialize<'de> for Oid {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        if deserializer.is_human_readable() {
            return String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom);
        }

        let hash = <&[u8]>::deserialize(deserializer)?;
        if !is_hash_length(hash.len()) {
            return Err(serde::de::Error::custom("not a full hash"));
        }
        Ok(Self::from_bytes(hash))
    }
}

/// A SHA-256 of something that is not a git object: a record, a gate, a question, a cache key.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Digest(Oid);

impl Digest {
    pub fn of_bytes(bytes: &[u8]) -> Self {
        Self(Oid::from_bytes(&Sha256::digest(bytes)))
    }

    /// The digest of a value's compact JSON.
    pub fn of(value: &impl Serialize) -> Self {
        Self::of_bytes(&serde_json::to_vec(value).expect("digested values have string keys"))
    }

    pub fn short(&self) -> String {
        self.0.short()
    }

    /// Whether a user who typed `prefix` may mean this digest.
    pub fn is_named_by(&self, prefix: &str) -> bool {
        prefix.len() >= 6 && self.to_string().starts_with(prefix)
    }

    /// The digest as the subject of a record.
    pub fn subject(self) -> Oid {
        self.0
    }

    /// The leading bytes, as a key for a local index.
    pub fn number(&self) -> i64 {
        i64::from_be_bytes(std::array::from_fn(|index| self.0.bytes[index]))
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(f)
    }
}
