"""`pumice completion` and `vcctl completion`."""

import click
from click.shell_completion import BashComplete, FishComplete, ZshComplete

_SHELLS = {"bash": BashComplete, "zsh": ZshComplete, "fish": FishComplete}


def completion_of(program: str) -> click.Command:
    @click.command(
        help=f"""Print a shell's completion script.

        \b
        bash, in ~/.bashrc:  eval "$({program} completion bash)"
        zsh, in ~/.zshrc:    eval "$({program} completion zsh)"
        fish, once:          {program} completion fish > ~/.config/fish/completions/{program}.fish
        """
    )
    @click.argument("shell", type=click.Choice(list(_SHELLS)))
    @click.pass_context
    def completion(context: click.Context, shell: str) -> None:
        click.echo(_SHELLS[shell](context.find_root().command, {}, program, f"_{program.upper()}_COMPLETE").source())

    return completion


completion = completion_of("pumice")
