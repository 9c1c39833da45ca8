#include <sys/syscall.h>
#include <unistd.h>

#include <string>

#include "record/process/part.h"

extern "C" void _exit(int status) {
  using namespace rehearse::detail;
  if (status == 0) recorder::part().end(none<call_log::FrameId>, call_log::End::How::finished);
  for (;;) syscall(SYS_exit_group, status);
}
