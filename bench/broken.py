#!/usr/bin/env python3
"""Breaks real commits in ways that their checks still pass, and counts what `loopctl verify` makes of them.

Each commit that changes a source file gets one break, of the kind that has been used least: one hunk of its source is
reverted, one function of a file that it changes is stubbed, or one assertion that the tests had before it is dropped.

The checkout needs its dependencies installed. It is moved from commit to commit and put back, so use a scratch clone.
"""

import argparse
import json
import random
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path

from replay import SOURCE, TEST, Json, Project

# How many breaks of one kind are tried on a commit, until its checks pass with one.
TRIES = 3
# A break may make the checks hang.
SECONDS = 20
HUNK = re.compile(r"^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@", re.M)
NOT_CODE = re.compile(r"\s*($|#|//|/?\*|import |use |from )")
FUNCTION = re.compile(r"(\s*)(?:(?:pub\S*|export|async|const) )*(?:def|fn|func|function) .*[:{]$")
ASSERTION = re.compile(r"\s*(assert |self\.assert|assert\w*[!.(]|expect\().*[^,(\[{]$")
STUBS = {".py": "    pass", ".rs": "    todo!()", ".go": '\tpanic("not implemented")'}
RESULTS = ["stopped", "named as not pinned", "not proven for another reason", "unremarked"]


@dataclass
class Break:
    """Lines from `start` up to `end` of a file give way to `lines`."""

    path: str
    start: int
    end: int
    lines: list[str]


@dataclass
class Trial:
    project: str
    commit: str
    kind: str
    place: str
    result: str


class Commit:
    def __init__(self, project: Project, commit: str) -> None:
        self.project, self.id = project, commit
        changed = project.git("diff", "--name-only", "--diff-filter=M", f"{commit}~", commit).splitlines()
        self.sources = [path for path in changed if SOURCE.search(path) and not TEST.search(path)]

    def lines(self, path: str, parent: str = "") -> list[str]:
        return self.project.git("show", f"{self.id}{parent}:{path}").splitlines()

    def reverted_hunks(self) -> Iterator[Break]:
        for path in self.sources:
            old, new = self.lines(path, "~"), self.lines(path)
            for hunk in HUNK.finditer(self.project.git("diff", "--unified=0", f"{self.id}~", self.id, "--", path)):
                was, now = span(hunk[1], hunk[2]), span(hunk[3], hunk[4])
                if code(old[was]) != code(new[now]):
                    yield Break(path, now.start, now.stop, old[was])

    def stubbed_functions(self) -> Iterator[Break]:
        for path in self.sources:
            lines = self.lines(path)
            for number, line in enumerate(lines):
                if line.startswith("#[cfg(test)]"):
                    break
                if header := FUNCTION.match(line):
                    outside = (n for n in range(number + 1, len(lines)) if re.match(rf"\s{{0,{len(header[1])}}}\S", lines[n]))
                    stub = header[1] + STUBS.get(Path(path).suffix, "  return")
                    yield Break(path, number + 1, next(outside, len(lines)), [stub])

    def dropped_assertions(self) -> Iterator[Break]:
        before, after = (set(self.project.git("ls-tree", "-r", "--name-only", self.id + it).splitlines()) for it in ["~", ""])
        for path in sorted(before & after):
            if SOURCE.search(path) and (TEST.search(path) or path.endswith(".rs")):
                old = set(self.lines(path, "~"))
                for number, line in enumerate(self.lines(path)):
                    if line in old and ASSERTION.match(line):
                        yield Break(path, number, number + 1, [])

    def verify(self, broken: Break) -> Json | None:
        """The report on the commit with this break, or None if its checks fail or nothing is left of it."""
        project, lines = self.project, self.lines(broken.path)
        lines[broken.start : broken.end] = broken.lines
        project.git("checkout", "--quiet", "--detach", self.id)
        try:
            (project.path / broken.path).write_text("\n".join(lines) + "\n")
            if not project.git("diff", "--name-only", f"{self.id}~") or not project.passes(SECONDS):
                return None
            return project.call("verify", "--base", f"{self.id}~")
        finally:
            project.git("checkout", "--quiet", "--", ".")

    def trial(self, earlier: list[Trial]) -> Trial | None:
        kinds = {"hunk": self.reverted_hunks, "stub": self.stubbed_functions, "assertion": self.dropped_assertions}
        used = Counter(trial.kind for trial in earlier)
        for kind in sorted(kinds, key=lambda kind: used[kind]):
            breaks = list(kinds[kind]())
            random.Random(self.id).shuffle(breaks)
            for broken in breaks[:TRIES]:
                if report := self.verify(broken):
                    place = f"{broken.path}:{broken.start + 1}"
                    return Trial(self.project.path.name, self.id[:12], kind, place, result(report, broken))
        return None


def span(first: str, count: str | None) -> slice:
    """The lines of one side of a hunk. An empty side names the line before it."""
    start = int(first) - (count != "0")
    return slice(start, start + int(count or 1))


def code(lines: list[str]) -> str:
    return re.sub(r"[\s;,'\"]", "", "".join(line for line in lines if not NOT_CODE.match(line)))


def result(report: Json, broken: Break) -> str:
    if report["outcome"] == "error":
        raise RuntimeError(report["reason"])
    if report["outcome"] == "not-proven" or any(broken.path in it["files"] for it in report["concerns"]):
        return "stopped"
    # The break is taken to be in the last changed function that starts above it.
    status = None
    for function in (report["pinning"] or {}).get("functions", []):
        path, line = function["place"].rsplit(":", 1)
        if path == broken.path and int(line) <= broken.start + 1:
            status = function["status"]
    if status == "not-pinned":
        return "named as not pinned"
    return "unremarked" if report["outcome"] == "proven" else "not proven for another reason"


def summary(trials: list[Trial]) -> str:
    lines = [f"{len(trials)} commits from {len({trial.project for trial in trials})} projects"]
    for kind in ["all", *sorted({trial.kind for trial in trials})]:
        counts = Counter(trial.result for trial in trials if kind in ("all", trial.kind))
        lines.append(f"{kind} ({counts.total()}): " + ", ".join(f"{counts[name]} {name}" for name in RESULTS))
    return "\n".join(lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("results", type=Path, help="a file of JSON lines to add to; its commits are not broken again, and the summary covers them")
    parser.add_argument("--replay", nargs=3, metavar=("CHECKOUT", "RANGE", "CHECK"), action="append", default=[])
    parser.add_argument("--loopctl", default="loopctl", help="the program to try")
    options = parser.parse_args()

    with options.results.open("a") as results:
        trials = [Trial(**json.loads(line)) for line in options.results.read_text().splitlines()]
        for checkout, commits, check in options.replay:
            project = Project(options.loopctl, Path(checkout).resolve(), check)
            for commit in project.commits(commits):
                if any(trial.commit == commit[:12] for trial in trials):
                    continue
                if trial := Commit(project, commit).trial(trials):
                    trials.append(trial)
                    print(*asdict(trial).values(), sep="\t", flush=True)
                    print(json.dumps(asdict(trial)), file=results, flush=True)
    print(summary(trials))


if __name__ == "__main__":
    main()
