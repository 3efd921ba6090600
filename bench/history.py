"""Makes a plain loop with a long history, by having `loopctl` record it."""

import hashlib
import json
import subprocess
from collections.abc import Callable
from datetime import datetime, timedelta, timezone
from pathlib import Path
from typing import Any

NAME = "bench"
CHECK = "make test"
CRITERION = "Every module is done."
Json = dict[str, Any]


def part(number: int) -> Json:
    criterion = {"id": f"passes-{number}", "statement": f"The tests of module {number} pass.", "evidence": ["tests"]}
    return {
        "id": f"module-{number}",
        "title": f"Module {number}",
        "objective": f"Rewrite module {number} against the new interface.",
        "dependsOn": [f"module-{number // 3}"] if number else [],
        "goalCriteria": [CRITERION],
        "acceptanceCriteria": [{**criterion, "passCondition": f"`{CHECK}` exits with 0."}],
        "expectedArtifacts": [{"id": f"build-{number}", "description": "What was built."}],
    }


class History:
    """A finite loop in which each Part but the last has passed, with the last one's log in `run.json`."""

    def __init__(self, loopctl: Callable[..., list[str]], project: Path, parts: int, runs: int, artifact: int) -> None:
        self.project, self.directory, self.artifact = project, project / ".superloop/loops" / NAME, artifact
        project.mkdir()

        def call(*arguments: str) -> None:
            subprocess.run(loopctl(*arguments), cwd=project, check=True, stdout=subprocess.DEVNULL)

        (project / "template.json").write_text(json.dumps(contract(parts)))
        call("init", NAME, "--from", "template.json")
        failures, now = runs - (parts - 1), datetime.now(timezone.utc)
        for run in range(runs + 1):
            # The protocol allows 24 runs a day.
            self.stage(run, max(run - failures, 0), run >= failures, now - timedelta(hours=2 * (runs - run)))
            if run < runs:
                call("record", NAME, "--run", "run.json")

    def keep(self, path: str, content: bytes, copies: int = 1) -> str:
        digest = hashlib.sha256()
        (self.directory / path).parent.mkdir(exist_ok=True)
        with (self.directory / path).open("wb") as file:
            for _ in range(copies):
                file.write(content)
                digest.update(content)
        return digest.hexdigest()

    def stage(self, run: int, number: int, passes: bool, at: datetime) -> None:
        stamp, context, verdict = at.strftime("%Y-%m-%dT%H:%M:%SZ"), f"review-{run}", "pass" if passes else "fail"
        definition = json.dumps(part(number), sort_keys=True, separators=(",", ":")).encode()
        result: Json = {"itemId": f"module-{number}", "verdict": verdict}
        result["partDefinitionSha256"] = hashlib.sha256(definition).hexdigest()
        if passes:
            built = self.keep(f"builds/{run}.bin", f"{run:1024}".encode(), self.artifact // 1024)
            result["artifacts"] = [{"id": f"build-{number}", "reference": f"builds/{run}.bin", "sha256": built}]
        head = {"apiVersion": "superloop/v2", "loop": NAME}
        evaluation = head | result | {
            "evaluator": {"identity": "reviewer", "contextId": context, "evaluatedAt": stamp},
            "evidence": [{"type": "tests", "summary": "They ran.", "command": CHECK, "exitCode": 0 if passes else 1}],
            "criteria": [{"id": f"passes-{number}", "verdict": verdict, "summary": "They ran."}],
            "reasons": [] if passes else ["A test fails."],
        }
        sha256 = self.keep(f"reviews/{run}.json", json.dumps(evaluation, indent=2).encode())
        result["evaluator"] = {"artifact": f"reviews/{run}.json", "sha256": sha256, "contextId": context}
        log = head | {
            "runId": f"run-{run}",
            "startedAt": stamp,
            "finishedAt": stamp,
            "status": "passed" if passes else "failed",
            "discovered": [],
            "results": [result | {"summary": "The tests ran."}],
            "budget": {"runtimeMinutes": 1, "itemsAttempted": 1, "estimatedUsd": 0.25},
        }
        (self.project / "run.json").write_text(json.dumps(log))


def contract(parts: int) -> Json:
    gate = {"independent": True, "requiredEvidence": ["tests"], "commands": [CHECK]}
    home = f".superloop/loops/{NAME}"
    return {
        "apiVersion": "superloop/v2",
        "kind": "Loop",
        "metadata": {"name": NAME, "owner": "bench"},
        "goal": {
            "objective": "Rewrite every module.",
            "acceptanceCriteria": [CRITERION],
            "stopConditions": ["All are done."],
            "blockedConditions": ["A tool is missing."],
        },
        "workPlan": {
            "mode": "finite",
            "maxPartsPerRun": 1,
            "parts": [part(number) for number in range(parts)],
            "completion": gate | {"evaluator": "auditor", "maxAttempts": 1},
        },
        "discovery": {
            "sources": [{"type": "work-plan", "description": "The Parts."}],
            "ranking": {"strategy": "In order.", "deterministicFirst": True},
            "maxItemsPerRun": 1,
        },
        "handoff": {"worker": "author", "isolation": "none", "permissions": ["read-repo"], "prompt": "Do one Part."},
        "verification": gate
        | {"evaluator": "reviewer", "defaultStance": "assume-broken", "verdicts": ["pass", "fail", "blocked", "needs-human"]},
        "persistence": {
            "statePath": f"{home}/state.json",
            "runLogDir": f"{home}/runs",
            "inboxPath": f"{home}/inbox.md",
            "decisionsPath": f"{home}/decisions.md",
        },
        "schedule": {
            "runtime": "manual",
            "cadence": "manual",
            "timezone": "UTC",
            "timeoutMinutes": 5,
            "concurrency": {"group": NAME, "cancelInProgress": False},
        },
        "safety": {
            "budgets": {"maxItemsPerRun": 1, "maxDailyRuns": 24, "maxRuntimeMinutes": 5},
            "retries": {"maxRetriesPerItem": 3, "onRepeatedFailure": "needs-human"},
            "humanGates": {"autoAllowed": ["read-repository"], "needsReview": [], "humanOnly": ["deploy-production"]},
            "failurePolicy": {"onBudgetExceeded": "stop-run", "onUnsafeAction": "block"},
        },
        "outputs": ["artifact"],
    }
