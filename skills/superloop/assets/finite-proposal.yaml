apiVersion: superloop/v2
kind: LoopProposal
metadata: {id: config-migration, revision: 1, parentProposalSha256: null}
createdAt: "2026-01-05T09:00:00Z"
sourceIdea: Move our settings from INI to TOML without breaking anybody.
routing:
  classification: agentic-loop
  executionShape: finite-plan
  rationale: Two steps depend on each other, and each needs judgement and can be checked.
  signals: [several parts, checks exist]
readiness: {status: ready-for-review, blockers: [], warnings: []}
goal:
  objective:
    id: goal-toml
    statement: &objective Read settings from TOML, and convert every existing INI file.
    outcome: Users move to TOML with one command, and lose no setting.
    measurement: The tests pass, and each sample converts to equal settings.
  acceptanceCriteria:
    - id: ac-reads
      statement: &reads Every setting can be given in TOML.
      evidence: [tests]
      passCondition: The settings tests pass on the TOML samples.
    - id: ac-converts
      statement: &converts Each INI sample converts without loss.
      evidence: [tests]
      passCondition: Both forms of each sample load as equal settings.
  nonGoals: [{id: no-renames, condition: Renaming any setting.}]
  stopConditions: [{id: stop-proven, condition: &stop The Goal Gate passes.}]
  blockedConditions: [{id: blocked-syntax, condition: &blocked An INI feature has no TOML equivalent.}]
questions: []
assumptions:
  - {id: assumption-samples, statement: The samples cover the INI features in use., status: unconfirmed, blocking: false}
prerequisites:
  - {id: prereq-tests, kind: tool, requirement: The tests run with make., status: met, blocking: true}
risks:
  - id: risk-comments
    severity: low
    description: Conversion may drop comments.
    mitigation: The converter keeps the INI file.
    status: mitigated
    blocking: false
alternative: null
candidate:
  acceptanceTrace:
    - {acceptanceId: ac-reads, loopCriterion: *reads, evidence: [tests]}
    - {acceptanceId: ac-converts, loopCriterion: *converts, evidence: [tests]}
  actionTrace:
    - {kind: permission, value: read-repo, actionId: read-repository, gate: autoAllowed}
    - {kind: permission, value: write-worktree, actionId: write-isolated-worktree, gate: autoAllowed}
    - {kind: permission, value: run-tests, actionId: run-tests, gate: autoAllowed}
    - {kind: output, value: patch, actionId: write-patch, gate: needsReview}
  loop:
    apiVersion: superloop/v2
    kind: Loop
    metadata: {name: config-migration, owner: maintainers, risk: low}
    goal:
      objective: *objective
      acceptanceCriteria: [*reads, *converts]
      stopConditions: [*stop]
      blockedConditions: [*blocked]
    workPlan:
      mode: finite
      maxPartsPerRun: 1
      parts:
        - id: reader
          title: Read TOML
          objective: Load every setting from a TOML file.
          dependsOn: []
          goalCriteria: [*reads]
          acceptanceCriteria:
            - {id: reader-loads, statement: TOML samples load., evidence: [tests], passCondition: The settings tests pass.}
          verification: {requiredEvidence: [tests], commands: [make test-settings]}
          expectedArtifacts: [{id: reader-patch, description: The change as a patch.}]
        - id: converter
          title: Convert INI
          objective: Add a command that writes an INI file as TOML.
          dependsOn: [reader]
          goalCriteria: [*converts]
          acceptanceCriteria:
            - {id: converter-equal, statement: Samples convert., evidence: [tests], passCondition: All tests pass.}
          expectedArtifacts: [{id: converter-patch, description: The change as a patch.}]
      completion:
        evaluator: goal-reviewer
        independent: true
        requiredEvidence: [tests, diff-review]
        commands: [make test]
        maxAttempts: 2
    discovery:
      sources: [{type: work-plan, description: The Parts above.}]
      ranking: {strategy: Dependency order., deterministicFirst: true}
      maxItemsPerRun: 1
    handoff:
      worker: worker
      isolation: worktree
      worktree: {enabled: true, branchPrefix: superloop/config-migration}
      permissions: [read-repo, write-worktree, run-tests]
      prompt: Do one Part, with tests, and change nothing beyond it.
    verification:
      evaluator: reviewer
      independent: true
      defaultStance: assume-broken
      requiredEvidence: [tests]
      commands: [make test]
      verdicts: [pass, fail, blocked, needs-human]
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
      concurrency: {group: config-migration, cancelInProgress: false}
    safety:
      budgets: {maxItemsPerRun: 1, maxDailyRuns: 8, maxRuntimeMinutes: 45, maxEstimatedUsdPerRun: 4}
      retries: {maxRetriesPerItem: 2, onRepeatedFailure: needs-human}
      humanGates:
        autoAllowed: [read-repository, write-isolated-worktree, run-tests]
        needsReview: [write-patch]
        humanOnly: [open-pull-request, merge-pull-request]
      failurePolicy: {onBudgetExceeded: stop-run, onUnsafeAction: block}
    outputs: [patch]
