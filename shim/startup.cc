// All that the shim does when a process starts. Usually that is one system call.
#include <sys/auxv.h>
#include <sys/mman.h>

#include <cerrno>
#include <climits>
#include <cstdlib>

#include "shim/common/standard_error.h"
#include "shim/store.h"

namespace dlmend::shim {
namespace {

Startup startup;
bool has_start_directory;
char start_directory[PATH_MAX];

// The array is edited in place, because main's third argument is that same array.
void RemoveEntry(char** entry) {
  for (; *entry != nullptr; ++entry) entry[0] = entry[1];
}

// Applies NAME=VALUE, or removes a NAME.
void Redefine(std::string_view edit, char* definition) {
  const std::string_view name = TakeUntil(edit, '=');
  char** entry = environ;
  while (*entry != nullptr && ValueIn(*entry, name) == nullptr) ++entry;
  if (definition == nullptr) return RemoveEntry(entry);
  // If it is new, the undo entry that brought it has just left the array, so there is room.
  if (*entry == nullptr) entry[1] = nullptr;
  *entry = definition;
}

// ld.so has read the variables that repaired this start, so the children can have the user's back.
void UndoStartRepair() {
  const Environment environment(environ);
  // Whatever strips LD_PRELOAD on the way to more privilege knows nothing of these entries.
  if (!HasStartRepair(environment) || !PreloadsShim(environment)) return;
  AdoptStartRepair();
  AdoptRuntimeRules(environment.Get(protocol::kRuntimeRulesVariable));
  AdoptStartupStoreRoots();
  Buffer edits;
  PutUndoEdits(environ, edits);
  char* text = edits.ok() ? MapPages(edits.size(), MAP_PRIVATE) : nullptr;
  if (text == nullptr) return;
  protocol::Reply(edits.view()).ForEach(protocol::Tag::kVariable, [&](std::string_view edit) {
    CopyUnseen(text, edit.data(), edit.size());
    Redefine(edit, edit.contains('=') ? text : nullptr);
    text += edit.size() + 1;
  });
}

bool IsRelative(const char* path) { return path != nullptr && path[0] != '/'; }

// glibc passes a constructor the arguments of main.
[[gnu::constructor]] void InitializeShim(int /*count*/, char** arguments) {
  if (!IsGlibc()) return;
  const int saved_errno = errno;
  const auto* executed = reinterpret_cast<const char*>(getauxval(AT_EXECFN));
  const link_map* shim = ShimMap();
  // Python takes a relative entry of PYTHONPATH from here too, wherever the program goes later.
  const char* python_path = getenv("PYTHONPATH");
  if (IsRelative(executed) || (shim != nullptr && IsRelative(shim->l_name)) ||
      python_path != nullptr) {
    has_start_directory = syscall(SYS_getcwd, start_directory, sizeof start_directory) > 0 &&
                          start_directory[0] == '/';
  }
  if (getauxval(AT_SECURE) == 0) UndoStartRepair();
  NoteStandardErrorAtStart();
  KeepStartSettings(environ);
  WatchForExit();
  startup = {arguments, reinterpret_cast<const char*>(arguments),
             arguments != nullptr ? executed : nullptr};
  // Only a string on the first stack is sure to last.
  if (python_path >= startup.stack_begin && python_path < startup.stack_end)
    startup.python_path = python_path;
  startup.load_trace = Environment(nullptr).Find(protocol::kLoadTraceVariable);
  TraceStart();
  errno = saved_errno;
}

}  // namespace

const Startup& TheStartup() { return startup; }

bool HasStartRepair(const Environment& environment) {
  bool found = false;
  environment.ForEach([&](const char* entry) { found |= entry[0] == 'D' && IsUndoEntry(entry); });
  return found;
}

bool PreloadsShim(const Environment& environment) {
  const link_map* shim = ShimMap();
  for (std::string_view list = environment.Get("LD_PRELOAD"); shim != nullptr && !list.empty();) {
    for (std::string_view piece = TakeUntil(list, ':'); !piece.empty();) {
      if (FileNameOf(TakeUntil(piece, ' ')) == FileNameOf(shim->l_name)) return true;
    }
  }
  return false;
}

std::string_view StartDirectory() { return has_start_directory ? start_directory : ""; }

void FindResolver(Buffer& path) {
  const char* name = ShimMap()->l_name;
  if (IsRelative(name) && has_start_directory) path << StartDirectory() << "/";
  FollowLinks(path << name);
  path.Truncate(path.size() - FileNameOf(path.view()).size());
  path << "../bin/dlmend";
}

}  // namespace dlmend::shim

// Without this, every program built with AddressSanitizer refuses to start behind a preload.
DLMEND_EXPORT [[gnu::weak]] const char*
__asan_default_options() {  // NOLINT(bugprone-reserved-identifier): the name is ASan's
  return "verify_asan_link_order=0";
}
