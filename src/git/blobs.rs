//! Working through many blobs, on all cores and in bounded memory.

use std::io::{BufRead, BufReader, Read};
use std::process::Stdio;

use anyhow::{Context, Result, ensure};
use gix::objs::{Find, Kind};
use rayon::prelude::*;

use super::Repo;
use super::command::complaint;
use crate::model::id::Oid;
use crate::model::text::is_data;

/// gix holds all of an object in memory, so it is told to leave a larger one to git.
pub(super) const LARGEST_AT_HAND: &str = "gitoxide.objects.maxDecodeWorkspaceBytes=32m";
const PIECE_BYTES: u64 = 1 << 20;
/// Fewer blobs are not worth starting threads for.
const SHARE_FROM: usize = 32;

impl Repo {
    /// Applies `work` to the place and the content of each blob.
    pub fn map_blobs<T: Send>(&self, ids: &[Oid], work: impl Fn(usize, &[u8]) -> T + Sync) -> Result<Vec<T>> {
        self.map_blobs_or(ids, &work, |at| Ok(work(at, &self.blob(ids[at])?)))
    }

    /// What `count` finds in each blob that is text. A huge one is given to it in pieces of whole lines.
    pub fn count_in_texts(
        &self,
        ids: &[Oid],
        count: impl Fn(usize, &[u8]) -> u64 + Sync,
    ) -> Result<Vec<u64>> {
        self.map_blobs_or(
            ids,
            |at, content| if is_data(content) { 0 } else { count(at, content) },
            |at| self.count_in_pieces(ids[at], |piece| count(at, piece)),
        )
    }

    fn map_blobs_or<T: Send>(
        &self,
        ids: &[Oid],
        work: impl Fn(usize, &[u8]) -> T + Sync,
        through_git: impl Fn(usize) -> Result<T>,
    ) -> Result<Vec<T>> {
        let mut results: Vec<Option<T>> = Vec::new();
        if ids.len() > SHARE_FROM {
            let store = self.gix.clone().into_sync();
            let open = || {
                let mut objects = store.to_thread_local().objects;
                objects.ignore_replacements = true;
                (objects, Vec::new())
            };
            let read =
                ids.par_iter().enumerate().with_min_len(16).map_init(open, |(objects, buffer), (at, id)| {
                    Some(work(at, objects.try_find(&Self::gix_id(*id), buffer).ok()??.data))
                });
            read.collect_into_vec(&mut results);
        }
        results.resize_with(ids.len(), || None);
        let finish = |(at, done): (usize, Option<T>)| {
            done.or_else(|| Some(work(at, &self.read_at_hand(ids[at], Kind::Blob)?)))
                .map_or_else(|| through_git(at), Ok)
        };
        results.into_iter().enumerate().map(finish).collect()
    }

    fn count_in_pieces(&self, id: Oid, count: impl Fn(&[u8]) -> u64) -> Result<u64> {
        let mut git = self.git(["-c", "core.bigFileThreshold=1m", "cat-file", "blob", &id.to_string()]);
        let mut git =
            git.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().context("cannot start git")?;
        let mut content = BufReader::new(git.stdout.take().context("git has no output")?);
        let mut piece = Vec::new();
        content.by_ref().take(PIECE_BYTES).read_to_end(&mut piece)?;
        if is_data(&piece) {
            git.kill()?;
            git.wait()?;
            return Ok(0);
        }
        let mut sum = 0;
        while !piece.is_empty() {
            content.read_until(b'\n', &mut piece)?;
            sum += count(&piece);
            piece.clear();
            content.by_ref().take(PIECE_BYTES).read_to_end(&mut piece)?;
        }
        let ended = git.wait_with_output()?;
        ensure!(ended.status.success(), "cannot read the blob {id}: {}", complaint(&ended));
        Ok(sum)
    }
}
