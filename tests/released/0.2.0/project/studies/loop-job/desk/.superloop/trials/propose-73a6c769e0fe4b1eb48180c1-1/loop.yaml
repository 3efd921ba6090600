apiVersion: superloop/v2
kind: Loop
metadata:
  name: propose-73a6c769e0fe4b1eb48180c1-1
  owner: user
goal:
  objective: |-
    Write the whole instructions for a worker who does one task after another towards the same objective, in at most 16000 bytes. Rewrite the present ones as well as you can. They will be tested on cases that you have not seen, so mend causes, and copy in no example's answer. Write only that to the file `instructions.md`, and change nothing else.

    # The present instructions

    | Make the test fail on demand before you change anything.

    # The objective

    Find the cause of each flaky test, and offer a patch for it.

    # What its work must meet

    - A patched test passes fifty times in a row, and still asserts what it did.

    # A failure on record

    | item-2: <one line>
    | Failure: <one line>

    # A failure on record

    | item-1: <one line>
    | Failure: <one line>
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
  - id: propose
    title: Write the whole instructions for a worker who does one task after anoth…
    objective: |-
      Write the whole instructions for a worker who does one task after another towards the same objective, in at most 16000 bytes. Rewrite the present ones as well as you can. They will be tested on cases that you have not seen, so mend causes, and copy in no example's answer. Write only that to the file `instructions.md`, and change nothing else.

      # The present instructions

      | Make the test fail on demand before you change anything.

      # The objective

      Find the cause of each flaky test, and offer a patch for it.

      # What its work must meet

      - A patched test passes fifty times in a row, and still asserts what it did.

      # A failure on record

      | item-2: <one line>
      | Failure: <one line>

      # A failure on record

      | item-1: <one line>
      | Failure: <one line>
    dependsOn: []
    goalCriteria:
    - The integrated tree passes the Goal Gate
    acceptanceCriteria:
    - id: propose-checks
      statement: The Part passes the Part Gate
      evidence:
      - check
      passCondition: Each check exits with 0 on the snapshot, and no evaluator vetoes it
    verification:
      requiredEvidence:
      - check
      commands:
      - test -s instructions.md
    expectedArtifacts:
    - id: propose-patch
      description: The Part's patch
    - id: propose-file-1
      description: The file instructions.md
  completion:
    evaluator: goal-gate
    independent: true
    requiredEvidence:
    - check
    commands:
    - test -s instructions.md
    maxAttempts: 1
execution:
  limits: {}
  parts:
    propose:
      skills: []
      files:
        propose-file-1: instructions.md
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
  - test -s instructions.md
  verdicts:
  - pass
  - fail
  - blocked
  - needs-human
persistence:
  statePath: .superloop/loops/propose-73a6c769e0fe4b1eb48180c1-1/state.json
  runLogDir: .superloop/loops/propose-73a6c769e0fe4b1eb48180c1-1/runs
  inboxPath: .superloop/loops/propose-73a6c769e0fe4b1eb48180c1-1/inbox.md
  decisionsPath: .superloop/loops/propose-73a6c769e0fe4b1eb48180c1-1/decisions.md
schedule:
  runtime: manual
  cadence: manual
  timezone: UTC
  timeoutMinutes: 60
  concurrency:
    group: propose-73a6c769e0fe4b1eb48180c1-1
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
