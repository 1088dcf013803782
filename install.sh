#!/bin/sh
# Installs askgate and registers it with your coding agent. In a checkout, it builds askgate first.
#
#   ./install.sh [FLAGS]    FLAGS go to `askgate install`, such as --agent codex, --no-sandbox or --ask wait
#
# The two binaries go to $ASKGATE_BIN_DIR, by default ~/.local/bin.
# The man page and the completions go under $XDG_DATA_HOME, by default ~/.local/share.
set -eu
unset CDPATH

say() { printf '%s\n' "$@"; }
fail() {
    printf 'install.sh: ' >&2
    say "$@" >&2
    exit 1
}

here=$(cd "$(dirname "$0")" && pwd)
if [ -f "$here/scripts/build-release" ]; then
    command -v cargo >/dev/null || fail "a checkout of askgate is built with cargo, which is not on PATH." \
        "Get it from https://rustup.rs, open a new shell, and run ./install.sh again. A release archive needs no cargo."
    built=$("$here/scripts/build-release")
elif [ -f "$here/askgate" ] && [ -f "$here/askgate-hook" ]; then
    built=$here
else
    fail "askgate and askgate-hook are not both in $here." "Unpack the whole archive, and run the install.sh that is in it."
fi

# These flags change nothing, so they must not install the binaries either.
for flag; do
    case $flag in -h | --help | --dry-run) exec "$built/askgate" install "$@" ;; esac
done

folder=${ASKGATE_BIN_DIR:-$HOME/.local/bin}
# In the same file system as the binaries, so that moving one is a rename.
staging=$(mkdir -p "$folder" && mktemp -d "$folder/.askgate.XXXXXX") ||
    fail "cannot write to $folder." "Set ASKGATE_BIN_DIR to a folder of your own."
trap 'rm -rf "$staging"' EXIT
trap 'exit 1' HUP INT PIPE TERM
folder=$(cd "$folder" && pwd)

# Both must run before either replaces a working installation.
for binary in askgate-hook askgate; do
    cp "$built/$binary" "$staging"
    chmod +x "$staging/$binary"
    # The status alone is not enough: a shell runs an empty file as a script that succeeds.
    answer=$("$staging/$binary" --version 2>&1 </dev/null) && [ "${answer%% *}" = "$binary" ] && continue
    advice="Use the archive for this platform, and check its checksum."
    if [ "$(uname)" = Darwin ]; then
        advice="$advice If macOS blocked it as a download, run: xattr -dr com.apple.quarantine \"$here\""
    else
        advice="$advice With a glibc older than 2.31, or with musl, run ./install.sh in a checkout instead."
    fi
    fail "$built/$binary does not run on this machine ($(uname -sm)), so nothing was installed." ${answer:+"$answer"} "$advice"
done
# Renamed into place, so that a session that is running never finds half a binary.
for binary in askgate-hook askgate; do
    mv -f "$staging/$binary" "$folder/$binary"
done
say "Installed $answer and its hook in $folder."

case ${XDG_DATA_HOME:-} in
/*) data=$XDG_DATA_HOME ;;
*) data=$HOME/.local/share ;;
esac
# write FILE COMMAND…: saves what that command of askgate's prints.
write() {
    file=$data/$1
    shift
    mkdir -p "${file%/*}" && "$folder/askgate" "$@" >"$file"
}
# The gate works without these, so a failure does not stop it from being registered.
if write man/man1/askgate.1 man &&
    write bash-completion/completions/askgate completions bash &&
    write zsh/site-functions/_askgate completions zsh &&
    write fish/vendor_completions.d/askgate.fish completions fish; then
    say "Installed the man page and completions for bash, zsh and fish in $data."
else
    say "install.sh: could not write $file. Going on without the rest of the man page and completions." >&2
fi

"$folder/askgate" install "$@"

case ":$PATH:" in
*":$folder:"*) ;;
*) say "" "Put it on your PATH:" "  export PATH=\"$folder:\$PATH\"" ;;
esac
# Unlike bash and fish, zsh searches no folder in the home by default.
case ${SHELL:-} in
*/zsh) say "" "For completions, put this before compinit in ~/.zshrc:" "  fpath+=(\"$data/zsh/site-functions\")" ;;
esac
cat <<'END'

Restart any session of your agent that is already open. Next:
  askgate explain 'git push --force'   see how a command is judged
  askgate inbox                        answer requests from all sessions
  askgate doctor                       check the installation
END
