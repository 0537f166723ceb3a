//! How a list came about, and whether it may be read.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::request::Request;
use super::{List, choice};
use crate::checkpoint::Refusal;
use crate::error::{Error, ErrorKind, Result};
use crate::io::DataFile;

/// A data set hands it on to the lists that it makes of the same files.
#[derive(Clone, Default)]
pub(crate) struct Origin {
    pub(super) request: Option<Request>,
    /// Set if today's rule refuses the request. The list is then that of the earlier rule.
    pub(super) refusal: Option<Refusal>,
    /// Whether the program has picked the files from a list, so that a reader takes them all.
    pub(super) is_picked: bool,
    /// A number of first files that have been found to be refused by themselves.
    refused_start: Arc<AtomicUsize>,
}

impl Origin {
    /// Gives `today`'s list. If that is refused, a checkpoint may still be of the `earlier` one, so the
    /// refusal has to wait until the files are read.
    pub(super) fn of(
        request: Request,
        today: fn(&Request) -> Result<List>,
        earlier: fn(&Request) -> Option<List>,
    ) -> Result<(List, Self)> {
        let (files, refusal) = match today(&request) {
            Ok(files) => (files, None),
            Err(cause) if cause.kind() != ErrorKind::Io => {
                let refusal = Refusal::new(&cause);
                (earlier(&request).ok_or(cause)?, Some(refusal))
            }
            Err(error) => return Err(error),
        };
        let origin = Self {
            request: Some(request),
            refusal,
            is_picked: false,
            refused_start: Arc::default(),
        };
        Ok((files, origin))
    }

    /// Fails unless the files may be read. Whatever gives a sample of them calls this first.
    #[inline]
    pub(crate) fn check(&self) -> Result<()> {
        self.refusal.as_ref().map_or(Ok(()), Refusal::check)
    }

    /// A list that is refused may fail to open as well, and the refusal is then the likely cause.
    pub(crate) fn explain(&self, error: Error) -> Error {
        self.check().err().unwrap_or(error)
    }

    /// Whether a run over the first `count` of `files` may go on to the rest. It may not if it is the
    /// rest that has the list refused, as a held-out split would.
    pub(super) fn can_have_grown(&self, files: &[Arc<DataFile>], count: usize) -> bool {
        let is_open = count < files.len() && count != self.refused_start.load(Relaxed);
        let request = self.request.as_ref();
        let Some(request) = request.filter(|_| is_open && self.refusal.is_some()) else {
            return true;
        };
        // An index has come with its tokens.
        let stem = |file: &Arc<DataFile>| file.path.with_extension("");
        let old = HashSet::<_>::from_iter(files[..count].iter().map(|file| &file.path));
        let added = HashSet::<_>::from_iter(files[count..].iter().map(stem));
        let mut before = request.clone();
        before.retain(|file| old.contains(&file.path) || !added.contains(&stem(file)));
        let was_refused = choice::choose(&before).is_err_and(|cause| cause.kind() != ErrorKind::Io);
        if was_refused {
            self.refused_start.store(count, Relaxed);
        }
        was_refused
    }
}
