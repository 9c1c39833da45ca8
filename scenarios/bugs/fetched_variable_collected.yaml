# Paddle's fleet executor, whose feeds and fetches came with #37824. Garbage collection frees a variable once
# the operators that it counts have used it. A fetch is not among them, so it can read freed memory.
version: 1
ranks: 1
repeats: false
expect: race
tasks: |
  x = buffer("x", 0, init=feed("x"))
  z, a = buffer("z", 0), buffer("a", 0)
  forward = task("forward", 0, does=compute("forward", x, out=z))
  scaled = task("scale", 0, does=scale(z, factor=2, out=a))
  fetch_z = task("fetch z", 0, does=fetch("z", z))
  data(forward, scaled)
  data(forward, fetch_z)
  data(scaled, task("fetch a", 0, does=fetch("a", a)))
  collect = task("collect z", 0, does=free(z))
  for user in [scaled]:
      control(user, collect)
reference: |
  z = compute("forward", feed("x"))
  fetch("z", z)
  fetch("a", scale(z, 2))
