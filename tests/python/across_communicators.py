"""One rank of three. Each waits for the next, on a communicator of those two alone."""

import sys
import threading
import time

import numpy as np
from mpi4py import MPI

import sennit
from sennit.comm import Communicator, barrier, recv, send

me = MPI.COMM_WORLD.rank
splits = [
    MPI.COMM_WORLD.Split(0 if me in (k, (k + 1) % 3) else MPI.UNDEFINED, me != k) for k in range(3)
]
pairs = [Communicator(split) if split else None for split in splits]
with_next, with_previous = pairs[me], pairs[(me - 1) % 3]


def mixed():
    threading.Thread(target=threading.Event().wait, daemon=True).start()
    barrier(with_next) if me == 0 else recv(with_next, np.zeros(1), 1)


def in_flight():
    data = np.zeros(1)
    sennit.capture(lambda: recv(with_next, data, 1)).launch_async().wait()


def late_thread():
    """No deadlock: a second thread of rank 0 sends, in its own time."""

    def answer():
        time.sleep(2 if me == 0 else 0)
        send(with_previous, np.zeros(1), 0)

    thread = threading.Thread(target=answer)
    if me == 0:
        thread.start()
    recv(with_next, np.zeros(1), 1)
    thread.join() if me == 0 else answer()


try:
    globals()[sys.argv[1]]()
    sys.stdout.write("done\n")
except sennit.Error as error:
    sys.stdout.write(f"caught {error}\n")
MPI.COMM_WORLD.Barrier()  # so that no rank learns of the fault from another's end
