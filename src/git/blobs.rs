//! Working through many blobs, on all cores and in bounded memory.

use std::io::{BufRead, BufReader, Read};
use std::process::Stdio;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use gix::objs::Find;
use gix::odb::pack::cache::lru::StaticLinkedList;
use gix::odb::pack::data::DecodeLimits;
use gix::odb::store::init::Options;
use rayon::prelude::*;

use super::Repo;
use super::command::complaint;
use crate::model::id::Oid;
use crate::model::text::is_data;

/// gix holds all of a blob in memory. A larger text is streamed through git instead.
const LARGEST_WHOLE: u64 = 32 << 20;
const PIECE_BYTES: u64 = 1 << 20;
/// Fewer blobs are not worth starting threads for.
const SHARE_FROM: usize = 32;

impl Repo {
    /// Applies `work` to the place and the content of each blob.
    pub fn map_blobs<T: Send>(&self, ids: &[Oid], work: impl Fn(usize, &[u8]) -> T + Sync) -> Result<Vec<T>> {
        let results = map_stored(&self.gix.objects.store(), ids, &work).into_iter().enumerate();
        results.map(|(at, done)| done.map_or_else(|| Ok(work(at, &self.blob(ids[at])?)), Ok)).collect()
    }

    /// What `count` finds in each blob that is text. A huge one is given to it in pieces of whole lines.
    pub fn count_in_texts(
        &self,
        ids: &[Oid],
        count: impl Fn(usize, &[u8]) -> u64 + Sync,
    ) -> Result<Vec<u64>> {
        if ids.is_empty() {
            return Ok(Vec::new());
        }
        let in_whole = |at, content: &[u8]| if is_data(content) { 0 } else { count(at, content) };
        let otherwise = |at: usize| match self.size(ids[at]) {
            Some(size) if size > LARGEST_WHOLE => self.count_in_pieces(ids[at], |piece| count(at, piece)),
            _ => Ok(in_whole(at, &self.blob(ids[at])?)),
        };
        let results = map_stored(&self.store_of_small_objects()?, ids, in_whole).into_iter().enumerate();
        results.map(|(at, done)| done.map_or_else(|| otherwise(at), Ok)).collect()
    }

    /// The same objects, apart from the huge ones. That spares asking each for its size.
    fn store_of_small_objects(&self) -> Result<Arc<gix::odb::Store>> {
        let decode_limits =
            DecodeLimits { max_decode_workspace_bytes: Some(LARGEST_WHOLE), ..DecodeLimits::default() };
        let (folder, options) =
            (self.gix.objects.store_ref().path(), Options { decode_limits, ..Options::default() });
        Ok(gix::odb::at_opts(folder, self.gix.object_hash(), None, options)?.store())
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

/// `None` for a blob that `store` does not give, such as one that a partial clone has yet to fetch.
fn map_stored<T: Send>(
    store: &Arc<gix::odb::Store>,
    ids: &[Oid],
    work: impl Fn(usize, &[u8]) -> T + Sync,
) -> Vec<Option<T>> {
    let open = || {
        let mut objects = store.to_cache_arc().with_pack_cache(|| Box::<StaticLinkedList<64>>::default());
        objects.ignore_replacements = true;
        (objects, Vec::new())
    };
    let read = |(objects, buffer): &mut (gix::odb::HandleArc, Vec<u8>), (at, id): (usize, &Oid)| {
        Some(work(at, objects.try_find(&Repo::gix_id(*id), buffer).ok()??.data))
    };
    if ids.len() > SHARE_FROM {
        return ids.par_iter().enumerate().with_min_len(16).map_init(open, read).collect();
    }
    let mut reader = open();
    ids.iter().enumerate().map(|blob| read(&mut reader, blob)).collect()
}
