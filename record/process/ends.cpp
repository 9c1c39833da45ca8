#include "record/process/ends.h"

#include <cstring>

#include "record/process/part.h"
#include "record/process/stacks.h"

namespace rehearse::detail::recorder {

void note_fatal_signal(int signal, const ucontext_t& context) {
  if (part().is_open()) part().end(stack_at(context), End::How::died, sigdescr_np(signal));
}

}  // namespace rehearse::detail::recorder
