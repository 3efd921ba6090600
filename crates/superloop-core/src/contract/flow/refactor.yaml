when: The code should get a better shape, and behave as before
autonomy: change
mostFiles: 100
evidence: [check, review]
planner: Use the project's whole test suite as the check, and state the shape that is wanted as criteria.
worker: Keep all behaviour, and leave the tests as they are. Find every caller of what you move or rename.
ask: [Behaviour would have to change, What you must move has no test]
