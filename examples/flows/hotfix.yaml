when: Production is broken, and the cure must be tiny
extends: bugfix
autonomy: change
mostFiles: 2
evidence: [check]
worker: Leave all tidying for later.
ask: [The cure needs a migration]
