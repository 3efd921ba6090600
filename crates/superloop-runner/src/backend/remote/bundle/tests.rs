//! Archives that an honest machine would never return.

use camino::Utf8Path;
use tar::{Builder, EntryType, Header};
use walkdir::WalkDir;

use super::*;

const TOP: &str = "files/shop";

/// Each entry is a kind, a name, and a link's target. The library would refuse to write some of these names.
fn archive(entries: &[(EntryType, &str, &str)]) -> Vec<u8> {
    let mut archive = Builder::new(Vec::new());
    for (kind, name, target) in entries {
        let mut header = Header::new_old();
        header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
        header.as_old_mut().linkname[..target.len()].copy_from_slice(target.as_bytes());
        header.set_entry_type(*kind);
        header.set_mode(0o6555);
        header.set_size(0);
        header.set_cksum();
        archive.append(&header, io::empty()).unwrap();
    }
    archive.into_inner().unwrap()
}

fn listing(dir: &Utf8Path) -> Vec<String> {
    let entries = WalkDir::new(dir).min_depth(1).sort_by_file_name().into_iter().map(Result::unwrap);
    let line = |entry: walkdir::DirEntry| {
        let meta = entry.metadata().unwrap();
        format!("{} {:o} {}", entry.path().strip_prefix(dir).unwrap().display(), meta.mode(), meta.len())
    };
    entries.map(line).collect()
}

#[test]
fn nothing_lands_outside_the_workspace_and_what_is_not_whole_changes_nothing() {
    use EntryType::{Directory, Fifo, Link, Regular, Symlink};
    let scratch = tempfile::tempdir().unwrap();
    let dir = Utf8Path::from_path(scratch.path()).unwrap();
    let (home, outside) = (dir.join("w"), dir.join("o"));
    let (precious, top, status) = (outside.join("shop/precious"), (Directory, TOP, ""), (Regular, STATUS, ""));
    let cases: [(&[_], bool); 10] = [
        (&[top, (Regular, "../../o/shop/precious", ""), (Regular, "files/shop/../../../../o/new", ""), status], true),
        (&[top, (Regular, precious.as_str(), ""), (Directory, outside.as_str(), ""), status], true),
        (&[top, (Regular, "index", ""), (Regular, "files/other", ""), (Fifo, "files/shop/pipe", ""), status], true),
        (&[top, (Regular, "files/shop/door/shop/precious", ""), status], true),
        (&[top, (Symlink, "files/shop/link", outside.as_str()), (Regular, "files/shop/link/new", ""), status], false),
        (&[top, (Link, "files/shop/link", precious.as_str()), status], false),
        (&[(Symlink, "files", outside.as_str()), status], false),
        (&[(Symlink, TOP, outside.as_str()), status], false),
        (&[top, (Symlink, STATUS, precious.as_str())], false),
        (&[top, (Regular, "files/shop/half", "")], false),
    ];
    for (entries, is_taken) in cases {
        remove(&home).unwrap();
        [home.join(TOP), outside.join("shop")].iter().for_each(|dir| fs::create_dir_all(dir).unwrap());
        fs::write(&precious, "kept").unwrap();
        symlink(&outside, home.join(TOP).join("door")).unwrap();
        let (before, untouched) = (listing(&home), listing(&outside));

        let context =
            ExecContext { top: home.join(TOP), home: home.clone(), is_writable: true, ..ExecContext::default() };
        let bundle = Bundle::of(&context, "/there".into(), HostTraits { is_boxed: false, is_standing: false });
        let outcome = bundle.open(&archive(entries)[..]).and_then(Returned::accept);
        assert_eq!(outcome.is_ok(), is_taken, "{entries:?}: {outcome:?}");
        assert_eq!(listing(&outside), untouched, "{entries:?}");
        let is_expected = |line: &String| {
            ["files ", TOP, "trips "].iter().any(|start| line.starts_with(start)) && !line.contains("pipe")
        };
        assert!(
            listing(&home).iter().all(is_expected) && (is_taken || listing(&home) == before),
            "{:?}",
            listing(&home)
        );
    }
}
