#!/usr/bin/env bash
# Turns the issue in NUMBER, TITLE and BODY into a reviewed branch, and pushes that.
# The text is a stranger's: it goes to agentos on stdin, and is never part of a command.
set -euo pipefail
branch=issue-$NUMBER

status=0
run=$(printf '%s\n\n%s\n' "$TITLE" "$BODY" |
  agentos run fix --json --untrusted --branch "$branch" --key "${GITHUB_REPOSITORY:-local}/$branch") || status=$?

case $status in
  0)
    # By its hash: the branch may be from an earlier job, and a checkout deletes local branches.
    commit=$(python3 -c 'import json, sys; print(json.load(sys.stdin).get("changes", {}).get("commit", ""))' <<<"$run")
    if [[ $commit ]]; then
      git push origin "$commit:refs/heads/$branch"
    else
      echo "The agents changed nothing."
    fi
    ;;
  3) echo "It waits for a person. Answer it as shown above, then run this job again." ;;
esac
exit "$status"
