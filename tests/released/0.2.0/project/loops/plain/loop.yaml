apiVersion: superloop/v2
kind: Loop
metadata:
  name: plain
  owner: maintainers
  risk: low
goal:
  objective: Read settings from TOML, and convert every existing INI file.
  acceptanceCriteria:
  - Every setting can be given in TOML.
  - Each INI sample converts without loss.
  stopConditions:
  - The Goal Gate passes.
  blockedConditions:
  - An INI feature has no TOML equivalent.
workPlan:
  mode: finite
  maxPartsPerRun: 1
  parts:
  - id: reader
    title: Read TOML
    objective: Load every setting from a TOML file.
    dependsOn: []
    goalCriteria:
    - Every setting can be given in TOML.
    acceptanceCriteria:
    - id: reader-loads
      statement: TOML samples load.
      evidence:
      - tests
      passCondition: The settings tests pass.
    verification:
      requiredEvidence:
      - tests
      commands:
      - make test-settings
    expectedArtifacts:
    - id: reader-patch
      description: The change as a patch.
  - id: converter
    title: Convert INI
    objective: Add a command that writes an INI file as TOML.
    dependsOn:
    - reader
    goalCriteria:
    - Each INI sample converts without loss.
    acceptanceCriteria:
    - id: converter-equal
      statement: Samples convert.
      evidence:
      - tests
      passCondition: All tests pass.
    expectedArtifacts:
    - id: converter-patch
      description: The change as a patch.
  completion:
    evaluator: goal-reviewer
    independent: true
    requiredEvidence:
    - tests
    - diff-review
    commands:
    - make test
    maxAttempts: 2
discovery:
  sources:
  - type: work-plan
    description: The Parts above.
  ranking:
    strategy: Dependency order.
    deterministicFirst: true
  maxItemsPerRun: 1
handoff:
  worker: worker
  isolation: worktree
  worktree:
    enabled: true
    branchPrefix: superloop/config-migration
  permissions:
  - read-repo
  - write-worktree
  - run-tests
  prompt: Do one Part, with tests, and change nothing beyond it.
verification:
  evaluator: reviewer
  independent: true
  defaultStance: assume-broken
  requiredEvidence:
  - tests
  commands:
  - make test
  verdicts:
  - pass
  - fail
  - blocked
  - needs-human
persistence:
  statePath: .superloop/loops/plain/state.json
  runLogDir: .superloop/loops/plain/runs
  inboxPath: .superloop/loops/plain/inbox.md
  decisionsPath: .superloop/loops/plain/decisions.md
schedule:
  runtime: manual
  cadence: manual
  timezone: UTC
  timeoutMinutes: 40
  concurrency:
    group: plain
    cancelInProgress: false
safety:
  budgets:
    maxItemsPerRun: 1
    maxDailyRuns: 8
    maxRuntimeMinutes: 45
    maxEstimatedUsdPerRun: 4
  retries:
    maxRetriesPerItem: 2
    onRepeatedFailure: needs-human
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
outputs:
- patch
