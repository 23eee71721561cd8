#include "resolver/indexer/library_directories.h"

#include <unistd.h>

#include <algorithm>
#include <set>

#include "absl/container/flat_hash_set.h"
#include "resolver/base/host.h"
#include "resolver/base/text.h"
#include "resolver/packages/requirement.h"

namespace dlmend {
namespace {

constexpr size_t kMostPrefixes = 100000;

class TreeBuilder {
 public:
  explicit TreeBuilder(Machine& machine) : fs_(machine.fs) {
    for (const Family& family : machine.map.families) {
      for (const std::string& folder : family.dirs) {
        if (!folder.contains("..")) AddOnce(folders_, WithArch(folder));
      }
    }
  }

  void AddDirectory(const std::string& path, const ModuleLoad& module, const Strings& routes,
                    const Strings& variables = {}) {
    if (!IsAbsolute(path) || !fs_.IsDirectory(path) || !seen_.insert(fs_.Real(path)).second) return;
    if (access(path.c_str(), R_OK | X_OK) == 0) {
      tree_.directories.push_back({fs_.Tidy(path), module, routes, variables});
    } else {
      unreadable_.push_back(path);
    }
  }

  void AddPrefix(const std::string& prefix, const Strings& routes = {}) {
    const Strings& entries = fs_.List(prefix);
    for (const std::string& folder : folders_) {
      if (!std::ranges::binary_search(entries, Before(folder, "/"))) continue;
      for (const std::string& each : fs_.FindDirectories(prefix, folder))
        AddDirectory(each, {}, routes);
    }
    const auto is_library = [](const std::string& name) { return LibraryName(name).is_regular(); };
    if (entries.empty() || std::ranges::any_of(entries, is_library))
      AddDirectory(prefix, {}, routes);
  }

  SoftwareTree& tree() { return tree_; }

  SoftwareTree Finish() && {
    unreadable_.append_range(fs_.denied());
    if (!unreadable_.empty()) {
      tree_.warnings.push_back(
          Cat("left out, as this user may not read them: ", NameSome(unreadable_)));
    }
    return std::move(tree_);
  }

 private:
  FileSystem& fs_;
  // Under a prefix. Vendors' own follow, such as CUDA's extras/CUPTI/lib64.
  Strings folders_ = {"lib", "lib64", WithArch("lib/{arch}-linux-gnu")};
  absl::flat_hash_set<std::string> seen_;
  Strings unreadable_;
  SoftwareTree tree_;
};

std::string AbsolutePattern(const std::string& pattern, Machine& machine) {
  // The shell has expanded it already, to a name that happens to have a bracket in it.
  if (machine.fs.IsDirectory(pattern)) return EscapePattern(machine.fs.Tidy(pattern));
  if (IsAbsolute(pattern)) return Clean(pattern);
  const bool from_home = pattern.starts_with("~/");
  const std::string base = from_home ? machine.variables.Get("HOME") : machine.fs.Tidy(".");
  return Clean(Join(EscapePattern(base), pattern.substr(from_home ? 2 : 0)));
}

// Bundles and applications add other modules' directories too. A directory is best reached by the
// module that it is named after, and else by the one that changes least.
auto ClaimOn(const Module& module, const std::string& directory) {
  const Strings words = Split(Lower(module.load.names.back()), '/');
  const auto in_path = [&](const std::string& word) { return Lower(directory).contains(word); };
  return std::tuple(module.load.hidden, -std::ranges::count_if(words, in_path),
                    module.library_path.size(), module.load.names.size(), module.load.names);
}

// Lmod's spider does not say. Both languages name the variable right after `setenv`.
Strings VariablesSetBy(const Module& module, const Map& map) {
  constexpr size_t kLargestModulefile = size_t{256} << 10;
  Strings names;
  for (const std::string& line :
       Split(FileSystem::ReadFile(module.file, kLargestModulefile).value_or(""), '\n')) {
    const Strings words = absl::StrSplit(line, absl::ByAnyChar(" \t(,\"'"), absl::SkipEmpty());
    if (words.size() > 2 && words[0] == "setenv" && !NormalName(words[1]).empty() &&
        !MatchesAny(map.rules.module_labels, words[1])) {
      AddOnce(names, words[1]);
    }
  }
  return names;
}

}  // namespace

absl::StatusOr<SoftwareTree> TreeOfPatterns(const Strings& patterns, Machine& machine,
                                            ShowStep progress) {
  TreeBuilder builder(machine);
  SoftwareTree& tree = builder.tree();
  for (size_t done = 0; const std::string& given : patterns) {
    if (given.empty()) return absl::InvalidArgumentError("a pattern is empty");
    const std::string& pattern = tree.patterns.emplace_back(AbsolutePattern(given, machine));
    if (IsPattern(pattern)) progress("expanding a pattern");
    const size_t cut_before = machine.fs.cut_short().size();
    const Strings prefixes = machine.fs.FindDirectories("/", pattern, kMostPrefixes);
    if (machine.fs.cut_short().size() > cut_before) {
      return absl::OutOfRangeError(Cat(given, " matches more than the limit of ", kMostPrefixes,
                                       " directories: give narrower patterns"));
    }
    if (prefixes.empty()) tree.warnings.push_back(Cat(given, " matches no directory"));
    const size_t wildcard = pattern.find_first_of("*?[");
    if (wildcard != std::string::npos) {
      tree.tops.append_range(machine.fs.FindDirectories(Dirname(pattern.substr(0, wildcard))));
    }
    for (const std::string& prefix : prefixes) {
      if (done++ % 64 == 0) progress(Cat("looking into prefix ", done));
      builder.AddPrefix(prefix);
    }
  }
  return std::move(builder).Finish();
}

absl::StatusOr<SoftwareTree> TreeOfModules(Machine& machine, ShowStep progress) {
  TreeBuilder builder(machine);
  Strings& module_path = builder.tree().tops;
  for (const std::string& entry : Split(machine.variables.Get("MODULEPATH"), ':')) {
    if (IsAbsolute(entry)) AddOnce(module_path, Clean(entry));
  }
  if (module_path.empty()) {
    return absl::InvalidArgumentError(
        "MODULEPATH is not set: run this where `module avail` works, or name the prefixes, as in "
        "dlmend index '/apps/*/*'");
  }
  const auto modules = AskModuleSystem(module_path, machine.variables, machine.fs, progress);
  if (!modules.ok()) return modules.status();

  std::map<std::string, std::pair<const Module*, std::string>> owners;  // by real path
  std::set<std::string> prefixes;
  std::map<std::string, Strings> routes;  // to a directory or a prefix, by real path
  for (const Module& module : *modules) {
    const auto add_routes = [&](std::string_view path) {
      for (const std::string& route : module.routes) AddOnce(routes[machine.fs.Real(path)], route);
    };
    for (const std::string& directory : module.library_path) {
      if (!IsAbsolute(directory)) continue;
      add_routes(directory);
      auto& [owner, spelling] = owners[machine.fs.Real(directory)];
      if (owner == nullptr || ClaimOn(module, directory) < ClaimOn(*owner, spelling)) {
        owner = &module;
        spelling = directory;
      }
    }
    for (const std::string& directory : module.path) {
      const std::string bin = Clean(directory);
      if (!IsAbsolute(bin) || Basename(bin) != "bin") continue;
      prefixes.emplace(Dirname(bin));
      add_routes(Dirname(bin));
    }
  }
  for (const auto& [real, owner] : owners)
    builder.AddDirectory(owner.second, owner.first->load, routes[real],
                         VariablesSetBy(*owner.first, machine.map));
  // Spack's modules leave LD_LIBRARY_PATH alone. Their libraries serve, but to load one cures
  // nothing.
  for (const std::string& prefix : prefixes)
    builder.AddPrefix(prefix, routes[machine.fs.Real(prefix)]);
  return std::move(builder).Finish();
}

}  // namespace dlmend
