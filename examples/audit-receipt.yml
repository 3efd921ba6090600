# A GitHub Actions workflow: checks that a pull request's receipt is signed by your key, is about the files of its head, and
# that the checks pass again. Set the repository variables SUPERLOOP_GIT and SUPERLOOP_REV to SuperLoop's URL and a
# commit of it, and SUPERLOOP_KEY to the text of the coordinator's receipt.pub.pem.
name: Audit the receipt

on:
  pull_request:
    types: [opened, edited, reopened, synchronize]

permissions:
  contents: read

jobs:
  audit:
    if: startsWith(github.head_ref, 'superloop/')
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@11bd71901bbe5b1630ceea73d27597364c9af683 # v4.2.2
        with:
          ref: ${{ github.event.pull_request.head.sha }}
          persist-credentials: false
      - name: Install loopctl
        working-directory: ${{ runner.temp }}
        env:
          SUPERLOOP_GIT: ${{ vars.SUPERLOOP_GIT }}
          SUPERLOOP_REV: ${{ vars.SUPERLOOP_REV }}
        run: |
          rustup toolchain install 1.95 --profile minimal
          cargo +1.95 install --locked --git "${SUPERLOOP_GIT:?}" --rev "${SUPERLOOP_REV:?}" loopctl
      - name: Audit
        env:
          BODY: ${{ github.event.pull_request.body }}
          KEY: ${{ vars.SUPERLOOP_KEY }}
        run: |
          printf '%s\n' "${KEY:?}" > "$RUNNER_TEMP/key.pem"
          printf '%s\n' "$BODY" | sed -n '/^...json superloop-receipt/{n;p;}' > "$RUNNER_TEMP/receipt.json"
          code=0
          loopctl audit "$RUNNER_TEMP/receipt.json" --key "$RUNNER_TEMP/key.pem" --rerun --json > "$RUNNER_TEMP/audit.json" || code=$?
          cat "$RUNNER_TEMP/audit.json"
          [ "$code" = 0 ] || exit "$code"
          grep -q "\"tree\": \"$(git rev-parse 'HEAD^{tree}')\"" "$RUNNER_TEMP/audit.json" || { echo "The receipt is about other files."; exit 2; }
