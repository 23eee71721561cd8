// ld.so gives up on a program before any preloaded code runs, so the parent must look first.
//
// This runs just before an exec: perhaps after vfork, on the parent's memory and stack, or after
// fork, when a lost thread may hold any lock. So it calls no malloc and no dl* function. A plan
// costs several times as much as a start, so a healthy verdict is kept as a marker, and the usual
// start pays for a stat each of the file, the marker and root's rules.
#include <sys/auxv.h>
#include <sys/mman.h>

#include <cerrno>

#include "shim/common/log.h"
#include "shim/common/spawn.h"
#include "shim/common/standard_error.h"
#include "shim/common/state.h"
#include "shim/shim.h"

namespace dlmend::shim {
namespace {

using protocol::Put;
using protocol::Reply;
using protocol::Tag;

// ---- Which starts are ours ----

// ld.so ignores its variables in a program that starts with two identities.
bool HasOneIdentity() {
  return syscall(SYS_getuid) == syscall(SYS_geteuid) && syscall(SYS_getgid) == syscall(SYS_getegid);
}

// Sets `directory` if posix_spawn is to change it. False if where it leads is not plain to see.
bool FindNewDirectory(const posix_spawn_file_actions_t* actions, const char*& directory) {
  struct Action {  // glibc's struct __spawn_action, which has only ever gained tags
    enum : int { kClose, kDup2, kOpen, kChdir, kFchdir, kCloseFrom, kSetTerminalGroup } tag;
    const char* path;
    uint64_t rest[2];
  };
  for (int i = 0; actions != nullptr && i < actions->__used; ++i) {
    const Action& action = reinterpret_cast<const Action*>(actions->__actions)[i];
    if (action.tag == Action::kFchdir || action.tag > Action::kSetTerminalGroup) return false;
    if (action.tag != Action::kChdir) continue;
    if (directory != nullptr) return false;
    directory = action.path;
  }
  return true;
}

// ---- Which file will run ----

constexpr mode_t kExecutableByAll = S_IXUSR | S_IXGRP | S_IXOTH;

bool MayExecute(const char* path) { return syscall(SYS_faccessat, AT_FDCWD, path, X_OK) == 0; }

bool IsProgram(const Buffer& path, struct stat& status) {
  return path.ok() && Stat(path.c_str(), status) && S_ISREG(status.st_mode) &&
         (status.st_mode & kExecutableByAll) != 0;
}

// As execvp does it: by this process's PATH, not the child's.
bool SearchPathVariable(const char* name, Buffer& path, struct stat& status) {
  const char* variable = Environment(environ).Find("PATH");
  std::string_view rest = variable != nullptr ? variable : "/bin:/usr/bin";
  for (bool more = true; more;) {
    more = rest.contains(':');
    const std::string_view directory = TakeUntil(rest, ':');
    path.Truncate(0);
    path << (directory.empty() ? "." : directory) << "/" << name;
    if (IsProgram(path, status) &&
        ((status.st_mode & kExecutableByAll) == kExecutableByAll || MayExecute(path.c_str()))) {
      return true;
    }
  }
  return false;
}

// Gives a path that means the same to the resolver.
bool Locate(const Executable& executable, Buffer& path, struct stat& status) {
  const char* name = executable.name;
  if (executable.search_path && std::strchr(name, '/') == nullptr) {
    return SearchPathVariable(name, path, status);
  }
  const bool by_descriptor = executable.directory != AT_FDCWD && name[0] != '/';
  if (!Stat(name, status, by_descriptor ? AT_EMPTY_PATH : 0, executable.directory) ||
      !S_ISREG(status.st_mode)) {
    return false;
  }
  if (by_descriptor) {
    FollowLinks(path << "/proc/self/fd/" << static_cast<uint64_t>(executable.directory));
    if (name[0] != '\0') path << "/" << name;
  } else if (StartsWith(name, "/proc/") || StartsWith(name, "/dev/fd/")) {
    FollowLinks(path << name);
  } else {
    return (path << (std::strchr(name, '/') == nullptr ? "./" : "") << name).ok();
  }
  struct stat by_path{};
  return IsProgram(path, by_path) && IsSameFile(by_path, status);
}

// ---- Plans ----

struct Start {
  const Buffer& path;
  const char* directory;  // null for the present one
  char* const* arguments;
  char* const* variables;
  // Of its marker: for any working directory, and for this one alone.
  uint64_t key;
  uint64_t key_here;
};

// Covers what ld.so reads and what the planner is told, but not the libraries: hence a short life.
uint64_t KeyOf(std::string_view path, const struct stat& file, const Environment& child) {
  uint64_t sum = child.HashOfSettings();
  child.ForEach([&](const char* entry) {
    if ((entry[0] == 'L' && StartsWith(entry, "LD_")) || ValueIn(entry, "GLIBC_TUNABLES") ||
        ValueIn(entry, "CONDA_PREFIX") || ValueIn(entry, "VIRTUAL_ENV") ||
        ValueIn(entry, "PYTHONPATH")) {
      sum += Hash(entry);
    }
  });
  // Root cannot remove others' markers, as `dlmend fix` does its user's own.
  if (struct stat rules{}; Stat("/etc/dlmend/rules", rules)) sum = HashOfFile(rules, sum);
  return HashOfFile(file, Hash(path, sum));
}

uint64_t InWorkingDirectory(uint64_t key, const char* new_directory) {
  struct stat directory{};
  if (Stat(".", directory)) key = Hash(directory.st_ino, Hash(directory.st_dev, key));
  return new_directory != nullptr ? Hash(new_directory, key) : key;
}

// A marker tells the whole job of a timeout. Where there can be none, this tells a shell, whose
// children ask after they have been forked.
constexpr int64_t kPauseMs = 300'000;
std::atomic<int64_t> own_pause;
std::atomic<std::atomic<int64_t>*> paused_until_ms = &own_pause;

// After vfork, a successful exec leaves the child's variables in the parent's memory. A slot holds
// them for their thread, which frees them with its next repair.
struct VariablesSlot {
  std::atomic<void*> thread;
  char* pages;
  size_t size;
};
VariablesSlot variable_slots[256];

void ReleaseVariables() {
  for (VariablesSlot& slot : variable_slots) {
    if (slot.thread != __builtin_thread_pointer()) continue;
    UnmapPages(slot.pages, slot.size);
    slot.thread = nullptr;
  }
}

char* AllocateVariables(size_t size) {
  // Before the shim's constructor, one start may edit its variables twice.
  if (TheStartup().arguments != nullptr) ReleaseVariables();
  char* pages = MapPages(size, MAP_PRIVATE);
  for (VariablesSlot& slot : variable_slots) {
    if (void* none = nullptr;
        slot.thread.compare_exchange_strong(none, __builtin_thread_pointer())) {
      slot.pages = pages;
      slot.size = size;
      break;
    }
  }
  return pages;
}

// The child's variables with the reply's edits, in their order. Null if there is no memory.
char** EditVariables(char* const* variables, const Reply& reply) {
  size_t count = 0;
  while (variables[count] != nullptr) ++count;
  size_t most = count + 1;
  size_t text_size = 0;
  reply.ForEach(Tag::kVariable, [&](std::string_view edit) {
    ++most;
    text_size += edit.size() + 1;
  });
  char* pages = AllocateVariables(most * sizeof(char*) + text_size);
  if (pages == nullptr) return nullptr;
  char** edited = reinterpret_cast<char**>(pages);
  char* text = pages + most * sizeof(char*);
  CopyUnseen(pages, reinterpret_cast<const char*>(variables), count * sizeof(char*));

  reply.ForEach(Tag::kVariable, [&](std::string_view edit) {
    std::string_view rest = edit;
    const std::string_view name = TakeUntil(rest, '=');
    char* definition = name.size() < edit.size() ? text : nullptr;
    CopyUnseen(text, edit.data(), edit.size());
    text += edit.size() + 1;
    size_t kept = 0;
    for (size_t i = 0; i < count; ++i) {
      char* entry = ValueIn(edited[i], name) ? std::exchange(definition, nullptr) : edited[i];
      if (entry != nullptr) edited[kept++] = entry;
    }
    if (definition != nullptr) edited[kept++] = definition;
    count = kept;
  });
  edited[count] = nullptr;
  return edited;
}

char** EditVariables(char* const* variables, const Buffer& edit) {
  Buffer message;
  Put(message, Tag::kVariable, edit.view());
  return edit.ok() && message.ok() ? EditVariables(variables, Reply(message.view())) : nullptr;
}

// `ldd` is there to show a failure, so it is never repaired. It would also list the shim, which
// tools such as PyInstaller would then copy into what they build.
char** WithoutShim(char* const* variables, const Environment& child) {
  Buffer edit;
  edit << "LD_PRELOAD=";
  for (std::string_view list = child.Get("LD_PRELOAD"); !list.empty();) {
    for (std::string_view piece = TakeUntil(list, ':'); !piece.empty();) {
      const std::string_view entry = TakeUntil(piece, ' ');
      if (FileNameOf(entry) != FileNameOf(ShimMap()->l_name)) edit << entry << " ";
    }
  }
  return EditVariables(variables, edit);
}

// A child without the shim would have the listed driver ahead of its own.
char** WithoutListedDirectories(char* const* variables, const Environment& child) {
  const std::string_view path = child.Get("LD_LIBRARY_PATH");
  const std::string_view listed = Environment(environ).Get(protocol::kListedVariable);
  if (path.empty() || listed.empty()) return nullptr;
  Buffer edit;
  edit << "LD_LIBRARY_PATH";
  const char* separator = "=";
  for (std::string_view rest = path; !rest.empty();) {
    const std::string_view entry = TakeUntil(rest, ':');
    bool is_listed = false;
    for (std::string_view each = listed; !each.empty();) is_listed |= TakeUntil(each, ':') == entry;
    if (!is_listed) edit << std::exchange(separator, ":") << entry;
  }
  return EditVariables(variables, edit);
}

// Most starts are healthy, so a resolver that fails is worth a word only if it has cost time.
void ReportNoAnswer(const RunResult& result, const Buffer& resolver, const Environment& child) {
  Buffer line;
  AppendWhyNoAnswer(result, line << "warning: " << resolver.view());
  if (result.kind == RunResult::kTimedOut) {
    *paused_until_ms = CoarseNowMs() + kPauseMs;
    if (!AddMarker(child, Marker::kTimedOut, TimeoutKey(resolver.c_str(), child))) return;
    Log(child).Text((line << ", so programs start unchecked for five minutes").view());
  } else if (protocol::MeansOn(child.Get("DLMEND_VERBOSE"))) {
    Log(child).Text((line << ", so a program starts unchecked").view());
  }
}

[[gnu::noinline]] char** Plan(const Start& start) {
  // A plan takes long enough for another thread's setenv to free the array.
  Buffer array;
  for (char* const* entry = start.variables; *entry != nullptr; ++entry) array << BytesOf(*entry);
  if (!(array << BytesOf(uintptr_t{0})).ok()) return nullptr;
  char* const* variables = reinterpret_cast<char**>(array.data());
  const Environment child(variables);

  if (CoarseNowMs() < *paused_until_ms || !MayExecute(start.path.c_str()) || !HasOneIdentity()) {
    return nullptr;
  }
  Buffer resolver;
  FindResolver(resolver);
  if (HasMarker(child, Marker::kTimedOut, TimeoutKey(resolver.c_str(), child))) return nullptr;

  Buffer request;
  Put(request, Tag::kVersion, protocol::kGreeting);
  Put(request, Tag::kStart);
  Put(request, Tag::kName, start.path.view());
  FinishRequest(start.arguments, child, request);
  Buffer message;
  const RunResult result =
      RunResolver(resolver.c_str(), request, child.TimeoutMs(), message, start.directory);
  if (result.kind != RunResult::kAnswered) {
    ReportNoAnswer(result, resolver, child);
    return nullptr;
  }

  const Reply reply(message.view());
  if (reply.Has(Tag::kNothingWrong) || reply.Has(Tag::kDisable)) {
    AddMarker(child, Marker::kHealthyStart, reply.Has(Tag::kOnlyHere) ? start.key_here : start.key);
    return nullptr;
  }
  char** edited = reply.Has(Tag::kVariable) ? EditVariables(variables, reply) : nullptr;
  if (edited != nullptr || !reply.Has(Tag::kVariable)) Log(child, reply).Records(reply);
  return edited;
}

char** PlanUnlessKnown(const Executable& executable, char* const* arguments,
                       char* const* variables) {
  const Environment child(variables);
  const char* directory = nullptr;
  Buffer path;
  struct stat status{};
  if (!FindNewDirectory(executable.actions, directory) || !Locate(executable, path, status)) {
    return nullptr;
  }
  if (child.Find("LD_TRACE_LOADED_OBJECTS") != nullptr) return WithoutShim(variables, child);
  const bool is_relative = path.c_str()[0] != '/';
  if (directory != nullptr && is_relative) return nullptr;
  uint64_t key = KeyOf(path.view(), status, child);
  if (is_relative) key = InWorkingDirectory(key, nullptr);
  if (HasMarker(child, Marker::kHealthyStart, key)) return nullptr;

  if (IsPlainSystemProgram(path.c_str(), child)) {
    AddMarker(child, Marker::kHealthyStart, key);
    return nullptr;
  }

  // Many a search path has a relative entry, and seldom does a library lie there.
  const uint64_t key_here = is_relative ? key : InWorkingDirectory(key, directory);
  if (!is_relative && HasMarker(child, Marker::kHealthyStart, key_here)) return nullptr;
  return Plan({path, directory, arguments, variables, key, key_here});
}

// Other libraries' constructors run before the shim's has undone the repair of this process. If one
// starts a child, that must not inherit the preload, and so run the constructor and start another.
[[gnu::noinline]] char** PlanWithoutOwnRepair(const Executable& executable, char* const* arguments,
                                              char* const* variables) {
  Buffer edits;
  PutUndoEdits(variables, edits);
  char** users = edits.ok() ? EditVariables(variables, Reply(edits.view())) : nullptr;
  if (users == nullptr) return nullptr;
  char** repaired = PlanUnlessKnown(executable, arguments, users);
  return repaired != nullptr ? repaired : users;
}

char** RepairChild(const Executable& executable, char* const* arguments, char* const* variables) {
  const Environment child(variables);
  if (executable.name == nullptr || getauxval(AT_SECURE) != 0) return nullptr;
  // Nobody would undo a repair.
  if (!PreloadsShim(child)) return WithoutListedDirectories(variables, child);
  if (child.IsOff()) return nullptr;
  WarnChildOfStrayFile(child);
  if (protocol::MeansOff(child.Get("DLMEND_STARTS"))) return nullptr;
  if (!HasStartRepair(child)) return PlanUnlessKnown(executable, arguments, variables);
  // Or else another interposer is passing a call that we have repaired back to us.
  const bool is_own = TheStartup().arguments == nullptr && HasStartRepair(Environment(environ));
  return is_own ? PlanWithoutOwnRepair(executable, arguments, variables) : nullptr;
}

}  // namespace

ChildStart::ChildStart(const Executable& executable, char* const* arguments,
                       char* const* variables) {
  if (!IsGlibc()) return;
  const int saved_errno = errno;
  NoteChildToCome();
  NoteLookup(arguments);
  repaired_ = RepairChild(executable, arguments, variables);
  errno = saved_errno;
}

ChildStart::~ChildStart() {
  if (repaired_ != nullptr) ReleaseVariables();
}

void PrepareForFork() {
  std::atomic<int64_t>* own = &own_pause;
  if (paused_until_ms != own || !IsGlibc() || Environment(nullptr).IsOff()) return;
  const int saved_errno = errno;
  if (char* page = MapPages(sizeof own_pause, MAP_SHARED)) {
    auto* shared = reinterpret_cast<std::atomic<int64_t>*>(page);
    if (own_pause != 0) *shared = own_pause.load();
    if (!paused_until_ms.compare_exchange_strong(own, shared)) UnmapPages(page, sizeof own_pause);
  }
  errno = saved_errno;
}

}  // namespace dlmend::shim
