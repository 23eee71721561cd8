// A cluster has thousands of prefixes, and most libraries are in several: one for each release and
// toolchain. Walking them at each failure would cost tens of thousands of calls on a shared file
// system, and taking the newest of each would mix compilers. So an index says where a name is, and
// this file ranks the answers from their names alone, before any is touched.
//
// The rows of an index (index_file.h has the format):
//
//   NAME DIRECTORY    FILE, if the library lies there under another name
//   DIRECTORY         entry of MODULEPATH, "hidden" or "", modules to load...
//   #routes DIRECTORY every entry of MODULEPATH from which one of its modules can be reached
//   #default DIRECTORY  nothing: its module is the marked default
//   #patterns         the arguments of `dlmend index`
//   #watch DIRECTORY  when it was last changed
#include "resolver/places/index.h"

#include <sys/stat.h>

#include <algorithm>
#include <set>

#include "resolver/base/strings.h"
#include "resolver/base/text.h"
#include "resolver/map/settings.h"
#include "resolver/places/build_words.h"
#include "resolver/places/toolchain.h"

namespace dlmend {
namespace {

constexpr std::string_view kPatternsRow = "#patterns";
constexpr std::string_view kRoutesRow = "#routes ";
constexpr std::string_view kVariablesRow = "#variables ";
constexpr std::string_view kDefaultRow = "#default ";
constexpr std::string_view kWatchRow = "#watch ";
// Each costs about ten file-system calls to try.
constexpr size_t kMostIndexedCopies = 16;
constexpr size_t kMostGoneCopies = 16;
constexpr size_t kMostWatchedDirectories = 32;

std::string ChangeTimeOf(const std::string& directory) {
  struct stat status{};
  if (stat(directory.c_str(), &status) != 0) return "";
  return Cat(status.st_mtim.tv_sec, " ", status.st_mtim.tv_nsec);
}

}  // namespace

bool ModuleLoad::IsLoaded(const Variables& variables) const {
  const Strings loaded = Split(variables.Get("LOADEDMODULES"), ':');
  return !names.empty() && std::ranges::all_of(names, [&](const std::string& name) {
    return std::ranges::contains(loaded, name);
  });
}

bool ModuleLoad::IsAvailable(const Variables& variables) const {
  return names.empty() ||
         std::ranges::any_of(Split(variables.Get("MODULEPATH"), ':'),
                             [&](const std::string& each) { return Clean(each) == module_path; });
}

IndexBuilder::IndexBuilder(const Strings& patterns) { rows_[Cat(kPatternsRow)] = patterns; }

void IndexBuilder::Watch(const std::string& directory) {
  rows_[Cat(kWatchRow, directory)] = {ChangeTimeOf(directory)};
}

void IndexBuilder::AddModule(const std::string& directory, const ModuleLoad& module) {
  Strings& values = rows_[directory] = {module.module_path, module.hidden ? "hidden" : ""};
  values.append_range(module.names);
  if (module.is_default) rows_[Cat(kDefaultRow, directory)];
}

void IndexBuilder::AddVariables(const std::string& directory, const Strings& names) {
  rows_[Cat(kVariablesRow, directory)] = names;
}

void IndexBuilder::AddRoutes(const std::string& directory, const Strings& routes) {
  rows_[Cat(kRoutesRow, directory)] = routes;
}

void IndexBuilder::AddLibrary(const std::string& name, const std::string& directory,
                              const std::string& file) {
  rows_.try_emplace(Cat(name, " ", directory), name == file ? Strings() : Strings{file});
}

std::string IndexRecipe::Command() const {
  std::string command = "dlmend index";
  if (!folder.empty()) Append(command, " --output ", ShellWord(folder));
  for (const std::string& pattern : patterns) Append(command, " ", ShellWord(pattern));
  return command;
}

struct Index::Holder {
  File* index;
  std::string directory;
  std::string file;
  ModuleLoad module;
  Toolchain build;

  // Compared in this order, and less is better.
  struct Demerits {
    bool only_other_versions = false;
    bool not_loaded = false;
    bool off_module_path = false;  // perhaps a tree for other nodes
    ptrdiff_t conflicts = 0;       // with the toolchain in use
    ptrdiff_t unshared = 0;        // less one for each part that it shares with that
    ptrdiff_t unmatched = 0;       // other missing libraries that have no build to match
    bool bundled = false;
    bool hidden = false;
    bool not_default = false;  // of its package, by the site's choice
    auto operator<=>(const Demerits&) const = default;
  } demerits;

  const std::string& release() const {
    return module.names.empty() ? directory : module.names.back();
  }
  static bool IsBetter(const Holder& a, const Holder& b) {
    if (a.demerits != b.demerits) return a.demerits < b.demerits;
    return a.release() != b.release() ? IsNewer(a.release(), b.release())
                                      : IsNewer(a.directory, b.directory);
  }
};

std::deque<Index::File>& Index::Files() {
  if (files_) return *files_;
  std::deque<File>& files = files_.emplace();
  std::set<std::string> seen;
  for (const std::string& folder : folders_) {
    if (!fs_.HasEntry(folder, kIndexName)) continue;
    const std::string path = Join(folder, kIndexName);
    if (!seen.insert(fs_.Real(path)).second) continue;
    File& file = files.emplace_back();
    file.folder = folder;
    if (const absl::Status status = file.mapping.Open(path); !status.ok()) {
      Warn(file, Cat(Message(status), ", and is not used"));
    } else if (const Strings& open = fs_.Resolve(path).world_writable; !open.empty()) {
      warnings_.push_back(Cat("the index ", path,
                              " is not used, since anyone could change it; run: ", "chmod o-w ",
                              ShellWord(open.front())));
    } else {
      file.table.emplace(file.mapping.bytes());
    }
  }
  return files;
}

IndexRecipe Index::RecipeOf(File& file) {
  IndexRows rows = file.table ? file.table->WithPrefix(kPatternsRow) : IndexRows();
  return {file.folder, std::move(rows[Cat(kPatternsRow)])};
}

void Index::Warn(File& file, std::string_view fault) {
  if (std::exchange(file.warned, true)) return;
  const bool knows_patterns = file.table && file.table->state() == IndexTable::State::kSound;
  warnings_.push_back(Cat("the index ", Join(file.folder, kIndexName), " ", fault, "; run `",
                          RecipeOf(file).Command(), "` again",
                          knows_patterns ? "" : ", with its patterns if it had any"));
}

IndexRows Index::Rows(File& file, std::string_view prefix) {
  if (!file.table) return {};
  IndexRows rows = file.table->WithPrefix(prefix);
  switch (file.table->state()) {
    case IndexTable::State::kDamaged:
      Warn(file, "is damaged, and is not used");
      break;
    case IndexTable::State::kOtherVersion:
      Warn(file, "is in the format of another version of dlmend, and is not used");
      break;
    case IndexTable::State::kSound:
      break;
  }
  return rows;
}

std::optional<Strings> Index::Row(const std::string& key) {
  for (File& file : Files()) {
    if (std::optional<Strings> values = file.table ? file.table->Find(key) : std::nullopt)
      return values;
  }
  return std::nullopt;
}

ModuleLoad Index::ModuleOf(const std::string& directory) {
  const Strings values = Row(directory).value_or(Strings());
  if (values.size() <= 2) return {};
  return {{values.begin() + 2, values.end()}, values[0], !values[1].empty()};
}

Strings Index::VariablesOf(const std::string& directory) {
  return Row(Cat(kVariablesRow, directory)).value_or(Strings());
}

bool Index::IsInReach(const std::string& directory, const Variables& variables) {
  const Strings entries = PathEntries(variables.Get("MODULEPATH"));
  const ModuleLoad module = ModuleOf(directory);
  if (entries.empty() || module.IsLoaded(variables)) return true;
  Strings routes = Row(Cat(kRoutesRow, directory)).value_or(Strings());
  if (!module.names.empty()) AddOnce(routes, module.module_path);
  return routes.empty() || std::ranges::any_of(routes, [&](const std::string& route) {
           return std::ranges::contains(entries, route) ||
                  std::ranges::any_of(entries, [&](const auto& entry) {
                    return fs_.Real(entry) == fs_.Real(route);
                  });
         });
}

Strings Index::AllWith(const std::string& name, const std::string& beside) {
  Strings paths;
  std::set<std::string> prefixes;
  int64_t written = 0;
  for (const Holder& holder : Holders(name)) {
    if (holder.demerits.only_other_versions) continue;
    paths.push_back(Join(holder.directory, holder.file));
    prefixes.emplace(Dirname(holder.directory));
    if (holder.directory == beside) written = holder.index->mapping.stamp().changed_seconds;
  }
  // The build that was meant may have been installed since, next to the one that the index knows.
  const std::string parent(Dirname(Dirname(beside)));
  const auto changed_since = [&](const std::string& path) {
    struct stat status{};
    return stat(path.c_str(), &status) == 0 && status.st_ctim.tv_sec >= written;
  };
  const auto is_named = [&](std::string_view folder) {
    return std::ranges::any_of(WordsOf(folder, {}),
                               [&](const std::string& word) { return IsNamedAfter(word, name); });
  };
  if (written == 0 || !changed_since(parent)) return paths;
  for (const std::string& entry : fs_.List(parent)) {
    const std::string prefix = Join(parent, entry);
    std::string path = Join(Join(prefix, Basename(beside)), name);
    if (!prefixes.contains(prefix) && (is_named(Basename(parent)) || is_named(entry)) &&
        changed_since(path)) {
      paths.push_back(std::move(path));
    }
  }
  return paths;
}

std::vector<Index::Holder> Index::Holders(const std::string& name) {
  std::vector<Holder> holders;
  std::set<std::string> seen;
  const bool any_version = name.ends_with(".so");
  for (File& index : Files()) {
    for (const auto& [key, values] : Rows(index, any_version ? name : name + " /")) {
      const size_t slash = key.find(" /");
      if (slash == std::string::npos) continue;
      const std::string listed = key.substr(0, slash);
      const std::string directory = key.substr(slash + 1);
      if ((any_version && LibraryName(listed).stem != name) || !seen.insert(directory).second) {
        continue;
      }
      Holder& holder = holders.emplace_back(
          Holder{&index, directory, values.empty() ? listed : values[0], ModuleOf(directory)});
      holder.build.Add(directory);
      for (const std::string& each : holder.module.names) holder.build.Add(each);
      holder.demerits.only_other_versions = listed != name;
      holder.demerits.bundled = std::ranges::none_of(
          holder.build.parts(), [&](const auto& part) { return IsNamedAfter(part.name, name); });
      holder.demerits.not_default =
          !holder.module.names.empty() && !Row(Cat(kDefaultRow, directory));
      holder.demerits.hidden = holder.module.hidden;
    }
  }
  return holders;
}

void Index::PreferWhatIsInUse(std::vector<Holder>& holders, const Variables& variables,
                              const Strings& files) {
  std::set<std::string> directories;
  for (const std::string& file : files) directories.emplace(Dirname(file));
  Toolchain in_use;
  for (const std::string& each : Split(variables.Get("LOADEDMODULES"), ':')) {
    in_use.Add(each);
  }
  for (const std::string& directory : directories) {
    in_use.Add(directory);
    for (const std::string& each : ModuleOf(directory).names) in_use.Add(each);
  }
  for (Holder& holder : holders) {
    const ModuleLoad& module = holder.module;
    holder.demerits.not_loaded =
        !directories.contains(holder.directory) && !module.IsLoaded(variables);
    holder.demerits.off_module_path = !IsInReach(holder.directory, variables);
    for (const Toolchain::Part& part : holder.build.parts()) {
      holder.demerits.conflicts += in_use.ConflictsWith(part) ? 1 : 0;
      holder.demerits.unshared -= in_use.Shares(part) ? 1 : 0;
    }
  }
}

// Libraries are chosen one at a time, so the first must leave the others a build that matches.
void Index::PreferOneToolchain(std::vector<Holder>& holders, const std::string& other_name) {
  Toolchain offered;
  std::set<std::string> directories;
  for (const Holder& other : Holders(other_name)) {
    offered.Add(other.build);
    directories.insert(other.directory);
  }
  // What every holder has, such as the operating system in a path, tells none apart.
  std::set<Toolchain::Part> common = holders.front().build.parts();
  for (const Holder& holder : holders) {
    std::erase_if(common, [&](const auto& part) { return !holder.build.parts().contains(part); });
  }
  for (Holder& holder : holders) {
    const bool matches = directories.contains(holder.directory) ||
                         std::ranges::any_of(holder.build.parts(), [&](const auto& part) {
                           return !common.contains(part) && offered.Shares(part);
                         });
    holder.demerits.unmatched += matches ? 0 : 1;
  }
}

Strings Index::FirstPresent(const std::vector<Holder>& holders) {
  Strings directories;
  size_t gone = 0;
  for (const Holder& holder : holders) {
    if (directories.size() == kMostIndexedCopies || gone == kMostGoneCopies) break;
    const std::string path = Join(holder.directory, holder.file);
    if (fs_.Resolve(path).kind != FileSystem::Kind::kMissing) {
      directories.push_back(holder.directory);
      continue;
    }
    Warn(*holder.index, Cat("is out of date: ", path, " is gone"));
    ++gone;
  }
  return directories;
}

Strings Index::Find(const std::string& name, const Variables& variables,
                    const std::function<RestOfLoad()>& rest) {
  for (auto [known, end] = chosen_.equal_range(name); known != end; ++known) {
    const auto& [load, directories] = known->second;
    if (load == rest()) return directories;
  }
  std::vector<Holder> holders = Holders(name);
  if (holders.size() < 2) return FirstPresent(holders);
  const RestOfLoad load = rest();
  PreferWhatIsInUse(holders, variables, load.files);
  for (const std::string& other : load.missing) {
    if (other != name) PreferOneToolchain(holders, other);
  }
  std::ranges::sort(holders, Holder::IsBetter);
  Strings directories = FirstPresent(holders);
  chosen_.emplace(name, std::pair(load, directories));
  return directories;
}

Strings Index::OtherBuilds(const std::string& name, std::string_view directory) {
  std::vector<Holder> holders = Holders(name);
  std::ranges::sort(holders, Holder::IsBetter);
  Strings builds;
  for (const Holder& holder : holders) {
    if (holder.directory == directory) continue;
    const Strings& names = holder.module.names;
    builds.push_back(names.size() < 2 ? holder.release()
                                      : Cat(names.back(), " (", names[names.size() - 2], ")"));
  }
  return builds;
}

std::vector<Index::Overview> Index::Overviews() {
  std::vector<Overview> overviews;
  for (File& file : Files()) {
    Overview& overview = overviews.emplace_back(
        Overview{Join(file.folder, kIndexName), file.mapping.stamp().changed_seconds});
    std::set<std::string> folders;
    for (const auto& [key, values] : Rows(file, "lib")) {
      const std::string_view directory = After(key, " ");
      folders.emplace(directory);
      folders.emplace(Dirname(Dirname(directory)));
    }
    const auto has_changed = [&](const std::string& folder) {
      struct stat status{};
      return stat(folder.c_str(), &status) != 0 ||
             std::pair(status.st_mtim.tv_sec, status.st_mtim.tv_nsec) >
                 std::pair(overview.written, file.mapping.stamp().changed_nanoseconds);
    };
    if (std::ranges::any_of(folders, has_changed)) overview.outdated = RecipeOf(file);
  }
  return overviews;
}

std::optional<IndexRecipe> Index::Outdated() {
  for (File& file : Files()) {
    size_t watched = 0;
    for (const auto& [key, time] : Rows(file, kWatchRow)) {
      if (file.warned || ++watched > kMostWatchedDirectories) break;
      if (time != Strings{ChangeTimeOf(key.substr(kWatchRow.size()))}) return RecipeOf(file);
    }
  }
  return std::nullopt;
}

}  // namespace dlmend
