# A continuous loop that only makes dry runs. `loopctl init NAME --from FILE` renames it.
apiVersion: superloop/v2
kind: Loop
metadata:
  name: example-loop
  owner: maintainers
  description: A starting point. Replace its goal, source and checks with your own.
  risk: medium
goal:
  objective: Work through a backlog in small steps, each verified by someone other than its author.
  acceptanceCriteria: [Each finished item passes the tests and a review of its diff.]
  stopConditions: [No item is left., The day's runs are used up.]
  blockedConditions: [An item needs access or a decision that only a human has.]
discovery:
  sources:
    - {type: manual, description: The items that a maintainer lists.}
  ranking: {strategy: Oldest first., deterministicFirst: true}
  maxItemsPerRun: 3
handoff:
  worker: worker
  isolation: worktree
  worktree: {enabled: true, branchPrefix: superloop/example-loop}
  permissions: [read-repo, write-worktree, run-tests]
  prompt: Make the smallest change that settles one item.
verification:
  evaluator: reviewer
  independent: true
  defaultStance: assume-broken
  requiredEvidence: [tests, diff-review]
  commands: [make test]
  verdicts: [pass, fail, blocked, needs-human]
persistence:
  statePath: .superloop/loops/example-loop/state.json
  runLogDir: .superloop/loops/example-loop/runs
  inboxPath: .superloop/loops/example-loop/inbox.md
  decisionsPath: .superloop/loops/example-loop/decisions.md
schedule:
  runtime: manual
  cadence: manual
  timezone: UTC
  timeoutMinutes: 25
  concurrency: {group: example-loop, cancelInProgress: false}
runner: {executor: dry-run, workingDirectory: ., pollSeconds: 30}
safety:
  budgets: {maxItemsPerRun: 3, maxDailyRuns: 4, maxRuntimeMinutes: 30, maxEstimatedUsdPerRun: 5}
  retries: {maxRetriesPerItem: 1, onRepeatedFailure: move-to-inbox}
  humanGates:
    autoAllowed: [read-repository, write-isolated-worktree, run-tests, write-run-summary, update-inbox]
    needsReview: []
    humanOnly: [open-pull-request, merge-pull-request, deploy-production, delete-data, spend-money]
  failurePolicy: {onBudgetExceeded: stop-run, onUnsafeAction: block}
outputs: [run-summary, inbox-update]
