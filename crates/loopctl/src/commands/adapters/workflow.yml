# A preflight only: it says whether a run may start, and does no work.
# Set the repository variables SUPERLOOP_GIT and SUPERLOOP_REV to SuperLoop's URL and a commit of it.
name: «name»

on:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: «group»
  cancel-in-progress: «cancel»

jobs:
  preflight:
    runs-on: ubuntu-24.04
    timeout-minutes: «timeout»
    outputs:
      ok: ${{ steps.plan.outputs.ok }}
    steps:
      - uses: actions/checkout@11bd71901bbe5b1630ceea73d27597364c9af683 # v4.2.2
        with:
          persist-credentials: false
      - name: Install loopctl
        env:
          SUPERLOOP_GIT: ${{ vars.SUPERLOOP_GIT }}
          SUPERLOOP_REV: ${{ vars.SUPERLOOP_REV }}
        run: |
          rustup toolchain install «rust» --profile minimal
          cargo +«rust» install --locked --git "${SUPERLOOP_GIT:?set this repository variable}" \
            --rev "${SUPERLOOP_REV:?set this repository variable}" loopctl@«version»
      - name: Plan
        id: plan
        run: |
          loopctl validate «dir»/loop.yaml
          code=0
          plan=$(loopctl next «dir») || code=$?
          case $code in
            0) echo ok=true >> "$GITHUB_OUTPUT" ;;
            2) echo ok=false >> "$GITHUB_OUTPUT"; echo "Skipped: no run may start now." ;;
            *) exit "$code" ;;
          esac
          printf '~~~json\n%s\n~~~\n' "$plan" >> "$GITHUB_STEP_SUMMARY"
