goal: Have the banner welcome a friend
verify: ["recipe:welcomes"]
providers:
  terminal: {command: sh provider.sh}
recipes:
  welcomes:
    steps:
      - {do: launch}
      - {do: view-tree, matches: [friend], lacks: [stranger]}
