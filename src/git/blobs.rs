//! Working through many blobs, on all cores and in bounded memory.

use std::io::{BufRead, Read};
use std::process::Stdio;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use gix::objs::Find;
use gix::odb::pack::cache::lru::StaticLinkedList;
use gix::odb::pack::data::DecodeLimits;
use gix::odb::store::init::Options;
use rayon::prelude::*;

use super::Repo;
use super::command::error_summary;
use crate::model::id::Oid;
use crate::model::text::{self, is_data};
use crate::system::files;

/// gix holds all of a blob in memory. A larger text is streamed through git instead.
const MAX_IN_MEMORY_BYTES: u64 = 32 << 20;
const CHUNK_BYTES: usize = 1 << 20;
/// Up to this many blobs are not worth starting threads for.
const MAX_SEQUENTIAL_BLOBS: usize = 32;

/// A blob's content, or only the start of it if it is over 32 MiB.
#[derive(Clone, Copy)]
pub struct BoundedBlob<'a> {
    pub bytes: &'a [u8],
    pub is_whole: bool,
}

impl Repo {
    /// Like [`Self::map_blobs`], in bounded memory.
    pub fn map_bounded_blobs<T: Send>(
        &self,
        ids: &[Oid],
        work: impl Fn(usize, BoundedBlob) -> T + Sync,
    ) -> Result<Vec<T>> {
        if ids.is_empty() {
            return Ok(Vec::new());
        }
        let on_whole = |index, bytes: &[u8]| work(index, BoundedBlob { bytes, is_whole: true });
        let stored_results = map_stored_blobs(&self.store_of_small_objects()?, ids, on_whole);

        let mut results = Vec::with_capacity(ids.len());
        for (index, stored_result) in stored_results.into_iter().enumerate() {
            let id = ids[index];
            results.push(match stored_result {
                Some(result) => result,
                None if self.is_huge(id) => {
                    let start = self.stream(id, |stream| read_start(stream))?;
                    work(index, BoundedBlob { bytes: &start, is_whole: false })
                }
                None => on_whole(index, &self.blob(id)?),
            });
        }
        Ok(results)
    }

    /// Applies `work` to each blob's index in `ids` and its content.
    pub fn map_blobs<T: Send>(&self, ids: &[Oid], work: impl Fn(usize, &[u8]) -> T + Sync) -> Result<Vec<T>> {
        let stored_results = map_stored_blobs(&self.gix.objects.store(), ids, &work);
        stored_results
            .into_iter()
            .enumerate()
            .map(|(index, result)| match result {
                Some(result) => Ok(result),
                None => Ok(work(index, &self.blob(ids[index])?)),
            })
            .collect()
    }

    /// What `count` finds in each blob that is text. A huge one is given to it in chunks of whole lines.
    pub fn count_in_texts(&self, ids: &[Oid], count: impl Fn(usize, &str) -> u64 + Sync) -> Result<Vec<u64>> {
        let counts = self.map_bounded_blobs(ids, |index, blob| match blob {
            _ if is_data(blob.bytes) => Some(0),
            BoundedBlob { bytes, is_whole: true } => Some(count(index, &text::of_file(bytes))),
            BoundedBlob { is_whole: false, .. } => None,
        })?;
        let mut totals = Vec::with_capacity(ids.len());
        for (index, counted) in counts.into_iter().enumerate() {
            totals.push(match counted {
                Some(total) => total,
                None => {
                    self.stream(ids[index], |stream| count_in_stream(stream, |chunk| count(index, chunk)))?
                }
            });
        }
        Ok(totals)
    }

    fn is_huge(&self, id: Oid) -> bool {
        self.size(id).is_some_and(|size| size > MAX_IN_MEMORY_BYTES)
    }

    /// The object database, set to refuse huge objects. That is cheaper than asking for the size of each.
    fn store_of_small_objects(&self) -> Result<Arc<gix::odb::Store>> {
        let decode_limits =
            DecodeLimits { max_decode_workspace_bytes: Some(MAX_IN_MEMORY_BYTES), ..DecodeLimits::default() };
        let options = Options { decode_limits, ..Options::default() };
        let folder = self.gix.objects.store_ref().path();
        Ok(gix::odb::at_opts(folder, self.gix.object_hash(), None, options)?.store())
    }

    /// Has `read` take as much of a blob as it needs.
    fn stream<T>(&self, id: Oid, read: impl FnOnce(&mut dyn Read) -> Result<T>) -> Result<T> {
        if !self.is_stored(id)
            && let Some(file) = self.worktree_file(id)
        {
            return read(&mut std::fs::File::open(file)?);
        }
        let mut git = self
            .git(["-c", "core.bigFileThreshold=1m", "cat-file", "blob", &id.to_string()])
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .context("cannot start git")?;
        let mut content = git.stdout.take().context("git has no output")?;
        let result = read(&mut content)?;
        let has_more = content.read(&mut [0])? > 0;
        if has_more {
            git.kill()?;
        }
        let output = git.wait_with_output()?;
        ensure!(has_more || output.status.success(), "cannot read the blob {id}: {}", error_summary(&output));
        Ok(result)
    }
}

fn read_start(bytes: impl Read) -> Result<Vec<u8>> {
    let mut start = Vec::new();
    bytes.take(CHUNK_BYTES as u64).read_to_end(&mut start)?;
    Ok(start)
}

fn count_in_stream(bytes: impl Read, count: impl Fn(&str) -> u64) -> Result<u64> {
    let mut content = files::as_text(bytes);
    let mut total = 0;
    let mut chunk = String::new();
    while content.read_line(&mut chunk)? > 0 {
        if chunk.len() >= CHUNK_BYTES {
            total += count(&chunk);
            chunk.clear();
        }
    }
    Ok(total + count(&chunk))
}

/// One thread's handle on the object database, with a buffer that it reuses.
struct BlobReader {
    objects: gix::odb::HandleArc,
    buffer: Vec<u8>,
}

impl BlobReader {
    fn new(store: &Arc<gix::odb::Store>) -> Self {
        let mut objects = store.to_cache_arc().with_pack_cache(|| Box::<StaticLinkedList<64>>::default());
        objects.ignore_replacements = true;
        Self { objects, buffer: Vec::new() }
    }

    fn read(&mut self, id: Oid) -> Option<&[u8]> {
        match self.objects.try_find(&Repo::gix_id(id), &mut self.buffer) {
            Ok(Some(object)) => Some(object.data),
            Ok(None) | Err(_) => None,
        }
    }
}

/// Has `None` for a blob that `store` does not give, such as one that a partial clone has yet to fetch.
fn map_stored_blobs<T: Send>(
    store: &Arc<gix::odb::Store>,
    ids: &[Oid],
    work: impl Fn(usize, &[u8]) -> T + Sync,
) -> Vec<Option<T>> {
    let process = |reader: &mut BlobReader, (index, id): (usize, &Oid)| {
        reader.read(*id).map(|content| work(index, content))
    };
    if ids.len() > MAX_SEQUENTIAL_BLOBS {
        return ids
            .par_iter()
            .enumerate()
            .with_min_len(16)
            .map_init(|| BlobReader::new(store), process)
            .collect();
    }
    let mut reader = BlobReader::new(store);
    ids.iter().enumerate().map(|blob| process(&mut reader, blob)).collect()
}
