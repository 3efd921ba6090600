//! Output that comes in any chunks is logged and watched as if it came whole, and a flood loses no line of its report.
//! The first 8 bytes of the input are the sizes of the chunks.
#![no_main]

use libfuzzer_sys::fuzz_target;
use superloop_core::internal::report_lines;
use superloop_runner::internal::stream_through_log;

/// Its end is also its start.
const SECRET: &str = "ss=test_ss";
/// What a log keeps of the start, and of the end.
const KEPT: usize = 4 * 1024 * 1024;

fuzz_target!(|input: &[u8]| {
    let Some((sizes, output)) = input.split_first_chunk::<8>() else { return };
    let mut chunks = Vec::new();
    let mut rest = output;
    for size in sizes.iter().cycle() {
        let Some(chunk) = rest.split_off(..rest.len().min(usize::from(*size) + 1)).filter(|it| !it.is_empty()) else {
            break;
        };
        chunks.push(chunk);
    }

    let (log, lines) = stream_through_log(&chunks, SECRET);
    let text = String::from_utf8_lossy(output).replace(SECRET, "[redacted]");
    assert_eq!(String::from_utf8_lossy(&log), text);
    let whole_lines = log.split(|byte| *byte == b'\n').map(<[u8]>::trim_ascii).filter(|line| !line.is_empty());
    assert_eq!(lines, Vec::from_iter(whole_lines));

    // A flood is slow, so few inputs get one. The log is cut somewhere in the output, or on both sides of it.
    if sizes[0] == sizes[1] {
        let flood = |size: usize| (".".repeat(999) + "\n").repeat(size / 1000) + &".".repeat(size % 1000) + "\n";
        let before = flood(KEPT - 8 * usize::from(sizes[2]));
        let after =
            "\n".to_owned() + &flood(if sizes[3] < 128 { KEPT - 16 * usize::from(sizes[3]) } else { KEPT * 3 / 2 });
        let (log, _) = stream_through_log(&[&[before.as_bytes()], &chunks[..], &[after.as_bytes()]].concat(), SECRET);
        let log = String::from_utf8_lossy(&log);
        let text = text + "\n";
        // A log quotes failures once more, behind a mark.
        let unquoted = |text| Vec::from_iter(report_lines(text).filter(|line| !line.starts_with("| ")));
        let mut kept = unquoted(&log).into_iter();
        for line in unquoted(&text) {
            assert!(kept.any(|other| other == line), "{line:?} is lost");
        }
    }
});
