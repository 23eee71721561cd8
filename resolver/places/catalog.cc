// The order of places stands here, once, in kOrder. The planner, `run` and `doctor` all read it, so
// they cannot disagree about which of two installs comes first. A new kind of place is a function
// in a file of its own, and a row.
#include "resolver/places/catalog.h"

#include <algorithm>

#include "resolver/base/host.h"
#include "resolver/base/strings.h"
#include "resolver/places/sources.h"

namespace dlmend {
namespace {

using Query = Catalog::Query;

Strings ListUsrLocalDirectories() { return {"/usr/local/lib", "/usr/local/lib64"}; }

// Each directory, then all of them as one.
InstallList InDlmendPath(Catalog& catalog, const Query&) {
  const Install model{nullptr, {Origin::kDlmendPath}, Trust::kNamed};
  const Strings& directories = catalog.machine().settings.directories;
  InstallList installs;
  for (const std::string& each : directories) installs.push_back(catalog.Make(model, {each}));
  if (directories.size() > 1) installs.push_back(catalog.Make(model, directories));
  return installs;
}

// A site's own family may hold any vendor's library.
InstallList InAnyUsersRoot(Catalog& catalog, const Query& query) {
  if (query.name.empty() || catalog.machine().map.files.empty()) return {};
  return InRoots(catalog, catalog.machine().map.AllFamilies(), Origin::kUserMap);
}

InstallList InUsrLocal(Catalog& catalog, const Query&) {
  return {catalog.Make({nullptr, {Origin::kUsrLocal}}, ListUsrLocalDirectories())};
}

// The search path then has at best a file that lacks its link, and to list it takes long.
InstallList InFixRulesIfAbsent(Catalog& catalog, const Query& query) {
  return query.is_on_search_path ? InstallList() : InFixRules(catalog, query);
}

// A row for the places of the families that claim the name, or for those of the others.
template <auto Find, Origin::Kind kKind, Families Query::* kWhose = &Query::families>
InstallList Of(Catalog& catalog, const Query& query) {
  return Find(catalog, query.*kWhose, kKind);
}

constexpr Catalog::Place kOrder[] = {
    {Trust::kNamed, InDlmendPath},
    {Trust::kNamed, Of<InRoots, Origin::kUserMap>},
    {Trust::kNamed, InAnyUsersRoot},
    {Trust::kOwn, [](Catalog&, const Query& query) { return query.own_path; }},
    {Trust::kOwn, Of<InEnvironment, Origin::kWheels>},
    {Trust::kOwn, Of<InEnvironment, Origin::kPythonPath>},
    {Trust::kOwn, InMovedTree},
    {Trust::kOwn, InApplicationTree},
    {Trust::kSearchPath, InFixRulesIfAbsent},
    {Trust::kSearchPath, [](Catalog&, const Query& query) { return query.search_path; }},
    {Trust::kMachine, InFixRules},
    {Trust::kMachine, Of<InRoots, Origin::kVariable>},
    {Trust::kMachine, Of<InEnvironment, Origin::kActivatedWheels>},
    {Trust::kMachine, Of<InRoots, Origin::kDefaultRoot>},
    // A vendor may ship another's library. Only a dependency is served from there.
    {Trust::kMachine, Of<InEnvironment, Origin::kWheels, &Query::others>},
    {Trust::kMachine, Of<InEnvironment, Origin::kPythonPath, &Query::others>},
    {Trust::kMachine, Of<InRoots, Origin::kVariable, &Query::others>},
    {Trust::kMachine, Of<InEnvironment, Origin::kActivatedWheels, &Query::others>},
    {Trust::kMachine, Of<InRoots, Origin::kDefaultRoot, &Query::others>},
    {Trust::kMachine, InIndex},
    {Trust::kMachine, InUsrLocal},
    {Trust::kMachine, InLdSoConf},
    {Trust::kMachine, InNeighbours},
};

}  // namespace

std::span<const Catalog::Place> Catalog::Order() { return kOrder; }

Catalog::Catalog(Machine& machine, const Variables& variables, const Requester& requester,
                 const Strings& system_directories)
    : machine_(machine),
      variables_(variables),
      requester_(requester),
      system_directories_(system_directories) {}

const PythonEnvironment& Catalog::environment() {
  if (!environment_) {
    environment_ = FindEnvironment(requester_, machine_.map.python, variables_, machine_.fs);
  }
  return *environment_;
}

const std::vector<FixRule>& Catalog::rules() {
  if (!rules_) rules_ = RulesFor(machine_, requester_);
  return *rules_;
}

const Install* Catalog::Make(Install model, const Strings& roots, const Strings& patterns) {
  auto [entry, is_new] =
      made_.try_emplace({model.family, model.origin, model.trust, roots, patterns});
  Install& install = entry->second;
  if (is_new && !roots.empty()) {
    FileSystem& fs = machine_.fs;
    install = std::move(model);
    install.root = roots.front();
    Strings real;
    for (const std::string& root : roots) {
      for (std::string pattern : patterns) {
        if (pattern.contains("{")) {
          pattern = Replace(WithArch(pattern), "{version}", EscapePattern(Basename(root)));
        }
        for (const std::string& found : fs.FindDirectories(root, pattern)) {
          if (AddOnce(real, fs.Real(found))) install.directories.push_back(fs.Tidy(found));
        }
      }
    }
  }
  return install.directories.empty() ? nullptr : &install;
}

const Families& Catalog::Claimants(std::string_view name) {
  auto [entry, is_new] = claimants_.try_emplace(ForAbseil(name));
  if (is_new) entry->second = machine_.map.Claimants(name);
  return entry->second;
}

const InstallList& Catalog::InstallsOf(const Family& family) {
  auto [entry, is_new] = by_family_.try_emplace(&family);
  if (!is_new) return entry->second;
  for (const Place& place : kOrder) entry->second.append_range(place.find(*this, {"", {&family}}));
  std::erase(entry->second, nullptr);
  return entry->second;
}

bool Catalog::Holds(const Install& install, std::string_view path) {
  FileSystem& fs = machine_.fs;
  const std::string directory = fs.Real(Dirname(path));
  const std::string real = fs.Real(path);
  return std::ranges::any_of(install.directories, [&](const std::string& each) {
    const std::string& own = fs.Resolve(each).real;
    return own == directory || own == Dirname(real);
  });
}

const Install* Catalog::InstallOf(const std::string& path) {
  const Families& families = Claimants(Basename(path));
  if (families.empty() || !IsAbsolute(path)) return nullptr;
  if (const auto known = by_path_.find(path); known != by_path_.end()) return known->second;
  for (const Family* family : families) {
    for (const Place& place : kOrder) {
      for (const Install* install : place.find(*this, {"", {family}})) {
        // DLMEND_PATH says nothing of which directories belong together.
        if (install == nullptr || install->origin.kind == Origin::kDlmendPath) continue;
        if (Holds(*install, path)) return by_path_[path] = install;
      }
    }
  }
  const Install model{families.front(), {Origin::kBesideFamily}};
  const std::string directory = machine_.fs.Tidy(Dirname(path));
  for (const std::string& pattern : model.family->dirs) {
    const std::string tail = "/" + WithArch(pattern);
    if (!directory.ends_with(tail) || directory == tail) continue;
    const std::string root = directory.substr(0, directory.size() - tail.size());
    return by_path_[path] = Make(model, {root}, model.family->dirs);
  }
  return by_path_[path] = Make(model, {directory});
}

const Install* Catalog::VendorInstallOf(const std::string& path) {
  if (!IsAbsolute(path) || IsSystemDirectory(Dirname(path))) return nullptr;
  const Install* found = InstallOf(path);
  for (const auto kind : {Origin::kUserMap, Origin::kVariable, Origin::kDefaultRoot}) {
    if (found != nullptr) break;
    for (const Install* install : InRoots(*this, machine_.map.AllFamilies(), kind)) {
      // A vendor's variable may name /usr/local, which does not make all that lies there its own.
      if (found == nullptr && Holds(*install, path) && !IsGeneralDirectory(Dirname(path)))
        found = install;
    }
  }
  return found != nullptr && found->family != nullptr ? found : nullptr;
}

bool Catalog::IsSystemDirectory(std::string_view directory) {
  const std::string real = machine_.fs.Real(directory);
  return std::ranges::any_of(system_directories_, [&](const std::string& each) {
    return machine_.fs.Resolve(each).real == real;
  });
}

bool Catalog::IsEnvironment(std::string_view prefix) {
  return IsEnvironmentPrefix(prefix, machine_.fs);
}

bool Catalog::IsGeneralDirectory(std::string_view directory) {
  const std::string real = machine_.fs.Real(directory);
  if (IsSystemDirectory(real) || std::ranges::contains(ListUsrLocalDirectories(), real))
    return true;
  if (Basename(real) != "lib" && Basename(real) != "lib64") return false;
  const std::string_view prefix = Dirname(real);
  if (const std::string home = variables_.Get("HOME"); IsAbsolute(home)) {
    if (prefix == machine_.fs.Real(home) || prefix == machine_.fs.Real(Join(home, ".local")))
      return true;
  }
  return SiteOf(prefix).empty() &&
         (IsEnvironment(prefix) || std::ranges::contains(environment().prefixes, prefix) ||
          std::ranges::contains(environment().base_prefixes, prefix));
}

}  // namespace dlmend
