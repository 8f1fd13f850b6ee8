"""How a plugin, which does no I/O, talks to its counterpart in the shell."""


class Errand:
    """From a plugin to the shell, at the end of a cycle. A simulation drops it."""

    __slots__ = ()


class Notice:
    """From the shell to the plugins, before a cycle. What must outlast a change of configuration is a Fact."""

    __slots__ = ()
