"""The group of subcommands. A subcommand's module is imported only when it runs."""

import sys
from collections.abc import Sequence
from contextlib import suppress
from copy import copy
from importlib import import_module

import click

from tilescope.cli.streams import discard
from tilescope.errors import Error, did_you_mean, quoted
from tilescope.jobs.status import BAD_INPUT, FINE

# The module of the same name in this package holds each as `command`.
COMMANDS = {
    "show": "Draw a layout in the terminal, or as SVG, PNG or HTML.",
    "where": "Who holds this element, or what does this thread hold?",
    "explain": "A layout in words, as a formula and as a bit matrix.",
    "tree": "Print the UOp tree of a graph or a layout.",
    "view": "Open the browser workbench.",
    "check": "Find bank conflicts in a kernel or a memory layout.",
    "fix": "Find the shared layout with the fewest conflicts.",
    "equal": "Prove two layouts equal, or show where they differ.",
    "convert": "Write a layout in another dialect.",
    "infer": "Find the layout behind a table of numbers.",
    "print": "Print tensors as labelled tables.",
    "diff": "Compare two tensors, and name the bit at fault.",
    "cutlass": "List a layout's memory, as CUTLASS's visualizer does.",
    "list": "List known instructions, atoms, layouts and targets.",
}
_MAY_BE_A_FILE = ("source", "sources", "destination", "a", "b", "file", "layout")


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = import_module(f"{__package__}.{cmd_name}").command
        command.name, command.short_help = cmd_name, COMMANDS[cmd_name]
        for parameter in command.params:
            if parameter.name in _MAY_BE_A_FILE and parameter.type is click.STRING:
                parameter.type = click.Path(readable=False)  # So that shells complete file names.
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] not in COMMANDS and not args[0].startswith("-") and not ctx.resilient_parsing:
            hint = did_you_mean(args[0], COMMANDS) or "to draw a layout: tilescope show SOURCE"
            raise Error(f"{quoted(args[0])} is not a command", hint=hint)
        name, command, rest = super().resolve_command(ctx, args)
        if command and not ctx.resilient_parsing:
            _mention_repeats(command, rest)
        return name, command, rest

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:  # click would call it a failure. No verdict is written so.
            discard(sys.stdout)
            return FINE

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))


def _mention_repeats(command: click.Command, arguments: Sequence[str]) -> None:
    """Of an option that takes one value, click keeps the last and says nothing."""
    from tilescope.cli.common import last_of

    lenient = click.Command(command.name, params=[copy(one) for one in command.params])
    options = [one for one in lenient.params if isinstance(one, click.Option)]
    singles = {one.name: one for one in options if not (one.multiple or one.is_flag or one.count)}
    for option in singles.values():
        option.multiple = True
    with suppress(click.UsageError):  # The command's own parser will say so.
        given, _, _ = lenient.make_parser(click.Context(lenient)).parse_args(list(arguments))
        for key, option in singles.items():
            values = [str(value) for value in given.get(key or "", ())]
            if key == "name" and len(set(values)) > 1:
                raise Error(
                    f"--name picks one layout, but is given as {' and '.join(map(quoted, values))}",
                    hint="`equal` takes the second as --name-b, and `check` as --load or --store",
                )
            if values:
                last_of(values, option.opts[-1])


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="tilescope")
def tilescope() -> None:
    """See, explain, check, fix and convert GPU tensor layouts.

    A SOURCE is text, a file, or - for standard input, in Triton, Gluon, CuTe, CUTLASS or
    Composable Kernel notation, TileLang, XLA or IREE, a TMA descriptor, a strided view, a UOp
    graph or an index expression.
    Exit status: 0 fine, 1 a finding, 2 bad input, 3 cannot tell.

    \b
    Example:
      tilescope show 'Sw<3,3,3> o (8,64):(64,1)'
    """


def invoked(arguments: Sequence[str] | None) -> int:
    try:
        return int(tilescope.main(arguments, prog_name="tilescope", standalone_mode=False) or FINE)
    except click.exceptions.NoArgsIsHelpError as error:
        click.echo(error.format_message())
        return BAD_INPUT
    except click.UsageError as error:
        path = error.ctx.command_path if error.ctx else "tilescope"
        raise Error(error.format_message(), hint=f"see `{path} --help`") from None
    except click.Abort:
        raise KeyboardInterrupt from None
