// Finds the loaded libraries that come from the store, and points their imports of libc's file
// functions at the wrappers of store_files.cc. Interposing those functions would slow every
// process.
//
// The patch must follow relocation and precede the constructors. The `_init` that the compiler
// links into every library calls `__gmon_start__` at exactly that point, if it is defined.
#include <sys/auxv.h>
#include <sys/mman.h>

#include <algorithm>
#include <cerrno>
#include <span>

#include "shim/store.h"

namespace dlmend::shim {
namespace {

#ifdef __x86_64__
constexpr uint32_t kPltRelocation = R_X86_64_JUMP_SLOT;
constexpr uint32_t kGotRelocation = R_X86_64_GLOB_DAT;
constexpr uint32_t kDataRelocation = R_X86_64_64;
#else
constexpr uint32_t kPltRelocation = R_AARCH64_JUMP_SLOT;
constexpr uint32_t kGotRelocation = R_AARCH64_GLOB_DAT;
constexpr uint32_t kDataRelocation = R_AARCH64_ABS64;
#endif

// Wrappers read this list without a lock, so a node is never freed.
struct PatchedLibrary {
  PatchedLibrary* next;
  ElfW(Addr) begin;
  ElfW(Addr) end;
  const StoreRoot* root;  // null for a dependency outside the store
  uint64_t build_id_hash;
  std::atomic<bool> is_loaded;
};

// Only the holder of the loader's lock writes these. They are in use before the shim's
// constructors.
constinit struct {
  std::atomic<const StoreRoot*> roots;
  std::atomic<PatchedLibrary*> libraries;
  std::atomic<bool> is_startup_checked;
  const StoreRoot* scanned_roots;
  uint64_t scanned_load_count;
  uint64_t last_object_hash;
} patch_state{};

struct LoadedObject {
  ElfW(Addr) base;
  const char* path;
  std::span<const ElfW(Phdr)> segments;
  link_map map{};  // only the fields that LinkMapView reads
  const StoreRoot* root = nullptr;
  bool needs_patch = false;
};

struct ObjectList {
  Buffer memory;
  uint64_t load_count = 0;  // of all objects that the process has ever loaded
};

// Before glibc 2.34, a program without libdl has neither the lock's dlsym nor a dlopen to race
// with.
template <typename Job>
void RunExclusively(Job job) {
  const int saved_errno = errno;
  if (TheGlibc().dlsym == nullptr) {
    job();
  } else {
    WithLoaderLock(job);
  }
  errno = saved_errno;
}

// Only copies, because a fork does not reset the lock that dl_iterate_phdr holds.
int AppendObject(dl_phdr_info* info, size_t /*size*/, void* erased_list) {
  auto& list = *static_cast<ObjectList*>(erased_list);
  list.load_count = info->dlpi_adds;
  if (char* memory = list.memory.Extend(sizeof(LoadedObject))) {
    new (memory)
        LoadedObject{info->dlpi_addr, info->dlpi_name, {info->dlpi_phdr, info->dlpi_phnum}};
  }
  return 0;
}

// Returns zero if `object` has no build ID.
uint64_t HashBuildId(const LoadedObject& object) {
  for (const ElfW(Phdr) & segment : object.segments) {
    if (segment.p_type != PT_NOTE) continue;
    const auto pad = [&](size_t size) {
      const size_t alignment = segment.p_align == 8 ? 8 : 4;
      return (size + alignment - 1) / alignment * alignment;
    };
    const auto is_mapped = [&](const ElfW(Phdr) & load) {
      return load.p_type == PT_LOAD && (load.p_flags & PF_R) != 0 &&
             segment.p_vaddr >= load.p_vaddr &&
             segment.p_vaddr + segment.p_filesz <= load.p_vaddr + load.p_filesz;
    };
    if (std::ranges::none_of(object.segments, is_mapped)) continue;
    const char* notes = reinterpret_cast<const char*>(object.base + segment.p_vaddr);
    for (size_t offset = 0; offset + sizeof(ElfW(Nhdr)) <= segment.p_filesz;) {
      const auto* note = reinterpret_cast<const ElfW(Nhdr)*>(notes + offset);
      const size_t descriptor = offset + pad(sizeof *note + note->n_namesz);
      if (descriptor + note->n_descsz > segment.p_filesz) break;
      if (note->n_type == NT_GNU_BUILD_ID && note->n_namesz == sizeof "GNU" &&
          std::strcmp(notes + offset + sizeof *note, "GNU") == 0)
        return Hash({notes + descriptor, note->n_descsz}) | 1U;
      offset = descriptor + pad(note->n_descsz);
    }
  }
  return 0;
}

const StoreRoot* FindRootByPath(std::string_view path) {
  for (const StoreRoot* root = patch_state.roots; root != nullptr; root = root->next) {
    std::string_view rest = path;
    if (RemovePrefix(rest, root->path) && rest.starts_with('/')) return root;
  }
  return nullptr;
}

// Some programs copy a library to a temporary file, to get a second instance of its variables.
const StoreRoot* FindRootByBuildId(uint64_t hash) {
  for (const PatchedLibrary* each = patch_state.libraries; each != nullptr; each = each->next) {
    if (hash != 0 && each->root != nullptr && each->build_id_hash == hash) return each->root;
  }
  return nullptr;
}

const PatchedLibrary* FindLibrary(const void* pointer) {
  const auto address = reinterpret_cast<ElfW(Addr)>(pointer);
  for (const PatchedLibrary* each = patch_state.libraries; each != nullptr; each = each->next) {
    if (each->is_loaded && address >= each->begin && address < each->end) return each;
  }
  return nullptr;
}

// A store library may open its files through libstdc++ or GLib.
void MarkDependencies(const LoadedObject& dependent, std::span<LoadedObject> objects) {
  LinkMapView(&dependent.map).ForEachNeeded([&](std::string_view name) {
    for (LoadedObject& object : objects) {
      if (object.needs_patch || FileNameOf(object.path) != FileNameOf(name)) continue;
      object.needs_patch = true;
      MarkDependencies(object, objects);
    }
  });
}

void WriteSlot(const LoadedObject& object, ElfW(Addr) address, void* value) {
  const ElfW(Addr) page_size = getauxval(AT_PAGESZ);
  const ElfW(Addr) page = address / page_size * page_size;
  bool is_writable = false;
  bool is_relro = false;
  for (const ElfW(Phdr) & segment : object.segments) {
    const ElfW(Addr) begin = object.base + segment.p_vaddr;
    const ElfW(Addr) end = begin + segment.p_memsz;
    if (segment.p_type == PT_LOAD && address >= begin && address < end)
      is_writable = (segment.p_flags & PF_W) != 0;
    // ld.so rounds both ends down.
    if (segment.p_type == PT_GNU_RELRO)
      is_relro = page + page_size > begin && page + page_size <= end;
  }
  if (!is_writable ||
      (is_relro && syscall(SYS_mprotect, page, page_size, PROT_READ | PROT_WRITE) != 0))
    return;
  std::atomic_ref(*reinterpret_cast<void**>(address)).store(value);
  if (is_relro) syscall(SYS_mprotect, page, page_size, PROT_READ);
}

void PatchImports(const LoadedObject& object) {
  const auto get_value = [&](ElfW(Sxword) tag) -> ElfW(Addr) {
    for (const ElfW(Dyn)* entry = object.map.l_ld; entry->d_tag != DT_NULL; ++entry) {
      if (entry->d_tag == tag) return entry->d_un.d_val;
    }
    return 0;
  };
  // ld.so adds the base in place, unless the dynamic section is read-only.
  const auto get_address = [&](ElfW(Sxword) tag) {
    const ElfW(Addr) value = get_value(tag);
    return value < object.base ? value + object.base : value;
  };
  const auto* symbols = reinterpret_cast<const ElfW(Sym)*>(get_address(DT_SYMTAB));
  const auto* names = reinterpret_cast<const char*>(get_address(DT_STRTAB));
  const CallSite site = object.root != nullptr ? CallSite::kStoreLibrary : CallSite::kOtherLibrary;
  const auto patch_table = [&](ElfW(Sxword) table_tag, ElfW(Sxword) size_tag) {
    const std::span table(reinterpret_cast<const ElfW(Rela)*>(get_address(table_tag)),
                          get_value(size_tag) / sizeof(ElfW(Rela)));
    for (const ElfW(Rela) & relocation : table) {
      const uint32_t type = ELF64_R_TYPE(relocation.r_info);
      if (type != kPltRelocation && type != kGotRelocation && type != kDataRelocation) continue;
      const ElfW(Sym) & symbol = symbols[ELF64_R_SYM(relocation.r_info)];
      const char* name = names + symbol.st_name;
      void* wrapper = symbol.st_shndx == SHN_UNDEF ? FindFileWrapper(name, site) : nullptr;
      const ElfW(Addr) address = object.base + relocation.r_offset;
      if (wrapper == nullptr || address % alignof(void*) != 0) continue;
      // The program may have assigned another function to a pointer in the library's data.
      if (type != kDataRelocation || *reinterpret_cast<void**>(address) == FindGlobalFunction(name))
        WriteSlot(object, address, wrapper);
    }
  };
  patch_table(DT_RELA, DT_RELASZ);
  patch_table(DT_JMPREL, DT_PLTRELSZ);
}

std::pair<ElfW(Addr), ElfW(Addr)> GetAddressRange(const LoadedObject& object) {
  std::pair<ElfW(Addr), ElfW(Addr)> range{UINT64_MAX, 0};
  for (const ElfW(Phdr) & segment : object.segments) {
    if (segment.p_type != PT_LOAD) continue;
    range.first = std::min(range.first, object.base + segment.p_vaddr);
    range.second = std::max(range.second, object.base + segment.p_vaddr + segment.p_memsz);
  }
  return range;
}

bool IsRecordOf(const PatchedLibrary& library, const LoadedObject& object) {
  return std::pair(library.begin, library.end) == GetAddressRange(object) &&
         library.root == object.root;
}

// `is_new` says that `object` may have been unloaded and loaded again at the same address.
void PatchObject(const LoadedObject& object, bool is_new) {
  const uint64_t build_id_hash = HashBuildId(object);
  PatchedLibrary* library = patch_state.libraries;
  while (library != nullptr &&
         !(library->build_id_hash == build_id_hash && IsRecordOf(*library, object)))
    library = library->next;
  if (library == nullptr) {
    void* memory = std::malloc(sizeof(PatchedLibrary));
    if (memory == nullptr) return;
    const auto [begin, end] = GetAddressRange(object);
    library = new (memory)
        PatchedLibrary{patch_state.libraries, begin, end, object.root, build_id_hash, false};
    patch_state.libraries = library;
  }
  if (!library->is_loaded.exchange(true) || is_new) PatchImports(object);
}

uint64_t HashLastObject() {
  const link_map* map = TheGlibc().program;
  while (map->l_next != nullptr) map = map->l_next;
  return Hash(map->l_name, map->l_addr);
}

void ScanObjects() {
  ObjectList list;
  auto* iterate =
      reinterpret_cast<decltype(&dl_iterate_phdr)>(FindGlobalFunction("dl_iterate_phdr"));
  iterate(AppendObject, &list);
  if (!list.memory.ok()) return;
  patch_state.last_object_hash = HashLastObject();
  const uint64_t new_count =
      list.load_count - std::exchange(patch_state.scanned_load_count, list.load_count);
  if (std::exchange(patch_state.scanned_roots, patch_state.roots.load()) == patch_state.roots &&
      new_count == 0)
    return;

  const std::span objects(reinterpret_cast<LoadedObject*>(list.memory.data()),
                          list.memory.size() / sizeof(LoadedObject));
  // ld.so appends to its list, so only the last `new_count` objects can be new.
  const auto is_new = [&](const LoadedObject& object) {
    return static_cast<uint64_t>(&objects.back() - &object) < new_count;
  };
  for (LoadedObject& object : objects) {
    object.map.l_addr = object.base;
    for (const ElfW(Phdr) & segment : object.segments) {
      if (segment.p_type == PT_DYNAMIC)
        object.map.l_ld = reinterpret_cast<ElfW(Dyn)*>(object.base + segment.p_vaddr);
    }
    object.root = FindRootByPath(object.path);
    if (object.root == nullptr) object.root = FindRootByBuildId(HashBuildId(object));
    object.needs_patch = object.root != nullptr;
    if (object.needs_patch) PatchObject(object, is_new(object));
  }
  for (const LoadedObject& object : objects) {
    if (object.root != nullptr) MarkDependencies(object, objects);
  }
  for (const LoadedObject& object : objects) {
    if (object.needs_patch && object.root == nullptr) PatchObject(object, is_new(object));
  }
  for (PatchedLibrary* library = patch_state.libraries; library != nullptr;
       library = library->next) {
    const auto is_recorded = [&](const LoadedObject& object) {
      return object.needs_patch && IsRecordOf(*library, object);
    };
    if (library->is_loaded && std::ranges::none_of(objects, is_recorded))
      library->is_loaded = false;
  }
}

}  // namespace

const StoreRoot* GetStoreRoots() { return patch_state.roots; }

void AddStoreRoot(std::string_view path) {
  RunExclusively([&] {
    for (const StoreRoot* root = patch_state.roots; root != nullptr; root = root->next) {
      if (root->path == path) return;
    }
    char* memory = static_cast<char*>(std::malloc(sizeof(StoreRoot) + path.size()));
    if (memory == nullptr) return;
    char* text = memory + sizeof(StoreRoot);
    CopyUnseen(text, path.data(), path.size());
    patch_state.roots = new (memory) StoreRoot{patch_state.roots, {text, path.size()}};
  });
}

void AdoptStartupStoreRoots() {
  // A library that does not depend on libc can be initialized before libc sets `environ`.
  if (patch_state.is_startup_checked || environ == nullptr) return;
  patch_state.is_startup_checked = true;
  const char* value = nullptr;
  for (char** entry = environ; *entry != nullptr && value == nullptr; ++entry)
    value = ValueIn(*entry, protocol::kStoreRootsVariable);
  if (value == nullptr || !IsGlibc() || getauxval(AT_SECURE) != 0 ||
      !PreloadsShim(Environment(environ)))
    return;
  for (std::string_view paths = value; !paths.empty();) AddStoreRoot(TakeUntil(paths, '\n'));
  PatchLoadedLibraries(/*is_forced=*/true);
}

void PatchLoadedLibraries(bool is_forced) {
  if (patch_state.roots == nullptr) return;
  RunExclusively([&] {
    if (is_forced || HashLastObject() != patch_state.last_object_hash) ScanObjects();
  });
}

const StoreRoot* FindRootByAddress(const void* address) {
  const PatchedLibrary* library = FindLibrary(address);
  return library != nullptr ? library->root : nullptr;
}

const StoreRoot* FindRootByStack(const void* return_address) {
  const PatchedLibrary* library = FindLibrary(return_address);
  if (library == nullptr || library->root != nullptr) return FindRootByAddress(return_address);
  constexpr int kMaxFrameCount = 64;
  void* frames[kMaxFrameCount];
  auto* backtrace = reinterpret_cast<int (*)(void**, int)>(FindGlobalFunction("backtrace"));
  const int frame_count = backtrace(frames, kMaxFrameCount);
  int index = 0;
  while (index < frame_count && frames[index] != return_address) ++index;
  for (; index < frame_count; ++index) {
    library = FindLibrary(frames[index]);
    if (library == nullptr) break;
    if (library->root != nullptr) return library->root;
  }
  return nullptr;
}

// NOLINTNEXTLINE(bugprone-reserved-identifier,misc-use-internal-linkage): the name is glibc's
DLMEND_EXPORT void __gmon_start__() {
  if (TheStartup().arguments == nullptr) AdoptStartupStoreRoots();
  PatchLoadedLibraries(/*is_forced=*/true);
}

}  // namespace dlmend::shim
