"""The command line's grammar and exit statuses. Each command's code loads only when it is called."""

import argparse
import gc
import logging
import signal
import sys
import warnings
from importlib import import_module
from typing import Any, NoReturn

from hpo import __version__
from hpo.loading import plugins
from hpo.loading.options import parameters_of, read_options
from hpo.records.keywords import ResumeKeywords, StudyKeywords, settings_in
from searchspaces.errors import UsageError, unknown


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}. See `{self.prog} --help`.")


def _add_settings(parser: argparse.ArgumentParser, group: Any) -> None:
    """A flag for each of the group's settings that the command line can state."""
    for name, setting in settings_in(group).items():
        flag = "--" + (setting.flag or name).replace("_", "-")
        shared: dict[str, Any] = {"dest": name, "help": setting.help, "default": None}
        if setting.kinds == (bool,):
            parser.add_argument(flag, action="store_true", **shared)
        elif setting.kinds[0] in (list, dict):
            parser.add_argument(flag, action="append", metavar=setting.metavar, **shared)
        elif setting.metavar:
            parser.add_argument(flag, type=setting.kinds[0], metavar=setting.metavar, **shared)
    parser.add_argument("--space", metavar="FILE", help="a TOML file with the search space")
    parser.add_argument("--quiet", action="store_true", help="show no live progress")
    parser.add_argument("-v", "--verbose", action="count", default=0, help="log each run; with -vv, each trial too")


def _study_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--data", metavar="NAME|PATH", help="the data set or table; short for --set data=...")
    add("--set", action="append", default=[], metavar="KEY=VALUE", help="an objective option; see `hpo list`")
    add("--dry-run", action="store_true", help="print the expected time, and store nothing")
    _add_settings(parser, StudyKeywords)
    parser.epilog = (
        "The default budget is 100 trials, or the cost of 20 whole trainings, and the default folder is a new one "
        "under runs/. To tune any program, put it last: --space FILE --metric NAME -- PROGRAM --lr={lr}"
    )


def _parser() -> tuple[argparse.ArgumentParser, list[str]]:
    parser = _Parser(prog="hpo", description="Tune a model, or compare search strategies fairly.")
    parser.add_argument("--version", action="store_true", help="show the version")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND")
    objective = "a name from `hpo list`, or file.py:name"
    strategy = "a name from `hpo list`, module:Class or file.py:Class; options follow commas"
    strategies: dict[str, Any] = {"action": "append", "dest": "strategies", "metavar": "STRATEGY"}

    def command(name: str, handler: str, summary: str) -> argparse.ArgumentParser:
        sub = commands.add_parser(name, help=summary, description=summary[0].upper() + summary[1:] + ".")
        sub.set_defaults(handler=handler)
        return sub

    run = command("run", "studies:run", "search with one strategy")
    run.add_argument("objectives", nargs="*", metavar="OBJECTIVE", help=f"{objective}; or STUDY.toml")
    run.add_argument("-s", "--strategy", **strategies, help=f"{strategy} (default: auto)")
    run.add_argument("--seed", type=int, metavar="N", help="the run's seed (default: 0)")
    _study_arguments(run)

    compare = command("compare", "studies:compare", "rank strategies on equal budgets")
    compare.add_argument("objectives", nargs="*", metavar="OBJECTIVE", help=f"{objective}; or one STUDY.toml")
    compare.add_argument("-s", "--strategy", **strategies, help=strategy)
    compare.add_argument("--seeds", metavar="N|FIRST-LAST", help="runs per strategy, or their seeds (default: 10)")
    _study_arguments(compare)

    resume = command("resume", "studies:resume", "go on with a study; a budget or a time is the new total")
    resume.add_argument("folder", metavar="DIR")
    resume.add_argument("-s", "--strategy", **strategies, help="a strategy to add")
    resume.add_argument("--seeds", metavar="N|FIRST-LAST", help="the new total of seeds, or seeds to add")
    resume.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help="a secret that was not stored")
    _add_settings(resume, ResumeKeywords)

    report = command("report", "tools:report", "write a study's report and tables, even while it runs")
    report.add_argument("folder", metavar="DIR")
    report.add_argument("--out", metavar="DIR", help="where to write them (default: the study's folder)")

    export = command("export", "tools:export", "write a study as an Optuna storage")
    export.add_argument("folder", metavar="DIR")
    export.add_argument("--out", metavar="FILE", help="the new SQLite file (default: DIR/optuna.db)")

    check = command("check", "tools:check", "check that a strategy keeps the rules")
    check.add_argument("strategy", metavar="STRATEGY", help=strategy)

    command("list", "listing:show", "list strategies, objectives and data sets, with their options")

    for name in sorted(plugins.registered("commands").keys() - commands.choices.keys()):
        commands.add_parser(name, help=_summary(name))
    return parser, list(commands.choices)


def _summary(name: str) -> str:
    try:
        line = (plugins.load(plugins.find("commands", name)).__doc__ or "").strip().partition("\n")[0]
    except UsageError as error:
        line = f"Broken: {error}"
    return (line[:1].lower() + line[1:]).rstrip(".").replace("%", "%%")


def _run_plugin(name: str, argv: list[str]) -> int:
    """Call an installed command. One that has a parameter `read_options` is given the parser of `--set`."""
    command = plugins.load(plugins.find("commands", name))
    if "read_options" in parameters_of(command):
        return command(argv, read_options=read_options) or 0
    return command(argv) or 0


def _dispatch(argv: list[str]) -> int:
    parser, names = _parser()
    if argv and not argv[0].startswith("-") and argv[0] not in names:
        raise unknown("command", argv[0], names)
    if argv and argv[0] in plugins.registered("commands"):
        return _run_plugin(argv[0], argv[1:])
    cut = argv.index("--") if "--" in argv and argv[0] in ("run", "compare") else len(argv)
    arguments = parser.parse_args(argv[:cut], argparse.Namespace(command=argv[cut + 1 :] or None))
    if arguments.version:
        print("hpo-arena", __version__)
    elif "handler" not in arguments:
        parser.print_help()
    else:
        if verbosity := getattr(arguments, "verbose", 0):
            logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
            logging.getLogger("hpo").setLevel(logging.INFO if verbosity == 1 else logging.DEBUG)
        module, _, function = arguments.handler.partition(":")
        return getattr(import_module(f"hpo.cli.{module}"), function)(arguments) or 0
    return 0


def _warn(message: Warning | str, *context: Any) -> None:
    print(f"hpo: warning: {message}", file=sys.stderr)


def main(argv: list[str] | None = None) -> int:
    """Exit status 0 if done, 2 for the user's mistake, and 1 for anything else."""
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, signal.default_int_handler)
    # A command mostly imports libraries and builds records, and frequent searches for cycles add a tenth to that.
    gc.set_threshold(50_000)
    warnings.showwarning = _warn  # type: ignore[assignment]
    try:
        return _dispatch(sys.argv[1:] if argv is None else argv)
    except UsageError as error:
        print(f"hpo: error: {error}", *getattr(error, "__notes__", []), sep="\n", file=sys.stderr)
        return 2
    except KeyboardInterrupt as stop:
        print("hpo: stopped.", *getattr(stop, "__notes__", []), file=sys.stderr)
        return 1
    except BrokenPipeError:
        return 1
