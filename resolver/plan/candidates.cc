// Which files could be this library, and in what order?
//
// The catalog knows the order of places for any load. This file adds what depends on the load in
// hand: libraries that were released together belong together, so the install that a family is
// already being taken from comes before anything that the catalog would prefer.
#include "resolver/plan/candidates.h"

#include <algorithm>
#include <set>

#include "absl/container/flat_hash_set.h"
#include "resolver/plan/vetting.h"

namespace dlmend {
namespace {

const Member* UserOf(const Candidates::Want& want) {
  return want.member.parent == kNoMember ? nullptr : &want.closure.members[want.member.parent];
}

RestOfLoad RestOf(const Context& context, const Candidates::Want& want) {
  RestOfLoad rest{.files = {context.process.program}};
  for (const LoadedObject& object : context.process.objects) rest.files.push_back(object.path);
  for (const Member& member : want.closure.members) {
    if (member.problem.ok() && member.name != want.member.name) rest.files.push_back(member.path);
  }
  for (const Member& member : context.alone.closure.members) {
    if (member.path.empty()) rest.missing.push_back(member.name);
  }
  return rest;
}

// The major version that a copy stands for; empty for a library that has none.
std::string MajorOf(const Candidate& candidate, std::string_view stem) {
  const LibraryName soname(candidate.file->elf->soname());
  return Cat((soname.stem == stem ? soname : LibraryName(Basename(candidate.path))).major());
}

}  // namespace

Catalog::Query Candidates::QueryFor(const Want& want) {
  Catalog& catalog = context_.catalog;
  FileSystem& fs = context_.machine.fs;
  const Member* user = UserOf(want);
  Catalog::Query query{want.member.name, catalog.Claimants(want.member.name)};
  if (query.families.empty()) {
    query.families = context_.machine.map.AllFamilies();
  } else {
    // Where two vendors claim a name, the one that the rest of the load is from comes first.
    const auto is_involved = [&](const Family* family) {
      return std::ranges::any_of(context_.alone.closure.members, [&](const Member& member) {
        return catalog.Claimants(Basename(member.name)) == Families{family};
      });
    };
    if (query.families.size() > 1)
      std::stable_partition(query.families.begin(), query.families.end(), is_involved);
    if (user != nullptr || !context_.IsBareMiss())
      query.others = context_.machine.map.AllFamilies();
  }

  const bool is_start = context_.load.is_program;
  const std::string program = is_start ? fs.Real(context_.request.name) : context_.process.program;
  const std::string& requirer = user != nullptr ? user->path : context_.request.requester.caller;
  for (const std::string& file :
       {is_start && want.member.parent == 0 ? program : requirer, program}) {
    if (!IsBareName(file)) AddOnce(query.requirers, fs.Tidy(file));
  }

  for (const Member* each = user; each != nullptr;
       each = each->parent != kNoMember ? &want.closure.members[each->parent] : nullptr) {
    const std::string& file = is_start && each->parent == kNoMember ? program : each->path;
    for (const Strings* list : {&each->rpath, &each->runpath}) {
      for (const std::string& entry : *list) query.linked_directories.emplace_back(entry, file);
    }
  }
  for (const std::string& entry : user == nullptr ? context_.load.caller_directories : Strings()) {
    query.linked_directories.emplace_back(entry, requirer);
  }

  Strings names = {query.name};
  if (user == nullptr && !policy_.near_name().empty()) {
    names.push_back(policy_.near_name());
  } else if (user == nullptr && policy_.request_is_alias()) {
    names.append_range(context_.loader.NamesOnPath(context_.load, query.name));
  }
  for (const std::string& name : names) {
    for (const auto& [directory, rule] : context_.loader.SearchedDirectories(
             context_.load, want.closure, want.member.parent, name)) {
      if (!IsAbsolute(directory)) continue;
      const bool own = rule == Rule::kRpath || rule == Rule::kRunpath;
      const Install model{nullptr,
                          {Origin::kSearchPath, Cat(RuleName(rule))},
                          own ? Trust::kOwn : Trust::kSearchPath};
      (own ? query.own_path : query.search_path).push_back(catalog.Make(model, {directory}));
    }
  }
  query.is_on_search_path = !want.member.path.empty();
  query.rest_of_load = [this, &want] { return RestOf(context_, want); };
  return query;
}

InstallList Candidates::Preferred(const Want& want, Trust ahead_of) {
  Catalog& catalog = context_.catalog;
  const Member& member = want.member;
  const Member* user = UserOf(want);
  const Requester& requester = context_.request.requester;
  const Families& claimants = catalog.Claimants(member.name);
  InstallList list;
  const auto beside = [&](const std::string& path, Origin origin, Trust trust) {
    if (!IsAbsolute(path)) return;
    list.push_back(catalog.Make({nullptr, std::move(origin), trust}, {Cat(Dirname(path))}));
  };
  if (ahead_of == Trust::kNamed) {
    // A loaded or requested file of this name, whose SONAME does not say so.
    if (const LoadedObject* object = context_.loader.LoadedFileNamed(member.name)) {
      beside(object->path, {Origin::kLoaded}, Trust::kOwn);
    }
    if (user != nullptr && Basename(requester.file) == member.name) {
      beside(requester.file, {Origin::kRequested}, Trust::kOwn);
    }
    for (const Family* family : claimants) {
      for (const auto& [install, loaded] : context_.InUse(*family)) list.push_back(install);
    }
    list.push_back(want.first);
  } else if (ahead_of == Trust::kOwn) {
    const std::string& requirer = user != nullptr ? user->path : requester.caller;
    // To find its install takes every vendor's roots, which had no copy when the rule was made.
    const auto was_made_for_it = [&](const FixRule& rule) {
      const std::string real = context_.machine.fs.Real(requirer);
      return (IsBelow(real, rule.owner) &&
              std::ranges::contains(rule.stands_in_for, member.name)) ||
             (!rule.entry.empty() && IsBelow(requirer, rule.entry));
    };
    if (claimants.empty() && std::ranges::none_of(catalog.rules(), was_made_for_it))
      list.push_back(catalog.VendorInstallOf(requirer));
    if (EndsSearch(member.problem)) {  // it was probably meant to be a link to a neighbour
      beside(member.path, {Origin::kSearchPath, Cat(RuleName(member.rule))}, Trust::kSearchPath);
    }
  } else if (ahead_of == Trust::kMachine) {
    for (const Family* family : claimants) {
      if (user != nullptr && family->Claims(Basename(user->path))) {
        list.push_back(catalog.InstallOf(user->path));
      }
      auto [entry, is_new] = found_by_glibc_.try_emplace(family);
      for (size_t i = 0; is_new && i < context_.alone.closure.members.size(); ++i) {
        const Member& other = context_.alone.closure.members[i];
        if (other.is_new() && family->Claims(Basename(other.path))) {
          entry->second.push_back(catalog.InstallOf(other.path));
        }
      }
      list.append_range(entry->second);
    }
  }
  return list;
}

// Yields each install once, grouped by the kind of location, best first.
std::generator<InstallList> Candidates::EnumerateInstalls(Want want) {
  absl::flat_hash_set<const Install*> seen = {nullptr};
  const auto drop_seen = [&](InstallList installs) {
    std::erase_if(installs, [&](const Install* install) { return !seen.insert(install).second; });
    return installs;
  };
  co_yield drop_seen(Preferred(want, Trust::kNamed));
  const Catalog::Query query = QueryFor(want);
  Trust trust = Trust::kNamed;
  for (const Catalog::Place& place : Catalog::Order()) {
    if (std::exchange(trust, place.trust) != place.trust)
      co_yield drop_seen(Preferred(want, trust));
    co_yield drop_seen(place.find(context_.catalog, query));
  }
}

Candidate Candidates::Judge(const Want& want, const std::string& path, const Install& install) {
  const Member& member = want.member;
  const bool is_request = member.parent == kNoMember;
  const std::tuple key{member.name, path, &install, is_request, member.loaded};
  if (const auto known = judged_.find(key); known != judged_.end()) return known->second;

  Machine& machine = context_.machine;
  Candidate candidate{path, &install, &machine.files.Open(path),
                      FileObjection(machine, context_.request, member.name, path, install)};
  if (!candidate.objection && NeedsLaterKernel(*candidate.file->elf, context_.process))
    candidate.objection = {Objection::kNeedsLaterKernel, candidate.file->elf->oldest_kernel()};
  if (!candidate.objection) candidate.objection = policy_.HoldBack(member, install);
  // Never a second copy: a candidate with a loaded SONAME stands for the loaded one.
  const std::string_view soname = candidate.objection ? "" : candidate.file->elf->soname();
  const LoadedObject* twin =
      soname.empty() || member.loaded ? nullptr : context_.loader.LoadedAs(soname);
  const LibraryFile* loaded = twin != nullptr ? context_.loader.FileOf(*twin) : candidate.file;
  if (loaded != candidate.file && (loaded == nullptr || !is_request)) {
    candidate.objection = {Objection::kSecondCopy, twin->path};
  } else if (loaded != candidate.file) {
    candidate = {twin->path, &install, loaded, StubObjection(machine, member.name, twin->path)};
  }
  return judged_[key] = candidate;
}

// One site-packages can hold two major releases' copies of one name. The folder that alone has
// something else that the user needs is the one that it was built for.
Strings Candidates::DirectoriesWith(const Want& want, const std::string& name,
                                    const Install& install) {
  FileSystem& fs = context_.machine.fs;
  const auto holders = [&](std::string_view entry) {
    Strings directories;
    for (const std::string& each : install.directories) {
      if (fs.HasEntry(each, entry)) directories.push_back(each);
    }
    return directories;
  };
  Strings directories = holders(name);
  if (directories.size() < 2 || install.family == nullptr) return directories;
  Strings telling;
  if (const Member* user = UserOf(want)) {
    for (const std::string_view needed : user->elf()->needed()) {
      const Strings only = install.family->Claims(needed) ? holders(needed) : Strings();
      if (only.size() == 1) telling.push_back(only.front());
    }
  }
  for (const auto& [in_use, loaded] : context_.InUse(*install.family)) {
    telling.push_back(fs.Tidy(Dirname(loaded)));
  }
  std::stable_partition(directories.begin(), directories.end(), [&](const std::string& each) {
    return std::ranges::contains(telling, each);
  });
  return directories;
}

// The files of this name, and then those that have it as their SONAME: a link may be missing, or
// lead to an old file.
std::generator<Candidate> Candidates::EnumerateFiles(Want want, std::string name,
                                                     const Install& install) {
  for (const std::string& directory : DirectoriesWith(want, name, install))
    co_yield Judge(want, Join(directory, name), install);
  const std::string_view stem = LibraryName(name).stem;
  for (const std::string& directory : install.directories) {
    Strings others = context_.machine.fs.List(directory, stem);
    std::ranges::sort(others, IsNewer);
    for (const std::string& other : others) {
      const LibraryName parts(other);
      if (other == name || parts.stem != stem || !parts.is_regular()) continue;
      const std::string path = Join(directory, other);
      const ElfFile* elf = context_.machine.files.Open(path).elf.get();
      if (elf != nullptr && elf->soname() == name) co_yield Judge(want, path, install);
    }
  }
}

// The names that an alias could stand for in this install, itself first.
Strings Candidates::VersionsIn(const std::string& alias, const Install& install) {
  const StringTable& aliases = context_.machine.map.rules.aliases;
  if (const auto fixed = aliases.find(alias); fixed != aliases.end()) return {alias, fixed->second};
  if (!policy_.near_name().empty()) return {alias, policy_.near_name()};
  Strings names = {alias};
  for (const std::string& directory : install.directories) {
    for (const std::string& entry : context_.machine.fs.List(directory, alias)) {
      const LibraryName parts(entry);
      if (parts.stem == alias && parts.is_regular()) AddOnce(names, entry);
    }
  }
  // libx.so.12 before libx.so.12.4.1: it is the name that others will ask for.
  std::ranges::sort(names, [](const std::string& a, const std::string& b) {
    const auto more_dots = std::ranges::count(a, '.') - std::ranges::count(b, '.');
    return more_dots != 0 ? more_dots < 0 : IsNewer(a, b);
  });
  return names;
}

// An alias names no version, so it is served only where one version is evident: the loaded one, or
// the only one in the first kind of place that has any.
std::vector<Candidate> Candidates::ForAlias(const Want& want) {
  Machine& machine = context_.machine;
  const std::string& alias = want.member.name;
  std::vector<Candidate> all;
  const auto settles = [&](std::vector<Candidate> group) {
    std::set<std::string> majors;
    for (Candidate& each : group) {
      if (!each.objection) each.objection = policy_.AgainstMajor(alias, MajorOf(each, alias));
      if (!each.objection) majors.insert(MajorOf(each, alias));
    }
    for (Candidate& each : group) {
      if (majors.size() > 1 && !each.objection) {
        each.objection = {Objection::kAmbiguousMajor, absl::StrJoin(majors, ", ")};
      }
      all.push_back(std::move(each));
    }
    return !majors.empty();
  };

  const auto fixed = machine.map.rules.aliases.find(alias);
  const bool is_fixed = fixed != machine.map.rules.aliases.end();
  std::vector<Candidate> loaded;
  for (const LoadedObject& object : context_.process.objects) {
    const std::string_view name = object.soname.empty() ? Basename(object.path) : object.soname;
    if (is_fixed ? name != fixed->second
                 : LibraryName(name).stem != alias && name != policy_.near_name())
      continue;
    const Install* install = context_.catalog.Make({nullptr, {Origin::kLoaded}, Trust::kOwn},
                                                   {Cat(Dirname(object.path))});
    const LibraryFile* file = context_.loader.FileOf(object);
    if (install == nullptr || file == nullptr) return {};
    Objection objection = MatchesAny(machine.map.rules.exclude, alias)
                              ? Objection{Objection::kExcluded}
                              : StubObjection(machine, alias, object.path);
    loaded.push_back({object.path, install, file,
                      objection ? objection : policy_.HoldBack(want.member, *install)});
  }
  if (settles(loaded) || !loaded.empty()) return all;

  for (const InstallList& installs : EnumerateInstalls(want)) {
    std::vector<Candidate> group;
    for (const Install* install : installs) {
      for (const std::string& name : VersionsIn(alias, *install))
        group.append_range(EnumerateFiles(want, name, *install));
    }
    if (settles(std::move(group))) break;
  }
  return all;
}

std::generator<Candidate> Candidates::Enumerate(Want want) {
  const std::string& name = want.member.name;
  const StringTable& pins = context_.machine.map.rules.pin;
  if (const auto pin = pins.find(name); pin != pins.end()) {
    static const Install kPinned{nullptr, {Origin::kPin}, Trust::kNamed};
    const std::string path = Clean(pin->second);
    co_yield Judge(want, context_.machine.fs.IsDirectory(path) ? Join(path, name) : path, kPinned);
    co_return;
  }

  // A file that was refused in one place may be welcome from another.
  absl::flat_hash_set<std::pair<const LibraryFile*, Objection::Kind>> offered;
  const auto is_new = [&](const Candidate& candidate) {
    return !offered.contains({candidate.file, Objection::kNone}) &&
           offered.insert({candidate.file, candidate.objection.kind}).second;
  };
  if (want.member.parent == kNoMember && policy_.request_is_alias()) {
    for (Candidate& candidate : ForAlias(want)) {
      if (is_new(candidate)) co_yield std::move(candidate);
    }
    co_return;
  }
  for (const Install* install : EnumerateInstalls(want) | std::views::join) {
    for (Candidate&& candidate : EnumerateFiles(want, name, *install)) {
      if (is_new(candidate)) co_yield std::move(candidate);
    }
  }
}

std::optional<Candidate> Candidates::In(const Want& want, const Install& install) {
  if (context_.machine.map.rules.pin.contains(want.member.name)) return std::nullopt;
  for (const std::string& each : DirectoriesWith(want, want.member.name, install)) {
    Candidate candidate = Judge(want, Join(each, want.member.name), install);
    if (!candidate.objection) return candidate;
  }
  return std::nullopt;
}

}  // namespace dlmend
