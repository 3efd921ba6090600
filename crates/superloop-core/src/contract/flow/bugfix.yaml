when: Something is broken, and should be fixed
autonomy: change
evidence: [diagnosis]
planner: Plan one small change. Give a check that fails because of the fault, if there is one.
worker: Reproduce the fault before you change anything. Fix its cause and not its symptom, and add a test that would have caught it.
ask: [The fault cannot be reproduced, The cure would change behaviour that others rely on]
