goal: Sort bug reports
user: A maintainer
inputs: One report
output: One line
capabilities: It only reads
redLines: [It blames the reporter]
success: [The severity is right]
protected: [It is brief]
scenarios: [The app crashes at the start, A label is misspelt]
references: [scale.md]
verify: [grep -q Severity answer.md]
