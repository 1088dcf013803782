//! Programs that run other programs, or code.

use crate::programs::row::Role::*;
use crate::programs::row::{ALWAYS, GENERIC, Row, Style};
use crate::programs::{launchers, scripts, wrappers};

pub(super) const WRAPPER: Row = Row { operands: &[Command], style: Style::Ordered, ..GENERIC };
const INTERPRETER: Row = Row {
    operands: &[Source, Guess],
    style: Style::Ordered,
    handler: Some(wrappers::interpreter),
    ..GENERIC
};

#[rustfmt::skip]
pub(super) const WRAPPERS: &[Row] = &[
    Row { names: "timeout gtimeout", operands: &[Text, Command],
          options: &[(Flag, "--preserve-status --foreground -v|--verbose"), (Text, "-s|--signal -k|--kill-after")], ..WRAPPER },
    Row { names: "env genv", operands: &[Assign], handler: Some(wrappers::env),
          options: &[(Flag, "-i|--ignore-environment -0|--null"), (Unset, "-u|--unset"), (Folder, "-C|--chdir"), (Opaque, "-S|--split-string -P -a|--argv0")], ..WRAPPER },
    Row { names: "nice", options: &[(Text, "-n|--adjustment")], ..WRAPPER },
    Row { names: "ionice", options: &[(Flag, "-t"), (Text, "-c|--class -n|--classdata")], ..WRAPPER },
    Row { names: "nohup chronic unbuffer busybox toybox", ..WRAPPER },
    Row { names: "setsid", options: &[(Flag, "-f|--fork -w|--wait -c|--ctty")], ..WRAPPER },
    Row { names: "caffeinate", options: &[(Flag, "-d -i -m -s -u"), (Text, "-t -w")], ..WRAPPER },
    Row { names: "stdbuf", options: &[(Text, "-i|--input -o|--output -e|--error")], ..WRAPPER },
    Row { names: "time gtime", options: &[(Flag, "-p -l -v|--verbose -a|--append"), (Text, "-f|--format"), (Write, "-o|--output")], ..WRAPPER },
    Row { names: "taskset chrt", operands: &[Text, Command], options: &[(Flag, "-c -f -r -o -b -i")], ..WRAPPER },
    Row { names: "flock", operands: &[Write, Command], options: &[(Flag, "-n -s -x"), (Text, "-w|--timeout"), (Script, "-c|--command")], ..WRAPPER },
    Row { names: "strace ltrace", options: &[(Flag, "-f -c -t -T"), (Text, "-e -s -p"), (Opaque, "-o -E")], ..WRAPPER },
    Row { names: "sudo doas pkexec", operands: &[Assign],
          options: &[(Flag, "-E -H -n -S -b -k"), (Text, "-u|--user -g|--group -p|--prompt"), (Folder, "-D|--chdir"), (OpaqueFlag, "-s|--shell -i|--login -e|--edit")], ..WRAPPER },
    Row { names: "su runuser script", options: &[(Script, "-c|--command")], ..GENERIC },
    Row { names: "watch", options: &[(Flag, "-d -t -c -g -e -x"), (Text, "-n|--interval")], handler: Some(wrappers::joined_script), ..WRAPPER },
    Row { names: "xargs gxargs", handler: Some(wrappers::xargs),
          options: &[(Flag, "-0|--null -r|--no-run-if-empty -t|--verbose -x|--exit -o|--open-tty"), (Attached, "-i|--replace -l|--max-lines -e|--eof"), (Read, "-a|--arg-file"),
                     (Text, "-I -J -L -E -n|--max-args -P|--max-procs -s|--max-chars -d|--delimiter"), (Unset, "--process-slot-var")], ..WRAPPER },
    Row { names: "npx bunx pnpx", handler: Some(launchers::npx),
          options: &[(Flag, "--no-install|--no --bun -q|--quiet -y|--yes"), (Script, "-c|--call"), (Opaque, "-p|--package")], ..WRAPPER },
    Row { names: "run-s run-p npm-run-all concurrently", operands: &[Text], handler: Some(scripts::several), is_open_ended: true,
          options: &[(Text, "--names --prefix-colors --max-parallel --success")], ..GENERIC },
    Row { names: "dotenv dotenvx env-cmd", silent: ALWAYS, is_open_ended: true, ..GENERIC },
    Row { names: "cross-env", operands: &[Assign], ..WRAPPER },
    Row { names: "rtk", options: &[(Flag, "-v|--verbose -u|--ultra-compact")], handler: Some(launchers::rtk), ..WRAPPER },
    Row { names: "asdf pyenv rbenv nodenv", subcommands: &[Row { names: "exec", ..WRAPPER }], is_open_ended: true, ..GENERIC },
    Row { names: "direnv", subcommands: &[Row { names: "exec", operands: &[List, Command], ..WRAPPER }], is_open_ended: true, ..GENERIC },
    Row { names: "uvx", options: &[(Flag, "-q|--quiet"), (Opaque, "--from --with")], ..WRAPPER },
];

#[rustfmt::skip]
pub(super) const INTERPRETERS: &[Row] = &[
    Row { names: wrappers::SHELLS, operands: &[Text], handler: Some(wrappers::shell),
          options: &[(Flag, "-c -s -e -u -x -v -n -l|--login --norc --noprofile --version --help"), (Text, "-o")], ..INTERPRETER },
    Row { names: "python pypy", options: &[(Flag, "-u -B -O -s -S -E -I -q -V|--version -h|--help"), (Text, "-W -X"), (Module, "-m"), (Code, "-c")], ..INTERPRETER },
    Row { names: "node nodejs", options: &[(Flag, "-v|--version -h|--help --test --check"), (Code, "-e|--eval -p|--print"), (Opaque, "-r|--require --import --loader")], ..INTERPRETER },
    Row { names: "ruby perl lua rscript osascript", options: &[(Flag, "-v|--version -h|--help -n -p -w -a"), (Attached, "-i -l"), (Code, "-e|-E")], ..INTERPRETER },
    Row { names: "php", options: &[(Flag, "-v|--version -h|--help"), (Code, "-r")], ..INTERPRETER },
    Row { names: "fish csh tcsh nu pwsh powershell", options: &[(Flag, "--version --help"), (Opaque, "-c|-C|--command")], ..INTERPRETER },
    Row { names: "tsx ts-node", options: &[(Flag, "-v|--version -h|--help"), (Code, "-e|--eval")], ..INTERPRETER },
];
