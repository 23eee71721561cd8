// A file that a package's record lists, and that is gone, damaged or another package's by now.
#include <filesystem>

#include "resolver/cures/cure_search.h"

namespace dlmend {

void Restore(CureSearch& search, const Package& package) {
  if (!search.records.IsFromAnIndex(package))
    return search.Add(cause::NotFromAnIndex{SoftwareOf(package)});
  Change change{Change::kRestore, {Cat(package.name, "==", package.version)}, {package}};
  Option offer;
  if (package.installer == Installer::kPip) {
    if (package.version.contains("+"))
      offer.obstacles = {{Obstacle::kOtherIndex, Cat(package.name, " ", package.version)}};
    offer.actions = {search.ChangeWheels(&package, std::move(change))};
  } else {
    Append(change.specifications.front(), "=", package.build);
    change.url = search.records.UrlOf(package);
    if (std::string channel = search.records.ChannelOf(package); !channel.empty())
      change.channels = {std::move(channel)};
    offer.actions = {search.ChangeConda(package.root, std::move(change))};
  }
  search.Offer(std::move(offer));
}

bool RestoreListedFile(CureSearch& search, const std::string& name) {
  FileSystem& fs = search.machine.fs;
  for (const auto& [package, path] : search.records.VersionsOf(Basename(name))) {
    if (Basename(path) != Basename(name) || fs.Resolve(path).kind != FileSystem::Kind::kMissing)
      continue;
    if (!IsBareName(name) && fs.Real(Dirname(path)) != fs.Real(Dirname(name))) continue;
    // Conda's libcblas is only a link into whichever BLAS it depends on.
    std::error_code is_no_link;
    const std::string target = std::filesystem::read_symlink(path, is_no_link);
    const std::string end = is_no_link           ? path
                            : IsAbsolute(target) ? target
                                                 : Join(Dirname(path), target);
    const Package* owner = is_no_link ? package : search.records.OwnerOf(end);
    if (owner == nullptr && OfferCondaDependency(search, package, Basename(end))) return true;
    const Package& lost = owner != nullptr ? *owner : *package;
    search.Add(cause::FileGone{{lost.name, lost.version}, owner != nullptr ? end : path});
    Restore(search, lost);
    return true;
  }
  return false;
}

void DiagnoseOverwritten(CureSearch& search, const Finding& finding) {
  const std::vector<const Package*> owners = search.records.WheelsWith(finding.found);
  const auto is_changed = [&](const Package* each) {
    return search.records.IsChanged(*each, finding.found);
  };
  const auto earlier = std::ranges::find_if(owners, is_changed);
  const auto later = std::ranges::find_if_not(owners, is_changed);
  if (earlier == owners.end()) return;
  if (later != owners.end())
    search.Add(cause::Overwritten{SoftwareOf(**earlier), SoftwareOf(**later), finding.found});
  Restore(search, **earlier);
}

// Of the wheels that list the file, the one to restore is the one that the load's user asked for.
bool RestoreOverwritten(CureSearch& search, const std::string& path, const Need& need) {
  const std::vector<const Package*> owners = search.records.WheelsWith(path);
  for (const Package* owner : owners.size() > 1 ? owners : std::vector<const Package*>()) {
    const auto requires_it = [&](const Package* user) {
      return user == owner || std::ranges::contains(search.records.RequirementsOf(*user),
                                                    owner->name, &Requirement::name);
    };
    if (!search.records.IsChanged(*owner, path) ||
        std::ranges::none_of(search.RequestersOf(need), requires_it)) {
      continue;
    }
    search.Add(cause::Overwritten{SoftwareOf(*owner),
                                  SoftwareOf(*owners[owners.front() == owner ? 1 : 0]), path});
    Restore(search, *owner);
    return true;
  }
  return false;
}

}  // namespace dlmend
