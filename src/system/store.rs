//! A folder of local state. A damaged file reads as a missing one.

use std::fs::{self, File, TryLockError};
use std::io::Write;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::model::id::Digest;
use crate::model::refusal::Kind;

#[derive(Clone, Debug)]
pub struct Store(PathBuf);

/// Held until dropped. The kernel frees it when the process dies, so none is ever left behind.
pub struct Lock(File);

impl Lock {
    /// A child that has this as its stdout holds the lock too, even if we are killed first.
    pub fn share(&self) -> std::io::Result<std::process::Stdio> {
        Ok(self.0.try_clone()?.into())
    }
}

impl Store {
    pub fn new(folder: PathBuf) -> Self {
        Self(folder)
    }

    #[must_use]
    pub fn folder(&self, name: &str) -> Self {
        Self(self.0.join(name))
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.join(name)
    }

    pub fn names(&self) -> Vec<String> {
        super::files::names_in(&self.0).into_iter().filter_map(|name| name.into_string().ok()).collect()
    }

    pub fn exists(&self) -> bool {
        self.0.exists()
    }

    pub fn has(&self, name: &str) -> bool {
        self.path(name).exists()
    }

    pub fn load<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        let bytes = fs::read(self.path(name)).ok()?;
        let (sum, payload) = bytes.split_first_chunk()?;
        if *sum != checksum(payload) {
            return None;
        }
        postcard::from_bytes(payload).ok()
    }

    /// Writes in place, which is much cheaper than a rename; the checksum catches a torn write.
    pub fn save(&self, name: &str, value: &impl Serialize) -> Result<()> {
        let payload = postcard::to_vec(value)?;
        let bytes = [&checksum(&payload), payload.as_slice()].concat();
        let mut file = self.open(name)?;
        let written = file.write_all(&bytes).and_then(|()| file.set_len(bytes.len() as u64));
        written.with_context(|| format!("cannot write {}", self.path(name).display()))
    }

    /// Saves what only spares work later. A full or read-only disk must not fail a check over it.
    pub fn cache(&self, name: &str, value: &impl Serialize) {
        let _ = self.save(name, value);
    }

    /// The value last worked out under `name`, if that was for the same `key`; else a new one.
    pub fn memo<T: Serialize + DeserializeOwned>(
        &self,
        name: &str,
        key: Digest,
        work: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        if let Some((saved_key, value)) = self.load::<(Digest, T)>(name)
            && saved_key == key
        {
            return Ok(value);
        }
        let value = work()?;
        self.cache(name, &(key, &value));
        Ok(value)
    }

    pub fn remove(&self, name: &str) {
        let _ = super::files::remove(&self.path(name));
    }

    pub fn clear(&self) {
        let _ = super::files::remove(&self.0);
    }

    /// Removes what has not been written for `age`.
    pub fn expire(&self, age: Duration) {
        for name in self.names() {
            if super::age(&self.path(&name)).is_some_and(|file_age| file_age > age) {
                self.remove(&name);
            }
        }
    }

    pub fn try_lock(&self, name: &str) -> Result<Option<Lock>> {
        let file = self.open(name)?;
        match file.try_lock() {
            Ok(()) => Ok(Some(Lock(file))),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => {
                Err(error).with_context(|| format!("cannot lock {}", self.path(name).display()))
            }
        }
    }

    /// Probes with a shared lock, so that two processes that probe at once do not see each other.
    pub fn is_locked(&self, name: &str) -> bool {
        File::open(self.path(name))
            .is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }

    pub fn lock(&self, name: &str, timeout: Duration) -> Result<Lock> {
        let start = Instant::now();
        loop {
            if let Some(lock) = self.try_lock(name)? {
                return Ok(lock);
            }
            if start.elapsed() > timeout {
                let refusal = Kind::WriteContention
                    .because(format!("another process still holds {}", self.path(name).display()));
                return Err(refusal.suggest("try again when it has ended").into());
            }
            let pause = (start.elapsed() / 8).clamp(Duration::from_millis(1), Duration::from_millis(40));
            std::thread::sleep(pause);
        }
    }

    pub fn create(&self) -> Result<()> {
        fs::create_dir_all(&self.0).with_context(|| format!("cannot create {}", self.0.display()))
    }

    fn open(&self, name: &str) -> Result<File> {
        let open = || File::options().write(true).create(true).truncate(false).open(self.path(name));
        let file = open().or_else(|_| fs::create_dir_all(&self.0).and_then(|()| open()));
        file.with_context(|| format!("cannot write {}", self.path(name).display()))
    }
}

fn checksum(payload: &[u8]) -> [u8; 4] {
    crc32fast::hash(payload).to_le_bytes()
}
