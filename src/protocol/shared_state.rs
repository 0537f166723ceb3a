//! Lets the copies of a stage in many lanes share something, such as a pool.

use std::any::Any;
use std::sync::Arc;

use crate::sync::Mutex;

/// At most one value of each type, for one run of a pipeline.
#[derive(Clone, Debug, Default)]
pub(crate) struct SharedState(Arc<Mutex<Vec<Arc<dyn Any + Send + Sync>>>>);

impl SharedState {
    /// The value of this type, which the first caller creates.
    pub(crate) fn get<T: Default + Send + Sync + 'static>(&self) -> Arc<T> {
        let mut values = self.0.lock();
        let known = values
            .iter()
            .find_map(|value| value.clone().downcast().ok());
        known.unwrap_or_else(|| {
            let value = Arc::<T>::default();
            values.push(value.clone());
            value
        })
    }
}
