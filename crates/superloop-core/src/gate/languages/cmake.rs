//! CMake, whose build directory holds the user's configuration as well as output.

use superloop_protocol::Digest;

use super::{IgnoredFiles, Language, ReportFormat};
use crate::gate::comparison::{Build, Comparison, Preparation, Step, is_within};
use crate::gate::paths::join;
use crate::gate::shell::quoted;

pub(super) const CMAKE: Language = Language {
    // `FetchContent` downloads into it.
    ignored: IgnoredFiles { dependency_dirs: &["_deps"], ..IgnoredFiles::NONE },
    prepare,
    test_runners: &["ctest"],
    reports: &[ReportFormat {
        runner: "ctest",
        hints: &["Test project "],
        summary: r"^(No tests were found)",
        passed: r"^ *\d+/\d+ Test +#\d+: (.+?) \.* +Passed ",
        failed: r"^ *\d+/\d+ Test +#\d+: .*\*\*\*(?:Skipped|Not Run \(Disabled).*|^ *\d+/\d+ Test +#\d+: (.+?) \.*[A-Za-z ]*\*\*\*",
        skipped: r"^ *\d+/\d+ Test +#\d+: .*\*\*\*(?:Skipped|Not Run \(Disabled)",
        ..ReportFormat::EMPTY
    }],
    ..Language::DEFAULT
};

/// Remakes each build directory that the checks use, from nothing but the checkout's settings for it.
fn prepare(comparison: &Comparison<'_>, preparation: &mut Preparation) {
    let (checkout, words) = (comparison.checkout, comparison.check_words());
    let has_word = |wanted: &[&str]| words.iter().any(|word| wanted.contains(word));
    let named: Vec<_> = words.iter().filter_map(|word| join(checkout.folder, word)).collect();
    let mut dirs = Vec::new();
    for ignored in checkout.ignored {
        let is_named = named.iter().any(|path| is_within(path, ignored));
        if is_named || has_word(&["ctest", "cmake"]) {
            dirs.push(ignored.clone());
            dirs.extend(named.iter().filter(|path| is_within(path, ignored)).cloned());
            // A preset's directory usually has the preset's name.
            dirs.extend(words.iter().filter_map(|word| join(ignored, word)).filter(|dir| is_within(dir, ignored)));
        }
    }
    dirs.retain(|dir| (checkout.read)(&format!("{dir}/CMakeCache.txt")).is_some());
    if dirs.iter().any(|dir| named.contains(dir)) {
        dirs.retain(|dir| named.contains(dir));
    }
    dirs.sort();
    dirs.dedup();

    for dir in dirs {
        let argument = quoted(&format!("./{dir}"));
        let mut commands = vec![format!("cmake {argument}")];
        if !has_word(&["--build", "make", "ninja"]) {
            commands.push(format!("cmake --build {argument}"));
        }
        let purpose = format!("Remaking {dir} with your CMake settings");
        let step = |command| Step { dir: String::new(), command, purpose: purpose.clone(), is_required: true };
        let steps = commands.into_iter().map(step).collect();
        preparation.builds.push(Build { steps, outputs: Vec::new(), inputs: Digest::of_bytes(dir.as_bytes()) });
        preparation.reused.push(format!("{dir}/CMakeCache.txt"));
    }
}
