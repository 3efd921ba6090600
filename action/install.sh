#!/usr/bin/env bash
# Installs the released loopctl of the Action's own version, unless an earlier step has put one on the PATH.
set -euo pipefail

if command -v loopctl > /dev/null; then exit 0; fi

fail() {
    echo "::error::$1"
    exit 1
}
instead="Put loopctl on the PATH in an earlier step."

[ -n "${ACTION_REPOSITORY:-}" ] || fail "A local copy of the Action has no release to download. $instead"
case $(uname -sm) in
    "Linux x86_64") target=x86_64-unknown-linux-gnu ;;
    "Linux aarch64") target=aarch64-unknown-linux-gnu ;;
    "Darwin x86_64") target=x86_64-apple-darwin ;;
    "Darwin arm64") target=aarch64-apple-darwin ;;
    *) fail "There is no loopctl binary for $(uname -sm). $instead" ;;
esac
version=$(sed -n 's/^version = "\(.*\)"$/\1/p' "$(dirname "$0")/../Cargo.toml")
archive=superloop-$version-$target.tar.gz
release=$GITHUB_SERVER_URL/$ACTION_REPOSITORY/releases/download/v$version

cd "$(mktemp -d "$RUNNER_TEMP/superloop-tools.XXXXXX")"
download() {
    curl --fail --silent --show-error --location --retry 3 --max-time 300 --output "$1" "$release/$1" ||
        fail "Failed to download $release/$1. $instead"
}
download "$archive"
expected=${SHA256:-}
if [ -z "$expected" ]; then
    download "$archive.sha256"
    expected=$(< "$archive.sha256")
fi
if command -v sha256sum > /dev/null; then actual=$(sha256sum "$archive"); else actual=$(shasum -a 256 "$archive"); fi
[ "${actual%% *}" = "${expected%% *}" ] || fail "The SHA-256 of $archive is ${actual%% *}, not ${expected%% *}."

tar -xzf "$archive" --strip-components 1 --no-same-owner
echo "$PWD" >> "$GITHUB_PATH"
