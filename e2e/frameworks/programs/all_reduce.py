"""Each rank adds a number of its own to a sum, and says where it ran and what it got."""

import json
import os
import socket
import sys

from mpi4py import MPI

world = MPI.COMM_WORLD
total = world.allreduce(10**world.rank)
facts = {"rank": world.rank, "host": socket.gethostname(), "sum": total, "ssh": os.environ.get("SSH_CONNECTION")}
sys.stdout.write(json.dumps(facts) + "\n")
