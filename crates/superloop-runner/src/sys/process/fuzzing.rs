//! Lets a fuzzer print as a check does.

use std::io::Write;

use camino::Utf8Path;

use super::output::Output;
use super::{Channel, Flow};
use crate::sys::secrets::Secrets;

/// Every pipe has room for this many bytes.
const PIPE_SIZE: usize = 4096;

/// Sends each chunk through the pipe of a supervised process. Returns its log, and the lines that a watcher got.
pub fn stream_through_log(chunks: &[&[u8]], secret: &str) -> (Vec<u8>, Vec<Vec<u8>>) {
    let dir = tempfile::tempdir().expect("there is a temporary directory");
    let log = Utf8Path::from_path(dir.path()).expect("its path is UTF-8").join("log");
    let secrets = Secrets::default();
    secrets.add([secret.to_owned()]);
    let mut lines = Vec::new();
    let mut watcher = |_, line: &[u8]| {
        lines.push(line.to_vec());
        Flow::Continue
    };
    let mut output = Output::new(&secrets, Some(&mut watcher));
    let streamed = output.open(Channel::Stdout, &log).and_then(|mut pipe| {
        for piece in chunks.iter().flat_map(|chunk| chunk.chunks(PIPE_SIZE)) {
            pipe.write_all(piece)?;
            output.pump()?;
        }
        output.finish()?;
        std::fs::read(&log)
    });
    (streamed.expect("the log can be written"), lines)
}
