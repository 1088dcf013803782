//! git and GitHub's client.

use crate::programs::row::Role::*;
use crate::programs::row::{GENERIC, Row, Style};
use crate::programs::{copy, git, push, rewrites, worktrees, wrappers};

const TEXT: Row = Row { operands: &[Text], ..GENERIC };
/// A pathspec is within the repository, so it needs no allow of its own.
const READS: Row = Row { operands: &[GuessRead], ..GENERIC };

#[rustfmt::skip]
pub(super) const ROWS: &[Row] = &[
    Row { names: "git", operands: &[Text, Guess], shares_options: false, subcommands: SUBCOMMANDS, synonyms: "add|stage",
          options: &[(Flag, "-P|--no-pager -p|--paginate --no-optional-locks --literal-pathspecs --no-replace-objects"), (Folder, "-C"), (Text, "--namespace"),
                     (GitSetting, "-c"), (Opaque, "--git-dir --work-tree --config-env"), (OpaqueFlag, "--exec-path --bare")], ..GENERIC },
    Row { names: "gh glab", operands: &[Text, Text, GuessRead], handler: Some(git::gh),
          options: &[(Text, "-R|--repo -t|--title -b|--body -q|--jq -S|--search -L|--limit --json --template --job --notes"), (GuessRead, "-F|--body-file|--field --input --notes-file"),
                     (Flag, "--paginate --slurp --include --silent"), (Text, "-X|--method -f|--raw-field -l|--label --hostname -H|--header --cache")], ..GENERIC },
];

#[rustfmt::skip]
const SUBCOMMANDS: &[Row] = &[
    Row { names: "diff show log whatchanged shortlog cat-file diff-tree diff-index diff-files range-diff reflog rev-list", operands: &[Revision], handler: Some(git::revisions),
          options: &[(Flag, "--no-index --color --format --pretty"), (Text, "-S -G -L --grep --author --committer --since --until --after --before --date"),
                     (Write, "--output"), (Read, "-O")], ..GENERIC },
    Row { names: "blame annotate", handler: Some(git::revisions),
          options: &[(Text, "-L --date --since"), (Write, "--output"), (Read, "-S --contents --ignore-revs-file")], ..TEXT },
    Row { names: "grep", operands: &[Pattern, Text], handler: Some(git::grep),
          options: &[(Flag, "--no-index --untracked"), (Pattern, "-e"), (PatternFile, "-f"), (Text, "-A -B -C -m --max-depth"), (OpaqueFlag, "-O|--open-files-in-pager")], ..GENERIC },
    Row { names: "status check-ignore ls-tree describe name-rev show-ref for-each-ref count-objects cherry", ..TEXT },
    Row { names: "symbolic-ref", options: &[(Flag, "-q|--quiet --short")], ..TEXT },
    Row { names: "merge-base", handler: Some(git::merge_base), ..TEXT },
    Row { names: "rev-parse", options: &[(Flag, "--show-toplevel --short --abbrev-ref")], handler: Some(git::rev_parse), ..TEXT },
    Row { names: "ls-files", options: &[(Flag, "-z -c|--cached -m|--modified"), (Read, "-X|--exclude-from"), (Text, "-x|--exclude")], handler: Some(git::ls_files), ..TEXT },
    Row { names: "add stage", options: &[(Flag, "-f|--force -A|--all -u|--update -n|--dry-run"), (Opaque, "--pathspec-from-file")], handler: Some(rewrites::add), ..READS },
    Row { names: "commit",
          options: &[(Flag, "-n|--no-verify -a|--all --amend"), (Attached, "-S -u"), (Read, "-F|--file -t|--template --pathspec-from-file"),
                     (Text, "-m|--message -C|--reuse-message -c|--reedit-message --author --date --fixup --squash --trailer --cleanup")], ..READS },
    Row { names: "tag notes merge", options: &[(Flag, "-d|--delete -f|--force -l|--list"), (Text, "-m|--message"), (Read, "-F|--file")], ..TEXT },
    Row { names: "branch", handler: Some(git::branch),
          options: &[(Flag, "-d|--delete -f|--force -m|--move -c|--copy -C -l|--list -a|--all -r|--remotes -v|--verbose --show-current"), (Text, "-u|--set-upstream-to")], ..TEXT },
    Row { names: "push", handler: Some(push::push),
          options: &[(Flag, "-f|--force -d|--delete -n|--dry-run -u|--set-upstream --force-with-lease --force-if-includes --mirror \
                             --all|--branches --tags --follow-tags --prune --atomic --no-verify --porcelain --progress -q|--quiet -v|--verbose"), (Text, "-o|--push-option --repo"),
                     (Opaque, "--receive-pack|--exec")], ..TEXT },
    Row { names: "fetch pull ls-remote", handler: Some(git::fetch),
          options: &[(Flag, "-f|--force -q|--quiet -v|--verbose -p|--prune -t|--tags --no-tags --all --multiple --unshallow --rebase --no-rebase --ff-only --no-edit \
                             --autostash --heads --dry-run"), (Text, "--depth --deepen -j|--jobs -X|--strategy-option -s|--strategy"), (Opaque, "--upload-pack|--exec")], ..TEXT },
    Row { names: "clone", operands: &[Text, Write], options: &[(Flag, "-q|--quiet -v|--verbose -n|--no-checkout --single-branch --no-single-branch --no-tags --progress"),
          (Text, "-b|--branch --depth -o|--origin --shallow-since"), (Opaque, "-u|--upload-pack -c|--config --template --separate-git-dir")], ..GENERIC },
    Row { names: "reset", options: &[(Flag, "--hard --soft --mixed --merge --keep"), (Read, "--pathspec-from-file")], ..TEXT },
    Row { names: "checkout", operands: &[Revision], options: &[(Flag, "-f|--force -p|--patch -t|--track -q|--quiet --detach --ours --theirs"), (Text, "-b -B --orphan"), (Opaque, "--pathspec-from-file")], handler: Some(rewrites::pathspecs), ..TEXT },
    Row { names: "switch", options: &[(Flag, "-f|--force|--discard-changes"), (Text, "-c|--create -C|--force-create")], ..TEXT },
    Row { names: "restore", options: &[(Flag, "-S|--staged -W|--worktree"), (Text, "-s|--source"), (Opaque, "--pathspec-from-file")], handler: Some(rewrites::pathspecs), ..TEXT },
    Row { names: "mv", options: &[(Flag, "-f|--force")], handler: Some(copy::mv), ..TEXT },
    Row { names: "rm", options: &[(Flag, "-f|--force --cached"), (Opaque, "--pathspec-from-file")], handler: Some(rewrites::pathspecs), ..TEXT },
    Row { names: "clean", options: &[(Flag, "-f|--force -n|--dry-run -d -x -X"), (Text, "-e|--exclude")], handler: Some(rewrites::clean), ..TEXT },
    Row { names: "stash", options: &[(Flag, "-a|--all"), (Text, "-m|--message"), (Read, "--pathspec-from-file"), (Write, "--output")], ..READS },
    Row { names: "rebase", options: &[(Flag, "-i|--interactive"), (Script, "-x|--exec")], ..TEXT },
    Row { names: "difftool mergetool", options: &[(Script, "-x|--extcmd")], ..READS },
    Row { names: "filter-branch", options: &[(Script, "--setup --env-filter --tree-filter --index-filter --parent-filter --msg-filter --commit-filter --tag-name-filter")], ..TEXT },
    Row { names: "archive format-patch", options: &[(Write, "-o|--output --output-directory"), (Opaque, "--exec")], ..READS },
    Row { names: "apply am", operands: &[Read], options: &[(OpaqueFlag, "--unsafe-paths")], ..GENERIC },
    Row { names: "config", style: Style::Ordered, handler: Some(git::config),
          options: &[(Flag, "-l|--list --get --get-all --get-regexp --global --local --system"), (Guess, "-f|--file"),
                     (Text, "-t|--type --blob --comment --default --url --value")], ..TEXT },
    Row { names: "worktree", subcommands: &[Row { names: "add", operands: &[Write, Text], options: &[(Flag, "-q|--quiet -d|--detach"), (Text, "-b -B")], handler: Some(worktrees::add), ..GENERIC },
                                            Row { names: "remove", options: &[(Flag, "-f|--force")], handler: Some(worktrees::remove), ..TEXT }], ..GENERIC },
    Row { names: "bisect", subcommands: &[Row { names: "run", operands: &[Command], ..GENERIC }], ..TEXT },
    Row { names: "submodule", options: &[(Flag, "-q|--quiet --recursive")],
          subcommands: &[Row { names: "foreach", operands: &[Command], handler: Some(wrappers::joined_script), ..GENERIC }], ..TEXT },
];
