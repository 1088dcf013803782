#!/bin/sh
# Shows a desktop notification for the request on stdin. Needs jq, and notify-send or macOS.
#
#   "notify": ["/path/to/notify-desktop.sh"]
set -eu
[ "${ASKGATE_EVENT-}" != ended ] || exit 0

# A model wrote the input, so it is only ever passed as an argument, without its hidden characters.
body=$(jq -r '"\(.id[-6:]) \(.tool_name) \(.input | .command // .file_path // .url // .)"
  | .[:200] | gsub("[\\p{C}\\p{Zl}\\p{Zp}]"; "\ufffd")')
project=${ASKGATE_PROJECT-}
title="askgate: a call is waiting in ${project##*/}${ASKGATE_BRANCH:+ ($ASKGATE_BRANCH)}"

if command -v notify-send >/dev/null; then
  # It reads markup and backslash escapes in a body.
  notify-send --app-name askgate -- "$title" "$(jq -nr --arg body "$body" '$body | gsub("\\\\"; "\\\\") | @html')"
else
  osascript -e 'on run argv' -e 'display notification (item 2 of argv) with title (item 1 of argv)' \
    -e 'end run' "$title" "$body"
fi
