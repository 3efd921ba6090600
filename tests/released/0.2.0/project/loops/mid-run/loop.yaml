apiVersion: superloop/v2
kind: Loop
metadata:
  name: mid-run
  owner: user
goal:
  objective: Do two things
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
  - id: first
    title: Count on
    objective: 'Count on  '
    dependsOn: []
    goalCriteria:
    - The integrated tree passes the Goal Gate
    acceptanceCriteria:
    - id: first-checks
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
    - id: first-patch
      description: The Part's patch
  - id: second
    title: Add a file
    objective: Add a file
    dependsOn:
    - first
    goalCriteria:
    - The integrated tree passes the Goal Gate
    acceptanceCriteria:
    - id: second-checks
      statement: The Part passes the Part Gate
      evidence:
      - check
      passCondition: Each check exits with 0 on the snapshot, and no evaluator vetoes it
    verification:
      requiredEvidence:
      - check
      commands:
      - test -e second
    expectedArtifacts:
    - id: second-patch
      description: The Part's patch
  completion:
    evaluator: goal-gate
    independent: true
    requiredEvidence:
    - check
    commands:
    - grep -qx 42 answer
    - test -e second
    maxAttempts: 3
execution:
  limits: {}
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
  - test -e second
  verdicts:
  - pass
  - fail
  - blocked
  - needs-human
persistence:
  statePath: .superloop/loops/mid-run/state.json
  runLogDir: .superloop/loops/mid-run/runs
  inboxPath: .superloop/loops/mid-run/inbox.md
  decisionsPath: .superloop/loops/mid-run/decisions.md
schedule:
  runtime: manual
  cadence: manual
  timezone: UTC
  timeoutMinutes: 60
  concurrency:
    group: mid-run
    cancelInProgress: false
runner:
  executor: agent
  workingDirectory: .
  pollSeconds: 30
safety:
  budgets:
    maxItemsPerRun: 1
    maxDailyRuns: 100000
    maxRuntimeMinutes: 120
  retries:
    maxRetriesPerItem: 2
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
