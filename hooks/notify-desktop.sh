#!/bin/sh
# Shows a desktop notification for each new request. Needs notify-send, or macOS.
#
#   "notify": ["/path/to/notify-desktop.sh"]
set -eu
[ "$ASKGATE_EVENT" = requested ] || exit 0

# A model wrote the summary and may have named the branch, so they are only ever passed as an argument.
body="${ASKGATE_PROJECT##*/}${ASKGATE_BRANCH:+ ($ASKGATE_BRANCH)}: $ASKGATE_SUMMARY"
title='askgate: a call is waiting'

if command -v notify-send >/dev/null; then
  # It reads markup and backslash escapes in a body.
  notify-send --app-name askgate -- "$title" \
    "$(printf '%s' "$body" | sed 's/\\/\\\\/g; s/&/\&amp;/g; s/</\&lt;/g; s/>/\&gt;/g')"
else
  osascript -e 'on run argv' -e 'display notification (item 2 of argv) with title (item 1 of argv)' \
    -e 'end run' "$title" "$body"
fi
