#pragma once

#include <mpi.h>

#include <algorithm>
#include <functional>
#include <span>
#include <utility>
#include <vector>

namespace rehearse::detail {

// Outstanding MPI requests, each with a note of what it is for.
template <class Note>
class Requests {
 public:
  // Returns the place for the new request.
  MPI_Request* add(Note note) {
    notes_.push_back(std::move(note));
    return &requests_.emplace_back(MPI_REQUEST_NULL);
  }
  bool empty() const { return requests_.empty(); }

  // Calls `finish(Note&)` for each request that has completed, and forgets it.
  template <class Finish>
  void reap(const Finish& finish) {
    if (empty()) return;
    if (completed_.size() < requests_.size()) completed_.resize(requests_.size());
    int count = 0;
    MPI_Testsome(static_cast<int>(requests_.size()), requests_.data(), &count, completed_.data(),
                 MPI_STATUSES_IGNORE);
    const std::span positions(completed_.data(), static_cast<std::size_t>(count));
    // From the back, so that the request that fills a gap is never one that has completed.
    if (count > 1) std::ranges::sort(positions, std::greater{});
    for (const int position : positions) {
      finish(notes_[position]);
      if (position + 1 < std::ssize(requests_)) {
        requests_[position] = requests_.back();
        notes_[position] = std::move(notes_.back());
      }
      requests_.pop_back();
      notes_.pop_back();
    }
  }

 private:
  std::vector<MPI_Request> requests_;
  std::vector<Note> notes_;
  std::vector<int> completed_;
};

}  // namespace rehearse::detail
