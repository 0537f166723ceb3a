//! Reads a local text file that is not cut into records, such as a file of labels.

use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use super::encoding::Label;
use super::open::Text;
use crate::error::{Error, Place, Result, require_local, unreadable};
use crate::io::{Input, list_path};

/// The file's text as UTF-8, unpacked and without its byte-order mark.
pub(crate) fn open_text(path: &Path) -> Result<Input> {
    require_local(path)?;
    if path.is_dir() {
        return Err(Error::config("this is a folder, and not a file").at(Place::file(path)));
    }
    let mut files = Vec::new();
    list_path(path, &mut files)?;
    let file = Arc::new(files.remove(0));
    let text = Text::open(&file, file.stream(false), &Label::default());
    Ok(text.map_err(|error| file.annotate(error))?.input)
}

/// All the text of a small file, with a line feed for each of its line breaks.
pub(crate) fn read_text(path: &Path) -> Result<String> {
    const MOST: u64 = 64 << 20;
    let mut bytes = Vec::new();
    let text = match open_text(path)?.take(MOST).read_to_end(&mut bytes) {
        Ok(len) if len as u64 == MOST => Err(unreadable("the file has 64 MiB of text or more")),
        Ok(_) => String::from_utf8(bytes)
            .map_err(|cause| unreadable(format!("{cause}; save the file as UTF-8"))),
        Err(cause) => Err(Input::explain_cause(cause)),
    };
    let text = text.map_err(|error| error.at(Place::file(path)))?;
    Ok(text.replace("\r\n", "\n").replace('\r', "\n"))
}
