#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/stack.h"
#include "plan/causes/mention.h"

// How sentences name the things that causes speak of.
namespace rehearse::detail {

// "send to 1", "kernel `F`", "`0SEND_F3`"
std::string text_of(const TaskName& name);
// The same with nothing around the user's names, for a picture: "send to 1", "F", "0SEND_F3".
std::string bare_text_of(const TaskName& name);
// For a task that was just named: "that send", "`0SEND_F3`".
std::string text_again(const TaskName& name);
// "rank 0's send to 1 (line 7)"
std::string text_of(const Mention& mention);
// "send to 1 (line 7)"
std::string text_without_rank(const Mention& mention);
// "on stream `main`", "in group `world`", "on the host"
std::string text_of(const LaneName& lane);
// "`act_in`", "the buffer made on line 6"
std::string text_of(const BufferName& buffer);
// "stage 1's output for micro-batch 2"
std::string text_of(const Meaning& meaning);
// "`step` (torch/optim/adam.py:88)"
std::string text_of(const StackFrame& frame);
// For a place in a recording: "at train.py:7", with the library's line if that tells more.
std::string origin_text(const Place& place);
// "1.5 GiB", as PyTorch counts memory.
std::string binary_size_text(std::uint64_t bytes);
// In backticks.
std::string text_of(const Formula& formula);

// "rank 0 waits", "ranks 0 and 1 wait"
std::string ranks_that(const std::vector<Rank>& ranks, std::string_view one_does, std::string_view many_do);

Label label_on(const Mention& mention, std::string text);

}  // namespace rehearse::detail
