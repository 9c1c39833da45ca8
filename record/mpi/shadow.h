#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>

namespace rehearse::detail::mpi_layer {

// Memory that the real MPI uses in the place of the program's buffer. It shares no page with the program's
// memory, which may be protected just as another rank reads the shadow through the kernel.
class Shadow {
 public:
  Shadow() = default;
  explicit Shadow(std::uint64_t bytes);
  Shadow(Shadow&& other) noexcept { *this = std::move(other); }
  Shadow& operator=(Shadow&& other) noexcept {
    std::swap(data_, other.data_);
    std::swap(size_class_, other.size_class_);
    return *this;
  }
  ~Shadow();

  std::byte* data() const { return data_; }
  std::uint64_t capacity() const { return std::uint64_t{1} << size_class_; }

 private:
  std::byte* data_ = nullptr;
  unsigned size_class_ = 0;
};

}  // namespace rehearse::detail::mpi_layer
