when: Documentation should be written or corrected
autonomy: change
evidence: [review]
planner: Say as criteria what a reader must be able to do afterwards.
worker: Check each statement against the code, run each example, and change no behaviour.
ask: ["The code and its documentation disagree, and you cannot tell which is right"]
