#include <limits>

#include "base/text.h"
#include "formats/scenario/program/host.h"

namespace rehearse::detail::program {

class Host::StreamBlock final : public script::Object {
 public:
  StreamBlock(ProgramBuilder& builder, LaneId stream, script::Heap& heap)
      : builder_(builder), stream_(stream), outer_streams_(&heap) {}

  std::string_view type_name() const override { return "stream"; }
  bool is_handle() const override { return true; }

  std::optional<Value> enter() override {
    outer_streams_.push_back(builder_.current_stream());
    builder_.select_stream(stream_);
    return script::None{};
  }

  void exit() override {
    builder_.select_stream(outer_streams_.back());
    outer_streams_.pop_back();
  }

 private:
  ProgramBuilder& builder_;
  LaneId stream_;
  std::pmr::vector<LaneId>
      outer_streams_;  // A script may keep this in a variable and enter it inside itself.
};

// `h.wait()`, as PyTorch spells it.
std::optional<Value> Host::Handle::attribute(std::string_view attribute_name) {
  static const script::Native method("wait(self)",
                                     [](const Call& call) { return call.object<Handle>(0).host.wait(call); });
  if (attribute_name != "wait") return std::nullopt;
  return host.heap_.make<script::Method>(&method, this);
}

// Or the lines after it would quietly be checked without it.
void Host::require_with(const Call& call) {
  if (call.site.is_discarded)
    fail("`{0}` does nothing by itself; write `with {0}(...):`", call.function_name());
}

LaneId Host::stream_at(const Call& call, std::size_t parameter) {
  const std::string_view name = call.text(parameter);
  if (!has_streams_ && name != "main") {
    fail("`{}` has no streams, so there is no stream {}", name_of(setting_.backend), ticked(name));
  }
  return builder_->stream_named(name);
}

ProgramBuilder::Handle Host::take_handle(const Call& call) {
  if (script::is<script::None>(call[0])) {
    fail("`{}` needs a handle, not None; `isend`, `irecv`, `record` and `async_op=True` give one",
         call.function_name());
  }
  Handle& handle = call.object<Handle>(0);
  Handle& whole = handle.batch ? *handle.batch : handle;
  if (batch_ && batch_->handle == &whole)
    fail("a batch starts when its `with` ends, so wait for it after that");
  if (!whole.is_event && (handle.is_waited_for || whole.is_waited_for || handle.is_partly_waited_for))
    builder_->note_second_wait(whole.task, site_of(call));
  handle.is_waited_for = true;
  if (handle.batch) whole.is_partly_waited_for = true;
  return whole.task;
}

Value Host::stream(const Call& call) {
  require_with(call);
  return call.heap.make<StreamBlock>(*builder_, stream_at(call, 0), call.heap);
}

Value Host::on_host(const Call& call) {
  require_with(call);
  return call.heap.make<StreamBlock>(*builder_, builder_->host(), call.heap);
}

Value Host::switch_thread(const Call& call) {
  if (batch_) fail("a batch is one call of one thread");
  const std::int64_t number = call.integer(0);
  if (number < 0 || number > std::numeric_limits<std::uint32_t>::max()) call.refuse(0, "from 0 to 2**32 - 1");
  const std::size_t lanes = plan_[rank_].lanes.size();
  builder_->select_thread(static_cast<std::uint32_t>(number));
  call.heap.budget.spend_keeping((plan_[rank_].lanes.size() - lanes) * sizeof(Lane));
  return script::None{};
}

Value Host::hand_over(const Call& call) {
  Handle* mark = make_handle(builder_->hand_over(site_of(call)));
  mark->is_event = true;
  return mark;
}

Value Host::record(const Call& /*call*/) {
  Handle* event = make_handle(builder_->record());
  event->is_event = true;
  return event;
}

Value Host::record_stream(const Call& call) {
  auto& buffer = call.object<BufferObject>(0);
  builder_->record_stream(buffer.id, stream_at(call, 1));
  ++buffer.times_recorded;
  return script::None{};
}

Value Host::wait(const Call& call) {
  builder_->wait(take_handle(call), site_of(call));
  return script::None{};
}

Value Host::synchronize(const Call& call) {
  if (call.is_given(0)) {
    builder_->synchronize(take_handle(call), site_of(call), {call.flag(1)});
  } else {
    builder_->synchronize_all(site_of(call), {call.flag(1)});
  }
  return script::None{};
}

}  // namespace rehearse::detail::program
