#include "record/gpu/api/static_runtime.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <string>
#include <vector>

#include "record/gpu/elf.h"
#include "record/process/native.h"

// nvcc links CUDA's runtime into a program, where preloading cannot replace it. So before the program's
// constructors run, each of those functions is made to begin with a jump to ours.
namespace rehearse::detail::gpu {
namespace {

struct LinkedRuntimes {
  struct Function {
    std::string name;
    std::uintptr_t first;
    std::uintptr_t end;
  };

  std::vector<const void*> files;  // Where each is loaded.
  std::vector<Function> unreplaced;
};

LinkedRuntimes& linked_runtimes() {
  static auto& all = *new LinkedRuntimes;
  return all;
}

Dl_info file_of(const void* code) {
  Dl_info file{};
  dladdr(code, &file);
  return file;
}

std::string jump_to(const void* target) {
  const std::string_view address(reinterpret_cast<const char*>(&target), sizeof target);
#if defined(__x86_64__)
  return std::string("\xFF\x25\0\0\0\0", 6).append(address);  // jmp *0(%rip)
#else
  return std::string("\x50\0\0\x58\0\x02\x1F\xD6", 8).append(address);  // AArch64: ldr x16, 8; br x16
#endif
}

// A function that is shorter than the jump has room if padding follows it, as it does up to a multiple of 16.
bool redirect(char* function, std::size_t size, const void* target) {
  const std::string jump = jump_to(target);
  const auto address = reinterpret_cast<std::uintptr_t>(function);
  if (size < jump.size() && address % 16 != 0) return false;
  const std::size_t offset = address % static_cast<std::uintptr_t>(getpagesize());
  if (mprotect(function - offset, offset + jump.size(), PROT_READ | PROT_WRITE | PROT_EXEC) != 0)
    return false;
  jump.copy(function, jump.size());
  mprotect(function - offset, offset + jump.size(), PROT_READ | PROT_EXEC);
  __builtin___clear_cache(function, function + jump.size());
  return true;
}

void redirect_runtime_in(const ElfFile& file, std::uintptr_t base) {
  const std::vector<ElfFile::Function> functions = file.functions_that_begin_with({"cuda", "__cuda"});
  if (std::ranges::count(functions, "__cudaRegisterFatBinary", &ElfFile::Function::name) == 0) return;
  const Dl_info own = file_of(reinterpret_cast<const void*>(&linked_runtimes));
  void* const replacements = dlopen(own.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
  char* code = nullptr;
  for (const ElfFile::Function& function : functions) {
    const std::string name(function.name);
    const std::uintptr_t first = base + function.address;
    code = reinterpret_cast<char*>(first);  // NOLINT(performance-no-int-to-ptr)
    const void* target = dlsym(replacements, name.c_str());
    if (!target || file_of(target).dli_fbase != own.dli_fbase) {
      linked_runtimes().unreplaced.push_back({name, first, first + function.size});
    } else if (!redirect(code, function.size, target)) {
      recorder::refuse("CUDA's runtime is linked into the program, and its " + name +
                       " cannot be replaced; link with `-cudart shared`");
    }
  }
  dlerror();  // The program must not find our failed look-ups there.
  linked_runtimes().files.push_back(file_of(code).dli_fbase);
}

// NVIDIA's own libraries and this one are left as they are.
bool is_the_programs(const dl_phdr_info& loaded) {
  const std::string_view path = loaded.dlpi_name;
  const std::string_view name = path.substr(path.rfind('/') + 1);
  constexpr std::array<std::string_view, 6> nvidias{"libcublas", "libcud",  "libcuf",
                                                    "libcus",    "libnccl", "libnv"};
  return path != file_of(reinterpret_cast<const void*>(&linked_runtimes)).dli_fname &&
         std::ranges::none_of(nvidias, [&](std::string_view prefix) { return name.starts_with(prefix); });
}

[[gnu::constructor]] void redirect_linked_runtimes() {
  if (!recorder::is_recording_natively()) return;
  std::vector<dl_phdr_info> all;
  dl_iterate_phdr(
      [](dl_phdr_info* loaded, std::size_t /*size*/, void* list) {
        static_cast<std::vector<dl_phdr_info>*>(list)->push_back(*loaded);
        return 0;
      },
      &all);
  for (const dl_phdr_info& loaded : all) {
    if (!is_the_programs(loaded)) continue;
    const int file =
        open(*loaded.dlpi_name == '\0' ? "/proc/self/exe" : loaded.dlpi_name, O_RDONLY | O_CLOEXEC);
    if (file < 0) continue;
    const auto size = static_cast<std::size_t>(lseek(file, 0, SEEK_END));
    void* const bytes = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file, 0);
    close(file);
    if (bytes == MAP_FAILED) continue;
    redirect_runtime_in(ElfFile({static_cast<const char*>(bytes), size}), loaded.dlpi_addr);
    munmap(bytes, size);
  }
}

}  // namespace

bool has_redirected_runtime(const void* code) {
  return std::ranges::count(linked_runtimes().files, file_of(code).dli_fbase) > 0;
}

std::string_view unreplaced_function_at(const void* code) {
  const auto address = reinterpret_cast<std::uintptr_t>(code);
  for (const LinkedRuntimes::Function& function : linked_runtimes().unreplaced) {
    if (address > function.first && address <= function.end) return function.name;
  }
  return {};
}

}  // namespace rehearse::detail::gpu
