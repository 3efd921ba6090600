apiVersion: superloop/v2
kind: Loop
metadata:
  name: case-d457d21f5b9e7773873f71e3-1
  owner: user
goal:
  objective: 'Count on  '
  acceptanceCriteria:
  - The integrated tree passes the Goal Gate
  stopConditions:
  - The Goal Gate passes
  - Attempts, money or time run out
  blockedConditions:
  - A worker cannot go on without a human
workPlan:
  mode: finite
  maxPartsPerRun: 1
  parts:
  - id: main
    title: Count on
    objective: 'Count on  '
    dependsOn: []
    goalCriteria:
    - The integrated tree passes the Goal Gate
    acceptanceCriteria:
    - id: main-checks
      statement: The Part passes the Part Gate
      evidence:
      - check
      passCondition: Each check exits with 0 on the snapshot, and no evaluator vetoes it
    verification:
      requiredEvidence:
      - check
      commands:
      - grep -qx 42 answer
    expectedArtifacts:
    - id: main-patch
      description: The Part's patch
  completion:
    evaluator: goal-gate
    independent: true
    requiredEvidence:
    - check
    commands:
    - grep -qx 42 answer
    maxAttempts: 1
execution:
  limits: {}
  criteria:
  - A patched test passes fifty times in a row, and still asserts what it did.
discovery:
  sources:
  - type: work-plan
    description: The Parts of the Work Plan
  ranking:
    strategy: Dependency order
    deterministicFirst: true
  maxItemsPerRun: 1
handoff:
  worker: worker
  isolation: task-directory
  permissions:
  - read-repo
  - write-worktree
  - run-tests
  prompt: Do the work of one Part in the workspace.
verification:
  evaluator: part-gate
  independent: true
  defaultStance: assume-broken
  requiredEvidence:
  - check
  commands:
  - grep -qx 42 answer
  verdicts:
  - pass
  - fail
  - blocked
  - needs-human
persistence:
  statePath: .superloop/loops/case-d457d21f5b9e7773873f71e3-1/state.json
  runLogDir: .superloop/loops/case-d457d21f5b9e7773873f71e3-1/runs
  inboxPath: .superloop/loops/case-d457d21f5b9e7773873f71e3-1/inbox.md
  decisionsPath: .superloop/loops/case-d457d21f5b9e7773873f71e3-1/decisions.md
schedule:
  runtime: manual
  cadence: manual
  timezone: UTC
  timeoutMinutes: 60
  concurrency:
    group: case-d457d21f5b9e7773873f71e3-1
    cancelInProgress: false
runner:
  executor: agent
  workingDirectory: .
  pollSeconds: 30
safety:
  budgets:
    maxItemsPerRun: 1
    maxDailyRuns: 100000
    maxRuntimeMinutes: 90
  retries:
    maxRetriesPerItem: 0
    onRepeatedFailure: move-to-inbox
  humanGates:
    autoAllowed:
    - read-repository
    - write-isolated-worktree
    - run-tests
    - write-patch
    needsReview: []
    humanOnly:
    - open-pull-request
    - merge-pull-request
    - deploy-production
  failurePolicy:
    onBudgetExceeded: stop-run
    onUnsafeAction: block
outputs:
- patch
