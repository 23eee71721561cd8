// Follows each dlopen. The function itself is in entry.S, because it must be able to step aside: to
// jump to the next dlopen with the program's return address intact.
#include <cerrno>

#include "shim/store.h"

namespace dlmend::shim {

// Returned in two registers.
struct Answer {  // NOLINT(misc-use-internal-linkage): the return type of an extern "C" function
  void* handle;
  DlopenFunction jump_to;  // if not null, there is no handle yet
};

namespace {

bool IsKnownMiss(const Call& call) {
  if (!call.bare_name) return false;
  const uint64_t subject = call.HashOfNameAndCaller();
  if (!Knows(Fact::kMiss, subject)) return false;
  if (!call.NamesOtherSystemsLibrary()) NoteLatestFailure(subject);
  return true;
}

}  // namespace

// We step aside on any doubt: then the call is glibc's in every respect, and cannot be repaired.
extern "C" Answer dlmend_intercept(const char* name, int mode, void* return_address) {
  const int entry_errno = errno;
  const Glibc& dl = TheGlibc();
  Buffer store_path;
  name = RedirectLoadPath(name, return_address, store_path);
  const auto step_aside = [&] {
    errno = entry_errno;
    if (name == store_path.c_str()) return Answer{dl.next_dlopen(name, mode), nullptr};
    return Answer{nullptr, dl.next_dlopen};
  };
  if (name == nullptr || name[0] == '\0' || dl.dlsym == nullptr) return step_aside();
  UnloadIfClosed(name);
  if (const char* real_file = RealFileOf(name)) {
    if (void* handle = dl.next_dlopen(real_file, mode | RTLD_NOLOAD)) return {handle, nullptr};
  }
  if ((mode & RTLD_NOLOAD) != 0 || std::strchr(name, '$') != nullptr || !Enabled()) {
    return step_aside();
  }

  Call call{.name = name,
            .mode = mode,
            .return_address = return_address,
            .bare_name = std::strchr(name, '/') == nullptr,
            .entry_errno = entry_errno,
            .bridges_before = BridgesFinished()};
  if (!FindCaller(call)) return step_aside();
  const MembersSearch search(call);
  call.rpath = search.rpath();
  const bool is_known_miss = IsKnownMiss(call);
  if ((is_known_miss && !call.rpath) || !FindTrampoline(call)) return step_aside();
  void* handle = is_known_miss ? nullptr : LoadBackEnd(call, search.directories());
  if (handle == nullptr && !is_known_miss && LoadUnderRuntimeRules(call, handle) &&
      handle == nullptr)
    return {nullptr, nullptr};
  errno = entry_errno;
  if (handle == nullptr) handle = call.Make();
  if (handle == nullptr) {
    handle = Repair(call);
  } else {
    NoteLoad(call);
    PatchLoadedLibraries(/*is_forced=*/false);
  }
  TraceLoad(name, handle);
  return {handle, nullptr};
}

}  // namespace dlmend::shim
