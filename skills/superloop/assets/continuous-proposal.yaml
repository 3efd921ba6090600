apiVersion: superloop/v2
kind: LoopProposal
metadata: {id: flaky-tests, revision: 1, parentProposalSha256: null}
createdAt: "2026-01-05T09:00:00Z"
sourceIdea: Something should look at our flaky tests every morning.
routing:
  classification: agentic-loop
  executionShape: continuous-stream
  rationale: New flaky tests keep appearing, and finding each one's cause takes judgement.
  signals: [recurring, checks exist]
readiness: {status: ready-for-review, blockers: [], warnings: []}
goal:
  objective:
    id: goal-steady
    statement: &objective Find the cause of each flaky test, and offer a patch for it.
    outcome: A red build means that something is broken.
    measurement: The share of patched tests that pass fifty times in a row.
  acceptanceCriteria:
    - id: ac-steady
      statement: &steady A patched test passes fifty times in a row, and still asserts what it did.
      evidence: [tests, diff-review]
      passCondition: The stress run passes, and the diff removes no assertion.
  nonGoals: [{id: no-retries, condition: Hiding a failure behind retries or sleeps.}]
  stopConditions: [{id: stop-none, condition: &stop No flaky test is left.}]
  blockedConditions: [{id: blocked-service, condition: &blocked The cause lies in a service that is not ours.}]
questions: []
assumptions: []
prerequisites:
  - {id: prereq-reports, kind: data, requirement: Nightly test reports are kept in reports/., status: met, blocking: true}
risks:
  - id: risk-weakened
    severity: medium
    description: A patch may steady a test by weakening it.
    mitigation: A reviewer reads each diff, and only a human merges.
    status: mitigated
    blocking: false
alternative: null
candidate:
  acceptanceTrace:
    - {acceptanceId: ac-steady, loopCriterion: *steady, evidence: [tests, diff-review]}
  actionTrace:
    - {kind: permission, value: read-repo, actionId: read-repository, gate: autoAllowed}
    - {kind: permission, value: write-worktree, actionId: write-isolated-worktree, gate: autoAllowed}
    - {kind: permission, value: run-tests, actionId: run-tests, gate: autoAllowed}
    - {kind: output, value: patch, actionId: write-patch, gate: needsReview}
  loop:
    apiVersion: superloop/v2
    kind: Loop
    metadata: {name: flaky-tests, owner: maintainers, risk: medium}
    goal:
      objective: *objective
      acceptanceCriteria: [*steady]
      stopConditions: [*stop]
      blockedConditions: [*blocked]
    discovery:
      sources: [{type: test-reports, description: Tests that both passed and failed on one commit., path: reports/}]
      ranking: {strategy: Most failures first., deterministicFirst: true}
      maxItemsPerRun: 2
    handoff:
      worker: worker
      isolation: worktree
      worktree: {enabled: true, branchPrefix: superloop/flaky-tests}
      permissions: [read-repo, write-worktree, run-tests]
      prompt: Find why one test is flaky, and mend that cause.
    verification:
      evaluator: reviewer
      independent: true
      defaultStance: assume-broken
      requiredEvidence: [tests, diff-review]
      commands: [make stress]
      verdicts: [pass, fail, blocked, needs-human]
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
      concurrency: {group: flaky-tests, cancelInProgress: false}
    # For real work: executor: command, with a `command` that starts your agent.
    runner: {executor: dry-run, workingDirectory: ., pollSeconds: 30}
    safety:
      budgets: {maxItemsPerRun: 2, maxDailyRuns: 6, maxRuntimeMinutes: 60, maxEstimatedUsdPerRun: 6}
      retries: {maxRetriesPerItem: 1, onRepeatedFailure: move-to-inbox}
      humanGates:
        autoAllowed: [read-repository, write-isolated-worktree, run-tests]
        needsReview: [write-patch]
        humanOnly: [open-pull-request, merge-pull-request]
      failurePolicy: {onBudgetExceeded: stop-run, onUnsafeAction: block}
    evolution:
      enabled: true
      target: task-strategy
      initialStrategy: Make the test fail on demand before you change anything.
      trigger: {afterRuns: 10, consecutiveFailures: 2}
      metric: {name: steady-share, direction: maximize, minimumSamples: 2, minimumImprovement: 0.1}
      evaluator: {name: benchmark-reviewer, independent: true, commands: [make stress]}
      promotion: {mode: human-review}
    outputs: [patch]
