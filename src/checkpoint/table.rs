//! The positions of many inputs, as a value that costs the same to copy however many they are.
//!
//! A position is copied for every item, but an item moves only one input. So a [`Table`] is a
//! shared page, which has every input's position and a log of the changes since, and a length of
//! that log. When the log is full, the writer starts a new page.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

struct Page<T> {
    rows: Vec<T>,
    /// Each row that changed, and its new value. A page that is used again keeps old entries
    /// beyond the writer's length, to reuse their memory.
    log: Vec<(usize, T)>,
}

/// The rows as they were at one moment.
pub(crate) struct Table<T> {
    /// Tables read it only for a checkpoint, so the writer hardly ever waits for this lock.
    page: Arc<Mutex<Page<T>>>,
    log_len: usize,
}

fn lock<T>(page: &Mutex<Page<T>>) -> MutexGuard<'_, Page<T>> {
    page.lock().unwrap_or_else(PoisonError::into_inner)
}

impl<T: Clone> Table<T> {
    pub(crate) fn new(rows: Vec<T>) -> Self {
        let log = Vec::new();
        Self {
            page: Arc::new(Mutex::new(Page { rows, log })),
            log_len: 0,
        }
    }

    pub(crate) fn to_vec(&self) -> Vec<T> {
        let mut rows = Vec::new();
        self.copy_into(&mut rows, &mut Vec::new());
        rows
    }

    /// Copies each row once. `latest` is only scratch space.
    fn copy_into(&self, rows: &mut Vec<T>, latest: &mut Vec<Option<usize>>) {
        let page = lock(&self.page);
        latest.clear();
        latest.resize(page.rows.len(), None);
        for (entry, (row, _)) in page.log[..self.log_len].iter().enumerate() {
            latest[*row] = Some(entry);
        }
        for (row, entry) in latest.iter().enumerate() {
            let value = entry.map_or(&page.rows[row], |entry| &page.log[entry].1);
            match rows.get_mut(row) {
                Some(old) => old.clone_from(value),
                None => rows.push(value.clone()),
            }
        }
    }
}

impl<T> Clone for Table<T> {
    fn clone(&self) -> Self {
        let (page, log_len) = (self.page.clone(), self.log_len);
        Self { page, log_len }
    }

    #[inline]
    fn clone_from(&mut self, source: &Self) {
        if !Arc::ptr_eq(&self.page, &source.page) {
            self.page = source.page.clone();
        }
        self.log_len = source.log_len;
    }
}

/// Changes rows, and leaves the tables that were copied from it as they were.
pub(crate) struct TableWriter<T> {
    table: Table<T>,
    log_capacity: usize,
    /// Earlier pages, oldest first. One is used again when no table refers to it.
    retired: VecDeque<Arc<Mutex<Page<T>>>>,
    scratch: Vec<Option<usize>>,
}

impl<T: Clone> TableWriter<T> {
    pub(crate) fn new(rows: Vec<T>) -> Self {
        Self {
            // A new page copies every row, which this spreads thinly over the changes.
            log_capacity: (rows.len() * 4).max(32),
            table: Table::new(rows),
            retired: VecDeque::new(),
            scratch: Vec::new(),
        }
    }

    #[inline]
    pub(crate) fn table(&self) -> &Table<T> {
        &self.table
    }

    /// Sets a row. `write` gets a copy of an earlier value of it, to overwrite.
    #[inline]
    pub(crate) fn set(&mut self, row: usize, write: impl FnOnce(&mut T)) {
        if self.table.log_len == self.log_capacity {
            self.start_page();
        }
        let Page { rows, log } = &mut *lock(&self.table.page);
        if log.len() == self.table.log_len {
            log.push((row, rows[row].clone()));
        }
        let entry = &mut log[self.table.log_len];
        // Rows may differ in shape, as boxed pipelines do, so one cannot be written over another.
        if std::mem::replace(&mut entry.0, row) != row {
            entry.1.clone_from(&rows[row]);
        }
        write(&mut entry.1);
        self.table.log_len += 1;
    }

    #[cold]
    fn start_page(&mut self) {
        let free = self
            .retired
            .iter()
            .position(|page| Arc::strong_count(page) == 1);
        let page = free.and_then(|index| self.retired.remove(index));
        let page = page.unwrap_or_else(|| Table::new(Vec::new()).page);
        self.table
            .copy_into(&mut lock(&page).rows, &mut self.scratch);
        let full = std::mem::replace(&mut self.table, Table { page, log_len: 0 });
        self.retired.push_back(full.page);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_copy_keeps_the_rows_of_its_moment_while_pages_are_used_again() {
        let (mut rows, mut kept) = (vec![0; 5], VecDeque::new());
        let mut writer = TableWriter::new(rows.clone());
        for change in 1..2000 {
            rows[change * change % 5] = change;
            writer.set(change * change % 5, |value| *value = change);
            kept.push_back((writer.table().clone(), rows.clone()));
            if kept.len() > 100 {
                let (table, rows) = kept.pop_front().unwrap();
                assert_eq!(table.to_vec(), rows);
            }
        }
        assert!(writer.retired.len() <= 5);
    }
}
