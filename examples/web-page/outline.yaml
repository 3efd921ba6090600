goal: Make the button greet by name
verify: ["recipe:greets"]
recipes:
  open:
    steps:
      - do: launch
        command: python3 -m http.server $PORT --bind 127.0.0.1
        url: http://127.0.0.1:$PORT/
  greets:
    steps:
      - use: open
      - {do: type, target: "#name", text: Ada}
      - {do: tap, target: button}
      - {do: view-tree, matches: ["Hello, Ada"]}
      - {do: screenshot}
      - {do: logs, lacks: ["."]}
