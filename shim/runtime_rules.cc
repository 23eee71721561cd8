// Under a rule for a newer C++ runtime, a load that succeeds can still be wrong: it may bring in
// the old runtime, or a file with a runtime built in. Neither can be unloaded, so the resolver is
// asked before the call is made. Most extension modules add no file but themselves, and are spared
// that.
#include <sys/mman.h>

#include <span>

#include "shim/shim.h"

namespace dlmend::shim {
namespace {

std::atomic<const char*> runtime_rules;

// Empty if the array does not lie within `file`.
template <typename Entry>
std::span<const Entry> ReadArray(std::string_view file, uint64_t offset, uint64_t count) {
  if (offset > file.size() || count > (file.size() - offset) / sizeof(Entry)) return {};
  return {reinterpret_cast<const Entry*>(file.data() + offset), count};
}

// Whether all that `file` needs is loaded, and it names none of the colon-separated `symbols`.
bool IsSelfContained(std::string_view file, std::string_view symbols) {
  const auto header = ReadArray<ElfW(Ehdr)>(file, 0, 1);
  if (header.empty()) return false;
  const auto segments = ReadArray<ElfW(Phdr)>(file, header[0].e_phoff, header[0].e_phnum);
  std::span<const ElfW(Dyn)> dynamic;
  for (const ElfW(Phdr) & segment : segments) {
    if (segment.p_type == PT_DYNAMIC)
      dynamic = ReadArray<ElfW(Dyn)>(file, segment.p_offset, segment.p_filesz / sizeof(ElfW(Dyn)));
  }
  uint64_t address = 0;
  uint64_t size = 0;
  for (const ElfW(Dyn) & entry : dynamic) {
    if (entry.d_tag == DT_STRTAB) address = entry.d_un.d_ptr;
    if (entry.d_tag == DT_STRSZ) size = entry.d_un.d_val;
  }
  std::span<const char> strings;
  for (const ElfW(Phdr) & segment : segments) {
    if (segment.p_type == PT_LOAD && address - segment.p_vaddr < segment.p_filesz)
      strings = ReadArray<char>(file, address - segment.p_vaddr + segment.p_offset, size);
  }
  if (strings.empty() || strings.back() != '\0') return false;
  while (!symbols.empty()) {
    const std::string_view name = TakeUntil(symbols, ':');
    if (memmem(strings.data(), strings.size(), name.data(), name.size()) != nullptr) return false;
  }
  for (const ElfW(Dyn) & entry : dynamic) {
    if (entry.d_tag == DT_NEEDED && (entry.d_un.d_val >= strings.size() ||
                                     !IsLoaded(&strings[entry.d_un.d_val], /*by_soname=*/true)))
      return false;
  }
  return true;
}

bool MayBringARuntime(const Call& call, std::string_view symbols) {
  if (call.bare_name) return true;
  const Descriptor file(
      syscall(SYS_openat, AT_FDCWD, call.name, O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat status{};
  if (file.get() < 0 || !Stat("", status, AT_EMPTY_PATH, file.get())) return false;
  const auto size = static_cast<size_t>(status.st_size);
  const long pages = syscall(SYS_mmap, nullptr, size, PROT_READ, MAP_PRIVATE, file.get(), 0L);
  if (pages == -1) return true;
  const bool is_self_contained = IsSelfContained({reinterpret_cast<char*>(pages), size}, symbols);
  UnmapPages(reinterpret_cast<void*>(pages), size);
  return !is_self_contained;
}

}  // namespace

void AdoptRuntimeRules(std::string_view rules) {
  if (rules.empty() || runtime_rules != nullptr) return;
  if (char* copy = MapPages(rules.size() + 1, MAP_PRIVATE)) {
    CopyUnseen(copy, rules.data(), rules.size());
    runtime_rules = copy;
  }
}

const char* GetRuntimeRules() {
  // A library's constructor may call dlopen before the shim's has run.
  if (TheStartup().arguments == nullptr)
    AdoptRuntimeRules(Environment(environ).Get(protocol::kRuntimeRulesVariable));
  return runtime_rules.load(std::memory_order_acquire);
}

bool LoadUnderRuntimeRules(const Call& call, void*& handle) {
  const char* rules = GetRuntimeRules();
  if (rules == nullptr || !MayBringARuntime(call, {rules, std::strcspn(rules, "\n")})) return false;
  CopiedStrings variables(environ, SIZE_MAX);
  const Environment environment(variables.get());
  const FailedCall question{call, "", environment};
  // Another thread may load the same runtime between the plan and its use.
  for (int attempt = 0; attempt < 2 && variables.ok(); ++attempt) {
    HeapBuffer request;
    HeapBuffer message;
    if (!Describe(question, /*briefly=*/false, request)) break;
    protocol::Put(request, protocol::Tag::kBeforeCall);
    if (!Send(question, request, environment.TimeoutMs(), message)) break;
    const protocol::Reply reply(message.view());
    if (reply.Has(protocol::Tag::kRefusal)) {
      LogText(question, reply);
      SetDlerror(reply.Get(protocol::Tag::kRefusal));
      return true;
    }
    if (!reply.Has(protocol::Tag::kBridge)) break;
    if (!StillHolds(reply)) continue;
    handle = Apply(question, reply);
    break;
  }
  return handle != nullptr;
}

}  // namespace dlmend::shim
