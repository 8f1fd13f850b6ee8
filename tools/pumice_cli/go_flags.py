"""Rewrites a command line as kubectl and vcctl take it into one that click reads alike."""

from collections.abc import Iterable

import click

_VALUELESS = {"-A", "--all-namespaces", "-h", "--help", "--version"}
_TRUTHS = dict.fromkeys(("1", "t", "T", "true", "True", "TRUE"), True)
_TRUTHS |= dict.fromkeys(("0", "f", "F", "false", "False", "FALSE"), False)


def command_first(words: list[str]) -> list[str]:
    """`-n x jobs` becomes `jobs -n x`."""
    index = 0
    while index < len(words):
        word = words[index]
        if word == "--":
            return [*words[index + 1 : index + 2], *words[:index], *words[index + 2 :]]
        if not word.startswith("-"):
            return [word, *words[:index], *words[index + 1 :]]
        has_value = "=" in word or (len(word) > 2 and not word.startswith("--"))
        index += 1 if has_value or word in _VALUELESS else 2
    return words


def respelt(words: list[str], parameters: Iterable[click.Parameter]) -> list[str]:
    """`-n=x` becomes `-n x`, `--switch=true` becomes `--switch`, and `--switch=false` takes the switch back."""
    options = {name: each for each in parameters if isinstance(each, click.Option) for name in each.opts}
    result: list[tuple[click.Option | None, list[str]]] = []
    rest = iter(words)
    for word in rest:
        name, equals, value = word.partition("=")
        option = options.get(name)
        if word == "--":
            result.append((None, [word, *rest]))
        elif option is None:
            result.append((None, [word]))
        elif not option.is_flag:
            given = value if equals else next(rest, None)
            result.append((option, [name] if given is None else [name, given]))
        elif equals and value not in _TRUTHS:
            raise click.BadParameter(f"{value!r} is neither true nor false", param=option)
        elif not equals or _TRUTHS[value]:
            result.append((option, [name]))
        else:
            result = [entry for entry in result if entry[0] is not option]
            result.append((None, option.secondary_opts[:1]))
    return [word for _, spelling in result for word in spelling]


class GoGroup(click.Group):
    """Hands the flags that stand before a command's name to that command."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        words = command_first(list(args))
        command = self.get_command(ctx, words[0]) if words else None
        if command and not isinstance(command, click.Group):
            try:
                words[1:] = respelt(words[1:], command.get_params(ctx))
            except click.BadParameter:
                if not ctx.resilient_parsing:
                    raise
        return super().parse_args(ctx, words)
