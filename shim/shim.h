// The shim's parts, as they know each other. Each file opens with the problem that it solves.
#pragma once

#include <dlfcn.h>
#include <link.h>
#include <spawn.h>

#include <atomic>
#include <cstdlib>
#include <new>
#include <optional>
#include <utility>

#include "shim/common/environment.h"
#include "shim/common/protocol.h"
#include "shim/common/system.h"

#define DLMEND_EXPORT extern "C" [[gnu::visibility("default")]]

namespace dlmend::shim {

// ---- glibc.cc ----

// The dynamic section of an object that ld.so has mapped, and therefore already trusts.
class LinkMapView {
 public:
  explicit LinkMapView(const link_map* map);

  const char* soname() const { return soname_; }  // empty if it has none
  bool has_runpath() const { return has_runpath_; }
  bool ignores_default_path() const { return ignores_default_path_; }

  // True only if the address lies in this object, and for all the code of a usual one.
  bool SurelyHolds(const void* address) const;

  template <typename Visit>
  void ForEachNeeded(Visit visit) const {
    for (const ElfW(Dyn)* entry = dynamic_; entry != nullptr && entry->d_tag != DT_NULL; ++entry) {
      if (entry->d_tag == DT_NEEDED) visit(strings_ + entry->d_un.d_val);
    }
  }

  // The address of a function or variable that it exports, or null.
  enum class Version : uint8_t { kDefault, kOlder };
  void* Find(const char* name, Version version = Version::kDefault) const;

  struct Export {
    const char* name;
    void* address;
  };
  // Fills `exports` with some of the symbols that Find would return. Gives their number.
  size_t SomeExports(Export* exports, size_t room) const;

 private:
  void* AddressOf(uint32_t index, Version version) const;

  ElfW(Addr) base_;
  ElfW(Addr) init_ = 0;
  const ElfW(Dyn) * dynamic_;
  const char* soname_ = "";
  const char* strings_ = nullptr;
  const ElfW(Sym) * symbols_ = nullptr;
  const ElfW(Half) * versions_ = nullptr;
  const uint32_t* sysv_hash_ = nullptr;
  // The GNU hash table. A chain is indexed by symbol, and its last entry has the low bit set.
  uint32_t bucket_count_ = 0;
  const uint32_t* buckets_ = nullptr;
  const uint32_t* chains_ = nullptr;
  bool has_runpath_ = false;
  bool ignores_default_path_ = false;
};

// False under musl, where the shim only passes calls on.
bool IsGlibc();
link_map* ShimMap();

// What the program would have called without the shim: libc's function, or another interposer's.
void* FindNext(const char* name, LinkMapView::Version version = LinkMapView::Version::kDefault);

// The same, looked up at its first use.
template <typename Function>
class Next {
 public:
  constexpr explicit Next(const char* name, LinkMapView::Version version = {})
      : name_(name), version_(version) {}

  Function* get() {
    void* found = address_.load(std::memory_order_relaxed);
    if (found == nullptr) address_ = found = FindNext(name_, version_);
    return reinterpret_cast<Function*>(found);
  }

 private:
  const char* name_;
  LinkMapView::Version version_;
  std::atomic<void*> address_ = nullptr;
};

using DlopenFunction = void* (*)(const char*, int);

struct Glibc {
  DlopenFunction next_dlopen;
  char* (*next_dlerror)();
  int (*next_dlclose)(void*);

  // glibc's own, for the shim's business, which no other interposer should see. They are null under
  // musl, and before glibc 2.34 in a program without libdl.
  void* (*dlsym)(void*, const char*);
  void* (*dlmopen)(Lmid_t, const char*, int);
  int (*dlclose)(void*);
  int (*dlinfo)(void*, int, void*);
  int (*dladdr1)(const void*, Dl_info*, void**, int);
  int (*find_object)(void*, void*);  // null before glibc 2.35

  link_map* program;
  link_map* shim;
  unsigned minor_version;  // 2.N
};

// Makes no dl* call, so it leaves a pending dlerror alone.
const Glibc& TheGlibc();

// ---- loader_lock.cc ----

bool RunWithLoaderLock(void (*function)(void*), void* argument);

// Runs `job` while no other thread is inside dlopen or dlclose. False if it could not be run.
template <typename Job>
bool WithLoaderLock(Job job) {
  return RunWithLoaderLock([](void* erased) { (*static_cast<Job*>(erased))(); }, &job);
}

// ---- dlerror.cc ----

// The failure of the latest dlopen, taken out of glibc's hands.
class SavedError {
 public:
  SavedError();

  bool present() const { return text_start_ != 0; }
  std::string_view text() const;

  // Makes errno and the next dlerror what they would have been. No dl* call may follow.
  void Restore() const;

 private:
  int dlopen_errno_;
  HeapBuffer marked_;
  size_t text_start_ = 0;
  const char* unsaved_ = nullptr;
};

// Makes `text` the result of the next dlerror. No dl* call may follow.
void SetDlerror(std::string_view text);

// ---- image.cc ----

// Loads an ELF image from memory. If `refused` is given, glibc gets only one try, and on
// failure `*refused` says whether it had it, in which case a dlerror is pending.
link_map* LoadImage(std::string_view image, int mode, bool* refused);

// ---- caller.cc ----

// Calls dlopen from an object that has some search path.
using Trampoline = void* (*)(const char* name, int mode, DlopenFunction dlopen);

// One dlopen by the program.
struct Call {
  const char* name;
  int mode;
  void* return_address;
  bool bare_name;
  int entry_errno;
  uint64_t bridges_before;  // how many repairs had finished when the call began

  link_map* caller = nullptr;
  std::optional<std::string_view> rpath;  // with colons; it stands for all of the caller's own path
  Trampoline trampoline = nullptr;
  size_t objects_before = 0;  // zero where glibc can be trusted to undo a failed load

  void* Make() const { return trampoline(name, mode, TheGlibc().next_dlopen); }
  uint64_t HashOfNameAndCaller() const { return Hash(name, Hash(caller->l_name)); }
  // Portable code tries the names that a library has on other systems, too.
  bool NamesOtherSystemsLibrary() const { return std::strstr(name, ".so") == nullptr; }
};

// Fills in `caller` and `objects_before`. False if the call is better left to glibc.
bool FindCaller(Call& call);

// Whether glibc would answer a bare name from its list. `by_soname` if it surely would.
bool IsLoaded(std::string_view name, bool by_soname);

// Fills in `trampoline`. False if nothing can make the call as the caller would.
bool FindTrampoline(Call& call);

// How many objects are loaded, the shim's proxies and bridges aside.
size_t CountObjects();

inline bool IsProxyOrBridge(const link_map* map) {
  return map->l_prev != nullptr && map->l_name[0] == '\0';
}

// The directories that glibc searches when one object calls dlopen, tokens expanded. In every list
// each directory is followed by a NUL.
class SearchPath {
 public:
  explicit SearchPath(link_map* object);

  bool ok() const { return ok_; }
  bool has_runpath() const { return has_runpath_; }
  std::string_view all() const { return all_.view(); }

  struct Parts {
    std::string_view own;  // the RUNPATH, or else every RPATH that the object has or inherits
    std::string_view library_path;
    std::string_view defaults;
  };
  bool Split(Parts& parts) const;

 private:
  HeapBuffer all_;
  bool has_runpath_;
  bool ok_ = false;
};

// ---- copied_strings.cc ----

// An array of strings that another thread may be changing or freeing, copied without a fault. It
// does not call malloc.
class CopiedStrings {
 public:
  CopiedStrings(char** const& array, size_t limit);
  char* const* get() { return ok_ ? reinterpret_cast<char**>(memory_.data()) : nullptr; }
  bool ok() const { return ok_; }

 private:
  Buffer memory_;  // the pointers, then the strings
  bool ok_ = false;
};

// ---- request.cc ----

// A failed call, and the variables of that moment.
struct FailedCall {
  Call call;
  std::string_view error;
  const Environment& environment;
  std::string_view bridge_error;
  bool exiting = false;

  // Whether nothing of this bare name was found, as opposed to one of its dependencies.
  bool IsMiss() const;
};

// Whether this process's loads may be repaired: not off, not privileged, and not given up on.
bool Enabled();
void Disable();

// Begins a request with the call and the loader's state. `briefly` leaves out what is costly to
// find and says nothing about a name that is nowhere.
bool Describe(const FailedCall& failure, bool briefly, Buffer& request);

void PutProgram(Buffer& request);

// Ends that request, and puts it to the resolver. It takes no lock and does not call malloc. False
// if no whole reply comes.
bool Send(const FailedCall& failure, Buffer& request, int64_t timeout_ms, Buffer& reply);

// Both.
bool Ask(const FailedCall& failure, Buffer& reply);

// One warning for the whole process, however much goes wrong in dlmend itself.
void WarnOnce(const FailedCall& failure, std::string_view why);

// ---- repair.cc ----

// Follows a call that has just failed. Returns the handle if it could be repaired; otherwise null,
// with errno and dlerror as the failure left them.
void* Repair(const Call& call);
uint64_t BridgesFinished();

// Whether nothing has overtaken a reply's plan; and its load, which gives the program's handle.
bool StillHolds(const protocol::Reply& reply);
void* Apply(const FailedCall& failure, const protocol::Reply& reply);

// Logs a reply's text, or its JSON, unless this process has done so before.
void LogText(const FailedCall& failure, const protocol::Reply& reply);
void LogJson(const FailedCall& failure, const protocol::Reply& reply);

// ---- probe.cc ----

// Whether it is plain without the resolver that nothing will serve this missing name.
bool IsMereProbe(const Call& call, const Environment& environment);
bool MayHaveANearName(const Call& call);
// Whether a variable, or a map of the user's or the site's, may name a place. Rules count
// too: with a `call`, only those that may serve it.
bool HasNamedPlaces(const Environment& environment, const Call* call = nullptr);

// ---- repaired_loads.cc ----

struct RepairedLoad;

// Before the bridge is loaded, as its members' constructors may call dlopen. Null without memory.
RepairedLoad* BeginRepairedLoad(std::string_view name, std::string_view search);
// `handle` is the program's. If it is null, the bridge is closed again.
void FinishRepairedLoad(RepairedLoad* load, link_map* bridge, void* handle);
// Takes note of the repair that this process was started with.
void AdoptStartRepair();

// Unloads what the program has closed without our seeing it, if that is what it opens again.
void UnloadIfClosed(const char* name);
uint64_t BridgesClosed();

// How a member of a repaired load is to search.
class MembersSearch {
 public:
  explicit MembersSearch(const Call& call);

  std::string_view directories() const { return directories_.view(); }  // the repair's, with colons
  std::optional<std::string_view> rpath() const {
    return has_rpath_ ? std::optional(rpath_.view()) : std::nullopt;
  }

 private:
  bool Read(std::string_view search, std::string_view file, bool is_open);

  HeapBuffer directories_;
  HeapBuffer rpath_;
  bool has_rpath_ = false;
};

// ---- back_ends.cc ----

// Serves a repaired library's call from that repair's directories. Null if glibc's search is to.
void* LoadBackEnd(const Call& call, std::string_view directories);

// ---- runtime_rules.cc ----

// Takes a value of protocol::kRuntimeRulesVariable, unless the process has one already.
void AdoptRuntimeRules(std::string_view rules);
const char* GetRuntimeRules();  // null if there are none

// False if the call is still to be made. Otherwise `handle` is its result, with dlerror set if
// null.
bool LoadUnderRuntimeRules(const Call& call, void*& handle);

// ---- at_exit.cc ----

// At the process's start.
void WatchForExit();

// A name that is nowhere; or with the resolver's `reply`, any other failure.
void RememberMiss(const FailedCall& failure);
void RememberFailure(const FailedCall& failure, const protocol::Reply& reply);
// These three take no system call in most processes.
void RememberMissingPath(const Call& call);
void NoteLoad(const Call& call);
// Each failed dlopen is noted by Call::HashOfNameAndCaller, or by zero if it will not matter.
void NoteLatestFailure(uint64_t call);

// ---- journal.cc ----

void NoteChildToCome();  // before any child is started
void NoteForkToCome();
void NoteForked();  // in the child
bool IsForked();
bool IsWorker();  // forked, or spawned by Python's multiprocessing
bool HasChildren();
bool HasParent();  // such as `dlmend run --retry`

// `request` is the beginning of one. It goes to the job's parent and, if `for_workers`, to the
// processes that this one may be a worker of. Neither calls malloc.
void Journal(const Environment& environment, std::string_view request, bool for_workers);
void JournalExit(const Environment& environment, int status, bool for_workers);

// Adds a kFailure for each entry that this process's workers have left. False if there is none.
bool PutWorkersFailures(const Environment& environment, Buffer& request);

// ---- load_trace.cc ----

// Outside a rerun of `dlmend fix`, neither makes a system call. A null `handle` is ignored.
void TraceLoad(const char* name, const void* handle);
void TraceStart();

// ---- find_library.cc ----

// Takes note if this start is find_library's last try.
void NoteLookup(char* const* arguments);

// If this start is its first, gives the program that is to run in place of ldconfig.
bool FindLister(const char* path, char* const* arguments, char* const* variables, Buffer& lister);

// ---- cache.cc ----

enum class Fact : uint8_t { kLoaded, kMiss, kFailedTries, kOnlyClaimedNames, kLogged };

bool Knows(Fact fact, uint64_t subject);
bool Remember(Fact fact, uint64_t subject);  // false if it was known

// The map's name patterns, as a reply gave them under these settings; none if no reply has.
void RememberPatterns(const protocol::Reply& reply, uint64_t settings);
bool MatchesPattern(protocol::Tag tag, const char* name, uint64_t settings);
bool KnowsPatterns(uint64_t settings);

// glibc never learns that an alias stands for a file, so every later call needs the translation.
void RememberAlias(std::string_view alias, std::string_view path);
const char* RealFileOf(std::string_view alias);

// A short table of strings that only grows. It has no lock for a fork to catch held.
class Registry {
 public:
  // The value is followed by a NUL. Its data() is null if there is none.
  std::string_view Find(std::string_view key) const;

  // Threads that race may add a key twice, which does no harm. Without memory it adds nothing.
  void Add(std::string_view key, std::string_view value);
  size_t size() const { return size_; }

  // Only where no other thread can be reading.
  void Clear() {
    for (Node* node = head_.exchange(nullptr); node != nullptr;) {
      std::free(std::exchange(node, node->next));
    }
    size_ = 0;
  }

 private:
  struct Node {
    Node* next;
    std::string_view key;
    std::string_view value;
  };
  std::atomic<Node*> head_;
  std::atomic<size_t> size_;
};

template <typename Plain>
std::string_view BytesOf(const Plain& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

// ---- startup.cc ----

struct Startup {
  char** arguments;  // null until the shim's constructor has run
  // The kernel's strings and arrays on the first stack, which stay mapped.
  const char* stack_begin;
  const char* stack_end;
  const char* python_path;  // null if there was none
  const char* load_trace;   // null unless loads are traced
};
const Startup& TheStartup();

// Whether it has the entries that undo the repair of a start.
bool HasStartRepair(const Environment& environment);

// Whether LD_PRELOAD has a file of the shim's name.
bool PreloadsShim(const Environment& environment);

// The working directory at the program's start. Empty if no path of the start depends on it.
std::string_view StartDirectory();

// ../bin/dlmend from the shim's real path, so that the tree can be moved or linked to.
void FindResolver(Buffer& path);

// ---- system_programs.cc ----

// Whether a start needs no plan, as it is of a program of the system that needs only libc.
bool IsPlainSystemProgram(const char* path, const Environment& child);

// ---- child.cc ----

// The file that an exec or a spawn is about to run, as the program named it.
struct Executable {
  const char* name;
  bool search_path = false;  // a bare name is looked up in PATH
  int directory = AT_FDCWD;  // what a relative name starts from, or with an empty one the file
  const posix_spawn_file_actions_t* actions = nullptr;
};

// Plans a child's start, and logs the outcome. It leaves errno alone.
class ChildStart {
 public:
  ChildStart(const Executable& executable, char* const* arguments, char* const* variables);
  ChildStart(const ChildStart&) = delete;
  ChildStart& operator=(const ChildStart&) = delete;
  ~ChildStart();

  // The variables under which it can start; null if those that it was given are to stay.
  char** repaired() const { return repaired_; }

  // Leaves them in memory until this thread repairs another start.
  void Keep() { repaired_ = nullptr; }

 private:
  char** repaired_ = nullptr;
};

// Gives the children of a fork a way to tell their parent that planning ran out of time.
void PrepareForFork();

}  // namespace dlmend::shim
