#!/bin/sh
# Posts the request on stdin to a URL, as {"text": …, "mrkdwn": false, "request": …}. Needs jq and curl.
# If the machine is connected to a server, "url" and the end of the text are the request's page.
#
#   "notify": ["/path/to/notify-webhook.sh", "https://chat.example.com/hooks/…"]
set -eu
url=${1:?give the URL to post to}

# A model wrote the input. Chat services read <…> as a link or a mention, so those are escaped.
jq -c '{
  text: ("\(.tool_name) \(.input | .command // .file_path // .url // .)"
    | .[:500] | gsub("[\\p{C}\\p{Zl}\\p{Zp}]"; "\ufffd") | gsub("&"; "&amp;") | gsub("<"; "&lt;") | gsub(">"; "&gt;")),
  mrkdwn: false,
  request: .
} | .text = "askgate: \(.request.id) \(if .request.status == "pending" then "is waiting" else .request.status end): \(.text)"
  | if ($ENV.ASKGATE_URL // "") == "" then . else .url = $ENV.ASKGATE_URL | .text += "\n\(.url)" end' |
  curl --silent --show-error --fail --max-time 10 --output /dev/null \
    --header 'Content-Type: application/json' --data-binary @- --url "$url"
