// glibc searches the RPATH or RUNPATH of the object that calls dlopen, which it knows by the return
// address. A wrapper that simply calls on becomes that object, and healthy programs stop finding
// their libraries. To see a call's result and still have glibc search the right directories, we
// make the call from a proxy that has the caller's directories.
//
// No answer is kept for a caller. An object can be unloaded without our knowledge, and another
// build of it mapped at the same address, so each call reads the loader's state afresh.
#include "shim/shim.h"

// The linked proxy.S, embedded by entry.S.
extern "C" [[gnu::visibility("hidden")]] const char dlmend_proxy_image[], dlmend_proxy_image_end[];

namespace dlmend::shim {
namespace {

// Before 2.31, a failed load can leave objects behind that were never initialised.
constexpr unsigned kFirstGlibcThatUndoesLoads = 31;

// ---- Proxies: objects with a search path and one function, which exist to be dlopen's caller ----

struct Proxy {
  Trampoline trampoline;
  link_map* map;
};
enum class PathKind : char { kRpath = 'r', kRunpath = 'u' };

// They are never closed, since another thread may be inside one, and dlclose would wipe a pending
// dlerror. A program that builds and loads code in ever new folders must not collect them for ever.
constexpr size_t kMostProxies = 64;
Registry proxies;

// Appends the directories to the image, stretches the last segment over them, and points the
// placeholder DT_RPATH there.
void BuildImage(PathKind kind, std::string_view directories, Buffer& image) {
  const auto original_size = static_cast<size_t>(dlmend_proxy_image_end - dlmend_proxy_image);
  image << std::string_view(dlmend_proxy_image, original_size) << directories;
  image.append("", 1);
  if (!image.ok()) return;

  const auto* header = reinterpret_cast<ElfW(Ehdr)*>(image.data());
  auto* segments = reinterpret_cast<ElfW(Phdr)*>(image.data() + header->e_phoff);
  ElfW(Phdr)* last = segments;
  ElfW(Phdr)* dynamic = segments;
  for (ElfW(Phdr)* segment = segments; segment != segments + header->e_phnum; ++segment) {
    if (segment->p_type == PT_LOAD) last = segment;
    if (segment->p_type == PT_DYNAMIC) dynamic = segment;
  }
  last->p_filesz = last->p_memsz = image.size() - last->p_offset;

  const auto find = [&](ElfW(Sxword) tag) -> ElfW(Dyn) & {
    auto* entry = reinterpret_cast<ElfW(Dyn)*>(image.data() + dynamic->p_offset);
    while (entry->d_tag != tag) ++entry;
    return *entry;
  };
  const size_t offset = last->p_vaddr + original_size - last->p_offset - find(DT_STRTAB).d_un.d_ptr;
  find(DT_STRSZ).d_un.d_val = offset + directories.size() + 1;
  find(DT_RPATH) = {kind == PathKind::kRpath ? DT_RPATH : DT_RUNPATH, {offset}};
}

void* CallFromShim(const char* name, int mode, DlopenFunction dlopen) { return dlopen(name, mode); }

// The proxy with these colon-separated directories, loaded on first use; or nulls.
Proxy ProxyWith(PathKind kind, std::string_view directories) {
  HeapBuffer key;
  Proxy proxy{};
  if (!(key << BytesOf(kind) << directories).ok()) return proxy;
  if (const std::string_view known = proxies.Find(key.view()); !known.empty()) {
    std::memcpy(&proxy, known.data(), sizeof proxy);
    return proxy;
  }
  if (proxies.size() >= kMostProxies) return proxy;

  HeapBuffer image;
  BuildImage(kind, directories, image);
  proxy.map = image.ok() ? LoadImage(image.view(), RTLD_LAZY, nullptr) : nullptr;
  if (proxy.map == nullptr) return proxy;
  const ElfW(Addr) entry = reinterpret_cast<ElfW(Ehdr)*>(image.data())->e_entry;
  proxy.trampoline = reinterpret_cast<Trampoline>(proxy.map->l_addr + entry);
  proxies.Add(key.view(), BytesOf(proxy));
  return proxy;
}

// ---- Search paths ----
//
// RTLD_DI_SERINFO lists an object's directories as glibc sees them, which copying its RPATH would
// not: RPATHs are inherited, and $ORIGIN may stem from a directory that the program has left. But
// it does not say which entry is of which kind. A proxy whose RUNPATH is one made-up directory
// does: LD_LIBRARY_PATH comes before that directory, and the defaults after it.

// Nothing is ever opened through this proxy, or glibc would drop the directory as missing.
constexpr std::string_view kDivider = "/proc/dlmend-divider";

bool ReadDirectories(link_map* object, Buffer& directories) {
  const Glibc& dl = TheGlibc();
  Dl_serinfo size;
  if (dl.dlinfo(object, RTLD_DI_SERINFOSIZE, &size) != 0) return false;
  HeapBuffer memory;
  auto* info = reinterpret_cast<Dl_serinfo*>(memory.Extend(size.dls_size + sizeof size));
  if (info == nullptr) return false;
  *info = size;
  if (dl.dlinfo(object, RTLD_DI_SERINFO, info) != 0) return false;
  const Dl_serpath* entries = info->dls_serpath;
  for (unsigned i = 0; i < info->dls_cnt; ++i) {
    directories.append(entries[i].dls_name, std::strlen(entries[i].dls_name) + 1);
  }
  return directories.ok();
}

bool RemoveSuffix(std::string_view& text, std::string_view suffix) {
  if (!text.ends_with(suffix)) return false;
  text.remove_suffix(suffix.size());
  return text.empty() || text.back() == '\0';
}

// ---- Callers ----

// glibc answers such a name from its list, whoever asks, so the call cannot fail.
bool CannotFail(std::string_view name, void* return_address) {
  // What was repaired may unload in another thread, and would then need its repair again.
  if (BridgesFinished() != 0) return false;
  // Taking the lock costs as much as glibc's whole answer, which a tight loop would notice.
  const uint64_t subject = Hash(name, reinterpret_cast<uint64_t>(return_address));
  if (Knows(Fact::kLoaded, subject)) return true;
  const bool loaded = IsLoaded(name, /*by_soname=*/true);
  if (loaded) Remember(Fact::kLoaded, subject);
  return loaded;
}

// The object at an address in any namespace, or null.
link_map* AnyObjectAt(void* address) {
  const Glibc& dl = TheGlibc();
  struct {  // struct dl_find_object, which older headers lack
    uint64_t flags;
    void* start;
    void* end;
    link_map* map;
    uint64_t rest[12];
  } found{};
  if (dl.find_object != nullptr && dl.find_object(address, &found) == 0) return found.map;

  // dladdr1 is exact, but reads the object's whole symbol table.
  link_map* holder = nullptr;
  WithLoaderLock([&] {
    link_map* nearest = dl.program;
    const auto at = reinterpret_cast<ElfW(Addr)>(address);
    for (link_map* map = dl.program; map != nullptr; map = map->l_next) {
      if (at - map->l_addr < at - nearest->l_addr) nearest = map;
    }
    if (LinkMapView(nearest).SurelyHolds(address)) holder = nearest;
  });
  if (holder != nullptr) return holder;
  Dl_info info;
  void* map = nullptr;
  return dl.dladdr1(address, &info, &map, RTLD_DL_LINKMAP) != 0 ? static_cast<link_map*>(map)
                                                                : nullptr;
}

// The object that glibc takes for the caller when dlopen is to return to `address`. Null for one in
// another namespace.
link_map* ObjectAt(void* address) {
  const Glibc& dl = TheGlibc();
  link_map* map = AnyObjectAt(address);
  if (map == nullptr || map == dl.program) return dl.program;  // generated code is the program's
  Lmid_t space = LM_ID_BASE;
  return dl.dlinfo(map, RTLD_DI_LMID, &space) == 0 && space == LM_ID_BASE ? map : nullptr;
}

}  // namespace

SearchPath::SearchPath(link_map* object) : has_runpath_(LinkMapView(object).has_runpath()) {
  WithLoaderLock([&] { ok_ = ReadDirectories(object, all_); });
}

bool SearchPath::Split(Parts& parts) const {
  link_map* divider = ok_ ? ProxyWith(PathKind::kRunpath, kDivider).map : nullptr;
  if (divider == nullptr) return false;
  const SearchPath divided(divider);
  std::string_view defaults = divided.all();
  size_t library_path_size = 0;
  for (;;) {
    if (!divided.ok() || defaults.empty()) return false;
    const std::string_view directory = TakeUntil(defaults, '\0');
    if (directory == kDivider) break;
    library_path_size += directory.size() + 1;
  }
  const std::string_view library_path(divided.all().data(), library_path_size);

  // The parts point into this object's list, which outlives `divided`.
  std::string_view own = all();
  if (!RemoveSuffix(own, defaults)) return false;
  parts.defaults = {own.data() + own.size(), defaults.size()};
  if (!(has_runpath_ ? RemovePrefix(own, library_path) : RemoveSuffix(own, library_path))) {
    return false;
  }
  parts.library_path = {has_runpath_ ? all().data() : own.data() + own.size(), library_path_size};
  parts.own = own;
  return true;
}

bool IsLoaded(std::string_view name, bool by_soname) {
  bool loaded = false;
  WithLoaderLock([&] {
    for (const link_map* map = TheGlibc().program; map != nullptr && !loaded; map = map->l_next) {
      loaded = FileNameOf(map->l_name) == name && (!by_soname || LinkMapView(map).soname() == name);
    }
  });
  return loaded;
}

size_t CountObjects() {
  size_t count = 0;
  WithLoaderLock([&] {
    for (const link_map* map = TheGlibc().program; map != nullptr; map = map->l_next) {
      if (!IsProxyOrBridge(map)) ++count;
    }
  });
  return count;
}

bool FindCaller(Call& call) {
  if (call.bare_name && CannotFail(call.name, call.return_address)) return false;
  call.caller = ObjectAt(call.return_address);
  if (TheGlibc().minor_version < kFirstGlibcThatUndoesLoads) call.objects_before = CountObjects();
  return call.caller != nullptr;
}

bool FindTrampoline(Call& call) {
  call.trampoline = &CallFromShim;
  if (!call.bare_name) return true;
  if (LinkMapView(call.caller).ignores_default_path()) return false;

  HeapBuffer joined;
  PathKind kind = PathKind::kRpath;
  if (call.rpath) {
    joined << *call.rpath;
  } else {
    const SearchPath path(call.caller);
    if (!path.ok()) return false;
    if (path.all() == SearchPath(TheGlibc().shim).all()) return true;
    SearchPath::Parts parts;
    if (!path.Split(parts)) return false;
    if (path.has_runpath()) kind = PathKind::kRunpath;
    for (std::string_view rest = parts.own; !rest.empty();) {
      const std::string_view directory = TakeUntil(rest, '\0');
      // These cannot be spelled again with the same meaning. "." also stands for an empty entry.
      if (directory == "." || directory.find_first_of(":$") != std::string_view::npos) return false;
      joined << (joined.size() != 0 ? ":" : "") << directory;
    }
  }
  if (joined.size() == 0) joined << "/proc/dlmend-nowhere";  // old glibcs read "" as "."
  call.trampoline = joined.ok() ? ProxyWith(kind, joined.view()).trampoline : nullptr;
  return call.trampoline != nullptr;
}

}  // namespace dlmend::shim
