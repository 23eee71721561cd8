// An image may count on the container runtime to run ldconfig, and an installer may have forgotten
// to. /etc/ld.so.conf then still says which directories the administrator meant glibc to search.
#include "resolver/places/sources.h"

namespace dlmend {
namespace {

constexpr size_t kLargestConf = size_t{64} << 10;

// As ldconfig reads it. `read` keeps a loop of includes from going on.
void ReadConf(const std::string& file, FileSystem& fs, Strings& read, Strings& directories) {
  if (!AddOnce(read, fs.Real(file))) return;
  for (const std::string& whole :
       Split(FileSystem::ReadFile(file, kLargestConf).value_or(""), '\n')) {
    const std::string_view line = Trim(Before(whole, "#"));
    if (IsAbsolute(line)) AddOnce(directories, Clean(Trim(Before(line, "="))));
    const Strings words =
        absl::StrSplit(ForAbseil(line), absl::ByAnyChar(" \t"), absl::SkipEmpty());
    for (size_t i = 1; i < words.size() && words[0] == "include"; ++i) {
      const std::string pattern = IsAbsolute(words[i]) ? words[i] : Join(Dirname(file), words[i]);
      for (const std::string& folder : fs.FindDirectories(Dirname(pattern))) {
        for (const std::string& name : fs.List(folder)) {
          if (name[0] != '.' && Matches(Cat(Basename(pattern)), name))
            ReadConf(Join(folder, name), fs, read, directories);
        }
      }
    }
  }
}

}  // namespace

InstallList InLdSoConf(Catalog& catalog, const Catalog::Query& query) {
  if (query.name.empty()) return {};
  Machine& machine = catalog.machine();
  if (!machine.ld_so_conf) {
    Strings read;
    ReadConf("/etc/ld.so.conf", machine.fs, read, machine.ld_so_conf.emplace());
  }
  InstallList installs;
  for (const std::string& directory : *machine.ld_so_conf) {
    if (!catalog.IsSystemDirectory(directory))
      installs.push_back(catalog.Make({nullptr, {Origin::kLdSoConf}}, {directory}));
  }
  return installs;
}

}  // namespace dlmend
