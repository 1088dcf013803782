#!/bin/sh
# Builds askgate, installs it, and registers it with Claude Code.
#
#   ./install.sh [FLAGS]    FLAGS go to `askgate install`, such as --sandbox or --ask wait
#
# The two binaries go to $ASKGATE_BIN_DIR, by default ~/.local/bin.
set -eu

if ! command -v cargo >/dev/null; then
    echo "install.sh: askgate is built with cargo, which is not on PATH." >&2
    echo "Get it from https://rustup.rs, open a new shell, and run ./install.sh again." >&2
    exit 1
fi

checkout=$(cd "$(dirname "$0")" && pwd)
built=$("$checkout/scripts/build-release")

folder=${ASKGATE_BIN_DIR:-$HOME/.local/bin}
mkdir -p "$folder"
# Renamed into place, so that a session that is running never finds half a binary.
for binary in askgate-hook askgate; do
    cp "$built/$binary" "$folder/$binary.new"
    mv -f "$folder/$binary.new" "$folder/$binary"
done
echo "Installed askgate and askgate-hook in $folder."

"$folder/askgate" install "$@"

case ":$PATH:" in
*":$folder:"*) ;;
*) printf '\nPut it on your PATH:\n  export PATH="%s:%s"\n' "$folder" "\$PATH" ;;
esac
cat <<'END'

Next:
  askgate explain 'git push --force'   see how a command is judged
  claude                               start a session; those already open must be restarted
  askgate inbox                        answer requests from all sessions
  askgate doctor                       check the installation
END
