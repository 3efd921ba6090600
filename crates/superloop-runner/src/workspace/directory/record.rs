//! What the engine remembers about a workspace, in files beside it. A record that is lost only costs time.

use std::fs;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Workspace;
use crate::error::{Context, Result};

pub(crate) trait Record: Default + Serialize + DeserializeOwned {
    const FILE: &str;
}

impl Workspace<'_> {
    pub(crate) fn load<T: Record>(&self) -> T {
        serde_json::from_slice(&fs::read(self.beside(T::FILE)).unwrap_or_default()).unwrap_or_default()
    }

    pub(crate) fn store<T: Record>(&self, record: &T) -> Result<()> {
        self.remember(T::FILE, serde_json::to_vec(record).cannot("write", T::FILE)?)
    }
}
