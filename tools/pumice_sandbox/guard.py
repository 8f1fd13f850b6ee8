"""Cleans up after a process that could not: `python guard.py FOLDER`.

The guard leads the process group of everything that its parent starts, and holds the reading end of a pipe from that
parent. However the parent ends, even by SIGKILL, the pipe closes; the guard then kills the group and removes the
folder. It imports nothing of Pumice, so that it starts at once and weighs little.
"""

import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path


def remove_tree(folder: Path) -> None:
    """Also removes folders that a container has made read-only, or has nested deeper than Python can follow."""
    with suppress(RecursionError):
        shutil.rmtree(folder, ignore_errors=True)
    if folder.is_dir() and not folder.is_symlink():
        for command in (["chmod", "-R", "u+rwx"], ["rm", "-rf"]):  # neither follows the links that it meets
            subprocess.run([*command, folder.absolute()], stdin=subprocess.DEVNULL, capture_output=True)


def main(folder: Path) -> None:
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    sys.stdin.buffer.read()

    group = os.getpgrp()
    if os.fork():
        os.wait()  # ends with the rest of the group
        return
    os.setsid()  # only a process outside the group survives to remove the folder
    os.killpg(group, signal.SIGKILL)
    for _ in range(20):  # a dying process may still write a file
        remove_tree(folder)
        if not folder.exists():
            return
        time.sleep(0.1)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
