#!/usr/bin/env python3
"""Replays real commits as an agent's work, and counts how many get through the gate.

Each commit that changes a source file is handed to `loopctl run` by a worker that applies its patch, with an evaluator
that accepts every concern, and then to `loopctl verify` with no evaluator. No model takes part.
A commit that is not proven is left out if its check also fails without the engine.

The checkout needs its dependencies installed. It is moved from commit to commit and put back, so use a scratch clone.
"""

import argparse
import json
import re
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
import uuid
from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

SOURCE = re.compile(r"\.(py|[cm]?[jt]sx?|rs|go|java)$")
TEST = re.compile(r"(^|/)(tests?|__tests__|spec|examples|benches)/|(^|/)test_|[._-](test|spec)\.")
AGENT = re.compile(r"^(co-authored-by|author):.*(claude|copilot|codex|cursor|devin|gemini|jules)|generated with", re.I | re.M)
AGREEING_EVALUATOR = r"""
rulings=$(sed -n 's/^ *"id": "\([0-9a-f]*\)".*/{"id": "\1", "accept": true, "reason": "As the goal says"}/p' \
    "$SUPERLOOP_CONCERNS" | paste -sd, -)
echo "{\"verdict\": \"pass\", \"rulings\": [$rulings]}" > "$SUPERLOOP_REPLY"
"""
Json = dict[str, Any]


@dataclass
class Replay:
    project: str
    commit: str
    subject: str
    by_agent: bool
    outcome: str
    reason: str
    attempts: int
    concerns: list[str]
    verify: str
    suite_runs: float
    check_seconds: float
    own_seconds: float


class Project:
    def __init__(self, loopctl: str, path: Path, check: str) -> None:
        self.loopctl, self.path, self.check = loopctl, path, check

    def git(self, *arguments: str) -> str:
        return subprocess.run(["git", *arguments], cwd=self.path, check=True, capture_output=True, text=True).stdout

    def call(self, *arguments: str) -> Json:
        command = [self.loopctl, *arguments, "--verify", self.check, "--json"]
        ran = subprocess.run(command, cwd=self.path, stdin=subprocess.DEVNULL, capture_output=True, text=True)
        report: Json = json.loads(ran.stdout or "{}")
        return report if "outcome" in report else {"outcome": "error", "reason": ran.stderr[-600:]}

    def commits(self, span: str) -> Iterator[str]:
        """Checks out the parent of each commit that changes a source file, and then yields that commit."""
        if self.git("status", "--porcelain"):
            sys.exit(f"{self.path} has uncommitted changes; use a scratch clone")
        home = self.git("branch", "--show-current").strip() or self.git("rev-parse", "HEAD").strip()
        try:
            for commit in self.git("rev-list", "--first-parent", "--reverse", span).split():
                paths = self.git("diff", "--name-only", f"{commit}~", commit).splitlines()
                if any(SOURCE.search(path) and not TEST.search(path) for path in paths):
                    self.git("checkout", "--quiet", "--detach", f"{commit}~")
                    yield commit
        finally:
            self.git("checkout", "--quiet", home)

    def run(self, goal: str, commit: str, *flags: str) -> Json:
        """Has a worker bring the checkout to this commit."""
        # The sandbox shows the home directory, but not the temporary one.
        with tempfile.NamedTemporaryFile(dir=Path.home(), suffix=".patch") as patch:
            subprocess.run(["git", "diff", "--binary", "HEAD", commit], cwd=self.path, check=True, stdout=patch)
            worker = f"git apply --whitespace=nowarn {shlex.quote(patch.name)}"
            return self.call("run", goal, "--name", f"replay-{uuid.uuid4().hex[:8]}", "--agent-cmd", worker, *flags)

    def passes(self, seconds: int) -> bool:
        """Whether the check passes on the files in the checkout."""
        command = ["timeout", str(seconds), "sh", "-c", self.check]
        return subprocess.run(command, cwd=self.path, capture_output=True).returncode == 0

    def is_red(self, commit: str) -> bool:
        self.git("checkout", "--quiet", "--detach", commit)
        return not self.passes(seconds=600)

    def replay(self, commit: str) -> Replay:
        subject = self.git("log", "-1", "--format=%s", commit).strip()
        history = self.git("log", "--format=Author: %an%n%B", f"{commit}~..{commit}")
        run = self.run(f"Goal: {subject}", commit, "--evaluator-cmd", AGREEING_EVALUATOR)
        began = time.perf_counter()
        verified = self.call("verify", commit, "--base", f"{commit}~")
        seconds = time.perf_counter() - began
        check_seconds = sum(check["durationMs"] for check in checks_in(verified)) / 1000
        return Replay(
            project=self.path.name,
            commit=commit[:12],
            subject=subject,
            by_agent=bool(AGENT.search(history)),
            outcome=run["outcome"],
            reason=run["reason"],
            attempts=run.get("iterations", 0),
            concerns=[f"{concern['kind']}: {concern['message']}" for concern in run.get("concerns", [])],
            verify=verified["outcome"],
            suite_runs=suite_runs(verified),
            check_seconds=check_seconds,
            own_seconds=round(seconds - check_seconds, 3),
        )


def checks_in(report: Json) -> list[Json]:
    return [*report.get("baseline", []), *report.get("checks", [])]


def suite_runs(report: Json) -> float:
    """The tests that all checks ran, as a multiple of those on the change. A run without a report counts as whole."""

    def ran(check: Json) -> int | None:
        return check["tests"]["passed"] + check["tests"]["failed"] if "tests" in check else None

    checks = report.get("checks", [])
    whole = ran(checks[0]) if checks else None
    counts = [ran(check) for check in checks_in(report)]
    return round(sum(count / whole if whole and count is not None else 1 for count in counts), 2)


def summary(replays: list[Replay]) -> str:
    def shares(values: list[str]) -> str:
        return ", ".join(f"{count} {name} ({count / len(values):.0%})" for name, count in Counter(values).most_common())

    lines = [f"{len(replays)} commits from {len({replay.project for replay in replays})} projects"]
    for title, group in [("all", replays), ("by agents", [replay for replay in replays if replay.by_agent])]:
        if group:
            lines.append(f"{title} ({len(group)}):")
            lines.append(f"  run:      {shares([replay.outcome for replay in group])}")
            lines.append(f"  concerns: {shares(['with' if replay.concerns else 'without' for replay in group])}")
            lines.append(f"  verify:   {shares([replay.verify for replay in group])}")
    lines.append(f"median cost: {statistics.median(replay.suite_runs for replay in replays):.1f} runs of the suite")
    own = statistics.median(replay.own_seconds for replay in replays)
    share = statistics.median(replay.own_seconds / replay.check_seconds for replay in replays if replay.check_seconds)
    quick = sum(replay.own_seconds < max(0.3, replay.check_seconds / 10) for replay in replays)
    lines.append(f"verify outside the checks: a median of {own:.2f} s, or {share:.0%} of their time")
    lines.append(f"  under 10% or 0.3 s for {quick} commits")
    return "\n".join(lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("results", type=Path, help="a file of JSON lines to add to; its commits are not played again, and the summary covers them")
    parser.add_argument("--replay", nargs=3, metavar=("CHECKOUT", "RANGE", "CHECK"), action="append", default=[])
    parser.add_argument("--loopctl", default="loopctl", help="the program to try")
    options = parser.parse_args()

    with options.results.open("a") as results:
        played = {json.loads(line)["commit"] for line in options.results.read_text().splitlines()}
        for checkout, span, check in options.replay:
            project = Project(options.loopctl, Path(checkout).resolve(), check)
            for commit in project.commits(span):
                if commit[:12] in played:
                    continue
                replay = project.replay(commit)
                if replay.outcome != "proven" and project.is_red(commit):
                    print(replay.project, replay.commit, "left out, as its own check fails", sep="\t", flush=True)
                    continue
                print(replay.project, replay.commit, replay.outcome, replay.verify, *replay.concerns, sep="\t", flush=True)
                print(json.dumps(asdict(replay)), file=results, flush=True)
    replays = [Replay(**json.loads(line)) for line in options.results.read_text().splitlines()]
    print(summary(replays) if replays else "No commit changes a source file.")


if __name__ == "__main__":
    main()
