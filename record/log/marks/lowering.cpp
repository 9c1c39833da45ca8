#include "record/log/marks/lowering.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "record/log/forcing.h"
#include "record/log/marks/silent_thread.h"
#include "record/log/marks/unspoken.h"

namespace rehearse::detail::call_log::marks {

Lowering::Lowering(Marks& marks, const Declarations& declared, PlanBuilder& plan, ProgramBuilder& builder,
                   Services services)
    : marks_(marks), declared_(declared), plan_(plan), builder_(builder), services_(std::move(services)) {
  marks_.turns.items.resize(declared.header().ranks);
}

void Lowering::select_thread(std::uint32_t number) {
  has_threads_ = true;
  marks_.has_threads = marks_.has_threads || !marks_.turns[builder_.rank()].empty();
  if (number == silent_thread) return;
  thread_ = number;
  switch_to(runner_of_thread());
}

// A CUDA graph launches one again and again, and its marks do not say which time it is.
void Lowering::note_host_function(std::uint64_t number, TaskId task) {
  if (!host_functions_.emplace(number, task).second) host_functions_[number] = none<TaskId>;
}

bool Lowering::is_placed(std::uint64_t host_function) {
  const auto launch = host_functions_.find(host_function);
  if (launch == host_functions_.end()) throw BadRecord("no earlier record launches its host function");
  if (launch->second != none<TaskId>) return true;
  marks_.has_unplaced_mark = true;
  builder_.note_gap();
  return false;
}

void Lowering::count_turn() {
  std::vector<std::uint32_t>& turns = marks_.turns[builder_.rank()];
  if (turns.size() < Forcing::most_turns) {
    turns.push_back(thread_);
  } else {
    marks_.is_any_rank_past_its_turns = true;
  }
}

void Lowering::lower(const Mark& mark) {
  if (is_sleep(mark))
    return marks_.entries.push_back(entry_of(mark, none<TaskId>, services_.site_of(mark.stack)));
  // A host function runs beside the rank's threads.
  marks_.has_threads = marks_.has_threads || has_threads_ || mark.host_function;
  if (mark.host_function && !is_placed(*mark.host_function)) return;
  if (!mark.host_function) count_turn();
  if (is_awakening(mark)) return;
  const SiteId site = services_.site_of(mark.stack);
  if (!mark.accesses.reads.empty() || !mark.accesses.writes.empty()) services_.access_memory(mark);
  switch (mark.form) {
    case Form::read:
    case Form::write:
      return;
    case Form::fire:
      return fire(mark, site);
    case Form::fired:
      return end_firing(site);
    case Form::push:
      pushes_.emplace(std::pair(declared_.string_of(mark.name), mark.number),
                      entry_of(mark, task_for(mark, site), site));
      return;
    case Form::pop:
    case Form::take:
      return pop(mark, site);
    default:
      marks_.entries.push_back(entry_of(mark, task_for(mark, site), site));
  }
}

TaskId Lowering::task_for(const Mark& mark, SiteId site) {
  if (mark.host_function) return host_functions_.at(*mark.host_function);
  return mark.form == Form::push ? builder_.hand_over(site) : builder_.mark(site);
}

void Lowering::fire(const Mark& mark, SiteId site) {
  const StringId name = declared_.string_of(mark.name);
  // Threads count up, so actors count down.
  const auto [known, is_new] =
      actors_.try_emplace(name, id_at<RunnerId>(index(none<RunnerId>) - actors_.size()));
  const RunnerId actor = known->second;
  Runner& outer = runners_[current_];
  if (outer.has_acted || builder_.next_task() != current_since_) outer.own_work = builder_.hand_over(site);
  switch_to(actor);
  outer.has_acted = false;
  if (is_new)
    plan_[builder_.rank()].lanes[builder_.host()].name = plan_.name("actor " + ticked(declared_[name]));
  builder_.synchronize(outer.own_work, site);
  builder_.synchronize(outer.last_firing, site, {.is_transient = true});

  const Entry firing = entry_of(mark, builder_.mark(site), site);
  std::optional<Entry> open = std::exchange(runners_[actor].open_firing, firing);
  if (open && std::ranges::count(firings_[thread_], actor) == 0)
    marks_.overlaps.push_back({firing, std::move(open)});
  firings_[thread_].push_back(actor);
  marks_.open_firings[{builder_.rank(), thread_}].push_back(firing);
}

void Lowering::end_firing(SiteId site) {
  if (firings_[thread_].empty()) throw BadRecord("it ends a firing that has not begun");
  firings_[thread_].pop_back();
  marks_.open_firings[{builder_.rank(), thread_}].pop_back();
  runners_[current_].open_firing.reset();
  const TaskId firing = builder_.hand_over(site);
  switch_to(runner_of_thread());
  builder_.synchronize(firing, site);
  runners_[current_].last_firing = firing;
  current_since_ = builder_.next_task();
}

// Items that have one number come out in the order in which they went in.
void Lowering::pop(const Mark& mark, SiteId site) {
  const auto [first, last] = pushes_.equal_range({declared_.string_of(mark.name), mark.number});
  std::optional<Entry> push;
  if (first != last) push = std::move(pushes_.extract(first).mapped());
  if (mark.form == Form::pop && push) return builder_.synchronize(push->task, site);
  // Within one host function, the log has their order.
  const TaskId task = task_for(mark, site);
  if (!push || push->task != task) marks_.takes.push_back({entry_of(mark, task, site), std::move(push)});
}

void Lowering::switch_to(RunnerId runner) {
  if (builder_.next_task() != current_since_) runners_[current_].has_acted = true;
  builder_.select_thread(index(runner));
  current_ = runner;
  current_since_ = builder_.next_task();
}

Lowering::RunnerId Lowering::runner_of_thread() const {
  const auto within = firings_.find(thread_);
  return within == firings_.end() || within->second.empty() ? RunnerId{thread_} : within->second.back();
}

Entry Lowering::entry_of(const Mark& mark, TaskId task, SiteId site) const {
  return {mark.form,
          builder_.rank(),
          task,
          site,
          declared_[declared_.string_of(mark.name)],
          mark.number,
          {mark.part.begin, mark.part.shape},
          mark.part.bytes,
          std::optional<std::string>(mark.part.data)};
}

}  // namespace rehearse::detail::call_log::marks
