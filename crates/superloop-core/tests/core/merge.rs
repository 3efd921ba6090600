//! Carrying a change over to a file that git does not store as it is.

use superloop_core::internal::merge_lines;

#[test]
fn local_lines_and_endings_stay() {
    for (base, local, changed, merged) in [
        ("a\nb\n", "a\r\nb\r\n", "a\nB\nc\n", Some("a\r\nB\r\nc\r\n")),
        ("a\r\nb\r\n", "a\nb\n", "a\r\nc\r\n", Some("a\nc\n")),
        ("a\nb\nc\n", "a\r\nb\nc\n", "a\nb\nC\n", Some("a\r\nb\nC\n")),
        ("a\n", "a\nmine\n", "a\nb\n", Some("a\nmine\nb\n")),
        ("a\nb\n", "a\nmine\nb\n", "A\nb\n", Some("A\nmine\nb\n")),
        ("a", "mine\na", "a\nb", Some("mine\na\nb")),
        ("a\nb\n", "a\nmine\nb\n", "A\nB\n", None),
        ("key=?\n", "key=mine\n", "name=?\n", None),
    ] {
        let result = merge_lines(base.as_bytes(), local.as_bytes(), changed.as_bytes());
        assert_eq!(result.as_deref(), merged.map(str::as_bytes), "{local:?} with {changed:?}");
    }
}
