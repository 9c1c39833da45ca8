#include "record/log/mpi/survey.h"

#include <algorithm>
#include <limits>
#include <map>

#include "record/log/idle_listener.h"
#include "record/log/marks/unspoken.h"
#include "record/log/mpi/matching.h"
#include "record/log/validate.h"

namespace rehearse::detail::call_log::mpi {
namespace {

void expect(bool holds, const char* otherwise) {
  if (!holds) throw BadRecord(otherwise);
}

class Surveyor final : public IdleListener {
 public:
  explicit Surveyor(const Declarations& declared) : declared_(declared) {}

  using IdleListener::on;

  void begin_rank(Rank rank) override {
    own_ = {.rank = rank};
    execution_.ranks.add({next_call()});
  }
  void on(const Thread& thread) override {
    execution_.has_threads = true;
    own_.thread = thread.number;
  }
  void on(const HostWait& /*wait*/) override { move_on(); }
  void on(const GroupMaking& /*making*/) override { move_on(); }
  // An actor is lowered as a thread is.
  void on(const Mark& mark) override {
    execution_.has_threads = execution_.has_threads || mark.form == Mark::Form::fire;
    if (!mark.host_function && !is_sleep(mark)) move_on();
  }
  void on(const GroupStarting& /*starting*/, HandleId /*handle*/) override { move_on(); }
  // A thread logs one as it begins to poll a stream, perhaps in the same loop as MPI.
  void on(const EventRecord& /*event*/, HandleId /*handle*/) override { end().last_wait.reset(); }
  void on_gap() override { end().is_trusted = false; }
  void on(const MpiRecord& record) override {
    std::visit([&](const auto* fields) { take(*fields); }, record);
    ++records_;
  }

  void end_rank(bool has_finished) override {
    for (auto& [number, thread] : own_.threads) {
      // A loop of polls in which a rank has stopped is a wait.
      if (has_finished || (thread.round != none<ChoiceId> && !choice(thread.round).loop)) close_round(thread);
      if (thread.round != none<ChoiceId>) last_loops_.push_back(thread.round);
    }
    // Whether a receive is a choice may show only when it is cancelled.
    for (const auto& [call, pick] : own_.picks) {
      if (request(call).filter.peer != none<Rank> && !pick.is_cancel_tried) continue;
      execution_.choices.add(
          {.rank = own_.rank,
           .thread = pick.thread,
           .pick = pick.id,
           .next_call = call,
           .questions = {{.origin = request(call).origin, .probe = request(call).filter}}});
    }
  }

  Execution finish(Outcome outcome) && {
    // A rank that fails by itself was not stopped in its loop, but has given up.
    for (const ChoiceId id : last_loops_) {
      if (std::ranges::count(outcome.failures, choice(id).rank, &Failure::rank) > 0)
        choice(id).answer = {.is_nothing = true};
    }
    execution_.extents = std::move(outcome.extents);
    match_messages(execution_, declared_);
    return std::move(execution_);
  }

 private:
  struct OnThread {
    ChoiceId round = none<ChoiceId>;     // Of polls, none of which has found anything.
    ChoiceId choosing = none<ChoiceId>;  // Its `MpiChoice` comes next.
    ChoiceId probing = none<ChoiceId>;   // The message that it has found comes next.
    std::uint32_t position = 0;          // Of the question that either answers.
  };
  struct ReceivesPick {
    std::uint32_t thread;
    PickId id;
    bool is_cancel_tried = false;
  };
  struct OnRank {
    Rank rank{};
    std::uint32_t thread = 0;
    std::map<std::uint32_t, OnThread> threads;
    Table<SignatureId, TypeIndex> types;
    std::map<GroupId, std::pair<std::uint32_t, std::uint32_t>>
        seats;  // Its position, and its next collective's.
    std::map<CallId, ReceivesPick> picks;
  };

  void take(const Signature& signature) {
    std::vector<Amount> sequence;
    sequence.reserve(signature.sequence.size());
    for (const Data& data : signature.sequence) sequence.push_back(amount_of(data));
    Signatures& all = execution_.signatures;
    own_.types.add(signature.name == none<TextId>
                       ? all.add_sequence(std::move(sequence))
                       : all.add_basic(declared_[declared_.string_of(signature.name)], signature.bytes));
  }

  void take(const MpiMessage& message) {
    const bool sends = message.action == MpiMessage::Action::send;
    const bool probes = message.action == MpiMessage::Action::probe;
    expect(!sends || (message.envelope.peer && message.envelope.tag), "a send has no peer or no tag");
    expect(!probes || message.call.is_blocking, "a probe does not block");
    const bool has_data = sends || message.data.signature != none<SignatureId>;
    const CallId call = start(message.call, {.form = sends    ? Request::Form::send
                                                     : probes ? Request::Form::probe
                                                              : Request::Form::receive,
                                             .mode = message.mode,
                                             .filter = filter_of(message.envelope),
                                             .data = has_data ? amount_of(message.data) : Amount{}});
    if (sends) {
      const std::string& function = declared_[request(call).origin.function];
      request(call).is_ready = function.starts_with("MPI_Rsend") || function.starts_with("MPI_Irsend");
      return;
    }
    if (message.pick != none<PickId>) own_.picks[call] = {own_.thread, message.pick};
    const ChoiceId round = std::exchange(thread().probing, none<ChoiceId>);
    if (round == none<ChoiceId>) return;
    expect(message.envelope.peer.has_value(), "a poll has found a message without a source");
    choice(round).answer = {.position = thread().position, .source = *message.envelope.peer};
    choice(round).found_probe = call;
  }

  void take(const MpiCollective& collective) {
    const GroupId group = declared_.group_of(collective.group);
    const std::vector<Rank>& members = declared_.groups()[group].members;
    expect(collective.root < members.size(), "a collective has an impossible root");
    const auto [seat, is_new] = own_.seats.try_emplace(group);
    auto& [position, count] = seat->second;
    if (is_new)
      position = static_cast<std::uint32_t>(std::ranges::find(members, own_.rank) - members.begin());
    std::vector<GatheringId>& known = gatherings_[group];
    if (count == known.size()) {
      seats_ += members.size();
      expect(seats_ <= most_seats, "its collectives have more than 2**27 members in all");
      known.push_back(execution_.gatherings.add({group, count, std::vector<Attendance>(members.size())}));
    }
    const GatheringId gathering = known[count++];
    execution_.gatherings[gathering].members[position] = {
        start(collective.call,
              {.form = Request::Form::collective, .filter = {group}, .gathering = gathering}),
        collective.flow,
        collective.root,
        declared_.string_of(collective.reduction),
        shares_of(collective.gives, members.size()),
        shares_of(collective.takes, members.size())};
  }

  void take(const MpiWait& wait) {
    move_on();
    const Question question = question_of(wait);
    expect(!question.requests.empty(), "a wait has no request");
    end().last_wait = question;
    if (declared_[question.origin.function].starts_with("MPI_Buffer_detach")) return flush(question);
    if (wait.quorum == Quorum::all) return await(question.requests, question.origin, none<ChoiceId>);
    thread().choosing = reach(Choice::Form::wait, wait.pick, question.origin);
    thread().position = 0;
    choice(thread().choosing).questions = {question};
  }

  void take(const MpiPoll& poll) {
    Question question = question_of(poll.test);
    if (poll.probe) question.probe = filter_of(*poll.probe);
    expect(question.requests.empty() == question.probe.has_value(),
           "a poll must ask about requests or a message");
    if (thread().round != none<ChoiceId> && choice(thread().round).pick != poll.test.pick)
      close_round(thread());
    if (thread().round == none<ChoiceId>)
      thread().round = reach(Choice::Form::polls, poll.test.pick, question.origin);
    end().last_wait.reset();
    const ChoiceId id = thread().round;
    Choice& round = choice(id);
    expect(poll.position <= round.questions.size(), "a poll's position is past those of its round");
    if (poll.position == round.questions.size()) {
      round.questions.push_back(question);
    } else if (!poll.has_found) {
      round.loop = std::min(round.loop.value_or(poll.position), poll.position);
    }
    if (!poll.has_found) return;
    thread().round = none<ChoiceId>;
    thread().position = poll.position;
    const Question& found = round.questions[poll.position];
    if (found.probe) {
      thread().probing = id;
    } else if (found.quorum != Quorum::all) {
      thread().choosing = id;
    } else {
      round.answer = {.position = poll.position};
      await(found.requests, found.origin, id);
    }
  }

  void take(const MpiChoice& chosen) {
    const ChoiceId id = std::exchange(thread().choosing, none<ChoiceId>);
    expect(id != none<ChoiceId> && !chosen.positions.empty(), "it chooses nothing, or for no wait");
    const Question& question = choice(id).questions[thread().position];
    std::vector<CallId> requests;
    for (const std::uint32_t position : chosen.positions) {
      expect(position < question.requests.size(), "it chooses a request that was not waited for");
      requests.push_back(question.requests[position]);
    }
    choice(id).answer = {.position = thread().position, .positions = chosen.positions};
    await(requests, question.origin, id);
    end().last_wait.reset();
  }

  void take(const MpiMatch& match) {
    Request& receive = request(call_of(match.request));
    expect(is_taker(receive), "it matches something that is no receive");
    receive.source = member_of(receive.filter.group, match.source);
    expect(receive.filter.peer == none<Rank> || receive.filter.peer == receive.source,
           "a receive has another source than it names");
  }

  void take(const MpiLanding& landing) {
    validate(declared_, landing.call.accesses);
    move_on();
    Request& receive = request(call_of(landing.request));
    expect(receive.form == Request::Form::receive, "it receives the message of no matched probe");
    receive.data = amount_of(landing.data);
    receive.landing = origin_of(landing.call.stack, landing.call.function);
  }

  void take(const MpiAbandon& abandon) {
    move_on();
    const CallId call = call_of(abandon.request);
    if (abandon.how == MpiAbandon::How::freed) {
      if (request(call).fate == Request::Fate::open) request(call).fate = Request::Fate::freed;
      return;
    }
    const auto pick = own_.picks.find(call);
    expect(pick != own_.picks.end(), "it cancels something that is no receive");
    if (std::exchange(pick->second.is_cancel_tried, true)) return;
    if (abandon.how == MpiAbandon::How::cancelled) request(call).fate = Request::Fate::cancelled;
    add_deed({.form = Deed::Form::cancel, .call = call, .origin = {declared_.stack_of(abandon.stack)}});
  }

  void take(const MpiFinalize& finalize) {
    move_on();
    end().finalize = declared_.stack_of(finalize.stack);
  }

  void take(const BufferUse& use) {
    execution_.misuses.push_back({own_.rank, origin_of(use.stack, use.function), use, call_of(use.request)});
  }

  void take(const Unwatched& unwatched) {
    execution_.unwatched.push_back(declared_.stack_of(unwatched.stack));
  }

  CallId start(const MpiCall& call, Request made) {
    validate(declared_, call.accesses);
    move_on();
    made.rank = own_.rank;
    made.origin = origin_of(call.stack, call.function);
    made.is_blocking = call.is_blocking;
    made.is_trusted = end().is_trusted;
    if (call.is_blocking) {
      made.fate = Request::Fate::awaited;
      end().last_wait = {.requests = {next_call()}};
    }
    add_deed({.call = next_call(), .origin = made.origin});
    return execution_.calls.add(made);
  }

  ChoiceId reach(Choice::Form form, PickId pick, const Origin& origin) {
    const ChoiceId id = execution_.choices.add({form, own_.rank, own_.thread, pick, next_call()});
    add_deed({.form = Deed::Form::reach, .choice = id, .origin = origin});
    return id;
  }

  void await(const std::vector<CallId>& calls, const Origin& origin, ChoiceId by) {
    for (const CallId call : calls) {
      if (request(call).fate == Request::Fate::open) request(call).fate = Request::Fate::awaited;
      add_deed({.form = Deed::Form::await, .call = call, .choice = by, .origin = origin});
    }
  }

  void flush(const Question& question) {
    for (const CallId call : question.requests) {
      Request& send = request(call);
      expect(send.form == Request::Form::send && send.mode == SendMode::buffered,
             "it detaches the buffer of no buffered send");
      send.mode = SendMode::standard;
      send.is_blocking = false;
      send.is_flushed = true;
      add_deed({.form = Deed::Form::flush, .call = call, .origin = question.origin});
    }
  }

  void add_deed(Deed deed) {
    deed.record = records_;
    execution_.deeds.push_back(deed);
  }

  // The thread has left whatever it was waiting or polling for.
  void move_on() {
    close_round(thread());
    end().last_wait.reset();
  }
  void close_round(OnThread& of) {
    if (of.round != none<ChoiceId>)
      choice(std::exchange(of.round, none<ChoiceId>)).answer = {.is_nothing = true};
  }

  Question question_of(const MpiWait& wait) const {
    Question question{origin_of(wait.stack, wait.function), wait.quorum};
    for (const RequestId id : wait.requests) question.requests.push_back(call_of(id));
    return question;
  }

  Filter filter_of(const Envelope& envelope) const {
    const GroupId group = declared_.group_of(envelope.group);
    expect(envelope.tag.value_or(0) <= std::numeric_limits<std::int32_t>::max(), "a tag is 2**31 or more");
    expect(declared_.groups()[group].backend == Backend::mpi, "a call of MPI is in another library's group");
    return {group, envelope.peer ? member_of(group, *envelope.peer) : none<Rank>,
            envelope.tag.value_or(any_tag)};
  }

  Rank member_of(GroupId group, std::uint32_t position) const {
    const std::vector<Rank>& members = declared_.groups()[group].members;
    expect(position < members.size(), "a message's peer is not in its group");
    return members[position];
  }

  std::vector<Attendance::Share> shares_of(const std::vector<MpiCollective::Share>& given,
                                           std::size_t members) const {
    std::vector<Attendance::Share> shares;
    for (const auto& [peer, data] : given) {
      expect(peer ? *peer < members : given.size() == 1, "a collective has an impossible share");
      shares.push_back({peer, amount_of(data)});
    }
    return shares;
  }

  Amount amount_of(const Data& data) const {
    expect(own_.types.has(data.signature), "no earlier record declares its datatype");
    const Amount amount{own_.types[data.signature], data.count};
    execution_.signatures.require_possible(amount);
    return amount;
  }

  CallId call_of(RequestId id) const {
    const IdRange<CallId> calls = execution_.calls_of(own_.rank);
    expect(index(id) < calls.size(), "no earlier record makes its request");
    return id_at<CallId>(calls.first + index(id));
  }

  Origin origin_of(FrameId stack, TextId function) const {
    return {declared_.stack_of(stack), declared_.string_of(function)};
  }
  CallId next_call() const { return id_at<CallId>(execution_.calls.size()); }
  Request& request(CallId call) { return execution_.calls[call]; }
  Choice& choice(ChoiceId id) { return execution_.choices[id]; }
  RankEnd& end() { return execution_.ranks[own_.rank]; }
  OnThread& thread() { return own_.threads[own_.thread]; }

  static constexpr std::uint64_t most_seats = 1U << 27U;

  const Declarations& declared_;
  Execution execution_;
  std::map<GroupId, std::vector<GatheringId>> gatherings_;
  std::vector<ChoiceId> last_loops_;  // Those with which a thread's log ends.
  std::uint64_t seats_ = 0;
  std::uint32_t records_ = 0;
  OnRank own_;
};

}  // namespace

Execution survey(LogReader& reader) {
  Surveyor surveyor(reader.declared());
  Outcome outcome = reader.read(surveyor);
  return std::move(surveyor).finish(std::move(outcome));
}

}  // namespace rehearse::detail::call_log::mpi
