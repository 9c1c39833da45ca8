#include "record/gpu/nccl/calls.h"

#include <algorithm>
#include <map>
#include <utility>

#include "record/gpu/nccl/rendezvous.h"

namespace rehearse::detail::gpu {
namespace {

using Descriptions = std::multimap<const void*, OperandDescription>;

Descriptions& descriptions() {
  thread_local Descriptions own;
  return own;
}

struct Described {
  Operand operand;
  std::uint32_t tag = 0;
};

Described described(const Gpu& gpu, const void* address, std::size_t bytes, Element element) {
  if (is_recording_natively() && gpu.memory.overflows(address, bytes))
    end_with_error("NCCL is given " + std::to_string(bytes) +
                   " bytes, which go past the end of their allocation");
  // Most machines would fail at such a call, and on the others no use of that memory is followed here.
  if (is_recording_natively() && bytes > 0 && !gpu.memory.find(address))
    gpu.part.gap("NCCL on memory that CUDA has not allocated or registered");
  Described result{gpu.memory.operand_of(address, bytes, dtype_of(element), bytes_of(element))};
  const auto [first, end] = descriptions().equal_range(address);
  if (first == end) return result;
  result.operand.name = first->second.name;
  result.operand.layout = first->second.layout;
  result.tag = first->second.tag;
  descriptions().erase(first);
  return result;
}

// A communicator's calls in one group, as they are logged. NCCL launches the collectives first, and then all
// messages together.
struct Launch {
  struct Collective {
    CollectiveData data;
    CollectiveCall record;
    std::optional<KernelLaunch> copy;
  };

  Communicator* communicator;
  std::vector<Collective> collectives;
  std::vector<MessageData> messages;
  MessageCall record;
};

// The log has only the in-place form of an all-reduce, a broadcast and a reduce, so the others begin with a
// copy.
Launch::Collective prepare(Gpu& gpu, const Communicator& communicator, const CollectiveData& data) {
  Launch::Collective call{data,
                          {{caller().stack, none<StreamId>, communicator.group},
                           data.pattern,
                           data.reduction,
                           static_cast<std::uint32_t>(data.root)}};
  std::optional<Operand>& input = call.record.input;
  std::optional<Operand>& output = call.record.output;
  if (const std::size_t bytes = communicator.transport.input_bytes(data); bytes > 0)
    input = described(gpu, data.input, bytes, data.element).operand;
  const bool is_in_place = data.pattern == Pattern::all_reduce || data.pattern == Pattern::broadcast ||
                           data.pattern == Pattern::reduce;
  const std::size_t bytes = communicator.transport.output_bytes(data);
  if (bytes == 0 || (is_in_place && input && data.input == data.output)) return call;
  output = described(gpu, data.output, bytes, data.element).operand;
  if (!is_in_place) return call;
  if (input)
    call.copy = {
        caller().stack, none<StreamId>, gpu.part.text("copy of NCCL's input"), {{*input}, {*output}}};
  input = std::exchange(output, std::nullopt);
  return call;
}

void add_message(const Gpu& gpu, Launch& launch, const MessageData& message) {
  auto [operand, tag] =
      described(gpu, message.data, message.count * bytes_of(message.element), message.element);
  launch.messages.push_back(message);
  if (launch.messages.size() == 1)
    launch.record.call = {caller().stack, none<StreamId>, launch.communicator->group};
  launch.record.transfers.push_back(
      {message.direction, static_cast<std::uint32_t>(message.peer), tag, std::move(operand)});
  launch.record.is_batch =
      launch.messages.size() > 1 || message.peer == launch.communicator->transport.position();
}

std::vector<Launch> by_communicator(Gpu& gpu, std::span<const NcclCall> calls) {
  std::vector<Launch> launches;
  const FrameId end_of_group = caller().stack;
  for (const NcclCall& call : calls) {
    caller().stack = call.stack == none<FrameId> ? end_of_group : call.stack;
    auto launch = std::ranges::find(launches, call.communicator, &Launch::communicator);
    if (launch == launches.end()) launch = launches.insert(launch, {call.communicator});
    if (const auto* message = std::get_if<MessageData>(&call.data)) {
      add_message(gpu, *launch, *message);
    } else if (const auto& data = std::get<CollectiveData>(call.data); data.count > 0) {
      launch->collectives.push_back(prepare(gpu, *call.communicator, data));
    }
  }
  caller().stack = end_of_group;
  return launches;
}

// A buffer as the transport may use it. The host's memory may be guarded, so that is used through a copy.
class Staging {
 public:
  Staging(Gpu& gpu, const void* address, std::size_t bytes)
      : address_(const_cast<void*>(address)), bytes_(bytes), marks_(&gpu.marks) {
    const Memory::Region* region = gpu.memory.find(address);
    if (is_recording_natively() && (!region || region->device == Memory::pinned))
      copy_ = std::make_shared<std::vector<char>>(bytes);
  }

  void* data() const { return copy_ ? copy_->data() : address_; }
  Span span(bool is_written) const { return span_of(address_, bytes_, is_written); }
  void read() const { carry(data(), address_); }
  void write() const { carry(address_, data()); }

 private:
  void carry(void* to, const void* from) const {
    if (!copy_ || bytes_ == 0) return;
    copy_past_guards(to, from, bytes_);
    marks_->copy(reinterpret_cast<std::uintptr_t>(to), span_of(from, bytes_, false));
  }

  void* address_;
  std::size_t bytes_;
  Marks* marks_;
  std::shared_ptr<std::vector<char>> copy_;
};

// Gives one stream the calls of a group.
class Launcher {
 public:
  // The calls of several communicators progress together, so the stream waits for them only at the end.
  Launcher(Gpu& gpu, CudaStream& stream, bool is_together)
      : gpu_(gpu), stream_(stream), is_together_(is_together) {}

  void add(const Launch& launch) {
    Transport& transport = launch.communicator->transport;
    for (const auto& [data, record, copy] : launch.collectives) {
      if (copy) log_copy(*copy);
      log(record);
      move(transport, data);
    }
    if (!launch.messages.empty()) log(launch.record);
    // Sends come first, since one may be for this rank's own receive.
    for (const Direction direction : {Direction::send, Direction::receive}) {
      for (const MessageData& message : launch.messages) {
        if (message.direction == direction) move(transport, message);
      }
    }
  }

  void finish() {
    for (const StreamWait& wait : waits_) gpu_.part.act(wait);
  }

 private:
  void log_copy(KernelLaunch copy) {
    copy.stream = gpu_.streams.id_of(stream_);
    gpu_.part.act(copy);
  }

  void log(auto record) {
    record.call.stream = gpu_.streams.id_of(stream_);
    if (!is_together_) return gpu_.part.act(record);
    record.call.manner = Manner::asynchronous;
    waits_.push_back({record.call.stack, record.call.stream, gpu_.part.act_with_handle(record)});
  }

  void move(Transport& transport, const CollectiveData& data) {
    const Staging input(gpu_, data.input, transport.input_bytes(data));
    const Staging output(gpu_, data.output, transport.output_bytes(data));
    CollectiveData staged = data;
    staged.input = input.data();
    staged.output = output.data();
    const Steps steps = transport.collective(staged);
    if (data.count * bytes_of(data.element) > gpu_.machine().most_bytes_computed) return;
    enqueue(steps, input, output, span_of(data.factor, data.factor ? bytes_of(data.element) : 0, false));
  }

  void move(Transport& transport, const MessageData& message) {
    const std::size_t bytes = message.count * bytes_of(message.element);
    const Staging buffer(gpu_, message.data, bytes);
    const Steps steps = message.direction == Direction::send
                            ? transport.send(buffer.data(), bytes, message.peer)
                            : transport.receive(buffer.data(), bytes, message.peer);
    if (bytes <= gpu_.machine().most_bytes_computed) enqueue(steps, buffer, buffer, {});
  }

  void enqueue(const Steps& steps, const Staging& input, const Staging& output, const Span& factor) {
    if (steps.send) {
      gpu_.streams.enqueue(stream_, Work::certain({input.span(false), factor}, [input, send = steps.send] {
                             input.read();
                             send();
                           }));
    }
    if (steps.receive) {
      gpu_.streams.enqueue(stream_, {{output.span(true)}, [output, receive = steps.receive](bool gives_up) {
                                       if (!receive(gives_up)) return false;
                                       output.write();
                                       return true;
                                     }});
    }
  }

  Gpu& gpu_;
  CudaStream& stream_;
  bool is_together_;
  std::vector<StreamWait> waits_;
};

// The calls begin after the stream's and their communicators' earlier work, and later work follows their end.
void hold_until_partners_come(Gpu& gpu, CudaStream& stream, std::span<const NcclCall> calls) {
  Work fence = Work::certain({}, [] {});
  fence.keeps_stream_order = true;
  for (const NcclCall& call : calls) stream.clock.join(call.communicator->latest_call.clock);
  gpu.streams.enqueue(stream, fence);
  for (Work& work : rendezvous_of(calls)) gpu.streams.enqueue(stream, std::move(work));
  gpu.streams.enqueue(stream, fence);
}

// A group on several streams begins after all of them, and holds them all.
void launch_on_device(Gpu& gpu, int device, std::span<const NcclCall> calls) {
  CudaStream& first = gpu.streams.of(calls[0].stream, device);
  std::vector<CudaStream*> others;
  for (const NcclCall& call : calls) {
    CudaStream* stream = &gpu.streams.of(call.stream, device);
    if (stream != &first && std::ranges::find(others, stream) == others.end()) others.push_back(stream);
  }
  for (CudaStream* other : others) gpu.streams.order(*other, first);
  gpu.streams.issue(first, [&gpu, launches = by_communicator(gpu, calls),
                            own = std::vector(calls.begin(), calls.end())](CudaStream& stream) {
    if (forcing().synchronises) hold_until_partners_come(gpu, stream, own);
    Launcher launcher(gpu, stream, launches.size() > 1);
    for (const Launch& launch : launches) launcher.add(launch);
    launcher.finish();
    // A poll of the stream must be a wait for these calls, even if they move no data.
    if (is_recording_natively()) gpu.streams.enqueue(stream, Work::certain({}, [] {}));
    for (const Launch& launch : launches) launch.communicator->latest_call = gpu.streams.mark(stream);
  });
  for (CudaStream* other : others) gpu.streams.order(first, *other);
}

}  // namespace

void describe_operand(const void* address, const OperandDescription& description) {
  descriptions().emplace(address, description);
}

void launch_group(Gpu& gpu, std::span<const NcclCall> calls) {
  std::map<int, std::vector<NcclCall>, std::greater<>> by_gpu;
  for (const NcclCall& call : calls)
    by_gpu[gpu.machine().visible_gpus.at(call.communicator->device)].push_back(call);
  const bool is_together = by_gpu.size() > 1 && is_recording_natively();
  if (is_together) gpu.part.act(CallsTogether{true});
  for (const auto& [number, own] : by_gpu) launch_on_device(gpu, own[0].communicator->device, own);
  if (is_together) gpu.part.act(CallsTogether{false});
  descriptions().clear();
}

}  // namespace rehearse::detail::gpu
