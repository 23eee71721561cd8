#include "resolver/diagnose/far_copies.h"

#include "resolver/packages/record_formats.h"
#include "resolver/places/build_words.h"
#include "resolver/plan/vetting.h"

namespace dlmend {
namespace {

constexpr size_t kLargestList = size_t{1} << 20;
constexpr size_t kMostPlaces = 256;  // of a kind
constexpr size_t kMostFarCopies = 8;
constexpr size_t kMostFindingsSought = 16;

struct FarPlace {
  std::string directory;
  Origin::Kind kind;
  std::string module;
};

Strings CondaRootsOf(Machine& machine, const Strings& environments) {
  const Variables& variables = machine.variables;
  Strings roots = {variables.Get("MAMBA_ROOT_PREFIX"),
                   Cat(Dirname(Dirname(variables.Get("CONDA_EXE")))),
                   Join(variables.Get("HOME"), ".conda")};
  for (const std::string& prefix : environments)
    AddOnce(roots, Basename(Dirname(prefix)) == "envs" ? Dirname(Dirname(prefix)) : prefix);
  std::erase_if(roots, [](const std::string& root) { return !IsAbsolute(root); });
  return roots;
}

// The entries of a folder whose names are like the library's.
Strings EntriesNamedAfter(FileSystem& fs, const std::string& folder, std::string_view library) {
  Strings entries = fs.List(folder);
  std::erase_if(entries, [&](const std::string& entry) {
    return std::ranges::none_of(
        WordsOf(entry, {}), [&](const std::string& word) { return IsNamedAfter(word, library); });
  });
  std::ranges::sort(entries, IsNewer);
  return entries;
}

// A modulefile is a program, but nearly always spells out its prefix.
void AddModulePlaces(Machine& machine, std::string_view library, std::vector<FarPlace>& places) {
  FileSystem& fs = machine.fs;
  for (const std::string& tree : PathEntries(machine.variables.Get("MODULEPATH"))) {
    for (const std::string& package : EntriesNamedAfter(fs, tree, library)) {
      for (const std::string& version : fs.List(Join(tree, package))) {
        const std::string name = Join(package, Before(version, ".lua"));
        const std::string text =
            FileSystem::ReadFile(Join(tree, Join(package, version)), kLargestList).value_or("");
        for (const std::string& word :
             Strings(absl::StrSplit(text, absl::ByAnyChar(" \t\r\n\"'(),:[]{}")))) {
          if (!IsAbsolute(word) || places.size() > 3 * kMostPlaces) continue;
          for (const char* folder : {"", "lib", "lib64"})
            places.push_back({Clean(Join(word, folder)), Origin::kUnindexedModule, name});
        }
      }
    }
  }
}

std::vector<FarPlace> FarPlacesOf(Machine& machine, const Plan& plan, std::string_view library) {
  FileSystem& fs = machine.fs;
  const std::string list = Join(machine.variables.Get("HOME"), ".conda/environments.txt");
  Strings environments = plan.environment.prefixes;
  for (const std::string& line :
       Split(FileSystem::ReadFile(list, kLargestList).value_or(""), '\n')) {
    if (IsAbsolute(line)) AddOnce(environments, Clean(Trim(line)));
  }
  Strings caches = Split(machine.variables.Get("CONDA_PKGS_DIRS"), ',');
  for (const std::string& root : CondaRootsOf(machine, environments)) {
    AddOnce(environments, root);
    AddOnce(caches, Join(root, "pkgs"));
    for (const std::string& name : fs.List(Join(root, "envs")))
      AddOnce(environments, Join(Join(root, "envs"), name));
  }
  std::vector<FarPlace> places;
  AddModulePlaces(machine, library, places);
  for (size_t i = 0; i < std::min(environments.size(), kMostPlaces); ++i) {
    if (fs.IsDirectory(Join(environments[i], "conda-meta")))
      places.push_back({Join(environments[i], "lib"), Origin::kOtherEnvironment});
  }
  const std::string known(CondaName(LookupLibrary(LoadPackageFacts(machine.map).conda, library)));
  for (const std::string& cache : caches) {
    if (!IsAbsolute(cache)) continue;
    Strings packages = EntriesNamedAfter(fs, cache, library);
    if (!known.empty()) packages.append_range(fs.List(cache, known + "-"));
    for (const std::string& package : packages)
      places.push_back({Join(Join(cache, package), "lib"), Origin::kPackageCache});
  }
  return places;
}

}  // namespace

void AddFarCopies(Machine& machine, Plan& plan) {
  size_t sought = 0;
  for (Finding& finding : plan.findings) {
    if (!finding.needs_install || !IsBareName(finding.name) || ++sought > kMostFindingsSought)
      continue;
    const ElfFile* user = machine.files.Open(finding.needed_by).elf.get();
    const size_t near = finding.copies.size();
    for (const auto& [directory, kind, module] : FarPlacesOf(machine, plan, finding.name)) {
      const std::string path = Join(directory, finding.name);
      if (finding.copies.size() == near + kMostFarCopies || !machine.fs.IsFile(path)) continue;
      const LibraryFile* file = &machine.files.Open(path);
      const auto is_the_same = [&](const Copy& other) {
        return &machine.files.Open(other.path) == file;
      };
      if (file == &machine.files.Open(finding.found) ||
          std::ranges::any_of(finding.copies, is_the_same) ||
          FileObjection(machine, {}, finding.name, path, {})) {
        continue;
      }
      const auto is_lacking = [&](const Import& import) {
        return import.library == finding.name && !file->elf->Defines(import);
      };
      if (user != nullptr && std::ranges::any_of(user->Imports(), is_lacking)) continue;
      finding.copies.push_back(
          {path, {kind}, {Objection::kFarAway}, {module.empty() ? Strings() : Strings{module}}});
    }
  }
}

}  // namespace dlmend
