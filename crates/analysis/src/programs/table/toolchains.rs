//! Build tools, package managers and linters.

use super::runners::WRAPPER;
use crate::programs::row::Role::*;
use crate::programs::row::{GENERIC, Row, Style};
use crate::programs::{launchers, quirks, rewrites, targets};

/// Its first operand is a subcommand, and so no path.
pub(super) const SUITE: Row = Row { operands: &[Text, Guess], ..GENERIC };
/// It may rewrite the files that it is given, so they need an allow.
const FORMATTER: Row = Row { operands: &[Edit], handler: Some(rewrites::formatter), ..GENERIC };
/// Little is known of it but that it works on the places that it is given, so those outside the project need an allow.
const TOOL: Row = Row { is_open_ended: true, ..GENERIC };
const TASKS: Row = Row { operands: &[Text], handler: Some(targets::with_variables), ..TOOL };
const NODE_SUBCOMMANDS: &[Row] = &[
    Row { names: "run run-script", handler: Some(quirks::package), ..SUITE },
    Row { names: "exec x dlx", options: &[(Script, "-c|--call"), (Opaque, "-p|--package")], ..WRAPPER },
];

#[rustfmt::skip]
pub(super) const ROWS: &[Row] = &[
    Row { names: "cargo", synonyms: "build|b check|c doc|d run|r test|t remove|rm", handler: Some(quirks::settings),
          options: &[(Flag, "+ -q|--quiet -v|--verbose --locked --offline --frozen -n|--dry-run"), (Folder, "-C"), (Guess, "--manifest-path"),
                     (Text, "-p|--package -F|--features -j|--jobs --color --target --profile --bin --test --example"), (Write, "--target-dir --out-dir --artifact-dir"), (Opaque, "--config -Z")], ..SUITE },
    Row { names: "rustfmt gofmt goimports gofumpt black isort clang-format shfmt", options: &[(Text, "--edition --line-length")], style: Style::Words, ..FORMATTER },
    Row { names: "go", style: Style::Words,
          options: &[(Folder, "-C"), (Write, "-o -coverprofile -cpuprofile -memprofile -trace -outputdir"), (Text, "-run -bench -count -tags -timeout"),
                     (Opaque, "-exec -toolexec -vettool -overlay -ldflags -gccgoflags")], ..SUITE },
    Row { names: "make gmake", operands: &[Text], handler: Some(targets::with_variables),
          options: &[(Flag, "-s|--silent -k|--keep-going -n|--dry-run -B|--always-make --no-print-directory"), (Attached, "-j|--jobs"), (Folder, "-C|--directory"),
                     (Opaque, "-f|--file|--makefile -E|--eval")], ..GENERIC },
    Row { names: "cmake", style: Style::Words, options: &[(Write, "-B --build"), (Read, "-S"), (Text, "-t|--target"), (OpaqueFlag, "-E -P --install")], handler: Some(quirks::cmake), ..GENERIC },
    Row { names: "cc c++ gcc g++ clang clang++ rustc", style: Style::Words, options: &[(Write, "-o --out-dir"), (Opaque, "-wrapper -B")], handler: Some(quirks::option_files), ..GENERIC },
    Row { names: "ninja", options: &[(Flag, "-v|--verbose -n"), (Text, "-j -k -l"), (Folder, "-C")], ..TASKS },
    Row { names: "just task rake", options: &[(Flag, "-q|--quiet -v|--verbose -s|--silent --trace"), (Folder, "-d|--dir|--working-directory -C|--directory")], ..TASKS },
    Row { names: "sbt", handler: Some(targets::each), ..TASKS },
    Row { names: "xcodebuild", style: Style::Words,
          options: &[(Flag, "-quiet"), (Text, "-scheme -target -configuration -destination -sdk -arch -testPlan -enableCodeCoverage"),
                     (Guess, "-project -workspace -derivedDataPath -resultBundlePath")], ..TASKS },
    Row { names: "turbo", subcommands: &[Row { names: "run", handler: Some(targets::each), ..TASKS }], handler: Some(targets::each),
          options: &[(Flag, "--force --continue --affected"), (Text, "-F|--filter --concurrency --output-logs"), (Folder, "--cwd")], ..TASKS },
    Row { names: "mise", options: &[(Flag, "-q|--quiet"), (Folder, "-C|--cd")],
          subcommands: &[Row { names: "exec x", options: &[(Script, "-c|--command")], handler: Some(launchers::mise), ..WRAPPER },
                         Row { names: "run r", handler: Some(targets::each), ..TASKS }], ..TOOL },
    Row { names: "dotnet", style: Style::Words, options: &[(Text, "--filter"), (Write, "-o|--output --results-directory --artifacts-path")], handler: Some(quirks::dotnet), ..TOOL },
    Row { names: "actionlint ava bandit basedpyright bazel brakeman clang-tidy codespell compileall composer cppcheck ctest dart deno flutter \
                  golangci-lint govulncheck hadolint hk knip ktlint lefthook markdownlint markdownlint-cli2 meson mix next nx oxlint pest php-cs-fixer \
                  phpcbf phpcs phpstan phpunit pint pre-commit prek prisma psalm pycodestyle pydocstyle pyflakes pyrefly rails rebar3 rspec rumdl \
                  rubocop scalafmt standardrb staticcheck stylelint svelte-check swift swift-format swiftformat swiftlint taplo tflint tox ty typos \
                  unittest venv vue-tsc vulture yamllint zig", ..TOOL },
    Row { names: "vite astro", options: &[(Emptied, "--outDir")], ..TOOL },
    Row { names: "tsup tsdown", options: &[(Emptied, "-d|--out-dir|--outDir")], ..TOOL },
    Row { names: "ng", options: &[(Emptied, "--output-path")], ..TOOL },
    Row { names: "playwright", options: &[(Emptied, "--output")], ..TOOL },
    Row { names: "mkdocs", options: &[(Emptied, "-d|--site-dir")], ..TOOL },

    Row { names: "npm", subcommands: NODE_SUBCOMMANDS, handler: Some(quirks::package),
          synonyms: "install|i|in|add ci|clean-install uninstall|un|unlink|remove|rm|r update|up|upgrade test|t run|run-script exec|x",
          options: &[(Flag, "-s|--silent -q|--quiet -g|--global --workspaces --if-present --dry-run -y|--yes"), (Text, "-w|--workspace --loglevel"), (Url, "--registry"),
                     (Folder, "-C|--prefix"), (Opaque, "--script-shell --node-options --userconfig --globalconfig")], ..SUITE },
    Row { names: "pnpm yarn bun", subcommands: NODE_SUBCOMMANDS, handler: Some(quirks::yarn),
          synonyms: "install|i add|a remove|rm|uninstall|un update|up|upgrade",
          options: &[(Flag, "-s|--silent -q|--quiet -r|--recursive -g|--global --workspaces --if-present --dry-run -y|--yes -w"), (Text, "--workspace -F|--filter --loglevel"), (Url, "--registry"),
                     (Folder, "-C|--prefix --dir --cwd"), (Opaque, "--script-shell --node-options --userconfig --globalconfig")], ..SUITE },
    Row { names: "tsc", style: Style::Words, options: &[(Write, "--outDir --outFile --declarationDir --tsBuildInfoFile"), (Guess, "-p|--project")], ..GENERIC },
    Row { names: "prettier eslint", options: &[(Text, "--ext -f|--format --max-warnings --rule --parser --ignore-pattern"), (Read, "-c|--config"), (Write, "-o|--output-file")], ..FORMATTER },
    Row { names: "biome", operands: &[Text, Edit], ..FORMATTER },
    Row { names: "jest vitest mocha", options: &[(Text, "-t|--testNamePattern -g|--grep"), (Flag, "--coverage --cache"), (Write, "--outputFile"),
                                                 (Emptied, "--coverageDirectory --coverage.reportsDirectory --cacheDirectory")], ..GENERIC },

    Row { names: "pytest", handler: Some(quirks::pytest),
          options: &[(Text, "-k -m -p -W -n -r --tb --maxfail --cov-report"), (Guess, "-o|--override-ini"), (Attached, "--cov --co"),
                     (Emptied, "--basetemp --output"), (Write, "--junitxml|--junit-xml --log-file"), (Read, "-c"), (Opaque, "--pastebin")], ..GENERIC },
    Row { names: "coverage", subcommands: &[Row { names: "run", style: Style::Ordered, options: &[(Flag, "-a|--append --branch"), (Text, "--source"), (Module, "-m")], ..GENERIC }], ..SUITE },
    Row { names: "ruff", operands: &[Text, Edit],
          options: &[(Text, "--select --ignore --extend-select --exclude --extend-exclude --line-length --output-format --config"), (Write, "-o|--output-file")], ..FORMATTER },
    Row { names: "pyright pylint py_compile", options: &[(Opaque, "--init-hook")], ..GENERIC },
    Row { names: "mypy flake8 shellcheck", operands: &[GuessRead],
          options: &[(Text, "--exclude --extend-exclude"), (Read, "--config --config-file"), (OpaqueFlag, "--install-types"), (Opaque, "--python-executable"),
                     (Write, "--output-file --junit-xml --cache-dir --html-report --txt-report --xml-report --cobertura-xml-report --xslt-html-report \
                              --xslt-txt-report --any-exprs-report --linecount-report --linecoverage-report --lineprecision-report")], ..GENERIC },
    Row { names: "pip", options: &[(Flag, "-q|--quiet -v|--verbose"), (Read, "-r|--requirement -c|--constraint"), (Write, "--log"), (Opaque, "--python")], ..SUITE },
    Row { names: "uv", subcommands: &[Row { names: "run", options: &[(Flag, "--all-extras --all-groups --all-packages --no-dev --dev --isolated --no-project"), (Text, "--extra --group --no-group --only-group --package"), (Module, "-m|--module")],
                                           handler: Some(launchers::uv), ..WRAPPER }],
          options: &[(Flag, "-q|--quiet -v|--verbose --frozen --locked --offline --no-sync"), (Folder, "--directory"), (Guess, "--project"), (Read, "--env-file -r|--requirements"),
                     (Opaque, "--with --with-requirements --with-editable"), (Interpreter, "-p|--python")], ..SUITE },
    Row { names: "poetry pipenv pdm hatch rye", subcommands: &[Row { names: "run", ..WRAPPER }], options: &[(Flag, "-q|--quiet"), (Folder, "-C|--directory")], ..SUITE },
    Row { names: "bundle", subcommands: &[Row { names: "exec", ..WRAPPER }], ..SUITE },
    Row { names: "mvn mvnw", operands: &[Text], handler: Some(targets::each),
          options: &[(Flag, "-q|--quiet -B|--batch-mode -o|--offline -e|--errors -U|--update-snapshots -am|--also-make -ntp|--no-transfer-progress -fae|--fail-at-end"),
                     (Attached, "-D -P -T"), (Text, "-pl|--projects"), (Guess, "-f|--file"), (Write, "-l|--log-file")], ..GENERIC },
    Row { names: "gradle gradlew", operands: &[Text], handler: Some(targets::each),
          options: &[(Flag, "-q|--quiet -i|--info -s|--stacktrace --offline --no-daemon --continue --parallel --rerun-tasks --build-cache --no-build-cache"),
                     (Attached, "-D -P"), (Text, "--tests -x|--exclude-task --console --configuration --warning-mode"), (Folder, "-p|--project-dir"),
                     (Opaque, "-I|--init-script")], ..GENERIC },

    Row { names: "askgate", operands: &[Text, Text, GuessRead],
          options: &[(Flag, "-h|--help --json --check --apply --dry-run --stats -f|--follow"), (GuessRead, "--policy --db"),
                     (Text, "--since --session --tool --effect --rule --limit --project --search --input --as")], ..GENERIC },
];
