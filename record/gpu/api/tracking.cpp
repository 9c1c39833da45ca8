#include <algorithm>
#include <span>
#include <vector>

#include "record/gpu/gpu.h"

// The part of the library's own interface that reads and sets `Marks`. `python/rehearse_torch/_native.py`
// says what each function does.
namespace rehearse::detail::gpu {
namespace {

bool is_flags_or_counts(const TensorUse& tensor) {
  return holds_flags_or_counts(tensor.span(), tensor.dtype);
}

std::uint64_t history_of_results(const Marks& marks, std::span<const TensorUse> tensors, bool is_update) {
  Fingerprint fingerprint;
  for (const TensorUse& tensor : tensors) {
    if (tensor.is_written && !is_update) continue;
    const std::vector<Span> runs = tensor.runs();
    marks.add_history(runs, fingerprint);
    if (tensor.is_written) continue;
    for (const Span& run : runs) fingerprint.add_bytes(run);
  }
  return fingerprint.value();
}

}  // namespace

extern "C" {

void rehearse_gpu_mark_fresh(const void* address, std::uint64_t bytes, std::uint64_t origin) {
  const Locked gpu;
  const Span span = span_of(address, bytes, true);
  gpu->queue.add(no_stream, Work::certain({span}, [&marks = gpu->marks, span, origin] {
                   marks.history.set(span, 0);
                   marks.unwritten.set(span, origin);
                 }));
}

void rehearse_gpu_mark_unwritten(const std::int64_t* words, std::size_t count, std::uint64_t origin) {
  const Locked gpu;
  for (std::size_t i = 0; i + 1 < count; i += 2)
    gpu->marks.unwritten.set(
        {static_cast<std::uintptr_t>(words[i]), static_cast<std::uintptr_t>(words[i + 1])}, origin);
}

void rehearse_gpu_mark_computed(const std::int64_t* words, std::size_t count, bool is_update) {
  const std::vector<TensorUse> tensors = tensors_in({words, count});
  const Locked gpu;
  Marks& marks = gpu->marks;
  const bool needs_history = std::ranges::any_of(
      tensors, [](const TensorUse& tensor) { return tensor.is_written && is_flags_or_counts(tensor); });
  const std::uint64_t history = needs_history ? history_of_results(marks, tensors, is_update) : 0;
  for (const TensorUse& tensor : tensors) {
    if (!tensor.is_written) continue;
    const std::uint64_t own = history != 0 && is_flags_or_counts(tensor) ? history : 0;
    if (own == 0 && !marks.unwritten.has_any(tensor.span()) && !marks.history.has_any(tensor.span()))
      continue;
    for (const Span& run : tensor.runs()) {
      marks.unwritten.set(run, 0);
      marks.history.set(run, own);
    }
  }
}

std::size_t rehearse_gpu_find_unwritten(const std::int64_t* words, std::size_t count, ByteMarks::Run* runs,
                                        std::size_t room) {
  const Locked gpu;
  std::size_t found = 0;
  for (const TensorUse& tensor : tensors_in({words, count})) {
    if (!gpu->marks.unwritten.has_any(tensor.span())) continue;
    for (const Span& span : tensor.runs()) {
      for (const ByteMarks::Run& run : gpu->marks.unwritten.runs_in(span)) {
        if (found++ < room) runs[found - 1] = run;
      }
    }
  }
  return found;
}

std::uint64_t rehearse_gpu_history(const std::int64_t* words, std::size_t count) {
  const Locked gpu;
  Fingerprint fingerprint;
  for (const TensorUse& tensor : tensors_in({words, count}))
    gpu->marks.add_history(tensor.runs(), fingerprint);
  return fingerprint.value();
}

}  // extern "C"

}  // namespace rehearse::detail::gpu
