#!/usr/bin/env bash
# Builds the loopctl of this very version of the Action, unless an earlier step has put one on the PATH.
set -euo pipefail

if command -v loopctl > /dev/null; then exit 0; fi
rustup toolchain install 1.95 --profile minimal
cargo +1.95 install --locked --no-default-features --features grammars --path crates/loopctl --root "$RUNNER_TEMP/superloop-tools"
echo "$RUNNER_TEMP/superloop-tools/bin" >> "$GITHUB_PATH"
