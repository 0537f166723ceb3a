//! How the state of a user's stage is written into a checkpoint.

use serde::de::{DeserializeOwned, Error as _};
use serde::ser::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// A state that is saved as one string of RON.
///
/// JSON has no infinite floats, and no maps with tuples for keys. It would also read `Some(NaN)`
/// and `Some(None)` back as `None`, with no error.
#[derive(Debug, Default)]
pub struct UserState<T>(pub(crate) T);

impl<T: Clone> Clone for UserState<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }

    #[inline]
    fn clone_from(&mut self, source: &Self) {
        self.0.clone_from(&source.0);
    }
}

impl<T: Serialize> Serialize for UserState<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&ron::to_string(&self.0).map_err(S::Error::custom)?)
    }
}

impl<'de, T: DeserializeOwned> Deserialize<'de> for UserState<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let state = ron::from_str(&String::deserialize(deserializer)?).map_err(|cause| {
            D::Error::custom(format!(
                "the state of a stage does not fit its type: {cause}"
            ))
        });
        state.map(Self)
    }
}
