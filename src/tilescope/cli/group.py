"""The group of subcommands. A subcommand's module is imported only when it runs."""

import sys
from collections.abc import Sequence
from importlib import import_module

import click

from tilescope.cli.streams import discard
from tilescope.errors import Error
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
            from tilescope.errors import did_you_mean, quoted

            hint = did_you_mean(args[0], COMMANDS) or "to draw a layout: tilescope show SOURCE"
            raise Error(f"{quoted(args[0])} is not a command", hint=hint)
        return super().resolve_command(ctx, args)

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:  # click would call it a failure. No verdict is written so.
            discard(sys.stdout)
            return FINE

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="tilescope")
def tilescope() -> None:
    """See, explain, check, fix and convert GPU tensor layouts.

    A SOURCE is text, a file, or - for standard input, in Triton, Gluon, CuTe, CUTLASS or
    Composable Kernel notation, a strided view, a UOp graph or an index expression.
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
