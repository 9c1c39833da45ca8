// Uses the memory in and around pending buffers. Each rank sends to itself. The arguments name the cases to run.
// In those that are faults, a comment with the case's name marks the access.
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <mpi.h>
#include <poll.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define CHECK(condition) \
  if (!(condition)) fprintf(stderr, "line %d fails, errno %d\n", __LINE__, errno), exit(7)
#define CASE __attribute__((noinline)) static void
// Makes the compiler carry out each access where it is written.
#define KEEP(pointer) __asm__ volatile("" : : "r"(pointer) : "memory")

enum { PAGE = 4096, LARGE = 1 << 20 };

static char elsewhere[LARGE] __attribute__((aligned(PAGE)));
static MPI_Request request;
static volatile long sink;

static void start_receive(void *buffer, int bytes) {
  MPI_Irecv(buffer, bytes, MPI_BYTE, 0, 0, MPI_COMM_SELF, &request);
}

static void end_receive(int bytes) {
  MPI_Send(elsewhere, bytes, MPI_BYTE, 0, 0, MPI_COMM_SELF);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void start_send(const void *buffer, int bytes) {
  MPI_Isend(buffer, bytes, MPI_BYTE, 0, 0, MPI_COMM_SELF, &request);
}

static void end_send(int bytes) {
  MPI_Recv(elsewhere, bytes, MPI_BYTE, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static char *new_pages(size_t bytes) {
  return mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

// Every second double of the eight at `buffer`.
static void start_strided_receive(double *buffer) {
  MPI_Datatype column;
  MPI_Type_vector(4, sizeof(double), 2 * sizeof(double), MPI_BYTE, &column);
  MPI_Type_commit(&column);
  MPI_Irecv(buffer, 1, column, 0, 0, MPI_COMM_SELF, &request);
  MPI_Type_free(&column);
}

CASE neighbours(void) {
  volatile char bytes[3] = {1, 2, 3};
  start_receive((char *)&bytes[1], 1);
  bytes[0] += bytes[2];
  bytes[2] = 9;
  __sync_synchronize();
  end_receive(1);
  CHECK(bytes[0] == 4 && bytes[2] == 9);
  start_send((char *)&bytes[0], 1);
  sink = bytes[0];
  end_send(1);
  start_send("a constant", 10);
  end_send(10);
}

__attribute__((noinline, optimize("O3"))) static void take_even(double *restrict to, const double *restrict from) {
  for (int i = 0; i < 4; i++) to[i] = from[2 * i];
}

CASE other_column(void) {
  double matrix[8] __attribute__((aligned(64))) = {1, 0, 2, 0, 3, 0, 4, 0}, column[4];
  start_strided_receive(&matrix[1]);
  take_even(column, matrix);
  end_receive(32);
  CHECK(column[0] == 1 && column[3] == 4);
}

CASE strings(void) {
  char *page = new_pages(2 * PAGE), copy[16];
  // The library's loads reach forwards over the end of a string, and backwards at the end of a page.
  const int places[] = {0, 61, 100, PAGE - 32, PAGE - 16};
  for (int i = 0; i < 10; i++) {
    char *text = page + places[i / 2] + (i % 2 ? 8 : 0);
    strcpy(text, "letters");
    start_receive(i % 2 ? text - 8 : text + 8, 8);
    KEEP(text);
    CHECK(strlen(text) == 7 && strchr(text, 'r') == text + 5 && strrchr(text, 't') == text + 3);
    CHECK(strcmp(text, "letters") == 0 && !memchr(text, 'x', 7 + sink * 0) && strspn(text, "elt") == 5);
    strcpy(copy, text);
    CHECK(memcmp(copy, text, 7 + sink * 0) == 0 && strstr(text, "er") == text + 4);
    end_receive(8);
  }
}

CASE large_neighbour(void) {
  char *memory = new_pages(2 * LARGE);
  volatile size_t length = 30000;
  start_receive(memory + 100, 8);
  for (int i = 1; i <= 3; i++) {
    memset(memory + 108, i, length);
    KEEP(memory);
    memcpy(memory + LARGE, memory + 108, length);
    KEEP(memory);
  }
  end_receive(8);
  CHECK(memory[108] == 3 && memory[LARGE + length - 1] == 3 && memory[LARGE + length] == 0);
}

CASE system_calls(void) {
  struct {
    struct stat status;
    struct timespec pause;
    struct pollfd ready;
    int ends[2], buffer;
    char text[8];
  } __attribute__((aligned(512))) near = {.pause = {0, 1000}, .text = "written"};
  start_receive(&near.buffer, sizeof(int));
  CHECK(stat("/", &near.status) == 0 && S_ISDIR(near.status.st_mode));
  CHECK(nanosleep(&near.pause, NULL) == 0 && pipe(near.ends) == 0);
  CHECK(write(near.ends[1], near.text, 4) == 4);
  near.ready = (struct pollfd){near.ends[0], POLLIN, 0};
  CHECK(poll(&near.ready, 1, -1) == 1 && near.ready.revents == POLLIN);
  CHECK(read(near.ends[0], near.text + 3, 4) == 4);
  CHECK(close(-1) == -1 && errno == EBADF);
  end_receive(sizeof(int));
  CHECK(strcmp(near.text, "wriwrit") == 0);
}

CASE children(void) {
  int *near = (int *)new_pages(PAGE);
  start_receive(near, sizeof(int));
  if (fork() == 0) _exit(near[0] + 5);
  CHECK(wait(&near[1]) > 0 && WEXITSTATUS(near[1]) == 5);
  CHECK(WEXITSTATUS(system("exit 3")) == 3);
  end_receive(sizeof(int));
}

static sigjmp_buf recovery;
static int *signals_seen;

static void count_signal(int number) {
  ++*signals_seen;
  CHECK(getppid() > 0);
  if (number == SIGSEGV) siglongjmp(recovery, 1);
}

CASE signals(void) {
  int near[2] __attribute__((aligned(8))) = {0, 0};
  signals_seen = &near[1];
  struct sigaction action = {.sa_handler = count_signal}, before;
  sigfillset(&action.sa_mask);
  sigaction(SIGUSR1, &action, NULL);
  sigaction(SIGSEGV, &action, &before);
  char *forbidden = new_pages(PAGE);
  mprotect(forbidden, PAGE, PROT_NONE);
  sigset_t all, usual;
  sigfillset(&all);
  sigprocmask(SIG_BLOCK, &all, &usual);
  start_receive(near, sizeof(int));
  raise(SIGUSR1);
  CHECK(near[1] == 0);
  sigdelset(&all, SIGUSR1);
  CHECK(sigsuspend(&all) == -1 && near[1] == 1);
  sigprocmask(SIG_SETMASK, &usual, NULL);
  raise(SIGUSR1);
  if (sigsetjmp(recovery, 1) == 0) *(volatile char *)forbidden = 1;
  end_receive(sizeof(int));
  sigaction(SIGSEGV, &before, NULL);
  CHECK(near[1] == 3);
}

struct Shared {
  pthread_mutex_t mutex;
  pthread_cond_t change;
  int turn, buffer;
};

static void *take_turns(void *argument) {
  struct Shared *shared = argument;
  pthread_mutex_lock(&shared->mutex);
  while (shared->turn < 5) {
    if (shared->turn % 2 == 0) pthread_cond_wait(&shared->change, &shared->mutex);
    if (shared->turn % 2 == 1) shared->turn++, pthread_cond_broadcast(&shared->change);
  }
  pthread_mutex_unlock(&shared->mutex);
  return NULL;
}

CASE threads(void) {
  struct Shared *shared = (struct Shared *)new_pages(PAGE);
  pthread_t thread;
  start_receive(&shared->buffer, sizeof(int));
  CHECK(pthread_create(&thread, NULL, take_turns, shared) == 0);
  pthread_mutex_lock(&shared->mutex);
  while (shared->turn < 5) {
    shared->turn++, pthread_cond_broadcast(&shared->change);
    while (shared->turn % 2 == 1) pthread_cond_wait(&shared->change, &shared->mutex);
  }
  pthread_mutex_unlock(&shared->mutex);
  CHECK(pthread_join(thread, NULL) == 0);
  end_receive(sizeof(int));
}

static void *sleep_for_ever(void *unused) {
  for (;;) pause();
  return unused;
}

CASE parallel_loop(void) {
  long line[65] = {0}, total = 0;
  pthread_t thread;
  start_receive(line, sizeof(long));
#pragma omp parallel for num_threads(3) reduction(+ : total)
  for (int i = 1; i < 65; i++) total += line[i] = i;
  CHECK(pthread_create(&thread, NULL, sleep_for_ever, NULL) == 0 && usleep(1000) == 0);
  CHECK(pthread_cancel(thread) == 0 && pthread_join(thread, NULL) == 0);
  end_receive(sizeof(long));
  CHECK(total == 2080);
}

CASE heap(void) {
  char *before = malloc(24), *buffer = malloc(24), *after = malloc(24);
  start_receive(buffer, 24);
  free(before);
  after = realloc(after, 5000);
  KEEP(after);
  free(after);
  end_receive(24);
  free(buffer);
}

struct Work {
  double reals[100];
  long whole[100];
  char text[200];
  int buffer;
};

static int compare(const void *one, const void *other) {
  return (*(const long *)one > *(const long *)other) - (*(const long *)one < *(const long *)other);
}

__attribute__((noinline)) static void work_on(struct Work *work) {
  unsigned long state = 1;
  for (int i = 0; i < 100; i++) {
    state = state * 6364136223846793005UL + 1442695040888963407UL;
    work->whole[i] = (long)(state >> 7 | state << 57) / (i % 7 + 1) + __builtin_popcountl(state);
    work->reals[i] = i % 3 ? sin(i) * exp(i / 50.0) : fmax((float)work->whole[i], -1e17);
  }
  qsort(work->whole, 100, sizeof(long), compare);
  for (int i = 0; i < 99; i++) work->reals[i] += 0.25 * work->reals[i + 1];
  snprintf(work->text, sizeof work->text, "%g %lx %Lf", work->reals[4], work->whole[9], 1.0L / 3);
  errno = 0;
  work->reals[0] = strtod(work->text, NULL) + (strtol("99999999999999999999", NULL, 10) > 0);
  work->whole[0] += errno;
}

CASE same_results(void) {
  static struct Work expected;
  struct Work work = {0};
  work_on(&expected);
  start_receive(&work.buffer, sizeof(int));
  work_on(&work);
  end_receive(sizeof(int));
  work.buffer = 0;
  CHECK(memcmp(&work, &expected, sizeof work) == 0);
}

static __thread int threads_own;

CASE thread_local_buffer(void) {
  start_receive(&threads_own, sizeof(int));
  CHECK(usleep(1000) == 0);
  end_receive(sizeof(int));
}

CASE same_value(void) {
  volatile int value = 1;
  start_send((int *)&value, sizeof value);
  value = 1;  // same_value:
  end_send(sizeof value);
}

CASE last_byte(void) {
  char bytes[16] __attribute__((aligned(16))) = {0};
  start_receive(bytes + 7, 2);
  sink = *(volatile long *)bytes;  // last_byte:
  end_receive(2);
}

CASE own_column(void) {
  volatile double matrix[8] = {0};
  start_strided_receive((double *)&matrix[1]);
  matrix[4] = 1;
  sink = matrix[5];  // own_column:
  end_receive(32);
}

CASE copied(void) {
  char *memory = new_pages(2 * LARGE);
  volatile size_t length = 30000;
  start_receive(memory + 20000, 1);
  memcpy(memory + LARGE, memory, length);  // copied:
  KEEP(memory);
  end_receive(1);
}

CASE measured(void) {
  char text[32] = "letters";
  start_receive(text, sizeof text);
  sink = strlen(text);  // measured:
  end_receive(sizeof text);
}

CASE written_out(void) {
  int value = 0, file = open("/dev/null", O_WRONLY);
  start_receive(&value, sizeof value);
  sink = write(file, &value, sizeof value);  // written_out:
  end_receive(sizeof value);
}

CASE freed(void) {
  char *block = malloc(100);
  start_receive(block + 50, 10);
  free(block);  // freed:
  end_receive(10);
}

CASE moved(void) {
  char *block = calloc(100, 1);
  start_send(block, 100);
  block = realloc(block, LARGE);  // moved:
  KEEP(block);
  end_send(100);
}

CASE unmapped(void) {
  char *memory = new_pages(LARGE);
  start_receive(memory, LARGE);
  munmap(memory, LARGE);  // unmapped:
  end_receive(LARGE);
}

static void *peek(void *buffer) {
  sink = *(volatile int *)buffer;  // on_thread:
  return NULL;
}

CASE on_thread(void) {
  int *buffer = (int *)new_pages(PAGE);
  pthread_t thread;
  start_receive(buffer, sizeof(int));
  pthread_create(&thread, NULL, peek, buffer);
  usleep(20000);
  pthread_join(thread, NULL);
  end_receive(sizeof(int));
}

CASE after_printing(void) {
  volatile int value = 0;
  start_receive((int *)&value, sizeof value);
  fprintf(stderr, "%d %s %f\n", 1, "two", 3.0);
  sink = value;  // after_printing:
  end_receive(sizeof value);
}

CASE after_stencil(void) {
  enum { SIDE = 64 };
  double old[SIDE][SIDE] = {{0}}, new[SIDE][SIDE];
  MPI_Datatype column;
  MPI_Type_vector(SIDE, sizeof(double), sizeof old[0], MPI_BYTE, &column);
  MPI_Type_commit(&column);
  MPI_Irecv(old, 1, column, 0, 0, MPI_COMM_SELF, &request);
  for (int i = 1; i < SIDE - 1; i++)
    for (int j = 2; j < SIDE - 1; j++) new[i][j] = old[i - 1][j] + old[i + 1][j] + old[i][j - 1] + old[i][j + 1];
  KEEP(new);
  sink = old[SIDE - 2][0];  // after_stencil:
  end_receive(SIDE * sizeof(double));
  MPI_Type_free(&column);
}

CASE given_to_call(void) {
  int values[2] = {0, 0};
  start_receive(values, sizeof values);
  MPI_Bcast(&values[1], 1, MPI_INT, 0, MPI_COMM_SELF);  // given_to_call:
  end_receive(sizeof values);
}

// Its neighbour uses up what the buffer may cost, so the change is only found at the wait.
CASE beside_busy_loop(void) {
  volatile int *near = (int *)new_pages(PAGE);
  start_send((int *)near, sizeof(int));
  for (int i = 0; i < 20000000; i++) near[1] = i;
  near[0] = 1;
  end_send(sizeof(int));
}

CASE crash(void) {
  int value = 0;
  sink = 8;
  start_receive(&value, sizeof value);
  *(volatile int *)sink = 1;  // crash:
}

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  for (int i = 1; i < argc; i++) {
#define RUN(name) \
  if (strcmp(argv[i], #name) == 0) name()
    RUN(neighbours);
    else RUN(other_column);
    else RUN(strings);
    else RUN(large_neighbour);
    else RUN(system_calls);
    else RUN(children);
    else RUN(signals);
    else RUN(threads);
    else RUN(parallel_loop);
    else RUN(heap);
    else RUN(same_results);
    else RUN(thread_local_buffer);
    else RUN(same_value);
    else RUN(last_byte);
    else RUN(own_column);
    else RUN(copied);
    else RUN(measured);
    else RUN(written_out);
    else RUN(freed);
    else RUN(moved);
    else RUN(unmapped);
    else RUN(on_thread);
    else RUN(after_printing);
    else RUN(after_stencil);
    else RUN(given_to_call);
    else RUN(beside_busy_loop);
    else RUN(crash);
    else CHECK(0);
  }
  MPI_Finalize();
  return 0;
}
