// An application's own tree: beside a program or library, and in the lib folders next to that.
// Since nobody named these directories, plan/vetting.cc is strict about who owns them.
#include <algorithm>

#include "resolver/places/build_words.h"
#include "resolver/places/sources.h"

namespace dlmend {
namespace {

// Every prefix has these, so they show that a folder is part of one, and not of which.
bool IsPrefixFolder(std::string_view name) {
  return name == "bin" || name == "sbin" || name == "libexec" || name == "lib" || name == "lib64";
}

Strings FoldersNear(Catalog& catalog, const std::string& file, bool own) {
  FileSystem& fs = catalog.machine().fs;
  const std::string home = fs.Tidy(Dirname(file));
  // The system's tree is glibc's to search.
  const auto is_the_systems = [&](std::string_view folder) {
    return catalog.IsSystemDirectory(Join(home, folder));
  };
  // /app has the system's lib next to it too, but is no part of the system.
  const bool is_bin = home.ends_with("/bin") || home.ends_with("/sbin");
  if (is_the_systems(".") || (is_bin && (is_the_systems("../lib") || is_the_systems("../lib64"))))
    return {};
  const bool is_in_a_prefix = std::ranges::any_of(Split(home, '/'), IsPrefixFolder);
  Strings directories;
  for (const std::string_view folder : {".", "lib", "lib64", "../lib", "../lib64"}) {
    if (own != (is_in_a_prefix || !folder.contains(".."))) continue;
    std::string directory = fs.Tidy(Join(home, folder));
    if (fs.IsDirectory(directory) && !is_the_systems(folder))
      directories.push_back(std::move(directory));
  }
  return directories;
}

InstallList NearRequirers(Catalog& catalog, const Catalog::Query& query, bool own) {
  InstallList installs;
  for (const std::string& file : query.requirers) {
    const Install model{nullptr,
                        {own ? Origin::kApplication : Origin::kNeighbour, file},
                        own ? Trust::kOwn : Trust::kMachine};
    for (const std::string& each : FoldersNear(catalog, file, own))
      installs.push_back(catalog.Make(model, {each}));
  }
  return installs;
}

// Whether the old path has a folder such as metis-int64, and the new one lacks that word.
bool LosesAVariant(Catalog& catalog, const std::string& old_path, const std::string& new_path,
                   std::string_view library) {
  const Strings& toolchains = catalog.machine().map.rules.toolchains;
  const auto names_it = [&](const std::string& word) { return IsNamedAfter(word, library); };
  return std::ranges::any_of(Split(old_path, '/'), [&](const std::string& folder) {
    BuildWords words = WordsOf(folder, toolchains);
    return std::erase_if(words, names_it) != 0 &&
           !std::ranges::includes(WordsOf(new_path, toolchains), words);
  });
}

}  // namespace

Strings TreeOf(Catalog& catalog, const std::string& file) {
  return FoldersNear(catalog, file, /*own=*/true);
}

InstallList InApplicationTree(Catalog& catalog, const Catalog::Query& query) {
  return NearRequirers(catalog, query, /*own=*/true);
}

InstallList InNeighbours(Catalog& catalog, const Catalog::Query& query) {
  return NearRequirers(catalog, query, /*own=*/false);
}

// /home/me/solver/build/src/core, named by a file that now lies in /scratch/solver/build/apps, is
// /scratch/solver/build/src/core. The innermost folder that both paths have joins them.
InstallList InMovedTree(Catalog& catalog, const Catalog::Query& query) {
  FileSystem& fs = catalog.machine().fs;
  InstallList installs;
  for (const auto& [gone, file] : query.linked_directories) {
    if (!IsAbsolute(gone) || fs.IsDirectory(gone)) continue;
    const std::string old_path = Clean(gone) + "/";
    const std::string home = fs.Tidy(Dirname(file));
    const Install* install = nullptr;
    for (std::string_view up = home; install == nullptr && up != "/"; up = Dirname(up)) {
      const std::string folder = Cat("/", Basename(up), "/");
      if (IsPrefixFolder(Basename(up)) || !old_path.contains(folder)) continue;
      const std::string moved = Join(up, old_path.substr(old_path.rfind(folder) + folder.size()));
      // /usr/local/lib and ~/lib are no tree that was moved, whatever the paths share.
      if (catalog.IsGeneralDirectory(moved)) continue;
      // All of a user's trees have that name above them, so it proves less.
      const bool is_a_users = Basename(up) == Basename(Clean(catalog.variables().Get("HOME")));
      const bool is_sure = !is_a_users && !LosesAVariant(catalog, old_path, moved, query.name);
      install = catalog.Make(
          {nullptr, {Origin::kApplication, file}, is_sure ? Trust::kOwn : Trust::kMachine},
          {Clean(moved)});
    }
    installs.push_back(install);
  }
  return installs;
}

}  // namespace dlmend
