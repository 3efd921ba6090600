name: SuperLoop verify
description: Judges a pull request by the checks that its base names, and shows concerns and unpinned changes on the lines.

inputs:
  working-directory:
    description: The project's folder, if it is not the top of the repository.
    default: .
  require-proof:
    description: Whether to fail a change that no test shows.
    default: "false"
  sha256:
    description: The SHA-256 that the downloaded archive must have. By default, the one published beside it.
    default: ""

outputs:
  outcome:
    description: proven, holds, not-proven or needs-human.
    value: ${{ steps.verify.outputs.outcome }}
  sarif:
    description: The file that has the annotations as SARIF.
    value: ${{ steps.verify.outputs.sarif }}
  receipt:
    description: The file that has the signed receipt, if the step succeeds.
    value: ${{ steps.verify.outputs.receipt }}

runs:
  using: composite
  steps:
    - name: Install loopctl
      shell: bash
      env:
        # This context is empty inside `run`: https://github.com/actions/runner/issues/2473
        ACTION_REPOSITORY: ${{ github.action_repository }}
        SHA256: ${{ inputs.sha256 }}
      run: '"$GITHUB_ACTION_PATH/action/install.sh"'
    - name: Verify
      id: verify
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        HEAD_SHA: ${{ github.event.pull_request.head.sha }}
        LABELS: ${{ toJSON(github.event.pull_request.labels.*.name) }}
        NEW_LABEL: ${{ github.event.label.name }}
        NUMBER: ${{ github.event.pull_request.number }}
        REQUIRE_PROOF: ${{ inputs.require-proof }}
      run: '"$GITHUB_ACTION_PATH/action/verify.sh"'
