# What the skill is for, in your own words. Nothing here is made up for you, and you confirm it before any call.
goal: GOAL
# Who it is for.
user: ""
# What it is given, and may take as evidence.
inputs: ""
# The format of its answer.
output: ""
# What it may do, and what not.
capabilities: ""
# What no answer may do: at least one.
redLines: []
# What makes an answer good: at least one.
success: []
# What it does well today, and must keep doing.
protected: []
# Requests that it really gets, each with all that is needed to answer it: at least two.
scenarios: []
# Files in the skill's folder that it may read.
references: []
# Shell commands that must exit with 0 beside each answer, which is in answer.md.
verify: []
