apiVersion: superloop/v2
kind: Loop
metadata:
  name: job
  owner: maintainers
  risk: low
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
  statePath: .superloop/loops/job/state.json
  runLogDir: .superloop/loops/job/runs
  inboxPath: .superloop/loops/job/inbox.md
  decisionsPath: .superloop/loops/job/decisions.md
  strategyPath: .superloop/loops/job/strategy.json
  experimentDir: .superloop/loops/job/experiments
schedule:
  runtime: cron
  cadence: every 1d
  timezone: Europe/Berlin
  timeoutMinutes: 50
  concurrency:
    group: job
    cancelInProgress: false
runner:
  executor: dry-run
  workingDirectory: .
  pollSeconds: 30
safety:
  budgets:
    maxItemsPerRun: 2
    maxDailyRuns: 20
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
    - grep -qx 42 answer
  promotion:
    mode: human-review
outputs:
- patch
