# A GitHub Actions workflow that verifies each pull request. Put SuperLoop's repository and the commit of a release
# in `uses`: the Action downloads that release's loopctl, unless an earlier step has put one on the PATH.
name: Verify

on:
  pull_request:
    # A label accepts the concerns about one commit.
    types: [opened, reopened, synchronize, labeled, unlabeled]

permissions:
  contents: read

jobs:
  verify:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@11bd71901bbe5b1630ceea73d27597364c9af683 # v4.2.2
        with:
          fetch-depth: 2
          persist-credentials: false
      # Install the project's tools and dependencies here, as for its tests.
      - uses: OWNER/superloop@COMMIT
        with:
          require-proof: false
