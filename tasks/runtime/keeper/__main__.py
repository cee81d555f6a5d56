"""Starts the keeper process. Only `client.Keeper` runs this."""

import os
import signal
import socket
import sys
from pathlib import Path

from tasks.runtime.keeper.process import KeeperProcess

# A service manager sends TERM to all at once, and the worker then still has to drain. A handler,
# unlike SIG_IGN, is not inherited by commands.
for number in (signal.SIGTERM, signal.SIGINT):
    signal.signal(number, lambda *_: None)
channel, lock, worker_pid, predecessors = map(int, sys.argv[2:])
for descriptor in (channel, lock):
    os.set_inheritable(descriptor, False)
keeper = KeeperProcess(Path(sys.argv[1]), socket.socket(fileno=channel), lock, worker_pid)
if predecessors:
    keeper.spool.take_over()
keeper.run()
