#include "script/dict.h"

#include "base/text.h"
#include "script/format.h"
#include "script/sequences.h"

namespace rehearse::detail::script {

Dict::Dict(Heap& heap)
    : heap_(heap), entries_(&heap), positions_(0, Keys{&heap.budget}, Keys{&heap.budget}, &heap) {}

const Dict::Entry* Dict::next(std::size_t& position) const {
  while (position < entries_.size()) {
    heap_.budget.spend(1);
    const Entry& entry = entries_[position++];
    if (!is<Unbound>(entry.key)) return &entry;
  }
  return nullptr;
}

std::optional<Value> Dict::find(Value key) const {
  const auto found = positions_.find(key);
  if (found == positions_.end()) return std::nullopt;
  return entries_[found->second].value;
}

Value Dict::at(Value key) const {
  if (const auto value = find(key)) return *value;
  fail("the dict has no key {}", ticked(shown(heap_, key)));
}

void Dict::set(Value key, Value value) {
  const auto [position, is_new] = positions_.try_emplace(key, entries_.size());
  if (is_new) entries_.push_back({key, value});
  entries_[position->second].value = value;
}

void Dict::remove(Value key) {
  const auto found = positions_.find(key);
  if (found == positions_.end()) return;
  entries_[found->second].key = Unbound{};
  positions_.erase(found);
}

void Dict::update(Value source) {
  if (const Dict* other = as<Dict>(source)) {
    std::size_t position = 0;
    while (const Entry* entry = other->next(position)) set(entry->key, entry->value);
    return;
  }
  for_each(heap_, source, [&](Value item) {
    const Values pair = collect(heap_, item);
    if (pair.size() != 2) fail("a dict is made of pairs, but one item has {}", counted(pair.size(), "value"));
    set(pair[0], pair[1]);
  });
}

}  // namespace rehearse::detail::script
