#!/usr/bin/env python3
"""Measures `loopctl` against other programs in the same run. docs/speed.md explains each figure."""

import argparse
import functools
import json
import os
import resource
import shutil
import socket
import statistics
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable
from datetime import datetime
from pathlib import Path

from history import NAME, History

# No agent of yours is on the PATH, and no key in the environment.
TOOLS = ["git", "sh", "bash", "cat", "env", "head", "node", "sha256sum", "time", "unshare", "bwrap"]
# Each attempt changes a file, and fails in a new way, so that no loop stops for lack of progress.
AGENT, CHECK = "printf x >> n", "cat n; false"
GOALY_STUB = f"""#!/bin/sh
cat > /dev/null; {AGENT}
echo '{{"type": "result", "subtype": "success", "result": "Done", "session_id": "s"}}'
"""
OPERATIONS = {
    "validate": ["validate", f".superloop/loops/{NAME}/loop.yaml"],
    "next": ["next", NAME],
    "status": ["status", "--json"],
    "record": ["record", NAME, "--run", "run.json"],
}


def run(command: list[str], cwd: Path, code: int | None = 0, given: str = "") -> tuple[float, float]:
    """Its CPU and wall time, in milliseconds."""
    before, began = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    done = subprocess.run(command, cwd=cwd, input=given.encode(), stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
    wall, after = time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN)
    if code is not None and done.returncode != code:
        raise SystemExit(f"{command[:3]} exited with {done.returncode}: {done.stderr.decode()[-2000:]}")
    return (after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime) * 1000, wall * 1000


def cpu(commands: list[list[str]], cwd: Path, samples: int, reset: Callable[[], None] = lambda: None) -> list[float]:
    """The median of each. They take turns, so that a busy moment costs all of them alike."""

    def once(command: list[str]) -> float:
        reset()
        return run(command, cwd)[0]

    turns = [[once(command) for command in commands] for _ in range(samples)]
    return [statistics.median(times) for times in zip(*turns)]


def megabytes(command: list[str], cwd: Path) -> float:
    """GNU time is small, whereas a child of Python's would inherit Python's peak."""
    done = subprocess.run(["time", "-f", "%M", *command], cwd=cwd, capture_output=True, check=True)
    return int(done.stderr.split()[-1]) / 1024


class Bench:
    def __init__(self, program: Path, scratch: Path) -> None:
        self.program, self.scratch = program, scratch

    def loopctl(self, *arguments: str) -> list[str]:
        return [str(self.program), *arguments]

    def commands(self, parts: int, runs: int, artifact: int, names: list[str], samples: int) -> dict[str, float]:
        history = History(self.loopctl, self.scratch / f"plain-{parts}-{runs}-{artifact}", parts, runs, artifact)
        state, files = history.directory / "state.json", [str(path) for path in history.directory.rglob("*.*")]
        saved, times = state.read_bytes(), {}

        def unrecord() -> None:
            state.write_bytes(saved)
            (history.directory / f"runs/raw-run-{runs}.json").unlink(missing_ok=True)

        for name in names:
            ours = self.loopctl(*OPERATIONS[name])
            times[name], git, sums = cpu([ours, ["git", "--version"], ["sha256sum", *files]], history.project, samples, unrecord)
            print(
                f"{name}, {parts} Parts, {runs} runs, artifacts of {artifact >> 10} KiB: {times[name]:.1f} ms,"
                f" {times[name] / git:.1f} x git --version, {times[name] / sums:.2f} x sha256sum,"
                f" {megabytes(ours, history.project):.0f} MB"
            )
        return times

    def protocol(self) -> None:
        self.commands(3, 2, 1024, ["validate", "next", "status"], 101)
        short = self.commands(100, 99, 1024, list(OPERATIONS), 31)
        long = self.commands(1000, 1000, 1024, ["next", "record"], 11)
        print("ten times the history:", ", ".join(f"{name} {long[name] / short[name]:.1f} x" for name in long))
        self.commands(2, 1, 512 << 20, ["next"], 3)

    def project(self, files: int) -> Path:
        project = Path(tempfile.mkdtemp(dir=self.scratch))
        for number in range(files):
            (project / f"src/{number // 100}").mkdir(parents=True, exist_ok=True)
            (project / f"src/{number // 100}/{number}.txt").write_text(f"{number}\n" * 20)
        (project / "n").touch()
        for arguments in ["init", "add .", "-c user.name=B -c user.email=b@example.com -c gc.auto=0 commit -m Start", "gc"]:
            run(["git", *arguments.split()], project)
        return project

    def attempts(self, project: Path, count: int, backend: str = "local") -> list[float]:
        """The milliseconds from the start of each attempt to that of the next."""
        flags = ["--name", NAME, "--verify", CHECK, "--agent-cmd", AGENT, "--backend", backend]
        run(self.loopctl("run", "Work", *flags, "--max-iterations", str(count + 1)), project, 2)
        events = map(json.loads, (project / ".superloop/loops" / NAME / "events.jsonl").read_text().splitlines())
        starts = [datetime.fromisoformat(event["at"]) for event in events if event["type"] == "run-started"][1:]
        assert len(starts) == count + 1, "the loop stopped early"
        return [(later - earlier).total_seconds() * 1000 for earlier, later in zip(starts, starts[1:])]

    def slope(self, command: Callable[[str], list[str]]) -> float:
        """The milliseconds that each further attempt adds to a whole command, which gets no network."""

        def wall(count: int) -> float:
            shutil.rmtree(self.scratch / "home", ignore_errors=True)
            took = run(["unshare", "--map-root-user", "--net", *command(str(count))], project := self.project(10), None)[1]
            counters = [*project.rglob("n"), *(self.scratch / "home").rglob("n")]
            made = max(len(counter.read_text()) for counter in counters)
            assert made == count, f"{command(str(count))} made {made} attempts"
            return took

        return statistics.median((wall(45) - wall(5)) / 40 for _ in range(3))

    def peers(self, goaly: Path | None, agentloop: Path | None) -> None:
        work = ["Work", "--verify", CHECK, "--agent-cmd", AGENT]
        loops: dict[str, Callable[[str], list[str]]] = {
            "local": lambda count: self.loopctl("run", *work, "--backend", "local", "--max-iterations", count),
        }
        if shutil.which("bwrap"):
            loops["sandbox"] = lambda count: self.loopctl("run", *work, "--backend", "sandbox", "--max-iterations", count)
        if goaly:
            (self.scratch / "bin/claude").write_text(GOALY_STUB)
            (self.scratch / "bin/claude").chmod(0o755)
            flags = ["--goal", "Work", "--verify-cmd", CHECK, "--harness", "claude", "--autonomous"]
            loops["goaly"] = lambda count: [str(goaly), "run", *flags, "--max-iterations", count]
        if agentloop:
            loops["agentloop-cli"] = lambda count: [str(agentloop), *work, "--step-delay", "0", "--max-iters", count]
        times = {name: self.slope(command) for name, command in loops.items()}
        for name, each in times.items():
            print(f"an attempt, {name}: {each:.0f} ms, {each / times['local']:.2f} x local")

    def large(self) -> None:
        project = self.project(50_000)
        each = statistics.median(self.attempts(project, 12)[2:])
        status = statistics.median(run(["git", "status"], project)[1] for _ in range(11))
        print(f"an attempt, 50,000 files: {each:.0f} ms, {each / status:.1f} x git status")

    def hook(self) -> None:
        for files in [10, 5_000, 50_000]:
            project = self.project(files)
            event = json.dumps({"session_id": "bench", "cwd": str(project)})
            stop = self.loopctl("hook", "stop", "--verify", "test -s n")
            (project / "n").write_text("x")
            judged = subprocess.run(stop, cwd=project, input=event, capture_output=True, check=True, text=True)
            assert "the checks pass" in judged.stdout, judged.stdout
            turns = [(run(stop, project, given=event)[1], run(["git", "status"], project)[1]) for _ in range(31)]
            ours, status = map(statistics.median, zip(*turns))
            print(f"the stop hook, {files:,} files: {ours:.1f} ms, {ours / status:.1f} x git status")

    def parts(self) -> None:
        def seconds(count: int) -> tuple[float, float]:
            """Those of the run, and of its HTML report."""
            project, outline = self.project(10), self.scratch / "outline.json"
            parts = [{"id": f"p{n}", "objective": "Work", "verify": [f"test -e p{n}"]} for n in range(count)]
            outline.write_text(json.dumps({"goal": "Work", "parts": parts}))
            flags = ["--name", NAME, "--agent-cmd", ': > "$SUPERLOOP_PART"', "--backend", "local"]
            ran = run(self.loopctl("run", "--file", str(outline), *flags), project)[1]
            report = statistics.median(run(self.loopctl("report", NAME, "--html"), project)[1] for _ in range(5))
            return ran / 1000, report / 1000

        few = map(statistics.median, zip(*[seconds(30) for _ in range(3)]))
        for name, many, base in zip(["a run", "report --html"], seconds(300), few):
            print(f"{name}, 300 Parts: {many:.2f} s, {many / base:.1f} x 30 Parts")

    def binary(self) -> None:
        project, size = self.project(10), 150_000_000
        agent = f"[ -e model ] || head -c {size} /dev/urandom > model; {AGENT}"
        run(self.loopctl("run", "Work", "--verify", CHECK, "--agent-cmd", agent, "--max-iterations", "3"), project, 2)
        stored = sum(path.stat().st_size for path in project.rglob("*") if path.is_file())
        print(f"a file of {size / 1e6:.0f} MB, three attempts: {stored / 1e6:.0f} MB stored")

    def long(self) -> None:
        times = self.attempts(self.project(10), 1000)
        early, late = statistics.median(times[5:15]), statistics.median(times[-10:])
        print(f"attempt 1,000: {late:.0f} ms, {late / early:.2f} x attempt 10")

    def subscribers(self) -> None:
        """The subscribers share the cores with the run. The first of them never reads."""
        made = subprocess.run(self.loopctl("token", "create", "bench"), capture_output=True, check=True, text=True)

        def drain(stream: socket.socket) -> None:
            while stream.recv(1 << 16):
                pass

        def watched(count: int) -> float:
            project = self.project(10)
            serve = self.loopctl("serve", "--listen", "127.0.0.1:0")
            with subprocess.Popen(serve, cwd=project, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
                assert server.stdout
                port = int(server.stdout.readline().strip("/\n").rpartition(":")[2])
                streams = [socket.create_connection(("127.0.0.1", port)) for _ in range(count)]

                def subscribe() -> None:
                    while not (project / ".superloop/loops" / NAME / "events.jsonl").exists():
                        time.sleep(0.01)
                    head = f"GET /v1/loops/{NAME}/stream HTTP/1.1\r\nHost: localhost\r\n"
                    for stream in streams:
                        stream.sendall(f"{head}Authorization: Bearer {made.stdout.strip()}\r\n\r\n".encode())
                    for stream in streams[1:]:
                        threading.Thread(target=drain, args=[stream]).start()

                threading.Thread(target=subscribe).start()
                each = statistics.mean(self.attempts(project, 200)[20:])
                assert not streams or b" 200 " in streams[0].recv(16), "the stream was refused"
                server.terminate()
            return each

        alone, crowded = map(statistics.median, zip(*[(watched(0), watched(100)) for _ in range(5)]))
        print(f"an attempt, 100 subscribers: {crowded:.0f} ms, {crowded / alone:.2f} x none")


def main() -> None:
    def absolute(path: str) -> Path:
        return Path(path).absolute()

    parser = argparse.ArgumentParser(description=__doc__)
    sections = ["protocol", "peers", "large", "hook", "parts", "binary", "long", "subscribers"]
    parser.add_argument("--only", choices=sections, nargs="+", default=sections)
    parser.add_argument("--loopctl", type=absolute, default=str(Path(__file__).parent / "../target/dist/loopctl"))
    parser.add_argument("--goaly", type=absolute, help="its program, to compare with")
    parser.add_argument("--agentloop", type=absolute, help="the same for agentloop-cli")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "bin").mkdir()
        for found in filter(None, map(shutil.which, TOOLS)):
            Path(scratch, "bin", Path(found).name).symlink_to(found)
        os.environ.clear()
        # With no dot folder in that path, the workspaces stay there too.
        os.environ.update(PATH=f"{scratch}/bin", HOME=f"{scratch}/home", XDG_STATE_HOME=f"{scratch}/home/state")
        bench = Bench(options.loopctl, Path(scratch))
        peers = functools.partial(bench.peers, options.goaly, options.agentloop)
        for name in options.only:
            (peers if name == "peers" else getattr(bench, name))()


if __name__ == "__main__":
    main()
