//! The mounts of a sandbox, as a command line of `bwrap`.

use std::ffi::OsString;
use std::fs;
use std::path::Path;
use std::process::Command;

use camino::{Utf8Path, Utf8PathBuf};
use superloop_protocol::Digest;

use crate::error::{Context, Result};
use crate::sys::disk::remove;
use crate::sys::environment::Environment;
use crate::sys::platform::{group_id, user_id};

/// Mounts an overlay for each directory and its layer, up to `--`, and then runs the rest. The options name open files,
/// since they cannot hold every path.
const MOUNT_OVERLAYS: &str = r#"
while [ "$1" != -- ]; do
    command -p mount -t overlay -o userxattr,lowerdir=/dev/fd/7,upperdir=/dev/fd/8,workdir=/dev/fd/9 overlay "$2/merged" \
        7< "$1" 8< "$2/upper" 9< "$2/work" || exit
    shift 2
done
shift
exec "$@"
"#;

const OUTER: &str = "--die-with-parent --unshare-user --uid 0 --gid 0 --cap-add ALL --dev-bind / / --";

/// How the sandbox makes a directory writable without changing the original.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Layers {
    /// Bubblewrap has overlays from 0.11 on.
    Bubblewrap,
    /// An older bubblewrap runs inside another, in which the overlays are already mounted.
    Nested,
    /// There are no overlays.
    None,
}

/// A later mount covers an earlier one.
pub(super) struct Mounts<'a> {
    layers: Layers,
    /// A directory that lasts as long as the workspace.
    scratch: &'a Utf8Path,
    arguments: Vec<OsString>,
    /// For the outer bubblewrap: each directory, and the one that holds its layer.
    overlays: Vec<Utf8PathBuf>,
    layered: Vec<Utf8PathBuf>,
}

impl<'a> Mounts<'a> {
    pub(super) fn new(layers: Layers, scratch: &'a Utf8Path) -> Self {
        Self { layers, scratch, arguments: Vec::new(), overlays: Vec::new(), layered: Vec::new() }
    }

    pub(super) fn add<S: Into<OsString>>(&mut self, arguments: impl IntoIterator<Item = S>) {
        self.arguments.extend(arguments.into_iter().map(Into::into));
    }

    /// Does nothing if there is no such path.
    pub(super) fn show(&mut self, path: &Utf8Path, is_writable: bool) {
        if let Ok(real) = path.canonicalize_utf8() {
            self.bind(&real, &real, is_writable);
        }
    }

    pub(super) fn bind(&mut self, source: &Utf8Path, target: &Utf8Path, is_writable: bool) {
        self.add([if is_writable { "--bind" } else { "--ro-bind" }, source.as_str(), target.as_str()]);
    }

    /// Shows a directory, with all writes going to a layer that belongs to the workspace and lies in its `store`.
    pub(super) fn layer(&mut self, dir: &Utf8Path, store: &str) -> Result<()> {
        let dir = dir.canonicalize_utf8().cannot("find", dir)?;
        let layer = self.scratch.join(format!("{store}/{:.12}", Digest::of_bytes(dir.as_str().as_bytes())));
        // One layer cannot be mounted twice.
        if self.layered.contains(&layer) {
            return Ok(());
        }
        self.layered.push(layer.clone());
        let [upper, work, merged] = ["upper", "work", "merged"].map(|name| layer.join(name));
        [&upper, &work, &merged].into_iter().try_for_each(fs::create_dir_all).cannot("create", &layer)?;
        match self.layers {
            Layers::Bubblewrap => {
                self.add(["--overlay-src", dir.as_str(), "--overlay", upper.as_str(), work.as_str(), dir.as_str()])
            }
            Layers::Nested => {
                self.bind(&merged, &dir, true);
                self.overlays.extend([dir, layer]);
            }
            Layers::None => self.bind(&dir, &dir, false),
        }
        Ok(())
    }

    /// Shows an entry of `/tmp`. A file may be the command's own output from when the user ran it, so it is a copy.
    pub(super) fn lend(&mut self, path: &Utf8Path) {
        let copy = self.scratch.join(format!("tmp-{:.12}", Digest::of_bytes(path.as_str().as_bytes())));
        if path.is_file() && remove(&copy).is_ok() && fs::copy(path, &copy).is_ok() {
            return self.bind(&copy, path, true);
        }
        self.show(path, false);
        if let Some(real) = path.canonicalize_utf8().ok().filter(|_| path.is_symlink()) {
            self.add(["--symlink", real.as_str(), path.as_str()]);
        }
    }

    pub(super) fn into_command(self, bwrap: &Path, environment: &Environment) -> Command {
        // Bubblewrap dies with the thread that started it, which may be a short-lived one. A shell is a lasting parent.
        let mut command = environment.shell(r#""$@"; exit"#);
        command.arg(bwrap);
        if self.layers == Layers::Nested {
            command.args(OUTER.split(' ')).args(["/bin/sh", "-c", MOUNT_OVERLAYS, "sh"]);
            command.args(&self.overlays).arg("--").arg(bwrap);
            command.args(["--unshare-user", "--uid", &user_id().to_string(), "--gid", &group_id().to_string()]);
        }
        command.args(self.arguments);
        command
    }
}
