version: 1
ranks: 2
backend: nccl
steps: 3
tasks: |
  # Rank 0: lanes and buffers
  lane0_main = lane("main", 0, ordered=True)
  lane0_calls = lane("calls", 0, kind="queue", ordered=True)
  b0_x = buffer("x", 0, [5, 3], meaning="x")
  b0_add_1 = buffer("add_1", 0, [5, 3], meaning="add_1")
  b0_w0 = buffer("w0", 0, [3, 8], init=feed("w0", begin=[0, 0], shape=[3, 8]), meaning="w0")
  b0_matmul_3 = buffer("matmul_3", 0, [5, 8], meaning="matmul_3")
  # Rank 0: tasks
  t0_feed_x = task("feed x", 0, role="feed", lane=lane0_main, does=feed("x", begin=[0, 0], shape=[5, 3], out=b0_x))
  t0_add_1 = task("add_1", 0, lane=lane0_main, does=op("add", b0_x, attributes={"right": 1}, out=b0_add_1), cost=1, claim=claim("n1", result="B", operands=["B"]))
  t0_matmul_3 = task("matmul_3", 0, lane=lane0_main, does=op("matmul", b0_add_1, b0_w0, out=b0_matmul_3), cost=1, claim=claim("n3", result="B", operands=["B", "B"]))
  t0_send_matmul_3_to_1 = task("send matmul_3 to 1", 0, lane=lane0_calls, does=send(b0_matmul_3, 1))
  t0_source_tick = task("source_tick", 0, role="source_tick", does=wait())
  t0_sink_tick = task("sink_tick", 0, role="sink_tick", does=wait())
  t0_launch = task("launch", 0, role="launch", does=wait())
  t0_finish = task("finish", 0, role="finish", does=wait())
  # Rank 0: edges and orders
  data(t0_matmul_3, t0_send_matmul_3_to_1)
  control(t0_source_tick, t0_feed_x, depth=2)
  control(t0_matmul_3, t0_sink_tick, depth=2)
  queue(t0_launch, t0_feed_x, depth=4)
  queue(t0_launch, t0_finish, depth=4, name="launch -> finish")
  control(t0_launch, t0_source_tick, depth=4, name="launch -> source_tick")
  control(t0_sink_tick, t0_finish, depth=2, name="sink_tick -> finish")

  # Rank 1: lanes and buffers
  lane1_main = lane("main", 1, ordered=True)
  lane1_calls = lane("calls", 1, kind="queue", ordered=True)
  b1_w1 = buffer("w1", 1, [8, 7], init=feed("w1", begin=[0, 0], shape=[8, 7]), meaning="w1")
  b1_matmul_3 = buffer("matmul_3", 1, [5, 8], meaning="matmul_3")
  b1_matmul_6 = buffer("matmul_6", 1, [5, 7], meaning="matmul_6")
  # Rank 1: tasks
  t1_recv_matmul_3_from_0 = task("recv matmul_3 from 0", 1, lane=lane1_calls, does=recv(b1_matmul_3, 0))
  t1_matmul_6 = task("matmul_6", 1, lane=lane1_main, does=op("matmul", b1_matmul_3, b1_w1, out=b1_matmul_6), cost=1, claim=claim("n6", result="B", operands=["B", "B"]))
  t1_fetch_out = task("fetch out", 1, role="fetch", lane=lane1_main, does=fetch("out", b1_matmul_6), claim=claim("n6", result="B"))
  t1_source_tick = task("source_tick", 1, role="source_tick", does=wait())
  t1_sink_tick = task("sink_tick", 1, role="sink_tick", does=wait())
  t1_launch = task("launch", 1, role="launch", does=wait())
  t1_finish = task("finish", 1, role="finish", does=wait())
  # Rank 1: edges and orders
  data(t1_recv_matmul_3_from_0, t1_matmul_6)
  control(t1_source_tick, t1_fetch_out, depth=2)
  control(t1_fetch_out, t1_sink_tick, depth=2)
  queue(t1_launch, t1_fetch_out, depth=4)
  queue(t1_launch, t1_finish, depth=4, name="launch -> finish")
  control(t1_launch, t1_source_tick, depth=4, name="launch -> source_tick")
  control(t1_sink_tick, t1_finish, depth=2, name="sink_tick -> finish")
reference:
  graph: |
    p0 = placement([0])
    p1 = placement([1])
    n0 = feed("x", [5, 3], layout="B", on=p0)
    n1 = op("add", n0, attributes={"right": 1}, on=p0)
    n2 = variable("w0", [3, 8], init=1.0, layout="B", on=p0)
    n3 = op("matmul", n1, n2, on=p0)
    n4 = variable("w1", [8, 7], init=2.299999952316284, layout="B", on=p1)
    n5 = move(n3, on=p1)
    n6 = op("matmul", n5, n4, on=p1)
    fetch("out", n6)
