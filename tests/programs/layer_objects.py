"""Sends objects and buffers through mpi4py, which uses matched probes and a communicator of its own."""

from array import array

from mpi4py import MPI

world = MPI.COMM_WORLD
following = (world.rank + 1) % world.size
previous = (world.rank - 1) % world.size

request = world.isend({"from": world.rank}, dest=following)
assert world.recv(source=previous) == {"from": previous}
request.wait()
assert world.allreduce([world.rank]) == list(range(world.size))
assert world.bcast("text" if world.rank == 1 else None, root=1) == "text"

sent, got = array("d", [world.rank] * 1000), array("d", [0] * 1000)
MPI.Request.Waitall([world.Irecv(got, source=previous), world.Isend(sent, dest=following)])
assert got[-1] == previous
try:
    world.Send(sent, dest=world.size)
except MPI.Exception as error:
    assert error.Get_error_class() == MPI.ERR_RANK
else:
    raise AssertionError("MPI took a rank that does not exist")
