// Finds the functions that the shim stands in front of.
//
// dlsym(RTLD_NEXT) cannot do it. Our dlerror may be the first of our functions to run, from a
// constructor that comes before ours, and dlsym would wipe the very error that it was called for.
// So we read the symbol tables ourselves. That also saves a DT_NEEDED on libdl, which would be one
// more file to map in every process, and it is safe after vfork.
#include "shim/shim.h"

// Weak, or musl's loader would refuse to start a program behind the shim.
#pragma weak _r_debug
extern "C" [[gnu::weak]] const char* gnu_get_libc_version();
extern "C" [[gnu::weak]] r_debug* _dl_debug_addr;  // NOLINT(bugprone-reserved-identifier): musl's

namespace dlmend::shim {
namespace {

Glibc glibc;
std::atomic<bool> glibc_found;

// ld.so adds the base to these addresses in place, unless the section is read-only (the vDSO).
template <typename T>
const T* Pointer(const ElfW(Dyn) & entry, ElfW(Addr) base) {
  const ElfW(Addr) address = entry.d_un.d_ptr;
  return reinterpret_cast<const T*>(address < base ? address + base : address);
}

link_map* FirstObject() { return IsGlibc() ? _r_debug.r_map : _dl_debug_addr->r_map; }

template <typename Function>
void FindOnce(Function& function, const LinkMapView& object, const char* name) {
  if (function == nullptr) function = reinterpret_cast<Function>(object.Find(name));
}

unsigned MinorVersion() {
  unsigned minor = 0;
  for (const char* c = gnu_get_libc_version() + std::strlen("2."); *c >= '0' && *c <= '9'; ++c) {
    minor = minor * 10 + static_cast<unsigned>(*c - '0');
  }
  return minor;
}

// No walk here needs a lock: each ends at libc or libdl, among the objects that never unload.
Glibc Search() {
  Glibc found{.next_dlopen = reinterpret_cast<DlopenFunction>(FindNext("dlopen")),
              .next_dlerror = reinterpret_cast<char* (*)()>(FindNext("dlerror")),
              .next_dlclose = reinterpret_cast<int (*)(void*)>(FindNext("dlclose")),
              .program = FirstObject(),
              .shim = ShimMap()};
  if (!IsGlibc()) return found;
  found.minor_version = MinorVersion();
  for (link_map* map = found.program; map != nullptr && found.dlsym == nullptr; map = map->l_next) {
    const LinkMapView object(map);
    if (std::strcmp(object.soname(), "libc.so.6") == 0 ||
        std::strcmp(object.soname(), "libdl.so.2") == 0) {
      FindOnce(found.dlsym, object, "dlsym");
      FindOnce(found.dlmopen, object, "dlmopen");
      FindOnce(found.dlclose, object, "dlclose");
      FindOnce(found.dlinfo, object, "dlinfo");
      FindOnce(found.dladdr1, object, "dladdr1");
      FindOnce(found.find_object, object, "_dl_find_object");
    }
  }
  return found;
}

}  // namespace

LinkMapView::LinkMapView(const link_map* map) : base_(map->l_addr), dynamic_(map->l_ld) {
  const ElfW(Dyn)* soname = nullptr;
  for (const ElfW(Dyn)* entry = map->l_ld; entry != nullptr && entry->d_tag != DT_NULL; ++entry) {
    switch (entry->d_tag) {
      case DT_SONAME:
        soname = entry;
        break;
      case DT_STRTAB:
        strings_ = Pointer<char>(*entry, base_);
        break;
      case DT_SYMTAB:
        symbols_ = Pointer<ElfW(Sym)>(*entry, base_);
        break;
      case DT_VERSYM:
        versions_ = Pointer<ElfW(Half)>(*entry, base_);
        break;
      case DT_HASH:
        sysv_hash_ = Pointer<uint32_t>(*entry, base_);
        break;
      case DT_GNU_HASH: {
        const auto* header = Pointer<uint32_t>(*entry, base_);
        bucket_count_ = header[0];
        buckets_ = header + 4 + size_t{header[2]} * 2;  // past the Bloom filter
        chains_ = buckets_ + bucket_count_ - header[1];
        break;
      }
      case DT_INIT:
        init_ = base_ + entry->d_un.d_ptr;
        break;
      case DT_RUNPATH:
        has_runpath_ = true;
        break;
      case DT_FLAGS_1:
        ignores_default_path_ = (entry->d_un.d_val & DF_1_NODEFLIB) != 0;
        break;
      default:
        break;
    }
  }
  if (soname != nullptr && strings_ != nullptr) soname_ = strings_ + soname->d_un.d_val;
}

// An object is mapped in one piece. Its symbols come before its code, unless patchelf has moved
// them, and its dynamic section after.
bool LinkMapView::SurelyHolds(const void* address) const {
  const auto at = reinterpret_cast<ElfW(Addr)>(address);
  return at < reinterpret_cast<ElfW(Addr)>(dynamic_) &&
         ((symbols_ != nullptr && at > reinterpret_cast<ElfW(Addr)>(symbols_)) ||
          (init_ != 0 && at > init_));
}

void* LinkMapView::AddressOf(uint32_t index, Version version) const {
  const ElfW(Sym) & symbol = symbols_[index];
  const int type = ELF64_ST_TYPE(symbol.st_info);
  const int binding = ELF64_ST_BIND(symbol.st_info);
  const bool plain = (type == STT_FUNC || type == STT_OBJECT || type == STT_NOTYPE) &&
                     (binding == STB_GLOBAL || binding == STB_WEAK) &&
                     symbol.st_shndx != SHN_UNDEF && symbol.st_shndx != SHN_ABS;
  const bool older = versions_ != nullptr && (versions_[index] & 0x8000) != 0;
  if (!plain || older != (version == Version::kOlder)) return nullptr;
  return reinterpret_cast<void*>(base_ + symbol.st_value);
}

void* LinkMapView::Find(const char* name, Version version) const {
  const auto match = [&](uint32_t index) {
    return std::strcmp(strings_ + symbols_[index].st_name, name) == 0 ? AddressOf(index, version)
                                                                      : nullptr;
  };
  if (bucket_count_ != 0) {
    uint32_t hash = 5381;
    for (const char* c = name; *c != '\0'; ++c) hash = hash * 33 + static_cast<unsigned char>(*c);
    for (uint32_t index = buckets_[hash % bucket_count_]; index != 0; ++index) {
      if (void* address = (chains_[index] | 1) == (hash | 1) ? match(index) : nullptr) {
        return address;
      }
      if ((chains_[index] & 1) != 0) break;
    }
  } else if (sysv_hash_ != nullptr) {
    for (uint32_t index = 1; index < sysv_hash_[1]; ++index) {
      if (void* address = match(index)) return address;
    }
  }
  return nullptr;
}

size_t LinkMapView::SomeExports(Export* exports, size_t room) const {
  size_t count = 0;
  const auto add = [&](uint32_t index) {
    void* address = count < room ? AddressOf(index, Version::kDefault) : nullptr;
    if (address != nullptr) exports[count++] = {strings_ + symbols_[index].st_name, address};
  };
  for (uint32_t bucket = 0; bucket < bucket_count_ && count < room; ++bucket) {
    for (uint32_t index = buckets_[bucket]; index != 0; ++index) {
      add(index);
      if ((chains_[index] & 1) != 0) break;
    }
  }
  if (bucket_count_ == 0 && sysv_hash_ != nullptr) {
    for (uint32_t index = 1; index < sysv_hash_[1] && count < room; ++index) add(index);
  }
  return count;
}

bool IsGlibc() { return &_dl_debug_addr == nullptr; }

link_map* ShimMap() {
  link_map* map = FirstObject();
  while (map != nullptr && map->l_ld != _DYNAMIC) map = map->l_next;
  return map;
}

void* FindNext(const char* name, LinkMapView::Version version) {
  const link_map* shim = ShimMap();
  // In a namespace made by dlmopen, the first list does not have us. Its functions will serve.
  for (const link_map* map = shim != nullptr ? shim->l_next : FirstObject(); map != nullptr;
       map = map->l_next) {
    const LinkMapView object(map);
    if (void* address = object.Find(name, version)) return address;
    if (void* address = object.Find(name)) return address;
  }
  return nullptr;
}

const Glibc& TheGlibc() {
  if (!glibc_found.load(std::memory_order_acquire)) {
    glibc = Search();  // threads that race here store the same values
    // A program on an old glibc may come by libdl later, through an NSS module.
    glibc_found.store(glibc.next_dlopen != nullptr, std::memory_order_release);
  }
  return glibc;
}

}  // namespace dlmend::shim
