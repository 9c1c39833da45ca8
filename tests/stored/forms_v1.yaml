# Has views, several outputs, ordered groups on several backends, send modes and first uses.
version: 1
ranks: 2
expect: hang
groups: {a: [0, 1], back: {ranks: [1, 0], backend: mpi}}
program: |
  x = feed("x", 8)
  compute("F", x[:2], out=[x[2:4], x[4::2]])
  synchronize()
  send(x[:2], 1, group="back", mode="buffered") if rank == 0 else recv(x[4:], 0, group="back")
  all_gather(empty(4), x[:2], group="back", async_op=True).wait()
  made = new_group("made", [1, 0])
  for g in ["a", made] if rank == 0 else [made, "a"]:
      all_reduce(zeros(), group=g, async_op=True)
