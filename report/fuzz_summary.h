#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "report/paint.h"

namespace rehearse::detail {

// What a spell of fuzzing has done.
struct FuzzSummary {
  struct Failure {
    std::uint64_t number;
    std::string property;
    std::string message;
    std::string text;  // The simplest case that was found to fail so.
    std::string path;  // Where that was saved, if it could be.
  };

  std::uint64_t seed = 0;
  std::map<std::string, std::uint64_t> cases;       // By family.
  std::map<std::string, std::uint64_t> properties;  // How often each was put to the test.
  std::optional<Failure> failure;

  std::uint64_t runs() const;
};

std::string as_text(const FuzzSummary& summary, const Paint& paint);

}  // namespace rehearse::detail
