#include "record/mpi/completion.h"

#include <algorithm>
#include <string>

#include "record/mpi/collective_calls.h"
#include "record/mpi/deferred.h"
#include "record/mpi/errors.h"
#include "record/mpi/messages.h"
#include "record/mpi/polls.h"
#include "record/mpi/progress.h"

namespace rehearse::detail::mpi_layer {
namespace {

bool is_wholly_settled(const Request& request) {
  return request.is_settled && (request.send_half == nullptr || request.send_half->is_settled);
}

// Unlike a wait, a test leaves a receive deferred, since the program may yet cancel it.
bool ask_about(Request& request) {
  if (request.kind == Request::Kind::send) release(request);
  return (request.send_half == nullptr || ask_about(*request.send_half)) && test(request);
}

// The lists of one call. They are used again, so that a poll takes nothing from the heap.
struct Listing {
  struct Entry {
    int index;
    Request* request;
  };

  std::vector<Entry> pending;
  std::vector<Entry> settled;
  std::vector<int> foreign;    // The real MPI's own, from calls that are not followed.
  std::vector<RequestId> ids;  // Of `pending`.
  std::vector<std::uint32_t> chosen;
};

std::vector<std::unique_ptr<Listing>>& spare_listings() {
  static auto* const listings = new std::vector<std::unique_ptr<Listing>>;
  return *listings;
}

std::unique_ptr<Listing> take_listing() {
  if (spare_listings().empty()) return std::make_unique<Listing>();
  std::unique_ptr<Listing> listing = std::move(spare_listings().back());
  spare_listings().pop_back();
  listing->pending.clear();
  listing->settled.clear();
  listing->foreign.clear();
  listing->ids.clear();
  listing->chosen.clear();
  return listing;
}

class Completer {
 public:
  explicit Completer(const CompletionCall& call) : call_(call) {}
  Completer(const Completer&) = delete;
  Completer& operator=(const Completer&) = delete;
  ~Completer() { spare_listings().push_back(std::move(kept_)); }

  Completions run() {
    if (!list_requests()) {
      result_.error = raise_error(MPI_COMM_WORLD, MPI_ERR_REQUEST);
    } else if (call_.quorum == Quorum::all) {
      complete_all();
    } else if (!list_.settled.empty()) {
      for (const auto& [index, request] : list_.settled)
        if (call_.quorum == Quorum::some || result_.indices.empty()) deliver(index, *request);
    } else if (!list_.foreign.empty()) {
      complete_among_foreign();
    } else if (list_.pending.empty()) {
      report_none_active();
    } else if (settle_pending()) {
      for (const std::uint32_t position : list_.chosen)
        deliver(list_.pending[position].index, *list_.pending[position].request);
    }
    return std::move(result_);
  }

 private:
  // Returns false if an active request is there twice.
  bool list_requests() {
    static std::uint64_t listings = 0;
    ++listings;
    for (int index = 0; index < call_.count; ++index) {
      if (call_.requests[index] == MPI_REQUEST_NULL) continue;
      Request* request = find_request(call_.requests[index]);
      if (request == nullptr) {
        list_.foreign.push_back(index);
      } else if (request->is_active) {
        if (std::exchange(request->last_listing, listings) == listings) return false;
        (is_wholly_settled(*request) ? list_.settled : list_.pending).push_back({index, request});
      }
    }
    for (const auto& [index, request] : list_.pending) list_ids_of(*request);
    return true;
  }

  void list_ids_of(const Request& request) {
    if (!request.is_settled) list_.ids.push_back(request.id);
    if (request.send_half == nullptr || request.send_half->is_settled) return;
    // The log cannot say that two requests are chosen as one.
    if (!request.is_settled && quorum() != Quorum::all) {
      part().gap(std::string(name_of_call()) + " on a request of MPI_Isendrecv");
    } else {
      list_.ids.push_back(request.send_half->id);
    }
  }

  Quorum quorum() const { return list_.pending.size() == 1 ? Quorum::all : call_.quorum; }
  Request& pending(std::uint32_t position) const { return *list_.pending[position].request; }

  void complete_all() {
    if (call_.is_test && !are_foreign_complete()) {
      result_.is_over = false;
      return;
    }
    if (!list_.pending.empty() && !settle_pending()) return;
    for (int index = 0; index < call_.count; ++index) {
      Request* request = find_request(call_.requests[index]);
      if (request != nullptr && request->is_active) {
        deliver(index, *request);
      } else if (request != nullptr || call_.requests[index] == MPI_REQUEST_NULL) {
        report_inactive(index);
      } else {
        wait_for_foreign(index);
      }
    }
  }

  // Logs the call, and fills `chosen`. Returns false if it is a test that finds nothing.
  bool settle_pending() {
    result_.is_over = call_.is_test ? poll() : wait();
    if (result_.is_over && quorum() != Quorum::all) part().act(MpiChoice{list_.chosen});
    return result_.is_over;
  }

  bool wait() {
    const Pick pick = quorum() != Quorum::all ? next_pick() : Pick{};
    part().act(MpiWait{caller().stack, text_of_call(), quorum(), list_.ids, pick.id});
    if (quorum() == Quorum::all ||
        (pick.forced != nullptr && fits_quorum(pick.forced->answer, quorum(), list_.pending.size()))) {
      wait_for_chosen(pick.forced);
    } else {
      wait_for_free_choice();
    }
    return true;
  }

  bool poll() {
    Poll asked(quorum(), list_.ids);
    if (asked.step() == Poll::Step::force) {
      wait_for_chosen(asked.forced());
    } else if (asked.step() == Poll::Step::fail || !has_quorum()) {
      asked.fail();
      return false;
    }
    asked.succeed();
    settle_background_requests();
    return true;
  }

  void wait_for_chosen(const ForcedPick* forced) {
    if (quorum() != Quorum::all) list_.chosen = forced->answer.positions;
    for (std::uint32_t position = 0; quorum() == Quorum::all && position < list_.pending.size(); ++position)
      list_.chosen.push_back(position);
    for (const std::uint32_t position : list_.chosen) {
      release(pending(position));
      if (Request* half = pending(position).send_half) release(*half);
    }
    std::size_t next = 0;
    wait_until([&] {
      while (next < list_.chosen.size() && ask_about(pending(list_.chosen[next]))) ++next;
      return next == list_.chosen.size();
    });
    for (const std::uint32_t position : list_.chosen) linger_over(pending(position));
  }

  void wait_for_free_choice() {
    if (!has_quorum()) {
      Waiting waiting;
      do {
        waiting.pause();
        // The program was to cancel a receive, and has gone another way.
        if (waiting.lasted() > std::chrono::seconds(1))
          for (const auto& [index, request] : list_.pending) release(*request);
      } while (!has_quorum());
    }
    settle_background_requests();
  }

  // Fills `chosen` if so.
  bool has_quorum() {
    list_.chosen.clear();
    const bool wants_first = quorum() == Quorum::any && recorder::forcing().seed == 0;
    for (std::uint32_t position = 0; position < list_.pending.size(); ++position) {
      if (!ask_about(pending(position))) continue;
      list_.chosen.push_back(position);
      if (wants_first) break;
    }
    if (quorum() == Quorum::all) return list_.chosen.size() == list_.pending.size();
    if (list_.chosen.empty()) return false;
    choose_freely(list_.chosen, quorum());
    return true;
  }

  bool are_foreign_complete() const {
    return std::ranges::all_of(list_.foreign, [&](int index) {
      int is_complete = 0;
      const int error = REAL(Request_get_status)(call_.requests[index], &is_complete, MPI_STATUS_IGNORE);
      return is_complete != 0 || error != MPI_SUCCESS;
    });
  }

  // The log does not say what the thread waits for, so it is not `Blocked`.
  void wait_for_foreign(int index) {
    release_late_sends();
    MPI_Status status = empty_status();
    int is_complete = 0;
    int error = MPI_SUCCESS;
    {
      const Unlocked unlocked;
      error = call_.keeps_requests ? REAL(Request_get_status)(call_.requests[index], &is_complete, &status)
                                   : REAL(Wait)(&call_.requests[index], &status);
    }
    report(index, status, error);
  }

  // The log has a gap for those requests, and so it need not have the pick. Any one request is an answer.
  void complete_among_foreign() {
    release_late_sends();
    while (!finds_among_foreign()) {
      if (call_.is_test) {
        result_.is_over = false;
        return;
      }
      give_way();
    }
  }

  bool finds_among_foreign() {
    for (const auto& [index, request] : list_.pending) {
      release(*request);
      if (!ask_about(*request)) continue;
      if (!request->is_settled)
        part().act(MpiWait{caller().stack, text_of_call(), Quorum::all, {request->id}, none<PickId>});
      deliver(index, *request);
      return true;
    }
    MPI_Status status = empty_status();
    int index = MPI_UNDEFINED;
    int is_over = 0;
    const int error = call_.keeps_requests
                          ? peek_at_foreign(index, status)
                          : REAL(Testany)(call_.count, call_.requests, &index, &is_over, &status);
    if (index != MPI_UNDEFINED) {
      report(index, status, error);
    } else if (error != MPI_SUCCESS || (is_over != 0 && list_.pending.empty())) {
      report_none_active();
      result_.error = error;
    } else {
      return false;
    }
    return true;
  }

  int peek_at_foreign(int& found, MPI_Status& status) const {
    for (const int index : list_.foreign) {
      int is_complete = 0;
      const int error = REAL(Request_get_status)(call_.requests[index], &is_complete, &status);
      if (is_complete == 0 && error == MPI_SUCCESS) continue;
      found = index;
      return error;
    }
    return MPI_SUCCESS;
  }

  void deliver(int index, Request& request) {
    int error = settle(request);
    if (request.send_half != nullptr) error = std::max(error, settle(*request.send_half));
    report(index, request.status, error);
    if (call_.keeps_requests) return;
    request.is_active = false;
    if (request.is_persistent) return;
    if (request.send_half != nullptr) delete_request(*request.send_half);
    delete_request(request);
    call_.requests[index] = MPI_REQUEST_NULL;
  }

  void report(int index, const MPI_Status& status, int error) {
    const std::size_t place =
        call_.quorum == Quorum::all ? static_cast<std::size_t>(index) : result_.indices.size();
    if (call_.quorum != Quorum::all) result_.indices.push_back(index);
    if (error != MPI_SUCCESS) result_.error = call_.has_one_status ? error : MPI_ERR_IN_STATUS;
    if (call_.statuses == nullptr) return;
    give_status(status, &call_.statuses[place]);
    if (!call_.has_one_status) call_.statuses[place].MPI_ERROR = error;
  }

  // Unlike any other status, an empty one has its error field set.
  void report_inactive(int index) const {
    if (call_.statuses == nullptr) return;
    call_.statuses[index] = empty_status();
    call_.statuses[index].MPI_ERROR = MPI_SUCCESS;
  }

  void report_none_active() {
    result_.has_active = false;
    if (call_.has_one_status) report_inactive(0);
  }

  const CompletionCall& call_;
  std::unique_ptr<Listing> kept_ = take_listing();
  Listing& list_ = *kept_;
  Completions result_;
};

void abandon_request(Request& request) {
  if (!request.is_active || request.is_settled) {
    if (request.is_persistent && request.exchange) REAL(Request_free)(&request.exchange->persistent);
    delete_request(request);
    return;
  }
  release(request);
  request.kind == Request::Kind::send ? watch_freed(request) : stop_watching_buffers(request);
  part().act(MpiAbandon{caller().stack, request.id, MpiAbandon::How::freed});
  // A copy of its handle must not complete it a second time.
  request.is_active = request.is_persistent = false;
  if (request.kind == Request::Kind::send && request.is_done) {
    delete_request(request);
  } else {
    finish_in_background(request);
  }
}

}  // namespace

Completions complete(const CompletionCall& call) { return Completer(call).run(); }

Outcome start_requests(int count, MPI_Request* requests) {
  if (count < 0 || (count > 0 && requests == nullptr)) return std::nullopt;
  for (MPI_Request& handle : std::span(requests, static_cast<std::size_t>(count))) {
    Request* request = find_request(handle);
    int code = MPI_SUCCESS;
    if (request == nullptr) {
      code = REAL(Start)(&handle);
    } else if (!request->is_persistent || request->is_active) {
      code = raise_error(MPI_COMM_WORLD, MPI_ERR_REQUEST);
    } else {
      code = request->exchange ? start_persistent_collective(*request) : start_persistent_message(*request);
    }
    if (code != MPI_SUCCESS) return code;
  }
  return MPI_SUCCESS;
}

Outcome free_request(MPI_Request* request) {
  if (request == nullptr) return std::nullopt;
  Request* known = find_request(*request);
  if (known == nullptr) return REAL(Request_free)(request);
  if (!known->is_active && !known->is_persistent) return raise_error(MPI_COMM_WORLD, MPI_ERR_REQUEST);
  Request* half = std::exchange(known->send_half, nullptr);
  abandon_request(*known);
  if (half != nullptr) abandon_request(*half);
  *request = MPI_REQUEST_NULL;
  return MPI_SUCCESS;
}

}  // namespace rehearse::detail::mpi_layer
