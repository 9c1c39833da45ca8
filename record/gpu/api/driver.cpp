#include <dlfcn.h>
#include <execinfo.h>

#include <array>
#include <filesystem>
#include <span>
#include <string_view>

#include "record/gpu/api/static_runtime.h"
#include "record/gpu/api/status.h"

// What PyTorch needs of CUDA's driver, and the net under everything else. Whatever this library does not
// replace runs in NVIDIA's own libraries, and they all begin by starting the driver.
namespace rehearse::detail::gpu {
namespace {

std::string file_name_of(const void* code) {
  Dl_info library{};
  return dladdr(code, &library) == 0 ? "" : std::filesystem::path(library.dli_fname).filename().string();
}

// The outermost function that can be named in the library that has called, or else that library.
std::string name_of_caller(const void* code) {
  Dl_info library{};
  if (dladdr(code, &library) == 0) return "CUDA's driver";
  std::string name = "the CUDA code in " + file_name_of(code);
  std::array<void*, 32> frames{};
  for (void* frame : std::span(frames).first(backtrace(frames.data(), frames.size()))) {
    Dl_info found{};
    if (dladdr(frame, &found) != 0 && found.dli_fbase == library.dli_fbase && found.dli_sname)
      name = found.dli_sname;
    if (const std::string_view linked = unreplaced_function_at(frame); !linked.empty()) name = linked;
  }
  return name;
}

// A profiler only looks on, so the program is the same without it.
Status refuse_to_start(const void* code) {
  if (!is_called_by_library() && !file_name_of(code).starts_with("libcupti")) note_gap(name_of_caller(code));
  return Status::not_supported;
}

// CUDA's runtime begins with this call, which a program's own code has little use for.
Status refuse_runtime(const void* code) {
  const std::string file = file_name_of(code);
  const bool is_nvidias =
      file.starts_with("libcu") || file.starts_with("libnccl") || file.starts_with("libnv");
  if (is_recording_natively() && !is_called_by_library() && !is_nvidias && !has_redirected_runtime(code)) {
    refuse(file +
           " has CUDA's runtime linked into it, which can be replaced only in a file that has its symbols "
           "and is loaded at the start; link it with `-cudart shared`");
  }
  return refuse_to_start(code);
}

Status lacking_entry_point() {
  Locked()->part.gap("a call of CUDA's driver");
  return Status::not_supported;
}

}  // namespace

extern "C" {

Status cuInit() { return refuse_to_start(__builtin_return_address(0)); }
Status cuDriverGetVersion() { return refuse_to_start(__builtin_return_address(0)); }
Status cuGetExportTable() { return refuse_to_start(__builtin_return_address(0)); }
Status cuGetProcAddress() { return refuse_runtime(__builtin_return_address(0)); }
Status cuGetProcAddress_v2() { return refuse_runtime(__builtin_return_address(0)); }

// PyTorch looks up all that it might ever call, and insists on finding each.
Status cudaGetDriverEntryPoint(const char* name, void** function, unsigned long long /*flags*/,
                               int* outcome) {
  *function = dlsym(RTLD_DEFAULT, name);
  if (!*function) *function = reinterpret_cast<void*>(&lacking_entry_point);
  return answer(outcome, 0);
}

Status cudaGetDriverEntryPointByVersion(const char* name, void** function, unsigned /*version*/,
                                        unsigned long long flags, int* outcome) {
  return cudaGetDriverEntryPoint(name, function, flags, outcome);
}

Status cuDevicePrimaryCtxGetState(int /*device*/, unsigned* flags, int* is_active) {
  answer(flags, 0);
  return answer(is_active, 1);
}

Status cuDeviceGet(int* device, int number) { return answer(device, number); }
Status cuCtxGetCurrent(void** context) { return answer(context, &caller()); }
Status cuCtxSetCurrent() { return Status::success; }
Status cuLogsRegisterCallback() { return Status::success; }
Status cuLogsUnregisterCallback() { return Status::success; }
Status cuGetErrorString(Status status, const char** text) { return answer(text, text_of(status)); }

}  // extern "C"

}  // namespace rehearse::detail::gpu
