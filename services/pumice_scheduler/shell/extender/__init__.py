"""To be written."""

from pumice_scheduler.shell.port import Port


def install(port: Port) -> None:
    pass
