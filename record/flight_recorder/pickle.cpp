#include <fmt/core.h>

#include <utility>

#include "base/error.h"
#include "record/flight_recorder/plain.h"

namespace rehearse::detail::dumps {
namespace {

// As Python's `pickletools` names them.
enum class Opcode : std::uint8_t {
  mark = 0x28,
  empty_tuple = 0x29,
  stop = 0x2E,
  binfloat = 0x47,
  binint = 0x4A,
  binint1 = 0x4B,
  binint2 = 0x4D,
  none = 0x4E,
  binunicode = 0x58,
  empty_list = 0x5D,
  append = 0x61,
  appends = 0x65,
  binget = 0x68,
  long_binget = 0x6A,
  binput = 0x71,
  long_binput = 0x72,
  setitem = 0x73,
  tuple = 0x74,
  setitems = 0x75,
  empty_dict = 0x7D,
  proto = 0x80,
  tuple1 = 0x85,
  tuple2 = 0x86,
  tuple3 = 0x87,
  newtrue = 0x88,
  newfalse = 0x89,
  long1 = 0x8A,
  short_binunicode = 0x8C,
  binunicode8 = 0x8D,
  memoize = 0x94,
  frame = 0x95,
};

class Unpickler {
 public:
  Unpickler(std::string_view bytes, const Limit& nesting, Arena& arena)
      : bytes_(bytes), nesting_(nesting), arena_(arena), containers_left_(64 + bytes.size() / 3) {}

  Plain run() {
    while (true) {
      opcode_at_ = next_;
      const auto opcode = static_cast<Opcode>(number(1));
      if (opcode == Opcode::stop) return stack_[below(1)];
      step(opcode);
    }
  }

 private:
  void step(Opcode opcode) {
    switch (opcode) {
      case Opcode::binget:
        return recall(number(1));
      case Opcode::long_binget:
        return recall(number(4));
      case Opcode::binput:
        return remember(number(1));
      case Opcode::long_binput:
        return remember(number(4));
      case Opcode::memoize:
        return remember(memo_.size());
      case Opcode::binint1:
        return push(static_cast<std::int64_t>(number(1)));
      case Opcode::binint2:
        return push(static_cast<std::int64_t>(number(2)));
      case Opcode::binint:
        return push(signed_number(4));
      case Opcode::long1:
        return push_long(number(1));
      case Opcode::binfloat:
        take(8);
        return push(std::monostate{});
      case Opcode::none:
        return push(std::monostate{});
      case Opcode::newtrue:
      case Opcode::newfalse:
        return push(opcode == Opcode::newtrue);
      case Opcode::short_binunicode:
        return push(take(number(1)));
      case Opcode::binunicode:
        return push(take(number(4)));
      case Opcode::binunicode8:
        return push(take(number(8)));
      case Opcode::empty_list:
      case Opcode::empty_tuple:
      case Opcode::empty_dict:
        return push(container(opcode == Opcode::empty_dict));
      case Opcode::tuple1:
      case Opcode::tuple2:
      case Opcode::tuple3:
        return make_tuple(
            below(1 + static_cast<std::size_t>(opcode) - static_cast<std::size_t>(Opcode::tuple1)));
      case Opcode::tuple:
        return make_tuple(pop_mark());
      case Opcode::append:
        return fill(below(1), false);
      case Opcode::setitem:
        return fill(below(2), true);
      case Opcode::appends:
      case Opcode::setitems:
        return fill(pop_mark(), opcode == Opcode::setitems);
      case Opcode::mark:
        if (marks_.size() >= nesting_.most) refuse(nesting_.refusal("the pickle"));
        return marks_.push_back(stack_.size());
      case Opcode::proto:
      case Opcode::frame:
        take(opcode == Opcode::proto ? 1 : 8);
        return;
      default:
        refuse(fmt::format("the pickle has opcode 0x{:02x}, and only plain data is read",
                           static_cast<int>(opcode)));
    }
  }

  [[noreturn]] void refuse(std::string_view cause) const {
    throw InputError(fmt::format("at byte {}: {}", opcode_at_, cause));
  }

  std::string_view take(std::uint64_t size) {
    if (size > bytes_.size() - next_) refuse("the pickle is cut short");
    return {bytes_.data() + std::exchange(next_, next_ + size), size};
  }

  std::uint64_t number(std::size_t size) {
    const std::string_view octets = take(size);
    std::uint64_t value = 0;
    for (std::size_t i = 0; i < size; ++i)
      value |= std::uint64_t{static_cast<unsigned char>(octets[i])} << (8 * i);
    return value;
  }

  std::int64_t signed_number(std::size_t size) {
    const std::size_t spare_bits = 64 - 8 * size;
    return size == 0 ? 0 : static_cast<std::int64_t>(number(size) << spare_bits) >> spare_bits;
  }

  // No field that matters is wider than 64 bits.
  void push_long(std::size_t size) {
    if (size <= 8) return push(signed_number(size));
    take(size);
    push(std::monostate{});
  }

  template <class T>
  void push(T value) {
    stack_.emplace_back(value);
  }

  Container* container(bool is_dict) {
    if (containers_left_-- == 0) refuse("the pickle has more containers than a dump of its size can");
    return arena_.container(is_dict);
  }

  // Where the top `count` values begin.
  std::size_t below(std::size_t count) const {
    if (stack_.size() < count + (marks_.empty() ? 0 : marks_.back()))
      refuse("the pickle uses a value that it lacks");
    return stack_.size() - count;
  }

  std::size_t pop_mark() {
    if (marks_.empty()) refuse("the pickle closes a container that it never opened");
    const std::size_t mark = marks_.back();
    marks_.pop_back();
    return mark;
  }

  void move_into(Container& target, std::size_t first) {
    target.items.insert(target.items.end(), stack_.begin() + static_cast<std::ptrdiff_t>(first),
                        stack_.end());
    stack_.resize(first);
  }

  void make_tuple(std::size_t first) {
    Container* tuple = container(false);
    move_into(*tuple, first);
    push(tuple);
  }

  void fill(std::size_t first, bool is_dict) {
    const std::size_t count = stack_.size() - first;
    Container** target = std::get_if<Container*>(&stack_[below(count + 1)]);
    if (!target || (*target)->is_dict != is_dict || (is_dict && count % 2 != 0))
      refuse("the pickle adds items to something that cannot hold them");
    move_into(**target, first);
  }

  // Every writer numbers its memo without gaps, from 0 or 1.
  void remember(std::size_t position) {
    if (position > memo_.size() + 1) refuse("the pickle's memo has a gap");
    if (position >= memo_.size()) memo_.resize(position + 1);
    memo_[position] = stack_[below(1)];
  }

  void recall(std::size_t position) {
    if (position >= memo_.size()) refuse("the pickle recalls a value that it never stored");
    stack_.push_back(memo_[position]);
  }

  std::string_view bytes_;
  const Limit& nesting_;
  Arena& arena_;
  std::size_t containers_left_;
  std::size_t next_ = 0;
  std::size_t opcode_at_ = 0;
  std::vector<Plain> stack_;
  std::vector<std::size_t> marks_;
  std::vector<Plain> memo_;
};

}  // namespace

Plain read_pickle(std::string_view bytes, const Limit& nesting, Arena& arena) {
  return Unpickler(bytes, nesting, arena).run();
}

}  // namespace rehearse::detail::dumps
