//! Lists files on servers.

use std::path::Path;
use std::sync::Arc;

use super::files::Files;
use crate::error::Result;
use crate::io::RemoteOptions;

/// # With the `remote` feature
impl Files {
    /// Lists the objects that `pattern` names in a store of your own, such as GCS or
    /// Azure. The pattern is a path in the store. It blocks.
    ///
    /// ```
    /// use feedrail::formats::object_store::{ObjectStoreExt, memory::InMemory};
    /// use feedrail::formats::Files;
    ///
    /// let store = std::sync::Arc::new(InMemory::new());
    /// futures::executor::block_on(store.put(&"books/a.txt".into(), "one line".into()))?;
    /// let files = Files::in_store(store, "books/*.txt")?;
    /// assert_eq!(files.paths().len(), 1);
    /// # Ok::<(), feedrail::BoxError>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If the store fails, or any part of the pattern matches nothing.
    pub fn in_store(store: Arc<dyn object_store::ObjectStore>, pattern: &str) -> Result<Self> {
        RemoteOptions::new().in_store(store, pattern)
    }
}

impl RemoteOptions {
    /// Lists files as [`Files::find`] does. The options do not affect local ones.
    ///
    /// # Errors
    ///
    /// If the pattern is malformed, a server fails, or any part of the pattern matches nothing.
    pub fn find(&self, pattern: impl AsRef<Path>) -> Result<Files> {
        let options = self.clone();
        let search = move |pattern: &str| options.list(pattern.as_ref());
        Files::of_listing(self.list(pattern.as_ref())?, Some(Arc::new(search)))
    }

    /// Lists the objects in a store of your own, as [`Files::in_store`] does.
    ///
    /// # Errors
    ///
    /// If the store fails, or any part of the pattern matches nothing.
    pub fn in_store(
        &self,
        store: Arc<dyn object_store::ObjectStore>,
        pattern: &str,
    ) -> Result<Files> {
        let options = self.clone();
        let search = move |pattern: &str| options.list_in_store(store.clone(), pattern);
        Files::of_listing(search(pattern)?, Some(Arc::new(search)))
    }
}
