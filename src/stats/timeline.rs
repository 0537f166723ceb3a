//! The user's handle on a recording of what each thread did, and when.

use std::path::{Path, PathBuf};
use std::{fmt, io};

use super::meter::Meter;
use crate::error::{Error, ErrorKind, Place, Result, warning};

/// A timeline that is being written. It ends when this is finished or dropped.
///
/// See [`Controller::record_timeline`](crate::Controller::record_timeline).
#[must_use = "the recording ends when this is dropped"]
pub struct Timeline {
    /// `None` once it is finished.
    meter: Option<Meter>,
    path: PathBuf,
}

impl Timeline {
    pub(crate) fn start(meter: &Meter, path: &Path) -> Result<Self> {
        let started = meter.recorder().start(path);
        if !started.map_err(|cause| failed(path, cause))? {
            let message = "this pipeline is recording a timeline already; finish that one first";
            return Err(Error::config(message));
        }
        Ok(Self {
            meter: Some(meter.clone()),
            path: path.to_owned(),
        })
    }

    /// Stops recording, and completes the file.
    ///
    /// # Errors
    ///
    /// If any of it could not be written. Dropping the timeline only logs that.
    pub fn finish(mut self) -> Result<()> {
        self.close()
    }

    fn close(&mut self) -> Result<()> {
        let meter = self.meter.take();
        let finished = meter.map_or(Ok(()), |meter| meter.recorder().finish());
        finished.map_err(|cause| failed(&self.path, cause))
    }
}

impl Drop for Timeline {
    fn drop(&mut self) {
        if let Err(error) = self.close() {
            warning!("{error}");
        }
    }
}

impl fmt::Debug for Timeline {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Timeline").field(&self.path).finish()
    }
}

fn failed(path: &Path, cause: io::Error) -> Error {
    Error::new(ErrorKind::Io, cause)
        .context("cannot write the timeline")
        .at(Place::file(path))
}
