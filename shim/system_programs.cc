// Half of what a script starts is the likes of cat and mv, and to plan one costs as much as to run
// it. Many of them need nothing but libc. dlmend never replaces that, and the system's programs are
// built for the system's libc, so the resolver would have nothing to repair and nothing to explain.
#include <span>

#include "shim/shim.h"

namespace dlmend::shim {
namespace {

constexpr std::string_view kLibc("libc.so.6", sizeof "libc.so.6");

template <typename Plain>
bool ReadAt(const Descriptor& file, uint64_t offset, Plain& out) {
  return syscall(SYS_pread64, file.get(), &out, sizeof out, offset) == sizeof out;
}

bool NeedsOnlyLibc(const Descriptor& file) {
  struct {
    ElfW(Ehdr) header;
    ElfW(Phdr) segments[16];
  } head;
  if (!ReadAt(file, 0, head) || std::memcmp(head.header.e_ident, ELFMAG "\2", SELFMAG + 1) != 0 ||
      head.header.e_phoff != sizeof head.header || head.header.e_phnum > std::size(head.segments)) {
    return false;
  }
  ElfW(Dyn) entries[40];
  const ElfW(Phdr)* first_load = nullptr;
  bool is_dynamic = false;
  for (const ElfW(Phdr) & segment : std::span(head.segments, head.header.e_phnum)) {
    if (segment.p_type == PT_LOAD && first_load == nullptr) first_load = &segment;
    if (segment.p_type == PT_DYNAMIC) is_dynamic = ReadAt(file, segment.p_offset, entries);
  }
  if (!is_dynamic || first_load == nullptr) return false;

  uint64_t name = 0;  // its address, and then its place in the first segment
  int needed = 0;
  for (const ElfW(Dyn) & entry : entries) {
    if (entry.d_tag == DT_NEEDED) ++needed;
    if (entry.d_tag == DT_NEEDED || entry.d_tag == DT_STRTAB) name += entry.d_un.d_val;
    if (entry.d_tag != DT_NULL) continue;
    char text[kLibc.size()];
    name -= first_load->p_vaddr;
    return needed == 1 && name < first_load->p_filesz &&
           ReadAt(file, first_load->p_offset + name, text) &&
           std::string_view(text, sizeof text) == kLibc;
  }
  return false;
}

}  // namespace

bool IsPlainSystemProgram(const char* path, const Environment& child) {
  std::string_view directory = DirectoryOf(path);
  RemovePrefix(directory, "/usr");
  // Another preload may lack a library of its own.
  if ((directory != "/bin/" && directory != "/sbin/") ||
      child.Get("LD_PRELOAD").find_first_of(" :") != std::string_view::npos) {
    return false;
  }
  // A link may lead out of the system.
  return NeedsOnlyLibc(
      Descriptor(syscall(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW)));
}

}  // namespace dlmend::shim
