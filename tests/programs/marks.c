/* Every mark, in C99 that is also C++. It prints how many arguments were evaluated. */
#include <rehearse/marks.h>
#include <stdio.h>

static int evaluated = 0;

static const char* counted(const char* name) {
  ++evaluated;
  return name;
}

static void finish(int step) {
  REHEARSE_FINISH(step); /* FINISH */
}

int main(int count, char** words) {
  const int64_t begin[1] = {0};
  const int64_t shape[1] = {2};
  float data[2] = {1, 2};
  (void)words;
  REHEARSE_VARIABLE("v", data, sizeof data);
  REHEARSE_VARIABLE_PART("w", data, sizeof data, 1, begin, shape);
  REHEARSE_HOLDS(counted("x"), count > 0);
  REHEARSE_PUSH("callbacks", 0);
  REHEARSE_PUSH("ticks", 0);
  REHEARSE_LAUNCH(0);
  REHEARSE_FIRE("all");
  REHEARSE_POP("ticks", 0);
  REHEARSE_SOURCE_TICK(0);
  REHEARSE_TAKE("callbacks", 0);
  REHEARSE_FEED(0, "x", data, sizeof data);
  REHEARSE_FEED_PART(0, "t", data, sizeof data, 1, begin, shape);
  REHEARSE_READ("data", data, sizeof data);
  REHEARSE_WRITE("data", data, sizeof data);
  REHEARSE_FETCH(0, "y", data, sizeof data);
  REHEARSE_FETCH_PART(0, "z", data, sizeof data, 1, begin, shape);
  REHEARSE_FIRED();
  if (count > 1) finish(0);
  REHEARSE_SINK_TICK(0); /* SINK */
  if (count == 1) finish(0);
  printf("%d evaluated\n", evaluated);
  return 0;
}
