#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/id.h"
#include "base/source.h"

namespace rehearse::detail {

enum class Stage : std::uint32_t {};

enum class Verb : std::uint8_t {
  forward,
  backward,
  input_gradient,
  weight_gradient,
  send_forward,
  receive_forward,
  send_backward,
  receive_backward,
  unshard,
  reshard,
  reduce_grad
};

std::span<const std::string_view> verb_names();  // As PyTorch spells them.

constexpr bool is_compute(Verb verb) { return verb <= Verb::weight_gradient; }
constexpr bool is_send(Verb verb) { return verb == Verb::send_forward || verb == Verb::send_backward; }
constexpr bool is_receive(Verb verb) {
  return verb == Verb::receive_forward || verb == Verb::receive_backward;
}
constexpr bool has_microbatch(Verb verb) { return verb <= Verb::receive_backward; }
constexpr bool makes_input_gradient(Verb verb) {
  return verb == Verb::backward || verb == Verb::input_gradient;
}
constexpr bool makes_weight_gradient(Verb verb) {
  return verb == Verb::backward || verb == Verb::weight_gradient;
}
// Whether it handles activations rather than gradients.
constexpr bool goes_forward(Verb verb) {
  return verb == Verb::forward || verb == Verb::send_forward || verb == Verb::receive_forward;
}
// The transfers that bring the input of an F, B or I, and that take its result away.
constexpr Verb receive_for(Verb verb) {
  return goes_forward(verb) ? Verb::receive_forward : Verb::receive_backward;
}
constexpr Verb send_for(Verb verb) { return goes_forward(verb) ? Verb::send_forward : Verb::send_backward; }

struct Action {
  Stage stage;
  Verb verb;
  std::uint32_t microbatch = 0;
  Location location;               // For an implied action, that of the one that implies it.
  bool overlaps_previous = false;  // It is a later part of an OVERLAP_F_B cell.
};

std::string name_of(const Action& action);  // "0SEND_F2"

using Row = std::vector<Action>;

// The position after the cell that starts at `first`.
std::size_t end_of_cell(const Row& row, std::size_t first);

// A PyTorch pipeline schedule: what each rank does, in order.
struct Schedule {
  SharedSource source;
  Table<Rank, Row> rows;      // None is empty.
  Table<Stage, Rank> owners;  // Every action stands in the row of its stage's owner.
  std::uint32_t microbatches = 1;
  bool is_compute_only = true;

  std::size_t action_count() const;
  Stage last_stage() const { return id_at<Stage>(owners.size() - 1); }
  Place place_of(const Action& action) const { return {source, action.location}; }
  // The stage whose result an F, B, I or receive takes, and the one that takes the result of an F, B, I or
  // send. None at the ends of the pipeline, and for other actions.
  Stage producer_of(const Action& action) const;
  Stage consumer_of(const Action& action) const;
  // Both are false if `other` is none.
  bool is_local(const Action& action, Stage other) const {
    return other != none<Stage> && owners[other] == owners[action.stage];
  }
  bool is_remote(const Action& action, Stage other) const {
    return other != none<Stage> && owners[other] != owners[action.stage];
  }
};

// Infers what a file does not say: its form, the stages' owners and the number of micro-batches. Throws
// `InputError` if a stage has two owners or none.
Schedule infer_schedule(SharedSource source, Table<Rank, Row> rows);

// A value for each stage and micro-batch. Those micro-batches that are out of range share a spare one.
template <class T>
class StageGrid {
 public:
  explicit StageGrid(const Schedule& schedule)
      : columns_(std::size_t{schedule.microbatches} + 1), values_(schedule.owners.size() * columns_) {}

  T& at(Stage stage, std::size_t microbatch) {
    return values_[index(stage) * columns_ + std::min(microbatch, columns_ - 1)];
  }

 private:
  std::size_t columns_;
  std::vector<T> values_;
};

}  // namespace rehearse::detail
