#pragma once

#include <span>
#include <stdexcept>
#include <string>
#include <string_view>

#include "base/source.h"

namespace rehearse::detail {

// Bad input or usage: exit status 2. `what()` is `file:line:column: cause`, as far as those are known.
class InputError : public std::runtime_error {
 public:
  explicit InputError(const std::string& cause);
  InputError(Place place, const std::string& cause);

  const Place& place() const { return place_; }
  const std::string& cause() const { return cause_; }

 private:
  Place place_;
  std::string cause_;
};

// This machine cannot do what was asked: exit status 4.
class MachineError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// Where `name` stands in a closed set of names, such as the backends. Throws if it is none of them.
std::size_t position_among(std::span<const std::string_view> names, std::string_view name,
                           std::string_view noun, const Place& place);

[[noreturn]] void abort_on_bug(const char* condition, const char* file, int line);

}  // namespace rehearse::detail

// A bug of ours. It aborts in release builds too, because going on could end in a false `proved`.
#define ENSURE(condition) \
  ((condition) ? static_cast<void>(0) : ::rehearse::detail::abort_on_bug(#condition, __FILE__, __LINE__))
#define UNREACHABLE() ::rehearse::detail::abort_on_bug("unreachable", __FILE__, __LINE__)
