#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "plan/finding.h"

// What only the recording of a program's calls of MPI can show.
namespace rehearse::detail::causes {

struct MpiCall {
  Rank rank;
  std::string function;
  Place place;
};

// What one call gives is not what another takes.
struct UnlikeData {
  enum class Difference : std::uint8_t { type, too_much, too_little };
  struct End {
    MpiCall call;
    std::uint64_t elements;  // Of basic types.
    std::uint64_t bytes;
    std::string type;  // Of the first element that differs, or else of the first.
  };

  Difference difference;
  End giver;
  End taker;
  std::uint64_t element;
  bool is_collective;
};

// Two members' collectives have one position in their communicator, but are not alike.
struct UnlikeCollectives {
  enum class Difference : std::uint8_t { operation, root, reduction };
  struct End {
    MpiCall call;
    std::string value;
  };

  Difference difference;
  End odd;
  End usual;
  std::uint64_t position;
};

// The program uses the buffer of a request that it has not waited for.
struct BufferInFlight {
  enum class Use : std::uint8_t { read, write, free };

  Use use;
  MpiCall user;  // Without a function for the program's own access.
  bool is_seen_later;
  MpiCall request;
  bool does_request_write;
  std::uint64_t offset;
};

struct UnfinishedRequest {
  MpiCall request;
  Place finalize;
};

// The program fails in this run, and ends well in one where a pick comes out otherwise.
struct FailsByOrder {
  MpiCall pick;
  std::string failing;  // What the call gets in each run.
  std::string passing;
  std::shared_ptr<const Finding> symptom;
};

}  // namespace rehearse::detail::causes
