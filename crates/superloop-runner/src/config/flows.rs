//! Finds a project's own flows.

use camino::Utf8Path;
use superloop_core::internal::{FLOWS, read_flow};
use superloop_protocol::{Flows, Id};

use crate::error::Result;
use crate::sys::disk::read_source;

/// Loads the flows of `cwd` and its parents, up to `top`. If two share a name, the nearer one wins.
pub(crate) fn of(cwd: &Utf8Path, top: &Utf8Path) -> Result<Flows> {
    let mut flows = Flows::new();
    let folders =
        cwd.ancestors().take_while(|dir| dir.starts_with(top)).filter_map(|dir| dir.join(FLOWS).read_dir_utf8().ok());
    for path in folders.flatten().flatten().map(|entry| entry.into_path()) {
        let name = path.file_stem().filter(|name| !name.starts_with('.'));
        if let Some(name) = name.filter(|_| matches!(path.extension(), Some("yaml" | "yml" | "json"))) {
            flows.entry(Id::new(name)).or_insert(read_flow(name, &read_source(&path)?)?);
        }
    }
    Ok(flows)
}
