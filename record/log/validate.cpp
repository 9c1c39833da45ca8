#include "record/log/validate.h"

#include <limits>
#include <span>

namespace rehearse::detail::call_log {
namespace {

void require(bool holds, const char* otherwise) {
  if (!holds) throw BadRecord(otherwise);
}

bool lies_within(const Range& range, std::uint64_t bytes) {
  if (range.length > bytes || range.offset > bytes - range.length) return false;
  return range.count == 1 || range.stride <= (bytes - range.length - range.offset) / (range.count - 1);
}

void validate_operand(const Declarations& declared, const Operand& operand) {
  declared.string_of(operand.name);
  if (operand.layout != none<LayoutId>) declared.layout(operand.layout);
  require(operand.count <= most_elements / bytes_of(operand.dtype), "an operand has more than 2**50 bytes");
  std::uint64_t left = operand.count * bytes_of(operand.dtype);
  for (const Range& range : operand.ranges) {
    require(range.length > 0 && range.count > 0, "a range is empty");
    require(lies_within(range, declared.allocation(range.allocation).bytes), "a range leaves its allocation");
    require(range.count == 1 ? range.length <= left : range.count <= left / range.length,
            "an operand's ranges have more bytes than its elements");
    left -= range.length * range.count;
  }
  require(left == 0 || operand.ranges.empty(), "an operand's ranges have fewer bytes than its elements");
}

const std::vector<Rank>& validate_call(const Declarations& declared, const Call& call) {
  declared.line_of(call.stack);
  declared.name_of(call.stream);
  return declared.groups()[declared.group_of(call.group)].members;
}

bool add_up_to(std::span<const std::uint64_t> counts, std::uint64_t total) {
  for (const std::uint64_t count : counts) {
    if (count > total) return false;
    total -= count;
  }
  return total == 0;
}

bool sizes_fit(const CollectiveCall& collective, std::uint64_t input, std::uint64_t output,
               std::size_t members) {
  const std::span splits(collective.splits);
  if (!splits.empty())
    return add_up_to(splits.first(members), input) && add_up_to(splits.last(members), output);
  const bool gathers = collective.pattern == Pattern::all_gather || collective.pattern == Pattern::gather;
  const auto [whole, part] = gathers ? std::pair(output, input) : std::pair(input, output);
  return whole % members == 0 &&
         part == (collective.pattern == Pattern::all_to_all ? whole : whole / members);
}

}  // namespace

void validate(const Declarations& declared, const Accesses& accesses) {
  for (const Operand& operand : accesses.reads) validate_operand(declared, operand);
  for (const Operand& operand : accesses.writes) validate_operand(declared, operand);
}

void validate(const Declarations& declared, const Placement& placement) {
  declared.line_of(placement.stack);
  require(lies_within({placement.allocation, placement.offset, placement.length},
                      declared.allocation(placement.allocation).bytes),
          "a tensor leaves its allocation");
}

void validate(const Declarations& declared, const MessageCall& messages) {
  const std::size_t members = validate_call(declared, messages.call).size();
  require(messages.is_batch ? !messages.transfers.empty() : messages.transfers.size() == 1,
          "a call has one message, and a batch at least one");
  for (const Transfer& transfer : messages.transfers) {
    require(transfer.peer < members, "a message's peer is not in its group");
    require(transfer.tag <= std::numeric_limits<std::int32_t>::max(), "a tag is 2**31 or more");
    validate_operand(declared, transfer.operand);
  }
}

void validate(const Declarations& declared, const CollectiveCall& collective) {
  const std::vector<Rank>& members = validate_call(declared, collective.call);
  const Pattern pattern = collective.pattern;
  require(collective.root < (has_root(pattern) ? members.size() : 1), "a collective has an impossible root");
  require(reduces(pattern) || collective.reduction == Reduction::sum, "only a reduction has a reduce op");
  require(collective.splits.empty() ||
              (pattern == Pattern::all_to_all && collective.splits.size() == 2 * members.size()),
          "only an all-to-all has splits, and it has two for each member");
  const bool is_root = members[collective.root] == declared.member_in(collective.call.group);
  const bool has_input = pattern != Pattern::barrier && (pattern != Pattern::scatter || is_root);
  const bool has_output =
      pattern != Pattern::barrier && !works_in_place(pattern) && (pattern != Pattern::gather || is_root);
  const auto& [input, output] = std::tie(collective.input, collective.output);
  require(input.has_value() == has_input && output.has_value() == has_output,
          "a collective has the wrong operands for this member");
  if (input) validate_operand(declared, *input);
  if (output) validate_operand(declared, *output);
  if (!input || !output) return;
  require(input->dtype == output->dtype && sizes_fit(collective, input->count, output->count, members.size()),
          "a collective's output does not fit its input");
}

}  // namespace rehearse::detail::call_log
