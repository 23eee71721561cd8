// After a repair, the process must go on as it would under the hand fix. The bridge is in the way
// of that twice, because glibc takes it for the loader of every member.
//
// It keeps them loaded. It cannot be closed at once, since it is also their scope for lazy binding
// and RTLD_NEXT, so it goes when the program closes its own last handle. Handles are given out
// where we do not see it, so we ask glibc: dlclose fails on an object that nobody has open.
//
// And they inherit its RPATH, in place of their real loaders'. So the resolver says what each would
// have had, and their calls to dlopen go through a proxy with that.
#include <sys/mman.h>

#include <cerrno>

#include "shim/shim.h"

namespace dlmend::shim {

// One allocation: the requested file's name and the search follow it.
struct RepairedLoad {
  RepairedLoad* next;
  std::string_view name;
  std::string_view search;  // protocol::Tag::kSearch
  link_map* bridge = nullptr;
  link_map* root = nullptr;
  bool is_open = true;
  bool is_unused = false;  // the program has closed it, and another library still needs it
};

namespace {

// Members that outlive their bridge still find their back ends.
constexpr size_t kMostClosedLoads = 64;

// Newest first. It changes only under the loader's lock.
std::atomic<RepairedLoad*> loads;
std::atomic<uint64_t> bridges_closed;
std::string_view search_of_start;

// Paths that differ only in "/./" and "//" hash alike.
uint64_t HashOfPath(std::string_view path) {
  uint64_t hash = path.starts_with('/') ? 1 : 0;
  while (!path.empty()) {
    const std::string_view part = TakeUntil(path, '/');
    if (!part.empty() && part != ".") hash = Hash(part, hash);
  }
  return hash;
}

// A member's line of the search; empty for any other file.
std::string_view EntryOf(std::string_view file, std::string_view search) {
  const uint64_t wanted = HashOfPath(file);
  for (TakeUntil(search, '\n'); !search.empty();) {
    const std::string_view entry = TakeUntil(search, '\n');
    if (std::string_view rest = entry; HashOfPath(TakeUntil(rest, ';')) == wanted) return entry;
  }
  return {};
}

bool Needs(const link_map* user, const link_map* library) {
  const std::string_view soname = LinkMapView(library).soname();
  bool found = false;
  LinkMapView(user).ForEachNeeded([&](std::string_view name) {
    found |= name == soname || FileNameOf(name) == FileNameOf(library->l_name);
  });
  return found;
}

bool IsNeededFromOutside(const RepairedLoad& load) {
  for (const link_map* map = load.bridge->l_next; map != nullptr; map = map->l_next) {
    if (!IsProxyOrBridge(map) && Needs(map, load.root) && !Needs(load.bridge, map)) return true;
  }
  return false;
}

// The bridge keeps the object alive meanwhile.
bool IsOpenInTheProgram(link_map* root) {
  const Glibc& dl = TheGlibc();
  if (dl.dlclose(root) != 0) return false;
  dl.dlmopen(LM_ID_BASE, root->l_name, RTLD_LAZY | RTLD_NOLOAD);
  return true;
}

void Close(RepairedLoad& load) {
  load.is_open = false;
  load.is_unused = false;
  if (load.bridge == nullptr) return;
  ++bridges_closed;
  TheGlibc().dlclose(std::exchange(load.bridge, nullptr));
}

// A file that is opened again later, and then needs no repair, is no member.
void ForgetUnloadedMembers() {
  for (RepairedLoad* load = loads; load != nullptr; load = load->next) {
    bool is_in_use = load->is_open || load->search.empty();
    for (const link_map* map = TheGlibc().program->l_next; map && !is_in_use; map = map->l_next)
      is_in_use = !EntryOf(map->l_name, load->search).empty();
    if (!is_in_use) load->search = {};
  }
}

void ForgetOldLoads() {
  size_t kept = 0;
  for (RepairedLoad* previous = loads; previous->next != nullptr;) {
    RepairedLoad* load = previous->next;
    if (load->is_open || (!load->search.empty() && load->search != loads.load()->search &&
                          ++kept <= kMostClosedLoads)) {
      previous = load;
    } else {
      previous->next = load->next;
      std::free(load);
    }
  }
}

template <typename Concerns>
void UnloadClosed(Concerns concerns) {
  if (loads == nullptr) return;
  const int saved_errno = errno;
  WithLoaderLock([&] {
    // Destructors may open and close anything, so after each unload the list is read afresh.
    for (RepairedLoad* load = loads; load != nullptr;) {
      if (load->bridge != nullptr && (load->is_unused || concerns(*load)))
        load->is_unused = !IsOpenInTheProgram(load->root);
      if (load->is_unused && !IsNeededFromOutside(*load)) {
        Close(*load);
        ForgetUnloadedMembers();
        load = loads;
      } else {
        load = load->next;
      }
    }
  });
  errno = saved_errno;
}

}  // namespace

RepairedLoad* BeginRepairedLoad(std::string_view name, std::string_view search) {
  name = FileNameOf(name);
  char* memory =
      static_cast<char*>(std::malloc(sizeof(RepairedLoad) + name.size() + search.size()));
  if (memory == nullptr) return nullptr;
  char* text = memory + sizeof(RepairedLoad);
  CopyUnseen(text, name.data(), name.size());
  CopyUnseen(text + name.size(), search.data(), search.size());
  auto* load =
      new (memory) RepairedLoad{nullptr, {text, name.size()}, {text + name.size(), search.size()}};
  WithLoaderLock([&] {
    load->next = loads;
    loads = load;
    ForgetOldLoads();
  });
  return load;
}

void FinishRepairedLoad(RepairedLoad* load, link_map* bridge, void* handle) {
  WithLoaderLock([&] {
    load->root = static_cast<link_map*>(handle);
    load->bridge = bridge;
    if (handle != nullptr) return;
    load->search = {};
    Close(*load);
  });
}

void AdoptStartRepair() {
  const std::string_view search = Environment(environ).Get(protocol::kSearchVariable);
  // The program may write its title over the variables.
  if (char* copy = search.empty() ? nullptr : MapPages(search.size(), MAP_PRIVATE)) {
    CopyUnseen(copy, search.data(), search.size());
    search_of_start = {copy, search.size()};
  }
}

void UnloadIfClosed(const char* name) {
  UnloadClosed([&](const RepairedLoad& load) { return load.name == FileNameOf(name); });
}

uint64_t BridgesClosed() { return bridges_closed; }

MembersSearch::MembersSearch(const Call& call) {
  if (!call.bare_name) return;
  const link_map* caller = call.caller;
  std::string_view of_start = search_of_start;
  if (TheStartup().arguments == nullptr && PreloadsShim(Environment(environ)))
    of_start = Environment(environ).Get(protocol::kSearchVariable);  // a constructor is calling
  if (loads == nullptr && of_start.empty()) return;
  WithLoaderLock([&] {
    for (const RepairedLoad* load = loads; load != nullptr; load = load->next) {
      if (Read(load->search, caller->l_name, load->is_open)) return;
    }
    Read(of_start, caller->l_name, /*is_open=*/true);
  });
}

bool MembersSearch::Read(std::string_view search, std::string_view file, bool is_open) {
  std::string_view entry = EntryOf(file, search);
  if (entry.empty()) return false;
  directories_ << TakeUntil(search, '\n');
  const bool has_rpath = entry.contains(';');
  TakeUntil(entry, ';');
  // Once its loaders are gone, a library has only its own.
  has_rpath_ = has_rpath && is_open && (rpath_ << entry).ok();
  return true;
}

DLMEND_EXPORT int dlclose(void* handle) noexcept {
  const int result = TheGlibc().next_dlclose(handle);
  if (result == 0) UnloadClosed([&](const RepairedLoad& load) { return load.root == handle; });
  return result;
}

}  // namespace dlmend::shim
