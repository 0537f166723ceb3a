//! Keeps what many parts of a file need, such as its header or a dictionary, within one budget.

use std::any::{Any, TypeId};
use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::error::Result;
use crate::io::DataFile;

const BUDGET: usize = 128 << 20;
/// What an entry takes besides its value.
const OVERHEAD: usize = 256;

/// The file's address, the value's type, and a number that tells values of one type apart.
type Key = (usize, TypeId, u64);

/// All the lanes and sources of a run share one.
#[derive(Default)]
pub(crate) struct Kept(Mutex<Entries>);

#[derive(Default)]
struct Entries {
    values: HashMap<Key, Entry>,
    /// The oldest comes first.
    order: VecDeque<Key>,
    bytes: usize,
}

struct Entry {
    value: Arc<dyn Any + Send + Sync>,
    bytes: usize,
    /// Whether it has been asked for since it was last passed over.
    is_used: bool,
    /// Keeps the address in the key from being reused.
    _file: Arc<DataFile>,
}

fn key_of<T: Any>(file: &Arc<DataFile>, number: u64) -> Key {
    (Arc::as_ptr(file).addr(), TypeId::of::<T>(), number)
}

impl Kept {
    fn entries(&self) -> MutexGuard<'_, Entries> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn get<T: Any + Send + Sync>(
        &self,
        file: &Arc<DataFile>,
        number: u64,
    ) -> Option<Arc<T>> {
        let mut entries = self.entries();
        let entry = entries.values.get_mut(&key_of::<T>(file, number))?;
        entry.is_used = true;
        entry.value.clone().downcast().ok()
    }

    /// Returns the kept value, or else keeps the one that `make` gives with its size.
    pub(crate) fn get_or_make<T: Any + Send + Sync>(
        &self,
        file: &Arc<DataFile>,
        number: u64,
        make: impl FnOnce() -> Result<(T, usize)>,
    ) -> Result<Arc<T>> {
        if let Some(value) = self.get(file, number) {
            return Ok(value);
        }
        let (value, bytes) = make()?;
        let (value, key) = (Arc::new(value), key_of::<T>(file, number));
        let mut entries = self.entries();
        if let Some(first) = entries.values.get(&key) {
            return Ok(first.value.clone().downcast().unwrap_or(value));
        }
        let entry = Entry {
            value: value.clone(),
            bytes: bytes + OVERHEAD,
            is_used: false,
            _file: file.clone(),
        };
        entries.make_room(entry.bytes);
        entries.bytes += entry.bytes;
        entries.values.insert(key, entry);
        entries.order.push_back(key);
        Ok(value)
    }
}

impl Entries {
    fn make_room(&mut self, bytes: usize) {
        while self.bytes + bytes > BUDGET
            && let Some(key) = self.order.pop_front()
        {
            let entry = self.values.get_mut(&key);
            if entry.is_some_and(|entry| std::mem::take(&mut entry.is_used)) {
                self.order.push_back(key);
            } else if let Some(entry) = self.values.remove(&key) {
                self.bytes -= entry.bytes;
            }
        }
    }
}
