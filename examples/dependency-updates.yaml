# In a Cargo project with a committed Cargo.lock:
#   loopctl run --file dependency-updates.yaml --name deps --max-usd 2
#   loopd start --allow-command
goal: Update a dependency
decisions:
  - The item is NAME@VERSION. Lock that version with `cargo update NAME --precise VERSION`, and fix what breaks.
nonGoals:
  - Updating any dependency that this one does not need updated
verify:
  # This fails until the lock file has the new version, so it shows that the work was done.
  - cargo pkgid --locked "$SUPERLOOP_ITEM"
  - cargo test --locked
recur:
  discover: |
    cargo update --dry-run --color never 2> updates.txt || { cat updates.txt >&2; exit 1; }
    sed -n 's/^ *Updating \([^ ]*\) v[^ ]* -> v\([^ ]*\).*/\1@\2/p' updates.txt
  cadence: 30 6 * * 1-5
  timezone: Europe/Berlin
  maxItems: 3
  maxDailyUsd: 5
