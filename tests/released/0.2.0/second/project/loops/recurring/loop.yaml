apiVersion: superloop/v2
kind: Loop
metadata:
  name: recurring
  owner: user
goal:
  objective: 'Make it   '
  acceptanceCriteria:
  - The integrated tree passes the Goal Gate
  stopConditions:
  - The Goal Gate passes
  - Attempts, money or time run out
  blockedConditions:
  - A worker cannot go on without a human
execution:
  limits: {}
  safeguards:
    impact:
      critical:
      - answer
  template:
    outline:
      goal: Make it
      verify:
      - test -e $SUPERLOOP_ITEM
      impact:
        critical:
        - answer
      recur:
        discover: cat list
    reviewed: false
discovery:
  sources:
  - type: command
    description: What a command prints
  ranking:
    strategy: The order found
    deterministicFirst: true
  maxItemsPerRun: 5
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
  - test -e $SUPERLOOP_ITEM
  verdicts:
  - pass
  - fail
  - blocked
  - needs-human
persistence:
  statePath: .superloop/loops/recurring/state.json
  runLogDir: .superloop/loops/recurring/runs
  inboxPath: .superloop/loops/recurring/inbox.md
  decisionsPath: .superloop/loops/recurring/decisions.md
schedule:
  runtime: manual
  cadence: manual
  timezone: UTC
  timeoutMinutes: 60
  concurrency:
    group: recurring
    cancelInProgress: false
runner:
  executor: agent
  workingDirectory: .
  pollSeconds: 30
safety:
  budgets:
    maxItemsPerRun: 5
    maxDailyRuns: 10
    maxRuntimeMinutes: 90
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
