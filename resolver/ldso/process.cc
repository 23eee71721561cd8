#include "resolver/ldso/process.h"

#include <sys/resource.h>
#include <sys/utsname.h>

#include <algorithm>
#include <cstring>

#include "absl/container/flat_hash_set.h"
#include "resolver/base/strings.h"
#include "resolver/elf/ld_cache.h"
#include "resolver/ldso/hwcaps.h"

namespace dlmend {
namespace {

constexpr std::string_view kUsualInterpreter =
    kHostMachine == EM_X86_64 ? "/lib64/ld-linux-x86-64.so.2" : "/lib/ld-linux-aarch64.so.1";

// ld.so usually lies beside libc. On aarch64, RPM systems have it in /lib, and libc in /lib64.
std::string LibcDirectory(const std::string& loader, const Process& process, FileSystem& fs,
                          LibraryFiles& files) {
  std::string home(Dirname(fs.Real(loader)));
  const auto has_libc = [&](const std::string& directory) {
    return files.Open(Join(directory, "libc.so.6")).status.ok();
  };
  if (has_libc(home)) return home;
  const LdCache cache(files.Open(process.cache_file).mapping.bytes(), {});
  for (const std::string_view path : cache.Find("libc.so.6")) {
    if (has_libc(Cat(Dirname(path)))) return fs.Real(Dirname(path));
  }
  const std::string lib64 = Join(Dirname(home), "lib64");
  return has_libc(lib64) ? lib64 : home;
}

// The string in ld.so that has `part` in it; empty if there is none.
std::string_view StringWith(std::string_view bytes, std::string_view part) {
  const void* found = memmem(bytes.data(), bytes.size(), part.data(), part.size());
  if (found == nullptr) return "";
  bytes.remove_prefix(bytes.rfind('\0', static_cast<const char*>(found) - bytes.data()) + 1);
  return bytes.substr(0, bytes.find('\0'));
}

// The default directories are compiled into ld.so, and follow from where libc is installed.
Strings DefaultDirectories(std::string_view home) {
  const std::string in_root(home.starts_with("/usr/") ? home.substr(4) : home);
  if (in_root == "/lib64" || in_root == "/lib") return {in_root, "/usr" + in_root};
  if (in_root.starts_with("/lib/")) return {in_root, "/usr" + in_root, "/lib", "/usr/lib"};
  return {std::string(home)};
}

// The newest version that libc defines is its own release, or the last before it that added any.
int GlibcMinor(const LibraryFile& libc) {
  int newest = 0;
  if (libc.elf == nullptr) return newest;
  constexpr std::string_view kPrefix = "GLIBC_2.";
  for (const std::string_view version : libc.elf->versions()) {
    int minor = 0;
    if (version.starts_with(kPrefix) && ParseNumber(version.substr(kPrefix.size()), &minor)) {
      newest = std::max(newest, minor);
    }
  }
  return newest;
}

// The length of "$NAME" or "${NAME}" at the start of `text`, or 0.
size_t TokenLength(std::string_view text, std::string_view name) {
  if (text.starts_with(Cat("${", name, "}"))) return name.size() + 3;
  const size_t end = name.size() + 1;
  const bool goes_on = end < text.size() && (absl::ascii_isalnum(text[end]) || text[end] == '_');
  return text.substr(1).starts_with(name) && !goes_on ? end : 0;
}

std::string LibDirectory(const Process& process) {
  if (process.default_directories.empty()) return "lib64";
  const std::string& first = process.default_directories.front();
  return first.substr(first.starts_with("/usr/") ? 5 : 1);
}

}  // namespace

Process NewProcess(const Variables& variables, const std::string& program, FileSystem& fs,
                   LibraryFiles& files) {
  const ElfFile* elf = program.empty() ? nullptr : files.Open(program).elf.get();
  const std::string_view interpreter = elf != nullptr ? elf->interpreter() : "";
  const std::string loader(interpreter.empty() ? kUsualInterpreter : interpreter);
  const LibraryFile& file = files.Open(loader);
  const std::string_view bytes = file.elf != nullptr ? file.elf->constants() : "";
  Process process{variables};
  // Nix and conda build ld.so to read a cache of their own.
  const std::string_view cache = StringWith(bytes, "/etc/ld.so.cache");
  if (IsAbsolute(cache) && cache.ends_with(".cache")) process.cache_file = cache;
  const std::string home = LibcDirectory(loader, process, fs, files);
  process.default_directories = DefaultDirectories(home);
  process.glibc_minor = GlibcMinor(files.Open(Join(home, "libc.so.6")));
  if (process.glibc_minor == 36) {  // 2.37 added no version
    process.glibc_minor += StringWith(bytes, "release version 2.37").empty() ? 0 : 1;
  }
  process.has_glibc_hwcaps = process.glibc_minor < 33 && !StringWith(bytes, "glibc-hwcaps").empty();
  process.library_path =
      ExpandSearchPath(absl::StrJoin(LibraryPathEntries(variables), ":"),
                       elf != nullptr ? Cat(Dirname(fs.Real(program))) : "", process);
  process.objects.push_back({loader, std::string(file.elf ? file.elf->soname() : "")});
  return process;
}

std::vector<LoadedObject> AddMappedObjects(std::string_view mappings, LibraryFiles& files,
                                           Process& process) {
  if (mappings.empty()) return {};
  absl::flat_hash_set<const LibraryFile*> known = {&files.Open(process.program)};
  for (const LoadedObject& object : process.objects) known.insert(&files.Open(object.path));
  std::vector<LoadedObject> added;
  for (const std::string& line : Split(mappings, '\n')) {
    if (!line.contains("xp ") || !line.contains(" /")) continue;
    const std::string path = Cat("/", After(line, " /"));
    const LibraryFile& file = files.Open(path);
    if (!file.AsLibrary().ok() || Basename(path) == "libdlmend.so" || !known.insert(&file).second)
      continue;
    added.push_back({path, Cat(file.elf->soname())});
    for (const std::string_view name : file.elf->needed()) process.needed.emplace_back(name);
  }
  process.objects.append_range(added);
  return added;
}

bool NeedsLaterKernel(const ElfFile& library, const Process& process) {
  if (process.glibc_minor >= 36 || library.oldest_kernel().empty()) return false;
  static const std::string kernel = [] {
    utsname names{};
    uname(&names);
    const std::string_view release = names.release;
    return Cat(release.substr(0, release.find_first_not_of("0123456789.")));
  }();
  const std::string assumed = process.variables.Get("LD_ASSUME_KERNEL");
  return library.oldest_kernel() != kernel &&
         IsNewer(library.oldest_kernel(), assumed.empty() ? kernel : assumed);
}

uint64_t AddressSpaceLimit() {
  rlimit limit{};
  return getrlimit(RLIMIT_AS, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY ? limit.rlim_cur : 0;
}

Strings LibraryPathEntries(const Variables& variables) {
  const std::string path = variables.Get(kLibraryPathVariable);
  return path.empty() ? Strings() : Strings(absl::StrSplit(path, absl::ByAnyChar(":;")));
}

Strings Preloads(const Variables& variables) {
  return absl::StrSplit(variables.Get(kPreloadVariable), absl::ByAnyChar(" :"), absl::SkipEmpty());
}

std::string ExpandTokens(std::string_view text, std::string_view origin, const Process& process) {
  std::string expanded;
  for (size_t dollar = 0; (dollar = text.find('$')) != std::string_view::npos;) {
    expanded += text.substr(0, dollar);
    text.remove_prefix(dollar);
    const auto consume_token = [&](std::string_view name) {
      const size_t length = TokenLength(text, name);
      text.remove_prefix(length);
      return length != 0;
    };
    if (!origin.empty() && consume_token("ORIGIN")) {
      expanded += origin;
    } else if (consume_token("LIB")) {
      expanded += LibDirectory(process);
    } else if (consume_token("PLATFORM")) {
      expanded += Platform(process.glibc_minor);
    } else {
      expanded += '$';
      text.remove_prefix(1);
    }
  }
  return expanded += text;
}

Strings ExpandSearchPath(std::string_view list, std::string_view origin, const Process& process) {
  Strings directories;
  if (list.empty()) return directories;
  for (const std::string& entry : Split(list, ':')) {
    std::string directory = entry.empty() ? "." : ExpandTokens(entry, origin, process);
    while (directory.size() > 1 && directory.back() == '/') directory.pop_back();
    directories.push_back(std::move(directory));
  }
  return directories;
}

}  // namespace dlmend
