#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <tuple>
#include <vector>

#include "record/gpu/mailbox.h"
#include "record/gpu/marks.h"
#include "record/gpu/nccl/reduce.h"

namespace rehearse::detail::gpu {

// One member's side of a collective, with NCCL's arguments.
struct CollectiveData {
  Pattern pattern = Pattern::all_reduce;
  const void* input = nullptr;
  void* output = nullptr;
  std::size_t count = 0;  // Of what one member gives to another.
  Element element = Element::u8;
  Reduction reduction = Reduction::sum;
  int root = 0;
  const void* factor = nullptr;  // If there is one, it scales the input.
};

// Moves data. Sending is done at once, and receiving once all of the data has come.
struct Steps {
  std::function<void()> send;
  // Returns whether it is done. When it gives up, zeros stand in for what has not come.
  std::function<bool(bool gives_up)> receive;
};

// One member's end of a communicator. Calls pair in the order in which their steps are asked for. Data of the
// wrong size becomes zeros: that the calls disagree is for the checker to say.
class Transport {
 public:
  // If there are `marks`, they travel with the data.
  Transport(const Mailbox& mailbox, std::string key, int size, int position, Marks* marks = nullptr)
      : mailbox_(mailbox), marks_(marks), key_(std::move(key)), size_(size), position_(position) {}

  const std::string& key() const { return key_; }
  int size() const { return size_; }
  int position() const { return position_; }

  // How much of a collective's buffers this member uses.
  std::size_t input_bytes(const CollectiveData& data) const;
  std::size_t output_bytes(const CollectiveData& data) const;

  // Each `lane` pairs apart from the others.
  Steps collective(const CollectiveData& data, char lane = 'c');
  Steps send(const void* data, std::size_t bytes, int peer, char lane = 'm');
  Steps receive(void* data, std::size_t bytes, int peer, char lane = 'm');

 private:
  std::function<bool(bool)> receiver_of(const CollectiveData& data, std::vector<std::string> names) const;
  std::string name(char lane, std::uint64_t turn, int from, int to) const;

  const Mailbox& mailbox_;
  Marks* marks_;
  std::string key_;
  int size_;
  int position_;
  std::map<std::tuple<char, int, Direction>, std::uint64_t> turns_;  // By lane and peer.
};

}  // namespace rehearse::detail::gpu
