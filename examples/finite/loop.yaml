apiVersion: superloop/v2
kind: Loop
metadata:
  name: config-migration
  owner: maintainers
  risk: low
  provenance:
    proposal:
      id: config-migration
      revision: 1
      sha256: d78da92397c9fefc30d940fd778060f97d9b151e8a9bd2cc01ee91dd19151237
      goalContractSha256: 4591b1b4d76fbe5793f5ac52ac3dc2236fcf57cdcf9c1765c87ee91065e970d8
      candidateLoopSha256: 555c2faf7c7daf6fc70baeb554b8fde31510fc601d4a3356597cdfdcc68a8308
    decision:
      outcome: approve
      sha256: 22bdfb9bbe3126b0f28499a0ff3d4aefa695a368b567762d7dc0caa634dd41db
      actorType: human
      actor: maintainer
      decidedAt: 2026-01-05T10:00:00Z
      reason: An example of an approval.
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
  statePath: .superloop/loops/config-migration/state.json
  runLogDir: .superloop/loops/config-migration/runs
  inboxPath: .superloop/loops/config-migration/inbox.md
  decisionsPath: .superloop/loops/config-migration/decisions.md
schedule:
  runtime: manual
  cadence: manual
  timezone: UTC
  timeoutMinutes: 40
  concurrency:
    group: config-migration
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
goalContract:
  objective:
    id: goal-toml
    statement: Read settings from TOML, and convert every existing INI file.
    outcome: Users move to TOML with one command, and lose no setting.
    measurement: The tests pass, and each sample converts to equal settings.
  acceptanceCriteria:
  - id: ac-reads
    statement: Every setting can be given in TOML.
    evidence:
    - tests
    passCondition: The settings tests pass on the TOML samples.
  - id: ac-converts
    statement: Each INI sample converts without loss.
    evidence:
    - tests
    passCondition: Both forms of each sample load as equal settings.
  nonGoals:
  - id: no-renames
    condition: Renaming any setting.
  stopConditions:
  - id: stop-proven
    condition: The Goal Gate passes.
  blockedConditions:
  - id: blocked-syntax
    condition: An INI feature has no TOML equivalent.
