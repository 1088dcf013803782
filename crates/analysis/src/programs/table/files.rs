//! Utilities that work on text, files and URLs.

use crate::programs::row::Role::*;
use crate::programs::row::{ALWAYS, GENERIC, Row, Style};
use crate::programs::{
    awk, copy, discards, environment, find, net, patch, prints, processes, quirks, scripts, search, sed,
};

const TEXT: Row = Row { operands: &[Text], ..GENERIC };
const READER: Row = Row { operands: &[Read], ..GENERIC };
const LISTER: Row = Row { operands: &[List], defaults_to_cwd: true, ..GENERIC };
const WRITER: Row = Row { operands: &[Write], ..GENERIC };

#[rustfmt::skip]
pub(super) const ROWS: &[Row] = &[
    // Their operands are no files, or the shell's walk has dealt with them.
    Row { names: "echo", style: Style::Ordered, handler: Some(prints::echo), ..TEXT },
    Row { names: "printf test [ cd pushd popd export set read", style: Style::Ordered, ..TEXT },
    Row { names: "true false sleep yes tr expr which type whereis whoami id groups uname pgrep \
                  uptime free tput clear getconf locale sw_vers arch", ..TEXT },
    Row { names: "kill", handler: Some(processes::kill), ..TEXT },
    Row { names: "pkill killall", options: &[(Flag, "-0"), (Text, "-u|--euid|--user -U|--uid")], handler: Some(processes::kill_by_name), ..TEXT },
    Row { names: "uuidgen", handler: Some(prints::uuid), ..TEXT },
    Row { names: "printenv", handler: Some(environment::printenv), ..TEXT },
    Row { names: "ps", handler: Some(environment::ps),
          options: &[(Flag, "-E"), (Text, "-o|--format -O -p|--pid --ppid -q -u|--user -U|--User -g|--group -G|--Group -C -s -t --sort")], ..TEXT },
    Row { names: "pwd", handler: Some(prints::pwd), ..TEXT },
    Row { names: "basename dirname", handler: Some(prints::path_part), ..TEXT },
    Row { names: "seq", options: &[(Text, "-f|--format -s|--separator")], handler: Some(prints::seq), ..TEXT },
    Row { names: "nproc", handler: Some(prints::numbers), ..TEXT },
    Row { names: "date gdate", handler: Some(prints::date),
          options: &[(Flag, "-u|--utc"), (Text, "-d|--date -v"), (Attached, "-I"), (Read, "-f|--file"), (GuessRead, "-r|--reference"), (Opaque, "-s|--set")], ..TEXT },
    Row { names: "source .", operands: &[Read, Guess], style: Style::Ordered, silent: ALWAYS, handler: Some(scripts::sourced), ..GENERIC },

    Row { names: "ls gls", options: &[(Text, "--ignore --hide --sort --time-style --width")], ..LISTER },
    Row { names: "tree", options: &[(Text, "-I -L -P -H -T --filelimit --charset --sort --timefmt"), (Write, "-o"),
                                      (Read, "--hintro --houtro --infofile --gitfile"), (OpaqueFlag, "-R --fromfile --fromtabfile")], ..LISTER },
    Row { names: "du", options: &[(Text, "-d|--max-depth -B|--block-size -t|--threshold --exclude"), (Read, "-X|--exclude-from"), (Opaque, "--files0-from")], ..LISTER },
    Row { names: "df realpath readlink", ..LISTER },
    Row { names: "stat", options: &[(Text, "-c|--format --printf")], ..LISTER },
    Row { names: "find gfind", style: Style::Words, defaults_to_cwd: true, handler: Some(find::find), ..TEXT },
    Row { names: "fd fdfind", operands: &[Pattern, List],
          options: &[(Text, "-e|--extension -t|--type -d|--max-depth -E|--exclude -S|--size --changed-within"), (List, "--search-path"),
                     (Folder, "--base-directory"), (OpaqueFlag, "-x|--exec -X|--exec-batch")], ..LISTER },

    Row { names: "apply_patch applypatch", handler: Some(patch::apply), ..TEXT },
    Row { names: "cat", handler: Some(prints::cat), ..READER },
    Row { names: "tac nl rev od hexdump base32 cksum md5 md5sum sha1sum sha256sum sha512sum shasum b2sum cmp comm \
                  expand unexpand fmt fold zcat more", ..READER },
    Row { names: "json.tool", operands: &[Read, Write], options: &[(Text, "--indent")], ..GENERIC },
    Row { names: "nm objdump readelf", operands: &[GuessRead], handler: Some(quirks::option_files), ..GENERIC },
    Row { names: "man tokei zipinfo", operands: &[GuessRead], ..GENERIC },
    Row { names: "strings", handler: Some(quirks::option_files), ..READER },
    Row { names: "base64", options: &[(Write, "-o|--output"), (Read, "--input"), (Text, "-w|--wrap -b|--break")], ..READER },
    Row { names: "less bat batcat", options: &[(Write, "-o|-O|--log-file"), (Text, "-l|--language -r|--line-range --style"), (Opaque, "--pager")], ..READER },
    Row { names: "head tail", options: &[(Text, "-n|--lines -c|--bytes -s|--sleep-interval --pid")], handler: Some(prints::some_lines), ..READER },
    Row { names: "wc", options: &[(Opaque, "--files0-from")], handler: Some(prints::numbers), ..READER },
    Row { names: "cut", options: &[(Text, "-d|--delimiter -f|--fields -c|--characters -b|--bytes --output-delimiter")], ..READER },
    Row { names: "paste", options: &[(Text, "-d|--delimiters")], ..READER },
    Row { names: "join", options: &[(Text, "-t -1 -2 -a -e -j -o -v")], ..READER },
    Row { names: "column", options: &[(Text, "-s|--separator -c|--output-width -o|--output-separator -N|--table-columns")], ..READER },
    Row { names: "file", options: &[(Read, "-m|--magic-file"), (Opaque, "-f|--files-from"), (OpaqueFlag, "-C|--compile")], ..READER },
    Row { names: "sort gsort", handler: Some(prints::some_lines),
          options: &[(Flag, "-n|--numeric-sort -r|--reverse -u|--unique -V|--version-sort"), (Text, "-k|--key -t|--field-separator -S|--buffer-size"),
                     (Write, "-o|--output -T|--temporary-directory"), (Read, "--random-source"), (Opaque, "--compress-program --files0-from")], ..READER },
    Row { names: "uniq", operands: &[Read, Write], options: &[(Text, "-f|--skip-fields -s|--skip-chars -w|--check-chars")], handler: Some(prints::some_lines), ..GENERIC },
    Row { names: "xxd", operands: &[Read, Write], options: &[(Text, "-c -g -l -s -o -n")], style: Style::Words, ..GENERIC },
    // Given two folders it compares their files even without -r.
    Row { names: "diff", recursive: ALWAYS,
          options: &[(Text, "-U -C -I|--ignore-matching-lines -x|--exclude -L|--label -W|--width"), (Read, "-X|--exclude-from --from-file --to-file")], ..READER },
    Row { names: "jq gojq", operands: &[Pattern, Read], handler: Some(quirks::jq),
          options: &[(TwoTexts, "--arg --argjson"), (TextAndFile, "--slurpfile --rawfile"), (Text, "--indent"), (Flag, "--raw-output --args --jsonargs"),
                     (PatternFile, "-f|--from-file --run-tests"), (Read, "-L")], ..GENERIC },
    Row { names: "grep egrep fgrep rgrep ggrep", operands: &[Pattern, Text], silent: "-q|--quiet|--silent|-l|--files-without-match", handler: Some(search::grep),
          options: &[(Flag, "-r|--recursive -R|--dereference-recursive -S -l|--files-with-matches -L|--files-without-match -c|--count -H --color \
                             -v|--invert-match -i|--ignore-case -E|--extended-regexp -F|--fixed-strings -w|--word-regexp -x|--line-regexp --binary"),
                     (Pattern, "-e|--regexp"), (PatternFile, "-f|--file"), (Read, "--exclude-from"),
                     (Text, "-A|--after-context -B|--before-context -C|--context -m|--max-count -d|--directories -D|--devices --include --exclude \
                             --include-dir --exclude-dir --label --binary-files --group-separator -X")], ..GENERIC },
    Row { names: "rg", operands: &[Pattern, Text], handler: Some(search::rg),
          options: &[(Flag, "-u|--unrestricted -.|--hidden -L|--follow -l|--files-with-matches --files --ignore -c|--count -V|--version -h|--help \
                             -v|--invert-match -i|--ignore-case -F|--fixed-strings -w|--word-regexp -x|--line-regexp"),
                     (Pattern, "-e|--regexp"), (PatternFile, "-f|--file"), (Read, "--ignore-file"), (Opaque, "--pre --hostname-bin"),
                     (Text, "-A|--after-context -B|--before-context -C|--context -g|--glob --iglob -t|--type -T|--type-not --type-add --type-clear \
                             -m|--max-count -M|--max-columns -d|--max-depth|--maxdepth --max-filesize -r|--replace -j|--threads --sort --sortr --color --colors \
                             -E|--encoding --engine --pre-glob --path-separator --context-separator --field-context-separator \
                             --field-match-separator --dfa-size-limit --regex-size-limit --hyperlink-format --generate")], ..GENERIC },
    Row { names: "ag ack", operands: &[Pattern, Text], options: &[(Opaque, "--pager --output")], handler: Some(search::other), ..GENERIC },
    Row { names: "sed gsed", silent: "-i", handler: Some(sed::sed),
          options: &[(Pattern, "-e|--expression"), (Attached, "-i|-I|--in-place"), (Opaque, "-f|--file -l|--line-length")], ..TEXT },
    Row { names: "awk gawk mawk nawk", operands: &[Pattern, Text], style: Style::Ordered, handler: Some(awk::awk),
          options: &[(Text, "-F|--field-separator -v|--assign"), (Pattern, "-e|--source"), (Opaque, "-f|--file -E|--exec -i|--include -l|--load -W"),
                     (OpaqueFlag, "-d|--dump-variables -D|--debug -o|--pretty-print -p|--profile")], ..GENERIC },

    Row { names: "tee", options: &[(Flag, "-a|--append")], ..WRITER },
    Row { names: "touch", operands: &[Touch], options: &[(Text, "-d|--date -t"), (List, "-r|--reference")], ..WRITER },
    Row { names: "truncate", options: &[(Text, "-s|--size"), (List, "-r|--reference")], ..WRITER },
    Row { names: "mkdir", operands: &[Touch], options: &[(Flag, "-p|--parents"), (Text, "-m|--mode")], handler: Some(prints::mkdir), ..WRITER },
    Row { names: "mktemp", options: &[(Text, "-p --suffix")], handler: Some(prints::mktemp), ..TEXT },
    Row { names: "shred", options: &[(Text, "-n|--iterations -s|--size")], ..WRITER },
    Row { names: "rm grm rmdir unlink", operands: &[Remove], recursive: "-r", options: &[(Flag, "-r|-R|--recursive -f|--force")], ..GENERIC },
    Row { names: "rimraf del-cli", handler: Some(discards::rimraf), ..TEXT },
    Row { names: "chmod chown chgrp", options: &[(Flag, "-R|--recursive"), (List, "--reference")], handler: Some(copy::chmod), ..TEXT },
    Row { names: "cp gcp", silent: ALWAYS, handler: Some(copy::cp),
          options: &[(Flag, "-r|-R|--recursive -a|--archive -L|--dereference -l|--link -s|--symbolic-link -T|--no-target-directory --parents -f|--force"),
                     (Text, "-t|--target-directory"), (Opaque, "-S|--suffix")], ..TEXT },
    Row { names: "install", silent: ALWAYS, handler: Some(copy::cp),
          options: &[(Flag, "-T|--no-target-directory --strip"), (Text, "-t|--target-directory -m|--mode -o|--owner -g|--group"),
                     (Opaque, "--strip-program -S|--suffix"), (OpaqueFlag, "-d|--directory")], ..TEXT },
    Row { names: "mv gmv", silent: ALWAYS, handler: Some(copy::mv), options: &[(Flag, "-T|--no-target-directory -f|--force"), (Text, "-t|--target-directory"), (Opaque, "-S|--suffix")], ..TEXT },
    Row { names: "ln gln link", silent: ALWAYS, handler: Some(copy::ln),
          options: &[(Flag, "-s|--symbolic -r|--relative -n|--no-dereference -T|--no-target-directory -f|--force"), (Text, "-t|--target-directory"), (Opaque, "-S|--suffix")], ..TEXT },
    Row { names: "dd", handler: Some(copy::dd), ..TEXT },
    Row { names: "gzip gunzip bzip2 xz zstd", operands: &[Edit], recursive: "-r", options: &[(Flag, "-r|--recursive"), (Write, "-o")], ..GENERIC },
    Row { names: "tar gtar bsdtar", operands: &[GuessRead], recursive: ALWAYS, handler: Some(copy::tar),
          options: &[(Flag, "-x|--extract|--get -t|--list -v|--verbose -z|--gzip -j|--bzip2 -J|--xz --checkpoint"), (Guess, "-f|--file"), (Folder, "-C|--directory"), (Text, "--exclude --strip-components"),
                     (Opaque, "-T|--files-from -I|--use-compress-program -F|--info-script --new-volume-script --to-command --checkpoint-action --rsh-command --rmt-command")], ..GENERIC },
    Row { names: "zip", operands: &[Write, Read], recursive: "-r|-R", options: &[(Flag, "-r|--recurse-paths"), (Text, "-x|--exclude"), (OpaqueFlag, "-T|--unzip-command -@ -m|--move")], ..GENERIC },
    Row { names: "rsync scp", silent: ALWAYS, recursive: ALWAYS, options: &[(Flag, "-a -h -n|--dry-run -r -v -z"), (Text, "--exclude"), (Opaque, "-e|--rsh --rsync-path --files-from")], ..GENERIC },

    Row { names: "curl", operands: &[Url], handler: Some(net::curl),
          options: &[(Flag, "-O|--remote-name --remote-name-all -J|--remote-header-name -k|--insecure -L|--location -I|--head --ssl --http2 --compressed"),
                     (Url, "--url -x|--proxy --proxy1.0 --preproxy --socks4 --socks4a --socks5 --socks5-hostname --doh-url"),
                     (Data, "-d|--data --data-ascii --data-binary --data-urlencode --json -F|--form -H|--header --proxy-header -w|--write-out --url-query"),
                     (Read, "-T|--upload-file -E|--cert --key --cacert --netrc-file --etag-compare"), (OpaqueFlag, "-n|--netrc --netrc-optional"),
                     (Write, "-o|--output -D|--dump-header -c|--cookie-jar --trace --trace-ascii --stderr --libcurl --etag-save --hsts --alt-svc"),
                     (Text, "-X|--request -A|--user-agent -e|--referer -u|--user -b|--cookie -m|--max-time --connect-timeout --retry --retry-delay --retry-max-time \
                             --max-redirs --max-filesize --limit-rate -r|--range -C|--continue-at --data-raw --form-string --proto --oauth2-bearer --noproxy"),
                     (Opaque, "-K|--config --resolve --connect-to --unix-socket --abstract-unix-socket --dns-servers --variable --engine --proto-default --output-dir")], ..GENERIC },
    Row { names: "wget", operands: &[Url], handler: Some(net::wget),
          options: &[(Flag, "-r|--recursive -m|--mirror -p|--page-requisites -x|--force-directories --spider --content-disposition --trust-server-names"),
                     (Write, "-O|--output-document -o|--output-file -a|--append-output --save-cookies --warc-file"), (Read, "--post-file --body-file --load-cookies"),
                     (Text, "-P|--directory-prefix -T|--timeout -t|--tries -U|--user-agent -l|--level -w|--wait -n --header --post-data --body-data --method --user --password"),
                     (Opaque, "-i|--input-file -e|--execute --config --use-askpass"), (OpaqueFlag, "-H|--span-hosts")], ..GENERIC },
];
