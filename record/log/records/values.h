#pragma once

#include "plan/causes/unwritten_sink.h"
#include "plan/value_checks.h"
#include "record/log/records/calls.h"

// The records of what a training job's tensors hold, and of the branches that they decide.
namespace rehearse::detail::call_log {

// An optimiser has taken a step.
struct OptimiserStep {
  static void fields(auto& io, auto& /*self*/) { io(); }
};

// What a tensor of the rank's next call is to the program, in words that other ranks would use for theirs.
struct TensorRole {
  Range range;  // The operand's first.
  TextId text = none<TextId>;

  static void fields(auto& io, auto& self) { io(self.range, self.text); }
};

// Digests of a parameter around an optimiser's step. 0 stands for none.
struct ReplicaStep {
  FrameId stack = none<FrameId>;
  std::uint32_t number = 1;  // Among that optimiser's steps.
  std::uint64_t before = 0;
  std::uint64_t gradient = 0;
  std::uint64_t after = 0;

  static void fields(auto& io, auto& self) {
    io(self.stack, self.number, self.before, self.gradient, self.after);
  }
};

// A parameter, or a shard of one, that is declared equal on all ranks that give the same key.
struct Replica {
  std::uint64_t key = 0;
  TextId name = none<TextId>;
  Replication replication = Replication::ddp;
  std::vector<ReplicaStep> steps;
  std::uint64_t last = 0;  // Its digest when the declaration ended.
  bool is_whole = true;    // Otherwise the rank may have lagged behind the others.

  static void fields(auto& io, auto& self) {
    io(self.key, self.name, self.replication, self.steps, self.last, self.is_whole);
  }
};

// The first tensor that differs from the reference's by more than rounding. Figures are the bits of doubles.
struct ReferenceDifference {
  FrameId stack = none<FrameId>;
  std::vector<std::uint32_t> ranks;  // The record is in the log of the first.
  std::string_view name;
  std::uint32_t step = 1;  // Or the number of the fetch.
  ValueKind what = ValueKind::gradient;
  Look look = Look::unlike;
  std::uint64_t error = 0;  // This and the rest are as in `causes::UnlikeOneRank`.
  std::uint64_t ratio = 0;
  std::uint32_t differing = 1;
  std::uint32_t agreeing = 0;

  static void fields(auto& io, auto& self) {
    io(self.stack, self.ranks, self.name, self.step, self.what, self.look, self.error, self.ratio,
       self.differing, self.agreeing);
  }
};

// How the values of all ranks compare with those of the same program on one rank, as in `ValueChecks`.
struct ReferenceResult {
  std::uint64_t tensors = 0;
  std::uint64_t steps = 0;
  std::uint64_t largest_error = 0;  // The bits of a double.
  std::optional<ReferenceDoubt> doubt;
  std::string_view subject;
  std::optional<ReferenceDifference> difference;

  static void fields(auto& io, auto& self) {
    io(self.tensors, self.steps, self.largest_error, self.doubt, self.subject, self.difference);
  }
};

// Memory that nothing wrote, or a value that depends on it, has come to where it matters.
struct UnwrittenUse {
  FrameId origin = none<FrameId>;  // Where the memory was made, perhaps by another rank.
  FrameId stack = none<FrameId>;
  UnwrittenSink sink = UnwrittenSink::parameter;
  std::string_view name;  // Of the parameter, if it has one.

  static void fields(auto& io, auto& self) { io(self.origin, self.stack, self.sink, self.name); }
};

// The host has read a value that may decide a branch, and that branch may decide which calls are made.
struct Decision {
  FrameId branch = none<FrameId>;
  FrameId read = none<FrameId>;
  std::uint64_t fingerprint = 0;  // Equal on the ranks that hold copies of one value.
  std::uint32_t ways = 1;         // In which the recorder can change the value in a later run.

  static void fields(auto& io, auto& self) { io(self.branch, self.read, self.fingerprint, self.ways); }
};

// The recorder was told to change a value that the host read, and has made it this.
struct Turn {
  std::string_view value;

  static void fields(auto& io, auto& self) { io(self.value); }
};

// A line of the user's that has a collective or a message in its text.
struct CallSite {
  FrameId frame = none<FrameId>;
  bool has_run = false;

  static void fields(auto& io, auto& self) { io(self.frame, self.has_run); }
};

}  // namespace rehearse::detail::call_log
