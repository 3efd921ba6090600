apiVersion: superloop/v2
kind: Loop
metadata:
  name: planned
  owner: user
goal:
  objective: Make the answer 42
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
    title: Make the answer 42
    objective: Make the answer 42
    dependsOn: []
    goalCriteria:
    - The integrated tree passes the Goal Gate
    acceptanceCriteria:
    - id: main-checks
      statement: The Part passes the Part Gate
      evidence:
      - review
      passCondition: Each check exits with 0 on the snapshot, and no evaluator vetoes it
    verification:
      requiredEvidence:
      - review
      commands: []
    expectedArtifacts:
    - id: main-patch
      description: The Part's patch
  completion:
    evaluator: goal-gate
    independent: true
    requiredEvidence:
    - review
    commands: []
    maxAttempts: 3
execution:
  limits: {}
  flows:
    bugfix:
      when: Something is broken, and should be mended
      autonomy: change
      evidence:
      - diagnosis
      planner: Plan one small change. Give a check that fails because of the fault, if there is one.
      worker: Reproduce the fault before you change anything. Mend its cause and not its symptom, and add a test that would have caught it.
      ask:
      - The fault cannot be reproduced
      - The cure would change behaviour that others rely on
    docs:
      when: Documentation should be written or corrected
      autonomy: change
      evidence:
      - review
      planner: Say as criteria what a reader must be able to do afterwards.
      worker: Check each statement against the code, run each example, and change no behaviour.
      ask:
      - The code and its documentation disagree, and you cannot tell which is right
    feature:
      when: Something new should be built
      autonomy: carry-on
      evidence:
      - check
      planner: Cut it into Parts that each leave the project working, and give each a check that fails today.
      worker: Build what was asked for in the project's own manner, with tests of the new behaviour.
      ask:
      - The goal can be read in ways that lead to different designs
      - It needs a new dependency or a breaking change that the goal does not name
    investigate:
      when: A fault should be explained, and nothing changed
      autonomy: look
      evidence:
      - diagnosis
      planner: Plan no Parts. A check here is a command that shows the fault by failing.
      worker: Keep rival hypotheses, and prefer the probe that tells them apart to one that agrees with your favourite.
      ask:
      - The fault cannot be reproduced
      - The evidence lies where you cannot reach
    refactor:
      when: The code should get a better shape, and behave as before
      autonomy: change
      mostFiles: 100
      evidence:
      - check
      - review
      planner: Use the project's whole test suite as the check, and state the shape that is wanted as criteria.
      worker: Keep all behaviour, and leave the tests as they are. Find every caller of what you move or rename.
      ask:
      - Behaviour would have to change
      - What you must move has no test
  commission:
    outline:
      goal: Make the answer 42
    reviewed: false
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
  - review
  commands: []
  verdicts:
  - pass
  - fail
  - blocked
  - needs-human
persistence:
  statePath: .superloop/loops/planned/state.json
  runLogDir: .superloop/loops/planned/runs
  inboxPath: .superloop/loops/planned/inbox.md
  decisionsPath: .superloop/loops/planned/decisions.md
schedule:
  runtime: manual
  cadence: manual
  timezone: UTC
  timeoutMinutes: 60
  concurrency:
    group: planned
    cancelInProgress: false
runner:
  executor: agent
  workingDirectory: .
  pollSeconds: 30
safety:
  budgets:
    maxItemsPerRun: 1
    maxDailyRuns: 100000
    maxRuntimeMinutes: 60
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
