#include "resolver/indexer/writer.h"

#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>

namespace dlmend {
namespace {

// The name that a file is asked for by, where no link of that name was made.
std::string UnlinkedSoname(const std::string& path, const Strings& neighbours) {
  const std::string_view stem = LibraryName(Basename(path)).stem;
  for (auto each = std::ranges::upper_bound(neighbours, stem);
       each != neighbours.end() && each->starts_with(stem); ++each) {
    const LibraryName other(*each);
    // The usual links are there, which spares opening nearly every file.
    if (other.stem == stem && other.version == other.major()) return "";
  }
  MappedFile mapping;
  if (!mapping.Open(path).ok()) return "";
  const auto elf = ElfFile::Parse(mapping.bytes());
  return elf.ok() && LibraryName((*elf)->soname()).stem == stem ? Cat((*elf)->soname()) : "";
}

}  // namespace

void AddToIndex(const LibraryDirectory& directory, IndexBuilder& index, IndexSize& total) {
  FileSystem fs;  // nothing in it is asked for again
  const Strings& names = fs.List(directory.path);
  const size_t before = total.libraries;
  for (const std::string& name : names) {
    const std::string path = Join(directory.path, name);
    struct stat status{};
    if (!LibraryName(name).is_regular() || stat(path.c_str(), &status) != 0 ||
        !S_ISREG(status.st_mode)) {
      continue;
    }
    ++total.libraries;
    index.AddLibrary(name, directory.path, name);
    const std::string soname = UnlinkedSoname(path, names);
    if (!soname.empty() && !std::ranges::binary_search(names, soname)) {
      index.AddLibrary(soname, directory.path, name);
    }
  }
  if (total.libraries == before) return;
  ++total.directories;
  if (!directory.module.names.empty()) index.AddModule(directory.path, directory.module);
  if (!directory.variables.empty()) index.AddVariables(directory.path, directory.variables);
  if (!directory.routes.empty()) index.AddRoutes(directory.path, directory.routes);
}

absl::Status PrepareFolder(const std::string& folder) {
  std::error_code error;
  const mode_t mask = umask(0);
  umask(mask | S_IWOTH);
  std::filesystem::create_directories(folder, error);
  if (!error && access(folder.c_str(), W_OK | X_OK) != 0) error = {errno, std::generic_category()};
  return error ? absl::InternalError(Cat("cannot write in ", folder, ": ", error.message()))
               : absl::OkStatus();
}

}  // namespace dlmend
