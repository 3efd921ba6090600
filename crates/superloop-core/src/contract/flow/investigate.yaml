when: A fault should be explained, and nothing changed
autonomy: look
evidence: [diagnosis]
planner: Plan no Parts. A check here is a command that shows the fault by failing.
worker: Keep rival hypotheses, and prefer the probe that tells them apart to one that agrees with your favourite.
ask: [The fault cannot be reproduced, The evidence lies where you cannot reach]
