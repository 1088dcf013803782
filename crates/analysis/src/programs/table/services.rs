//! Clients of containers, clouds, databases and other machines.

use super::runners::WRAPPER;
use super::toolchains::SUITE;
use crate::programs::row::Role::*;
use crate::programs::row::{ALWAYS, GENERIC, Row, Style};
use crate::programs::{containers, databases, elsewhere, sqlite};

const TEXT: Row = Row { operands: &[Text], ..GENERIC };
const DATABASE: Row = Row { handler: Some(databases::client), ..TEXT };
#[rustfmt::skip]
const IN_FILE: Row = Row { operands: &[Guess, Sql], style: Style::Words,
    options: &[(Flag, "-header -noheader -column -json -csv -readonly -line -box -table -markdown -bail"), (Sql, "-cmd -c -s -e"), (SqlFile, "-init -f"), (Text, "-separator -nullvalue")], ..DATABASE };
#[rustfmt::skip]
const IN_CONTAINER: Row = Row { names: "exec run", style: Style::Ordered, silent: ALWAYS, handler: Some(elsewhere::after_name),
    options: &[(Flag, "-i|--interactive -t|--tty -T|--no-TTY -d|--detach --rm --privileged --init --no-deps --build --service-ports --read-only"),
               (Text, "-e|--env -u|--user -w|--workdir --name --network|--net --platform --publish --memory --cpus --label --pull --restart --gpus --index --runtime"),
               (Guess, "-v|--volume --mount"), (GuessRead, "--env-file"), (RemoteScript, "--entrypoint")], ..TEXT };
#[rustfmt::skip]
const INSPECT: Row = Row { names: "inspect", options: &[(Text, "-f|--format --type")], handler: Some(containers::inspect), ..TEXT };
const COMPOSE: Row = Row {
    options: &[
        (Guess, "-f|--file --project-directory"),
        (GuessRead, "--env-file"),
        (Text, "-p|--project-name --profile"),
    ],
    subcommands: &[
        IN_CONTAINER,
        Row { names: "config convert", handler: Some(containers::config), ..GENERIC },
    ],
    ..GENERIC
};

#[rustfmt::skip]
pub(super) const ROWS: &[Row] = &[
    Row { names: "docker podman nerdctl", options: &[(Text, "-H|--host --context --log-level"), (Opaque, "--conmon --hooks-dir --module --storage-opt --runtime")],
          subcommands: &[IN_CONTAINER, INSPECT, Row { names: "compose", ..COMPOSE }, Row { names: "container service", subcommands: &[IN_CONTAINER, INSPECT], ..SUITE }], ..SUITE },
    Row { names: "ddev lando fin herd symfony", style: Style::Ordered, is_open_ended: true, handler: Some(elsewhere::tool),
          subcommands: &[Row { names: "exec . ssh", style: Style::Ordered, options: &[(Text, "-s|--service -d|--dir"), (RemoteScript, "-c|--command")], handler: Some(elsewhere::operands), ..TEXT }], ..GENERIC },
    Row { names: "adb", options: &[(Flag, "-d -e"), (Text, "-s -t -H -P")], is_open_ended: true,
          subcommands: &[Row { names: "shell exec-out", style: Style::Ordered, handler: Some(elsewhere::operands), ..TEXT }], ..SUITE },
    Row { names: "docker-compose podman-compose", ..COMPOSE },
    Row { names: "kubectl oc helm",
          options: &[(Text, "-n|--namespace --context --kube-context --cluster --user -s|--server -o|--output -l|--selector"), (GuessRead, "--kubeconfig")],
          subcommands: &[Row { names: "exec run debug rsh", options: &[(Flag, "-i|--stdin -t|--tty"), (Text, "-c|--container --image")], handler: Some(elsewhere::after_dashes), ..TEXT }], ..SUITE },
    Row { names: "terraform tofu", style: Style::Words, options: &[(Folder, "-chdir")], ..SUITE },
    Row { names: "aws gcloud az", options: &[(Text, "--profile --region --output --query --query-string --project --subscription --endpoint-url"), (RemoteScript, "--command --scripts"),
                                             (Sql, "--sql --ddl --querytext")], handler: Some(databases::cloud), ..SUITE },
    Row { names: "heroku", options: &[(Text, "-a|--app -r|--remote")], subcommands: &[Row { names: "run run:detached", handler: Some(elsewhere::operands), ..TEXT }], ..SUITE },
    // They are given a disk only to look at it.
    Row { names: "lsblk blkid smartctl", operands: &[GuessRead], ..GENERIC },

    Row { names: "ssh autossh", operands: &[Text, Command], handler: Some(elsewhere::ssh),
          options: &[(Flag, "-4 -6 -A -a -C -f -G -g -K -k -M -N -n -q -s -T -t -V -v -X -x -Y -y"), (Text, "-B -b -c -D -E -e -F -I -i -J -L -l -m -O -o -P -p -Q -R -S -W -w")], ..WRAPPER },
    Row { names: "sshpass", options: &[(Flag, "-e -v"), (Text, "-p -P -d"), (Read, "-f")], ..WRAPPER },
    Row { names: "pssh parallel-ssh pdsh clush", handler: Some(elsewhere::operands), style: Style::Ordered,
          options: &[(Text, "-H|--host -w -g -x -l|--user -p -t -O"), (Read, "-h|--hosts"), (Write, "-o -e")], ..TEXT },
    Row { names: "ansible", options: &[(RemoteScript, "-a|--args"), (Text, "-m|--module-name -u|--user -l|--limit"), (GuessRead, "-i|--inventory")], ..GENERIC },
    Row { names: "vagrant", options: &[(RemoteScript, "-c|--command")], ..SUITE },
    Row { names: "fly flyctl", options: &[(Text, "-a|--app"), (RemoteScript, "-C|--command")], ..SUITE },
    Row { names: "tmux", handler: Some(elsewhere::tmux), ..TEXT },
    Row { names: "parallel", handler: Some(elsewhere::parallel),
          options: &[(Flag, "-k|--keep-order -0|--null -X -m -u --bar --eta --progress --tag --line-buffer --dry-run"), (Text, "-j|--jobs -P -n -N -S|--sshlogin --halt --timeout --colsep"), (Write, "--joblog --results"), (Read, "-a|--arg-file")], ..WRAPPER },

    Row { names: "psql pgcli usql ysqlsh vsql", options: &[(Sql, "-c|--command"), (SqlFile, "-f|--file"), (Write, "-o|--output -L|--log-file"), (Text, "-d|--dbname -h|--host -p|--port -U|--username -v|--set -F -P")], ..DATABASE },
    Row { names: "mysql mariadb mycli mysqlsh", options: &[(Sql, "-e|--execute --init-command"), (Attached, "-p|--password"), (Text, "-D|--database -h|--host -P|--port -u|--user -S|--socket")], ..DATABASE },
    Row { names: "sqlite3", operands: &[Text, Sql], handler: Some(sqlite::sqlite), ..IN_FILE },
    Row { names: "duckdb litecli", ..IN_FILE },
    Row { names: "sqlcmd osql mssql-cli", options: &[(Sql, "-Q -q"), (SqlFile, "-i"), (Text, "-S -d -U -P")], ..DATABASE },
    Row { names: "clickhouse-client clickhouse cockroach cqlsh snowsql snow trino presto beeline hive spark-sql impala-shell", options: &[(Sql, "-q|--query -e|--execute"), (SqlFile, "-f|--file|--filename --queries-file")], ..DATABASE },
    Row { names: "sqlplus isql", ..DATABASE },
    Row { names: "cypher-shell", operands: &[Sql], options: &[(SqlFile, "-f|--file"), (Text, "-a|--address|--uri -u|--username -p|--password -d|--database -P|--param --format")], ..DATABASE },
    Row { names: "influx", style: Style::Words, options: &[(Sql, "-execute")], ..SUITE },
    Row { names: "redis-cli valkey-cli keydb-cli", style: Style::Ordered, handler: Some(databases::redis),
          options: &[(Flag, "-c -x --raw --no-raw --json --csv --tls --scan --pipe --no-auth-warning"), (Write, "--rdb --functions-rdb"), (Read, "--eval"),
                     (Text, "-h -p -s -a|--pass -u -n -r -i -t -d --user --pattern --count --sni --cert --key --cacert")], ..TEXT },
    Row { names: "mongosh mongo", handler: Some(databases::mongo),
          options: &[(Flag, "--quiet --norc --nodb --tls --shell"), (Text, "--eval -f|--file --host --port -u|--username -p|--password --authenticationDatabase")], ..TEXT },
    Row { names: "bq", subcommands: &[Row { names: "query", operands: &[Sql], ..DATABASE }], ..SUITE },
    Row { names: "wrangler", subcommands: &[Row { names: "d1", options: &[(Sql, "--command"), (SqlFile, "--file")], ..TEXT }], ..SUITE },
    Row { names: "turso", subcommands: &[Row { names: "db", subcommands: &[Row { names: "shell", operands: &[Text, Sql], ..DATABASE }], ..TEXT }], ..SUITE },
];
