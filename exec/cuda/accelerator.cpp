#include <bit>
#include <cstdio>
#include <map>
#include <memory>
#include <set>
#include <thread>
#include <tuple>

#include "exec/cuda/communicators.h"
#include "exec/cuda/halves.h"
#include "exec/cuda/kernels.h"
#include "exec/cuda/setup.h"
#include "graph/operators.h"
#include "runtime/data/byte_moves.h"

namespace rehearse::detail::cuda {
namespace {

// Owns what a function of the libraries releases.
using Resource = std::shared_ptr<void>;

template <class Handle, class Release>
Resource owning(Handle handle, Release release) {
  return {handle, [release](Handle released) {
            if (static_cast<int>(release(released)) != 0)
              std::fputs("warning: CUDA cannot release a resource\n", stderr);
          }};
}

std::size_t stack_bytes() {
  std::size_t bytes = 0;
  require(cudaDeviceGetLimit(&bytes, cudaLimitStackSize), "give the size of the kernels' stack");
  return bytes;
}

// Of our own kernels.
std::size_t largest_stack_bytes() {
  std::size_t largest = 0;
  for (const void* kernel : all_kernels()) {
    cudaFuncAttributes attributes{};
    require(cudaFuncGetAttributes(&attributes, kernel), "describe a kernel");
    largest = std::max(largest, attributes.localSizeBytes);
  }
  return largest;
}

Resource device_memory(std::size_t size) {
  void* memory = nullptr;
  require(cudaMalloc(&memory, std::max<std::size_t>(size, 1)), "allocate the GPU's memory");
  return owning(memory, cudaFree);
}

class CudaAccelerator : public Accelerator {
 public:
  explicit CudaAccelerator(std::uint32_t rank_on_this_machine) {
    number_ = static_cast<int>(rank_on_this_machine % count_devices());
    select();
    require_usable_libraries();
    cudaDeviceProp properties{};
    require(cudaGetDeviceProperties(&properties, number_), "describe the GPU");
    name_ = properties.name;
    multiplies_bf16_ = properties.major >= 8;
    require(cublasCreate(&blas_), "start");
    resources_.push_back(owning(blas_, cublasDestroy));
    // Otherwise it may add up the pieces of a long product in 16 bits.
    require(cublasSetMathMode(blas_, CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION),
            "keep its sums in f32");
    for (const auto add : {add_elementwise_kernels, add_moving_kernels, add_row_kernels, add_product_kernels})
      add(kernels_);
  }
  ~CudaAccelerator() override { communicators_.abort(); }

  std::string name() const override { return name_; }
  bool has_kernel_for(const Operator& op) const override { return kernels_.contains(op.name); }

  std::vector<std::string> hazards(std::uint32_t streams, std::uint32_t communicators) const override {
    return hazards_of_setup(streams, communicators);
  }

  std::span<std::byte> allocate(std::size_t size) override {
    return {static_cast<std::byte*>(resources_.emplace_back(device_memory(size)).get()), size};
  }

  std::span<std::byte> allocate_pinned(std::size_t size) override {
    void* memory = nullptr;
    require(cudaMallocHost(&memory, std::max<std::size_t>(size, 1)), "allocate pinned memory");
    resources_.push_back(owning(memory, cudaFreeHost));
    return {static_cast<std::byte*>(memory), size};
  }

  // A copy from pageable memory may return before its data has arrived, and our streams do not wait for it.
  void upload(std::span<std::byte> to, std::span<const std::byte> from) override {
    if (from.empty()) return;
    require(cudaMemcpy(to.data(), from.data(), from.size(), cudaMemcpyHostToDevice), "copy to the GPU");
    require(cudaDeviceSynchronize(), "copy to the GPU");
  }

  StreamId add_stream(bool runs_operators) override {
    Queue queue{.workspace = runs_operators ? allocate(Queue::workspace_bytes).data() : nullptr,
                .blas = blas_};
    require(cudaStreamCreateWithFlags(&queue.stream, cudaStreamNonBlocking), "make a stream");
    resources_.push_back(owning(queue.stream, cudaStreamDestroy));
    return queues_.add(queue);
  }

  void warm_up(StreamId stream, const Function& function, const std::vector<TensorType>& operands,
               const TensorType& result) override {
    if (needs_widening(function, operands, result)) make_room(stream, room_to_widen(operands, result));
    if (const auto* op = std::get_if<Operator>(&function); op && op->name == "matmul")
      warm_up_product(stream, *op, operands, result);
  }

  MarkId mark(StreamId stream) override {
    const Queue& queue = queue_of(stream);
    if (spare_marks_.empty()) {
      cudaEvent_t event = nullptr;
      require(cudaEventCreateWithFlags(&event, cudaEventDisableTiming), "make an event");
      resources_.push_back(owning(event, cudaEventDestroy));
      spare_marks_.push_back(events_.add(event));
    }
    const MarkId mark = spare_marks_.back();
    spare_marks_.pop_back();
    require(cudaEventRecord(events_[mark], queue.stream), "record an event");
    return mark;
  }

  void wait(StreamId stream, MarkId mark) override {
    require(cudaStreamWaitEvent(queue_of(stream).stream, events_[mark], 0), "wait for an event");
  }

  bool is_reached(MarkId mark) override {
    const cudaError_t status = cudaEventQuery(events_[mark]);
    if (status != cudaErrorNotReady) require(status, "run a kernel");
    return status == cudaSuccess;
  }

  // A wait binds to what the event stood for at the time, so it may be recorded anew.
  void hand_back(MarkId mark) override { spare_marks_.push_back(mark); }

  void copy(StreamId stream, std::span<std::byte> to, std::span<const std::byte> from) override {
    copy_bytes(queue_of(stream), to, from);
  }

  void pause(StreamId stream, Seconds duration) override {
    const auto sleep = [](void* seconds) {
      std::this_thread::sleep_until(later_by(Clock::now(), Seconds(std::bit_cast<double>(seconds))));
    };
    require(cudaLaunchHostFunc(queue_of(stream).stream, sleep, std::bit_cast<void*>(duration.count())),
            "queue a pause");
  }

  void evaluate(StreamId stream, const Plan& plan, const Function& function, DeviceOperands operands,
                const DeviceTensor& result) override {
    const Queue& queue = queue_of(stream);
    const auto compute = [&](DeviceOperands inputs, const DeviceTensor& output) {
      if (const auto* op = std::get_if<Operator>(&function))
        return kernels_.at(op->name)(queue, *op, inputs, output);
      evaluate_function(queue, plan, function, inputs, output);
    };
    std::vector<TensorType> types(operands.size());
    std::ranges::transform(operands, types.begin(), &DeviceTensor::type);
    if (!needs_widening(function, types, result.type)) return compute(operands, result);
    const Room& room = rooms_.at(stream);
    compute_widened(queue, {static_cast<std::byte*>(room.memory.get()), room.size}, operands, result,
                    compute);
  }
  void add_to(StreamId stream, Arithmetic arithmetic, const DeviceTensor& sum,
              const DeviceTensor& addend) override {
    if (is_half(sum.type.dtype)) return add_halves(queue_of(stream), sum, addend);
    cuda::add_to(queue_of(stream), arithmetic, sum, addend);
  }
  void scale_by(StreamId stream, Arithmetic arithmetic, const DeviceTensor& tensor,
                Fraction factor) override {
    if (is_half(tensor.type.dtype)) return scale_halves(queue_of(stream), tensor, factor);
    scale(queue_of(stream), arithmetic, factor, tensor, tensor);
  }
  void fill_with_garbage(StreamId stream, Arithmetic arithmetic, const DeviceTensor& tensor,
                         std::uint64_t seed) override {
    if (is_half(tensor.type.dtype)) return spoil_halves(queue_of(stream), tensor);
    cuda::fill_with_garbage(queue_of(stream), arithmetic, tensor, seed);
  }

  std::string new_ticket() override { return Communicators::new_ticket(); }
  // NCCL sets the stack to what its own kernels need, which may be less than ours or cuBLAS's do.
  CommunicatorId join(const std::string& ticket, const Membership& membership,
                      const Patience& patience) override {
    const std::size_t earlier_stack = std::max(stack_bytes(), largest_stack_bytes());
    const CommunicatorId id = communicators_.join(ticket, membership, patience);
    if (stack_bytes() < earlier_stack)
      require(cudaDeviceSetLimit(cudaLimitStackSize, earlier_stack), "enlarge the kernels' stack");
    return id;
  }
  void exchange(StreamId stream, CommunicatorId communicator, std::span<const Transfer> transfers,
                const Patience& patience) override {
    communicators_.exchange(queue_of(stream).stream, communicator, transfers, patience);
  }
  void enter(StreamId stream, CommunicatorId communicator, const DeviceCollective& collective,
             const Patience& patience) override {
    communicators_.enter(queue_of(stream).stream, communicator, collective, patience);
  }
  void check_communicators() override { communicators_.check(); }
  void abort_communicators() override { communicators_.abort(); }

 private:
  // For the f32 copies of one kernel's tensors.
  struct Room {
    Resource memory;
    std::size_t size = 0;
  };

  bool needs_widening(const Function& function, OperandTypes operands, const TensorType& result) const {
    if (!is_half(result.dtype) && std::ranges::none_of(operands, is_half, &TensorType::dtype)) return false;
    const auto* op = std::get_if<Operator>(&function);
    if (op == nullptr) return !only_moves_bytes(function);
    if (op->name != "matmul") return !takes_halves_as_stored(*op, operands, result);
    return operands[0].count() == 0 || (result.dtype == DType::bf16 && !multiplies_bf16_);
  }

  void make_room(StreamId stream, std::size_t size) {
    Room& room = rooms_[stream];
    if (room.memory && room.size >= size) return;
    room.memory.reset();  // First, so that the two are never held together.
    room = {device_memory(size), size};
  }

  // cuBLAS picks a kernel by the shapes, and may load it or allocate at its first use, which can wait for the
  // whole GPU. So each product is made once, of whatever some spare memory holds.
  void warm_up_product(StreamId stream, const Operator& op, const std::vector<TensorType>& operands,
                       const TensorType& result) {
    if (!warmed_up_.emplace(stream, op, operands).second) return;
    std::vector<Resource> memory;
    const auto spare = [&](const TensorType& type) {
      return DeviceTensor{type,
                          static_cast<std::byte*>(memory.emplace_back(device_memory(type.bytes())).get())};
    };
    const std::vector factors{spare(operands[0]), spare(operands[1])};
    evaluate(stream, Plan{}, op, factors, spare(result));
    require(cudaDeviceSynchronize(), "warm up cuBLAS");
  }

  // Each thread has a current device of its own, which is the first until it says otherwise.
  void select() {
    if (std::exchange(selected_on_, std::this_thread::get_id()) != std::this_thread::get_id())
      require(cudaSetDevice(number_), "select the GPU");
  }

  const Queue& queue_of(StreamId stream) {
    select();
    return queues_[stream];
  }

  int number_ = 0;
  std::thread::id selected_on_;
  std::string name_;
  std::vector<Resource> resources_;
  cublasHandle_t blas_ = nullptr;
  bool multiplies_bf16_ = false;
  OperatorKernels kernels_;
  std::map<StreamId, Room> rooms_;
  std::set<std::tuple<StreamId, Operator, std::vector<TensorType>>> warmed_up_;
  Table<StreamId, Queue> queues_;
  Table<MarkId, cudaEvent_t> events_;
  std::vector<MarkId> spare_marks_;
  Communicators communicators_;
};

}  // namespace
}  // namespace rehearse::detail::cuda

rehearse::detail::Accelerator* rehearse::detail::rehearse_open_accelerator(
    std::uint32_t rank_on_this_machine) {
  return new cuda::CudaAccelerator(rank_on_this_machine);
}
