#!/usr/bin/env bash
# Verifies the merge commit that actions/checkout leaves for a pull request, against its first parent. That is the base
# branch as it is now, so no author can choose an older policy by branching from an older commit.
set -euo pipefail

if [ -z "${HEAD_SHA:-}" ] || [ "$(git rev-parse --quiet --verify 'HEAD^2')" != "$HEAD_SHA" ]; then
    echo "::error::Run this on a pull_request event, after actions/checkout with fetch-depth: 2 and no ref."
    exit 1
fi

out=$(mktemp -d "$RUNNER_TEMP/superloop.XXXXXX")
flags=(--markdown --report "$out/report.json" --receipt "$out/receipt.json" --sarif "$out/verify.sarif" --annotations "$out/annotations")
if [ "${REQUIRE_PROOF:-false}" = true ]; then flags+=(--require-proof); fi

# Only someone with triage rights can add a label, and this one names the commit, so a later push needs a new one.
label=accept-$HEAD_SHA
if grep -Eq "(^|[[:space:],[])\"$label\"" <<< "${LABELS:-}"; then
    flags+=(--accept-risk "$(git rev-parse 'HEAD^{tree}')")
    export SUPERLOOP_ACTOR="the label $label"
    if [ "${NEW_LABEL:-}" = "$label" ]; then SUPERLOOP_ACTOR="$GITHUB_ACTOR, by label"; fi
fi

# The runner must not take what a check prints for a command, and no check may write to the runner's own files.
token=$(od -An -N16 -tx1 /dev/urandom | tr -d ' \n')
echo "::stop-commands::$token"
code=0
env -u GITHUB_ENV -u GITHUB_OUTPUT -u GITHUB_PATH -u GITHUB_STATE -u GITHUB_STEP_SUMMARY \
    loopctl verify HEAD --base 'HEAD^1' "${flags[@]}" 2>&1 > "$out/summary.md" | tee "$out/log" || code=$?
echo "::$token::"

if [ ! -s "$out/report.json" ]; then
    { printf '## No verdict\n\n'; tail -n 20 "$out/log" | sed 's/^/    /'; } >> "$GITHUB_STEP_SUMMARY"
    exit "$code"
fi
cat "$out/annotations"
outcome=$(sed -n 's/^  "outcome": "\(.*\)",$/\1/p' "$out/report.json")
{
    grep -v '^To accept the concerns, verify again' "$out/summary.md"
    if [ "$outcome" = holds ] && [ "$code" != 0 ]; then
        printf '\nThis job requires proof. Add a test that fails without the change.\n'
    elif [ "$outcome" = needs-human ]; then
        printf 'A maintainer accepts the concerns about this commit with a label:\n\n'
        printf '    gh label create %s --force && gh pr edit %s --add-label %s\n' "$label" "$NUMBER" "$label"
    fi
} >> "$GITHUB_STEP_SUMMARY"
{
    echo "outcome=$outcome"
    echo "sarif=$out/verify.sarif"
    if [ "$code" = 0 ]; then echo "receipt=$out/receipt.json"; fi
} >> "$GITHUB_OUTPUT"
exit "$code"
