//! Reads files through mappings, and fails if one has changed.
//!
//! A write shows in a file's stamp before it shows in its bytes. So the stamp is looked at after
//! the bytes are copied out, which takes one system call for a file however much was read from it.

#[allow(
    unsafe_code,
    reason = "mapping a file and handling a signal are unsafe"
)]
mod bus_error;
mod quota;

use std::cell::RefCell;
use std::fs::File;
use std::io;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use bus_error::Guarded;
use quota::Permit;
pub(in crate::formats) use quota::allowance;

use crate::error::{Error, ErrorKind, Result, unreadable};
use crate::io::{DataFile, stamp_of};
use crate::tensor::prefetch::{fetching, prefetch_all};

/// How often a read is tried while a file keeps being touched.
const ATTEMPTS: usize = 4;

pub(in crate::formats) struct Mapping {
    map: Guarded,
    file: Arc<DataFile>,
    handle: Option<(File, Permit)>,
    /// The file's stamp when its content was last found unchanged.
    stamp: AtomicU64,
    _permit: Permit,
}

/// The mappings that a thread has read within [`checked`], each with its stamp before the read.
struct Unchecked {
    is_open: bool,
    read: Vec<(Arc<Mapping>, u64)>,
}

thread_local! {
    static UNCHECKED: RefCell<Unchecked> =
        const { RefCell::new(Unchecked { is_open: false, read: Vec::new() }) };
}

/// Calls `read`, and then checks each mapped file that it read once, in place of after each read.
/// If one was only touched, `read` is called again.
#[inline]
pub(in crate::formats) fn checked<T>(mut read: impl FnMut() -> Result<T>) -> Result<T> {
    let Some(batch) = Batch::open() else {
        return read();
    };
    for _ in 0..ATTEMPTS {
        let result = read();
        // A change also explains a failed read, so it is reported first.
        if batch.is_sound()? {
            return result;
        }
    }
    Err(unreadable("a mapped file keeps being written to"))
}

/// Loads each of `indices` under one check, and shows it to `prefetch` some turns earlier. Each has
/// about so many `bytes`.
pub(in crate::formats) fn load_all<I, T, E>(
    indices: &[I],
    bytes: usize,
    prefetch: impl Fn(&I),
    load: impl Fn(&I) -> Result<T, E>,
) -> Option<Vec<T>> {
    let read = || {
        let mut samples = Vec::with_capacity(indices.len());
        for index in fetching(indices, bytes, &prefetch) {
            let Ok(sample) = load(index) else {
                return Ok(None);
            };
            samples.push(sample);
        }
        Ok(Some(samples))
    };
    checked(read).ok()?
}

/// The outermost call of [`checked`] on a thread.
struct Batch;

impl Batch {
    #[inline]
    fn open() -> Option<Self> {
        let was_open = UNCHECKED.with_borrow_mut(|all| std::mem::replace(&mut all.is_open, true));
        (!was_open).then(|| Self)
    }

    fn is_sound(&self) -> Result<bool> {
        let mut read = UNCHECKED.with_borrow_mut(|all| std::mem::take(&mut all.read));
        // The sort is stable, so each file's earliest stamp stays.
        read.sort_by_key(|(mapping, _)| Arc::as_ptr(mapping));
        read.dedup_by_key(|(mapping, _)| Arc::as_ptr(mapping));
        let mut is_sound = true;
        for (mapping, stamp) in read.drain(..) {
            is_sound &= mapping.still_has(stamp)?;
        }
        UNCHECKED.with_borrow_mut(|all| all.read = read);
        Ok(is_sound)
    }
}

impl Drop for Batch {
    fn drop(&mut self) {
        UNCHECKED.with_borrow_mut(|all| {
            all.is_open = false;
            all.read.clear();
        });
    }
}

impl Mapping {
    /// Maps a local file. Returns `None` if no mapping is spare, or the file cannot be mapped.
    pub(in crate::formats) fn of(file: &Arc<DataFile>) -> Result<Option<Arc<Self>>> {
        let Some(permit) = Permit::for_mapping() else {
            return Ok(None);
        };
        let stamp = file.path.metadata().map_or(0, |found| stamp_of(&found));
        let handle = file.open_local()?;
        Ok(Guarded::map(&handle, file.size as usize).map(|map| {
            Arc::new(Self {
                map,
                file: file.clone(),
                handle: Permit::for_descriptor().map(|permit| (handle, permit)),
                stamp: stamp.into(),
                _permit: permit,
            })
        }))
    }

    /// Calls `read` with the file's bytes, and fails if the file has changed. What `read` returns
    /// must be a copy.
    #[inline]
    pub(in crate::formats) fn read<T>(
        self: &Arc<Self>,
        mut read: impl FnMut(&[u8]) -> Result<T>,
    ) -> Result<T> {
        checked(|| {
            UNCHECKED.with_borrow_mut(|all| {
                if (all.read.last()).is_none_or(|(last, _)| !Arc::ptr_eq(last, self)) {
                    all.read.push((self.clone(), self.stamp.load(SeqCst)));
                }
            });
            self.map.guarding(|| read(self.map.bytes()))
        })
    }

    /// The bytes, for a reader that keeps views of them. It may look at those only within
    /// [`read`](Self::read).
    #[cfg(feature = "arrow")]
    pub(in crate::formats) fn view(self: &Arc<Self>) -> bytes::Bytes {
        struct View(Arc<Mapping>);
        impl AsRef<[u8]> for View {
            fn as_ref(&self) -> &[u8] {
                self.0.map.bytes()
            }
        }
        bytes::Bytes::from_owner(View(self.clone()))
    }

    /// Calls `look`, which may read the file's bytes, but keeps nothing that it learns from them.
    #[cfg(feature = "arrow")]
    #[inline]
    pub(in crate::formats) fn peek(&self, look: impl FnOnce()) {
        self.map.guarding(look);
    }

    /// Starts loading these bytes, which cannot fault.
    #[inline]
    pub(super) fn prefetch(&self, range: Range<usize>) {
        prefetch_all(&self.map.bytes()[range]);
    }

    /// Whether the file still has this stamp. Fails if its content has changed.
    fn still_has(&self, stamp: u64) -> Result<bool> {
        let found = match &self.handle {
            Some((handle, _)) => handle.metadata(),
            None => self.file.path.metadata(),
        };
        let now = match found {
            Ok(found) => stamp_of(&found),
            // The mapping keeps a file that was removed, and nothing can open that to write to it.
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => stamp,
            Err(cause) => return Err(self.file.annotate(Error::new(ErrorKind::Io, cause))),
        };
        if now != stamp || self.map.is_lost() {
            self.check_content()?;
            self.stamp.store(now, SeqCst);
        }
        Ok(now == stamp)
    }

    #[cold]
    fn check_content(&self) -> Result<()> {
        match &self.handle {
            _ if self.file.path.exists() => drop(self.file.open_local()?),
            // A file that has been moved can still be written to.
            Some((handle, _)) => self.file.check_open(handle)?,
            None => {}
        }
        match self.map.is_lost() {
            true => Err(self.file.annotate(unreadable(
                "the file shrank while it was read, or its disk failed",
            ))),
            false => Ok(()),
        }
    }
}
