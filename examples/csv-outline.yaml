# In a project of your own: loopctl run --file csv-outline.yaml
goal: Parse quoted CSV fields
verify: [cargo test]
nonGoals: [Other delimiters than the comma]
decisions: [Quoting follows RFC 4180]
parts:
  - id: lexer
    objective: Tokenise quotes and escaped quotes
    verify: [cargo test lexer]
  - id: docs
    objective: Describe quoting in the manual, with an example that has an embedded newline
    after: [lexer]
    verify: [cargo test --doc]
    artifacts: [docs/quoting.md]
