apiVersion: superloop/v2
kind: Loop
metadata:
  name: flaky-tests
  owner: maintainers
  risk: medium
  provenance:
    proposal:
      id: flaky-tests
      revision: 1
      sha256: f34197c353cfa17bd79e5ca016b65a4b827bbdf41013fd7861cf8bfa060beb4e
      goalContractSha256: 100c33b8dd84ea0df796646927405d9450e9b5c7499a8b6c11557f3ca64c9d8e
      candidateLoopSha256: d5ab03c943027b30bbcf4c49395d794288864f46d5afdb695527abbfbbeb5d3f
    decision:
      outcome: approve
      sha256: d83c25879ad4c301a9fe3b519694adbadc65fb2d2b94c044b9efb5b7652bd871
      actorType: human
      actor: maintainer
      decidedAt: 2026-01-05T10:00:00Z
      reason: An example of an approval.
goal:
  objective: Find the cause of each flaky test, and offer a patch for it.
  acceptanceCriteria:
  - A patched test passes fifty times in a row, and still asserts what it did.
  stopConditions:
  - No flaky test is left.
  blockedConditions:
  - The cause lies in a service that is not ours.
discovery:
  sources:
  - type: test-reports
    description: Tests that both passed and failed on one commit.
    path: reports/
  ranking:
    strategy: Most failures first.
    deterministicFirst: true
  maxItemsPerRun: 2
handoff:
  worker: worker
  isolation: worktree
  worktree:
    enabled: true
    branchPrefix: superloop/flaky-tests
  permissions:
  - read-repo
  - write-worktree
  - run-tests
  prompt: Find why one test is flaky, and mend that cause.
verification:
  evaluator: reviewer
  independent: true
  defaultStance: assume-broken
  requiredEvidence:
  - tests
  - diff-review
  commands:
  - make stress
  verdicts:
  - pass
  - fail
  - blocked
  - needs-human
persistence:
  statePath: .superloop/loops/flaky-tests/state.json
  runLogDir: .superloop/loops/flaky-tests/runs
  inboxPath: .superloop/loops/flaky-tests/inbox.md
  decisionsPath: .superloop/loops/flaky-tests/decisions.md
  strategyPath: .superloop/loops/flaky-tests/strategy.json
  experimentDir: .superloop/loops/flaky-tests/experiments
schedule:
  runtime: cron
  cadence: 30 6 * * 1-5
  timezone: Europe/Berlin
  timeoutMinutes: 50
  concurrency:
    group: flaky-tests
    cancelInProgress: false
runner:
  executor: dry-run
  workingDirectory: .
  pollSeconds: 30
safety:
  budgets:
    maxItemsPerRun: 2
    maxDailyRuns: 6
    maxRuntimeMinutes: 60
    maxEstimatedUsdPerRun: 6
  retries:
    maxRetriesPerItem: 1
    onRepeatedFailure: move-to-inbox
  humanGates:
    autoAllowed:
    - read-repository
    - write-isolated-worktree
    - run-tests
    needsReview:
    - write-patch
    humanOnly:
    - open-pull-request
    - merge-pull-request
  failurePolicy:
    onBudgetExceeded: stop-run
    onUnsafeAction: block
evolution:
  enabled: true
  target: task-strategy
  initialStrategy: Make the test fail on demand before you change anything.
  trigger:
    afterRuns: 10
    consecutiveFailures: 2
  metric:
    name: steady-share
    direction: maximize
    minimumSamples: 2
    minimumImprovement: 0.1
  evaluator:
    name: benchmark-reviewer
    independent: true
    commands:
    - make stress
  promotion:
    mode: human-review
outputs:
- patch
goalContract:
  objective:
    id: goal-steady
    statement: Find the cause of each flaky test, and offer a patch for it.
    outcome: A red build means that something is broken.
    measurement: The share of patched tests that pass fifty times in a row.
  acceptanceCriteria:
  - id: ac-steady
    statement: A patched test passes fifty times in a row, and still asserts what it did.
    evidence:
    - tests
    - diff-review
    passCondition: The stress run passes, and the diff removes no assertion.
  nonGoals:
  - id: no-retries
    condition: Hiding a failure behind retries or sleeps.
  stopConditions:
  - id: stop-none
    condition: No flaky test is left.
  blockedConditions:
  - id: blocked-service
    condition: The cause lies in a service that is not ours.
