// A library in the store looks for its data below /, where its package would have been installed.
// These wrappers show it the store entry as a read-only layer below the system's files: a path that
// only the entry has leads there, and a directory that both have lists the files of both.
#include <glob.h>

#include <array>
#include <cerrno>
#include <climits>

#include "shim/store.h"

namespace dlmend::shim {
namespace {

// The first three describe the argument after the path, which can request write access.
enum class CallKind : uint8_t {
  kOpenFlags,
  kStreamMode,
  kAccessMode,
  kReadOnly,
  kOpenDirectory,
  kOpenDescriptor,
  kReadDirectory,
  kRewindDirectory,
  kCloseDirectory,
  kScanDirectory,
  kGlob,
};

// It has no pointer, which every process would have to relocate.
struct FileFunction {
  char name[24];
  CallKind kind = CallKind::kReadOnly;
  uint8_t path_index = 0;
  bool has_directory = false;  // a descriptor precedes the path
};

constexpr FileFunction kFunctions[] = {
    {"open", CallKind::kOpenFlags},
    {"open64", CallKind::kOpenFlags},
    {"__open_2", CallKind::kOpenFlags},
    {"__open64_2", CallKind::kOpenFlags},
    {"openat", CallKind::kOpenFlags, 1, true},
    {"openat64", CallKind::kOpenFlags, 1, true},
    {"__openat_2", CallKind::kOpenFlags, 1, true},
    {"__openat64_2", CallKind::kOpenFlags, 1, true},
    {"fopen", CallKind::kStreamMode},
    {"fopen64", CallKind::kStreamMode},
    {"freopen", CallKind::kStreamMode},
    {"freopen64", CallKind::kStreamMode},
    {"access", CallKind::kAccessMode},
    {"eaccess", CallKind::kAccessMode},
    {"euidaccess", CallKind::kAccessMode},
    {"faccessat", CallKind::kAccessMode, 1, true},
    {"stat"},
    {"stat64"},
    {"lstat"},
    {"lstat64"},
    {"fstatat", CallKind::kReadOnly, 1, true},
    {"fstatat64", CallKind::kReadOnly, 1, true},
    {"statx", CallKind::kReadOnly, 1, true},
    {"__xstat", CallKind::kReadOnly, 1},
    {"__xstat64", CallKind::kReadOnly, 1},
    {"__lxstat", CallKind::kReadOnly, 1},
    {"__lxstat64", CallKind::kReadOnly, 1},
    {"__fxstatat", CallKind::kReadOnly, 2, true},
    {"__fxstatat64", CallKind::kReadOnly, 2, true},
    {"readlink"},
    {"__readlink_chk"},
    {"readlinkat", CallKind::kReadOnly, 1, true},
    {"__readlinkat_chk", CallKind::kReadOnly, 1, true},
    {"realpath"},
    {"__realpath_chk"},
    {"canonicalize_file_name"},
    {"chdir"},
    {"ftw"},
    {"ftw64"},
    {"nftw"},
    {"nftw64"},
    {"scandirat", CallKind::kReadOnly, 1, true},
    {"scandirat64", CallKind::kReadOnly, 1, true},
    {"opendir", CallKind::kOpenDirectory},
    {"fdopendir", CallKind::kOpenDescriptor},
    {"readdir", CallKind::kReadDirectory},
    {"readdir64", CallKind::kReadDirectory},
    {"rewinddir", CallKind::kRewindDirectory},
    {"closedir", CallKind::kCloseDirectory},
    {"scandir", CallKind::kScanDirectory},
    {"scandir64", CallKind::kScanDirectory},
    {"glob", CallKind::kGlob},
    {"glob64", CallKind::kGlob},
};
constexpr size_t kFunctionCount = std::size(kFunctions);

constexpr size_t FindFunctionIndex(std::string_view name) {
  size_t index = 0;
  while (index < kFunctionCount && name != kFunctions[index].name) ++index;
  return index;
}

// Both ABIs pass integers and pointers in the same registers, variadic or not. So one signature
// serves all the functions.
using Arguments = std::array<long, 5>;

struct FileCall {
  size_t function_index;
  CallSite site;
  const void* return_address;
  Arguments arguments;
};

// A directory that both the system and the store entry have. A node is reused, and never freed.
struct MergedDirectory {
  MergedDirectory* next;
  std::atomic<DIR*> system_stream;  // null if the node is free
  DIR* store_stream;
};

std::atomic<void*> originals[kFunctionCount];
std::atomic<MergedDirectory*> merged_directories;

void* GetOriginal(size_t index) {
  if (originals[index] == nullptr) originals[index] = FindGlobalFunction(kFunctions[index].name);
  return originals[index];
}

long CallOriginal(size_t index, const Arguments& arguments) {
  return reinterpret_cast<long (*)(long, ...)>(GetOriginal(index))(
      arguments[0], arguments[1], arguments[2], arguments[3], arguments[4]);
}

long CallOriginal(size_t index, const void* argument) {
  return CallOriginal(index, Arguments{reinterpret_cast<long>(argument)});
}

bool HasPath(const char* path, int directory = AT_FDCWD) {
  struct stat status{};
  return Stat(path, status, AT_SYMLINK_NOFOLLOW, directory);
}

bool FindInRoot(const StoreRoot& root, std::string_view path, Buffer& store_path) {
  const auto try_path = [&](std::string_view prefix, std::string_view rest) {
    store_path.Truncate(0);
    return (store_path << root.path << prefix << rest).ok() && HasPath(store_path.c_str());
  };
  if (try_path("", path)) return true;
  // On an installed system /lib is a link to /usr/lib, and a package may use either.
  if (StartsWith(path, "/lib")) return try_path("/usr", path);
  return RemovePrefix(path, "/usr/lib") && try_path("/lib", path);
}

enum class Location : uint8_t { kSystem, kStore, kBoth };

// Sets `store_path` unless the result is kSystem. Returns kBoth only with `can_merge`.
Location LocatePath(const char* path, CallSite site, const void* return_address, bool can_merge,
                    Buffer& store_path) {
  if (path == nullptr || path[0] != '/') return Location::kSystem;
  const int saved_errno = errno;
  const bool is_in_system = HasPath(path) || (errno != ENOENT && errno != ENOTDIR);
  bool is_in_store = false;
  if (!is_in_system || can_merge) {
    // After a tail call, `return_address` does not identify the store library.
    const StoreRoot* root = FindRootByAddress(return_address);
    for (const StoreRoot* each = GetStoreRoots(); each && !is_in_store; each = each->next)
      is_in_store = (root == nullptr || root == each) && FindInRoot(*each, path, store_path);
  }
  // Unwinding is slow, so it comes last.
  if (is_in_store && site == CallSite::kOtherLibrary) {
    const StoreRoot* root = FindRootByStack(return_address);
    is_in_store = root != nullptr && FindInRoot(*root, path, store_path);
  }
  errno = saved_errno;
  if (!is_in_store) return Location::kSystem;
  return is_in_system ? Location::kBoth : Location::kStore;
}

// Appends the absolute path of the descriptor `directory`. Returns false without /proc.
bool AppendDescriptorPath(int directory, Buffer& path) {
  Buffer link;
  link << "/proc/self/fd/" << static_cast<uint64_t>(directory);
  char* text = path.Extend(PATH_MAX);
  const long size = text ? syscall(SYS_readlinkat, AT_FDCWD, link.c_str(), text, PATH_MAX) : 0;
  path.Truncate(size > 0 ? size : 0);
  return size > 0;
}

// Returns the path argument of `call`. One that a directory descriptor lacks is made absolute in
// `absolute_path`, since the store may have it in the same directory.
const char* GetCallPath(const FileCall& call, Buffer& absolute_path) {
  const FileFunction& function = kFunctions[call.function_index];
  if (function.kind == CallKind::kOpenDescriptor) {
    AppendDescriptorPath(static_cast<int>(call.arguments[0]), absolute_path);
    return absolute_path.c_str();
  }
  const auto* path = reinterpret_cast<const char*>(call.arguments[function.path_index]);
  if (!function.has_directory || path == nullptr || path[0] == '/' || path[0] == '\0') return path;
  const auto directory = static_cast<int>(call.arguments[function.path_index - 1]);
  if (directory < 0 || HasPath(path, directory) || !AppendDescriptorPath(directory, absolute_path))
    return path;
  return (absolute_path << "/" << path).c_str();
}

bool RequestsWriteAccess(CallKind kind, long argument) {
  const auto bits = static_cast<unsigned>(argument);
  if (kind == CallKind::kOpenFlags) return (bits & (O_ACCMODE | O_CREAT | O_TRUNC)) != 0;
  if (kind == CallKind::kAccessMode) return (bits & W_OK) != 0;
  if (kind != CallKind::kStreamMode) return false;
  const std::string_view mode = reinterpret_cast<const char*>(argument);
  return !mode.starts_with('r') || mode.contains('+');
}

constexpr size_t kOpendirIndex = FindFunctionIndex("opendir");
constexpr size_t kReaddirIndex = FindFunctionIndex("readdir");
constexpr size_t kClosedirIndex = FindFunctionIndex("closedir");

MergedDirectory* FindMergedDirectory(const DIR* stream) {
  MergedDirectory* merged = stream != nullptr ? merged_directories.load() : nullptr;
  while (merged != nullptr && merged->system_stream != stream) merged = merged->next;
  return merged;
}

void UnmergeDirectory(const DIR* stream) {
  if (MergedDirectory* merged = FindMergedDirectory(stream)) {
    CallOriginal(kClosedirIndex, merged->store_stream);
    merged->system_stream = nullptr;
  }
}

void MergeDirectory(DIR* stream, const char* store_path) {
  auto* store_stream = reinterpret_cast<DIR*>(CallOriginal(kOpendirIndex, store_path));
  if (store_stream == nullptr) return;
  for (MergedDirectory* merged = merged_directories; merged != nullptr; merged = merged->next) {
    DIR* expected = nullptr;
    if (!merged->system_stream.compare_exchange_strong(expected, stream)) continue;
    merged->store_stream = store_stream;
    return;
  }
  void* memory = std::malloc(sizeof(MergedDirectory));
  if (memory == nullptr) {
    CallOriginal(kClosedirIndex, store_stream);
    return;
  }
  auto* merged = new (memory) MergedDirectory{merged_directories, stream, store_stream};
  while (!merged_directories.compare_exchange_weak(merged->next, merged)) {
  }
}

// Returns the system's entries, and then those that only the store has.
long ReadDirectory(size_t function_index, DIR* stream) {
  const MergedDirectory* merged = FindMergedDirectory(stream);
  if (merged == nullptr) return CallOriginal(function_index, stream);
  const int saved_errno = std::exchange(errno, 0);
  long entry = CallOriginal(function_index, stream);
  if (entry == 0 && errno != 0) return 0;
  if (entry == 0) {
    const int directory = reinterpret_cast<int (*)(DIR*)>(FindGlobalFunction("dirfd"))(stream);
    do {
      entry = CallOriginal(function_index, merged->store_stream);
    } while (entry != 0 && HasPath(reinterpret_cast<dirent*>(entry)->d_name, directory));
  }
  errno = saved_errno;
  return entry;
}

// Adds the entries that only `store_path` has to the `count` entries that scandir has returned.
int MergeScanResult(FileCall call, int count, const char* store_path) {
  const auto* system_path = reinterpret_cast<const char*>(call.arguments[0]);
  auto& entries = *reinterpret_cast<dirent***>(call.arguments[1]);
  dirent** store_entries = nullptr;
  call.arguments[0] = reinterpret_cast<long>(store_path);
  call.arguments[1] = reinterpret_cast<long>(&store_entries);
  const auto store_count = static_cast<int>(CallOriginal(call.function_index, call.arguments));
  if (store_count <= 0) return count;
  auto** merged = static_cast<dirent**>(
      std::realloc(static_cast<void*>(entries), (count + store_count) * sizeof(void*)));
  if (merged != nullptr) entries = merged;
  for (int i = 0; i < store_count; ++i) {
    Buffer path;
    if (merged == nullptr ||
        HasPath((path << system_path << "/" << store_entries[i]->d_name).c_str())) {
      std::free(store_entries[i]);
    } else {
      entries[count++] = store_entries[i];
    }
  }
  std::free(static_cast<void*>(store_entries));
  if (auto* compare = reinterpret_cast<int (*)(const void*, const void*)>(call.arguments[3])) {
    reinterpret_cast<decltype(&qsort)>(FindGlobalFunction("qsort"))(static_cast<void*>(entries),
                                                                    count, sizeof(void*), compare);
  }
  return count;
}

template <int kFlags>
int StatForGlob(const char* path, void* status) {
  Buffer store_path;
  if (LocatePath(path, CallSite::kStoreLibrary, nullptr, /*can_merge=*/false, store_path) ==
      Location::kStore)
    path = store_path.c_str();
  return Stat(path, *static_cast<struct stat*>(status), kFlags) ? 0 : -1;
}

void* GetWrapper(size_t index, CallSite site);

template <typename Function>
void AssignFunction(Function*& target, void* address) {
  target = reinterpret_cast<Function*>(address);
}

// libc's glob calls libc's opendir directly, unless it is given other functions.
void RedirectGlob(FileCall& call) {
  if (call.site != CallSite::kStoreLibrary || (call.arguments[1] & GLOB_ALTDIRFUNC) != 0) return;
  call.arguments[1] |= GLOB_ALTDIRFUNC;
  auto& result = *reinterpret_cast<glob_t*>(call.arguments[3]);
  AssignFunction(result.gl_opendir, GetWrapper(kOpendirIndex, call.site));
  AssignFunction(result.gl_readdir, GetWrapper(kReaddirIndex, call.site));
  AssignFunction(result.gl_closedir, GetWrapper(kClosedirIndex, call.site));
  AssignFunction(result.gl_stat, reinterpret_cast<void*>(&StatForGlob<0>));
  AssignFunction(result.gl_lstat, reinterpret_cast<void*>(&StatForGlob<AT_SYMLINK_NOFOLLOW>));
}

long ForwardPathCall(FileCall& call) {
  const FileFunction& function = kFunctions[call.function_index];
  if (RequestsWriteAccess(function.kind, call.arguments[function.path_index + 1]))
    return CallOriginal(call.function_index, call.arguments);
  const bool opens_stream =
      function.kind == CallKind::kOpenDirectory || function.kind == CallKind::kOpenDescriptor;
  const int entry_errno = errno;
  Buffer absolute_path;
  Buffer store_path;
  const Location location =
      LocatePath(GetCallPath(call, absolute_path), call.site, call.return_address,
                 opens_stream || function.kind == CallKind::kScanDirectory, store_path);
  if (location == Location::kStore && function.kind != CallKind::kOpenDescriptor)
    call.arguments[function.path_index] = reinterpret_cast<long>(store_path.c_str());
  errno = entry_errno;
  long result = CallOriginal(call.function_index, call.arguments);
  const int result_errno = errno;
  if (opens_stream && result != 0) {
    // Unpatched code may have closed an earlier stream at this address.
    UnmergeDirectory(reinterpret_cast<DIR*>(result));
    if (location == Location::kBoth)
      MergeDirectory(reinterpret_cast<DIR*>(result), store_path.c_str());
  } else if (function.kind == CallKind::kScanDirectory && location == Location::kBoth &&
             static_cast<int>(result) >= 0) {
    result = MergeScanResult(call, static_cast<int>(result), store_path.c_str());
  }
  errno = result_errno;
  return result;
}

[[gnu::noinline]] long ForwardCall(FileCall call) {
  auto* stream = reinterpret_cast<DIR*>(call.arguments[0]);
  switch (kFunctions[call.function_index].kind) {
    case CallKind::kReadDirectory:
      return ReadDirectory(call.function_index, stream);
    case CallKind::kRewindDirectory:
      if (const MergedDirectory* merged = FindMergedDirectory(stream))
        CallOriginal(call.function_index, merged->store_stream);
      break;
    case CallKind::kCloseDirectory:
      UnmergeDirectory(stream);
      break;
    case CallKind::kGlob:
      RedirectGlob(call);
      break;
    default:
      return ForwardPathCall(call);
  }
  return CallOriginal(call.function_index, call.arguments);
}

template <size_t kIndex, CallSite kSite>
long WrapCall(long first, long second, long third, long fourth, long fifth) {
  return ForwardCall(
      {kIndex, kSite, __builtin_return_address(0), {first, second, third, fourth, fifth}});
}

// Comparisons, since a table of addresses would need a relocation for each wrapper.
template <CallSite kSite, size_t... kIndices>
void* SelectWrapper(size_t index, std::index_sequence<kIndices...> /*indices*/) {
  void* wrapper = nullptr;
  ((wrapper = index == kIndices ? reinterpret_cast<void*>(&WrapCall<kIndices, kSite>) : wrapper),
   ...);
  return wrapper;
}

void* GetWrapper(size_t index, CallSite site) {
  constexpr std::make_index_sequence<kFunctionCount> kIndices;
  return site == CallSite::kStoreLibrary ? SelectWrapper<CallSite::kStoreLibrary>(index, kIndices)
                                         : SelectWrapper<CallSite::kOtherLibrary>(index, kIndices);
}

}  // namespace

void* FindGlobalFunction(const char* name) {
  // The walk ends at libc, among the objects that never unload, so it needs no lock.
  for (const link_map* map = TheGlibc().program; map != nullptr; map = map->l_next) {
    const LinkMapView object(map);
    if (void* address = object.Find(name)) return address;
    if (std::strcmp(object.soname(), "libc.so.6") == 0)
      return object.Find(name, LinkMapView::Version::kOlder);
  }
  return nullptr;
}

void* FindFileWrapper(const char* name, CallSite site) {
  const size_t index = FindFunctionIndex(name);
  return index < kFunctionCount && GetOriginal(index) != nullptr ? GetWrapper(index, site)
                                                                 : nullptr;
}

const char* RedirectLoadPath(const char* path, const void* return_address, Buffer& store_path) {
  const bool is_in_store =
      GetStoreRoots() != nullptr && LocatePath(path, CallSite::kOtherLibrary, return_address,
                                               /*can_merge=*/false, store_path) == Location::kStore;
  return is_in_store ? store_path.c_str() : path;
}

}  // namespace dlmend::shim
