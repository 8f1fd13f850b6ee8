"""Makes text from a cluster fit to be shown."""


def printable(text: str) -> str:
    """One line, in which whatever a terminal would act on is spelt out."""
    return "".join(
        character if character.isprintable() else " " if character in "\n\t" else ascii(character)[1:-1]
        for character in text
    )


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"
