#include "exec/cpu/slow_links.h"

#include <functional>
#include <map>

namespace rehearse::detail {
namespace {

// A link's delay is constant, so its calls keep their order.
class SlowLinks final : public Transport {
  using Bytes = std::span<const std::byte>;

 public:
  SlowLinks(std::shared_ptr<Transport> real, const Plan& plan, Delays delays, Seconds unit)
      : real_(std::move(real)), plan_(plan), delays_(std::move(delays)), unit_(unit) {}

  void send(TaskId waiter, ChannelId channel, Rank peer, Bytes bytes) override {
    hold(delays_.link_to(peer), waiter, bytes,
         [=, this](Bytes data) { real_->send(waiter, channel, peer, data); });
  }

  void receive(TaskId waiter, ChannelId channel, Rank peer, std::span<std::byte> bytes) override {
    real_->receive(waiter, channel, peer, bytes);
  }

  void enter(TaskId waiter, const Contribution& contribution) override {
    hold(delays_.link_to(plan_.group_of(contribution.channel)), waiter, contribution.input,
         [this, waiter, late = contribution](Bytes data) mutable {
           late.input = data;
           real_->enter(waiter, late);
         });
  }

  void poll(std::vector<TaskId>& finished) override {
    while (!held_.empty() && held_.begin()->first <= Clock::now()) held_.extract(held_.begin()).mapped()();
    real_->poll(finished);
  }

  bool is_moving() const override { return !held_.empty() || real_->is_moving(); }

 private:
  template <class Post>
  void hold(double delay, TaskId waiter, Bytes bytes, Post post) {
    const Clock::time_point due = later_by(Clock::now(), delay * unit_);
    if (delay == 0) {
      post(bytes);
    } else if (waiter == none<TaskId>) {
      held_.emplace(due, [post, copy = std::vector(bytes.begin(), bytes.end())]() mutable { post(copy); });
    } else {
      held_.emplace(due, [post, bytes]() mutable { post(bytes); });
    }
  }

  std::shared_ptr<Transport> real_;
  const Plan& plan_;
  Delays delays_;
  Seconds unit_;
  std::multimap<Clock::time_point, std::function<void()>> held_;
};

}  // namespace

std::shared_ptr<Transport> with_slow_links(std::shared_ptr<Transport> real, const Plan& plan, Delays delays,
                                           Seconds unit) {
  return std::make_shared<SlowLinks>(std::move(real), plan, std::move(delays), unit);
}

}  // namespace rehearse::detail
