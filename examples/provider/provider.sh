#!/bin/sh
# A provider for a program whose whole screen is what it prints. It knows one recipe: a launch, then a view.
if grep -q '"steps":\[\]'; then
    echo '{"capabilities": {"launch": [], "view-tree": []}}'
elif sh banner.sh > "$SUPERLOOP_ARTIFACTS/screen.txt"; then
    echo '{"target": "sh", "results": [{}, {"artifact": "screen.txt"}]}'
else
    echo '{"results": [{"error": "the program failed"}]}'
fi
