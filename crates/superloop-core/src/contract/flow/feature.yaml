when: Something new should be built
autonomy: carry-on
evidence: [check]
planner: Cut it into Parts that each leave the project working, and give each a check that fails today.
worker: Build what was asked for in the project's own manner, with tests of the new behaviour.
ask: [The goal can be read in ways that lead to different designs, It needs a new dependency or a breaking change that the goal does not name]
