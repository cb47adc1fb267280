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
use super::command::error_summary;
use crate::model::id::Oid;
use crate::model::text::{self, is_data};

/// gix holds all of a blob in memory. A larger text is streamed through git instead.
const MAX_IN_MEMORY_BYTES: u64 = 32 << 20;
const CHUNK_BYTES: usize = 1 << 20;
/// Up to this many blobs are not worth starting threads for.
const MAX_SEQUENTIAL_BLOBS: usize = 32;

impl Repo {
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
        if ids.is_empty() {
            return Ok(Vec::new());
        }
        let count_if_text =
            |index, content: &[u8]| if is_data(content) { 0 } else { count(index, &text::of_file(content)) };
        let stored_counts = map_stored_blobs(&self.store_of_small_objects()?, ids, count_if_text);

        let mut counts = Vec::with_capacity(ids.len());
        for (index, stored_count) in stored_counts.into_iter().enumerate() {
            let id = ids[index];
            counts.push(match stored_count {
                Some(stored_count) => stored_count,
                None if self.is_huge(id) => self.count_in_chunks(id, |chunk| count(index, chunk))?,
                None => count_if_text(index, &self.blob(id)?),
            });
        }
        Ok(counts)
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

    fn count_in_chunks(&self, id: Oid, count: impl Fn(&str) -> u64) -> Result<u64> {
        if !self.is_stored(id)
            && let Some(file) = self.worktree_file(id)
        {
            return Ok(count_in_stream(std::fs::File::open(file)?, count)?.unwrap_or(0));
        }
        let mut git = self
            .git(["-c", "core.bigFileThreshold=1m", "cat-file", "blob", &id.to_string()])
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .context("cannot start git")?;
        let Some(total) = count_in_stream(git.stdout.take().context("git has no output")?, count)? else {
            git.kill()?;
            git.wait()?;
            return Ok(0);
        };
        let output = git.wait_with_output()?;
        ensure!(output.status.success(), "cannot read the blob {id}: {}", error_summary(&output));
        Ok(total)
    }
}

/// `None` if it is no text.
fn count_in_stream(mut bytes: impl Read, count: impl Fn(&str) -> u64) -> Result<Option<u64>> {
    let mut start = Vec::new();
    bytes.by_ref().take(CHUNK_BYTES as u64).read_to_end(&mut start)?;
    if is_data(&start) {
        return Ok(None);
    }

    let mut decoder = encoding_rs_io::DecodeReaderBytesBuilder::new();
    decoder.encoding(Some(encoding_rs::UTF_8)).bom_override(true).strip_bom(true);
    let mut content = BufReader::new(decoder.build(start.as_slice().chain(bytes)));
    let mut total = 0;
    let mut chunk = String::new();
    while content.read_line(&mut chunk)? > 0 {
        if chunk.len() >= CHUNK_BYTES {
            total += count(&chunk);
            chunk.clear();
        }
    }
    Ok(Some(total + count(&chunk)))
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
