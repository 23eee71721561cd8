// A failed dlopen is not always a fault. A healthy PyTorch training step makes dozens that fail on
// purpose: it probes for plug-ins, walks down lists of versions, and has fallbacks of its own.
// Making one of those succeed would change a healthy program. The map's [[limit]] tables describe
// them, and the narrowest that matches says how far a repair may reach.
#include "resolver/plan/policy.h"

#include <algorithm>

#include "resolver/plan/vetting.h"

namespace dlmend {
namespace {

bool IsWithin(const Install& install, Reach reach) {
  return reach == Reach::kAnywhere || (reach == Reach::kOwn && install.trust <= Trust::kOwn) ||
         (reach == Reach::kNamed && install.trust == Trust::kNamed);
}

void Narrow(const Limit*& narrowest, const Limit& limit) {
  if (narrowest == nullptr || limit.reach < narrowest->reach) narrowest = &limit;
}

}  // namespace

Policy::Policy(Context& context) : context_(context) {
  const Map& map = context.machine.map;
  const std::string& name = context.request.name;
  const bool unloadable = context.root().elf() == nullptr;
  if (context.request.kind == Request::kStart) {
    impact_ = Impact::kFatal;
    return;
  }
  for (const Limit& limit : map.limits) {
    if (!Concerns(limit)) continue;
    const Family* vendor = map.Find(limit.without_driver);
    if (vendor != nullptr && HasDriver(*vendor)) {
      impact_ = Impact::kFallback;
    } else {
      Narrow(limit.other_version_present ? version_limit_ : limit_, limit);
      if (limit.aborts) impact_ = Impact::kFatal;
      if (limit.quiet) impact_ = Impact::kExpected;
    }
  }
  if (reach() < Reach::kAnywhere && impact_ != Impact::kFatal) {
    impact_ = reach() == Reach::kOwn ? Impact::kMayRecover : Impact::kExpected;
  }

  if (const std::string near = context.IsBareMiss() ? NearNameOf(name) : "";
      !near.empty() && context.loader.Locate(context.load, {}, kNoMember, near).problem.ok()) {
    near_name_ = near;
  }
  const bool claimed = !context.catalog.Claimants(name).empty() ||
                       map.rules.aliases.contains(name) || !near_name_.empty();
  request_is_alias_ = IsBareName(name) && unloadable &&
                      (map.rules.aliases.contains(name) || !near_name_.empty() ||
                       (claimed && name.ends_with(".so")));
  is_unclaimed_ = context.IsBareMiss() && !claimed && !map.rules.pin.contains(name) &&
                  context.request.beside.empty();
  if (!IsBareName(name) && unloadable) {
    hands_off_ = {Objection::kAskedByPath};
  } else if (reach() == Reach::kNothing) {
    hands_off_ = {Objection::kLimit, limit_->why};
  } else if (is_unclaimed_ && context.machine.settings.directories.empty() &&
             context.catalog.rules().empty() &&
             context.catalog.VendorInstallOf(context.request.requester.caller) == nullptr) {
    hands_off_ = {Objection::kUnclaimedName};
  }
}

// All of a limit's conditions but the two that are costly to test.
bool Policy::Concerns(const Limit& limit) {
  const Request& request = context_.request;
  const std::string_view name = Basename(request.name);
  const std::string& caller = request.requester.caller;
  if (!MatchesAny(limit.name, name) || MatchesFile(limit.unless_caller, caller) ||
      (!limit.caller.empty() && !MatchesFile(limit.caller, caller)) ||
      (limit.reach == Reach::kNothing && request.kind == Request::kDependency) ||
      (limit.is_optional() && context_.machine.map.rules.pin.contains(name))) {
    return false;
  }
  const ElfFile* root = context_.root().elf();
  if (!limit.rpath.empty() &&
      (root == nullptr || !Matches(limit.rpath, root->runpath().value_or(root->rpath())))) {
    return false;
  }
  if (limit.program_defines.empty()) return true;
  const ElfFile* program = context_.machine.files.Open(context_.process.program).elf.get();
  return root == nullptr && program != nullptr && program->Defines(Import(limit.program_defines));
}

bool Policy::HasDriver(const Family& family) {
  const Variables& variables = context_.process.variables;
  for (const auto& [name, values] : family.devices_hidden_by) {
    if (variables.IsSet(name) && MatchesAny(values, Trim(variables.Get(name)))) return false;
  }
  if (family.drivers.empty()) {
    return std::ranges::any_of(family.devices, [&](const std::string& device) {
      return !context_.machine.fs.Resolve(device).real.empty();
    });
  }
  if (family.Claims(Basename(context_.request.name))) return false;
  const DriverState driver = FindDriver(context_.machine, context_.process, family.drivers.front());
  return driver.loads ? !driver.objection : !driver.usable.empty();
}

// The name of another version that is loaded, or that glibc would find; empty if there is none.
const std::string& Policy::OtherVersionPresent() {
  if (other_version_) return *other_version_;
  std::string& found = other_version_.emplace();
  if (request_is_alias_) return found;
  const std::string& name = context_.request.name;
  const LibraryName wanted(name);
  // A driver's longer names are on nobody's list: they are the file behind this one.
  const bool is_driver = std::ranges::any_of(
      context_.catalog.Claimants(name),
      [&](const Family* each) { return std::ranges::contains(each->drivers, name); });
  const auto is_other = [&](std::string_view other) {
    const LibraryName parts(other);
    return other != name && parts.stem == wanted.stem && !(is_driver && !parts.version.empty());
  };
  for (const LoadedObject& object : context_.process.objects) {
    const std::string_view loaded = object.soname.empty() ? Basename(object.path) : object.soname;
    if (is_other(loaded)) return found = loaded;
  }
  for (const std::string& other : context_.loader.NamesOnPath(context_.load, wanted.stem)) {
    if (!is_other(other)) continue;
    for (const Loader::Hit& hit : context_.loader.AllHits(context_.load, {}, kNoMember, other)) {
      const LibraryFile& file = context_.machine.files.Open(hit.path);
      // A longer name with the wanted SONAME is the very library, short of its link.
      const bool lacks_its_link = file.elf != nullptr && file.elf->soname() == name;
      if (file.AsLibrary().ok() && !lacks_its_link &&
          !StubObjection(context_.machine, other, hit.path)) {
        return found = other;
      }
    }
  }
  return found;
}

Impact Policy::ImpactOfFailure(bool library_exists) {
  if (impact_) return *impact_;
  if (library_exists) return Impact::kUnknown;
  const bool tries_versions = context_.request.list_copies && version_limit_ != nullptr &&
                              context_.IsBareMiss() && !OtherVersionPresent().empty();
  return tries_versions ? Impact::kExpected : Impact::kProbe;
}

// If a loaded member's install has this library under a shorter or longer name, a copy from
// anywhere else would be a second release of it.
Objection Policy::BoundByLoadedMember(const std::string& name, const Install& install) {
  const LibraryName wanted(name);
  if (wanted.version.empty()) return {};
  for (const Family* family : context_.catalog.Claimants(name)) {
    for (const auto& [in_use, loaded] : context_.InUse(*family)) {
      if (in_use == &install) return {};
      std::string held;
      bool has_the_name = false;
      for (const std::string& directory : in_use->directories) {
        for (const std::string& entry : context_.machine.fs.List(directory, wanted.stem)) {
          const LibraryName other(entry);
          has_the_name |= entry == name;
          if (other.stem == wanted.stem && !other.version.empty() &&
              VersionsAgree(other.version, wanted.version)) {
            held = Join(directory, entry);
          }
        }
      }
      if (!held.empty() && !has_the_name) return {Objection::kMixesReleases, loaded, held};
    }
  }
  return {};
}

Objection Policy::AgainstMajor(const std::string& alias, std::string_view major) {
  Objection objection;
  for (const Family* family : context_.catalog.Claimants(alias)) {
    if (major.empty() || !MatchesAny(family->same_major, alias)) continue;
    for (const LoadedObject& object : context_.process.objects) {
      const LibraryName loaded(object.soname);
      if (loaded.version.empty() || !MatchesAny(family->same_major, loaded.stem)) continue;
      if (loaded.major() == major) return {};
      objection = {Objection::kOtherMajor, object.soname};
    }
  }
  return objection;
}

Objection Policy::HoldBack(const Member& member, const Install& install) {
  if (hands_off_) return hands_off_;
  if (!IsWithin(install, reach())) return {Objection::kLimit, limit_->why};
  if (install.origin.kind == Origin::kPin) return {};
  // A rule was made because the job had failed, so it was not merely probing.
  if (member.parent == kNoMember && context_.IsBareMiss() &&
      install.origin.kind != Origin::kFixRule) {
    if (is_unclaimed_ && install.origin.kind != Origin::kDlmendPath &&
        &install != context_.catalog.VendorInstallOf(context_.request.requester.caller)) {
      return {Objection::kUnclaimedName};
    }
    if (version_limit_ != nullptr && !IsWithin(install, version_limit_->reach) &&
        !OtherVersionPresent().empty()) {
      return {Objection::kLimit, version_limit_->why, OtherVersionPresent()};
    }
  }
  return BoundByLoadedMember(member.name, install);
}

}  // namespace dlmend
