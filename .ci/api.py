#!/usr/bin/env python3
"""Compares the public API, as `cargo doc --no-deps` has rendered it, with api/. With --write, updates api/."""

import difflib
import html
import re
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
CRATES = ["superloop_protocol", "superloop_core", "superloop_runner", "superloop_server"]
# Every type has these, or gets them from a dependency.
BLANKET = '<h2 id="blanket-implementations"'
AUTOMATIC = '<h2 id="synthetic-implementations"'


def text(markup: str) -> str:
    without_toggles = re.sub(r"<summary.*?</summary>", "", markup)
    return " ".join(html.unescape(re.sub(r"<[^>]+>", "", without_toggles.replace("</div>", " "))).split())


def item(page: str) -> list[str]:
    """Its declaration a member a line, its methods, and the traits that it has."""
    declaration = re.search(r'<pre class="rust item-decl">(.*?)</pre>', page, re.S)
    if not declaration:
        return []
    lines = [("    " if line.startswith(" ") else "") + text(line) for line in declaration[1].splitlines()]
    own, _, automatic = page.split(BLANKET)[0].partition(AUTOMATIC)
    inherent, _, derived = own.partition('<h2 id="trait-implementations"')
    methods = re.findall(r'<h4 class="code-header">(.*?)</h4>', inherent.split('<h2 id="deref-methods')[0], re.S)
    headers = re.findall(r'<h3 class="code-header">(.*?)</h3>', derived + automatic, re.S)
    traits = {re.sub(r"^impl(<.*?>)? | for .*", "", text(header)) for header in headers}
    promised = sorted(name for name in traits if not re.search("^!|Unwind|Freeze|Unpin|Structural", name))
    return [
        *(line for line in lines if line.strip()),
        *("    " + text(method) for method in methods if text(method).startswith("pub")),
        *(["    impl " + ", ".join(promised)] if promised else []),
    ]


def surface(crate: str) -> list[str]:
    folder = ROOT / "target/doc" / crate
    reexports = re.findall(r"<code>(pub use .*?)</code>", (folder / "index.html").read_text())
    pages = re.findall(r'<li><a href="([^"]+)"', (folder / "all.html").read_text())
    names = sorted((page for page in pages if not page.startswith("#")), key=lambda page: page.split(".")[1])
    return [text(line) for line in reexports] + [line for name in names for line in item((folder / name).read_text())]


def main() -> int:
    changes: list[str] = []
    for crate in CRATES:
        snapshot, now = ROOT / "api" / f"{crate}.txt", surface(crate)
        if "--write" in sys.argv:
            snapshot.write_text("\n".join(now) + "\n")
        changes += difflib.unified_diff(snapshot.read_text().splitlines(), now, snapshot.name, "now", lineterm="")
    if changes:
        print(*changes, "The API has changed. Note what was renamed or removed in CHANGELOG.md, and run .ci/api.py --write.", sep="\n")
    return 1 if changes else 0


if __name__ == "__main__":
    sys.exit(main())
