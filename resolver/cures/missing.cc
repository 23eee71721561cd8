// A library that is absent, unreadable or damaged. The causes are tried in the order of trust: the
// environment's own records, what is there instead, the system's package, and the map's hint.
#include <unistd.h>

#include <algorithm>

#include "resolver/base/strings.h"
#include "resolver/cures/cure_search.h"
#include "resolver/plan/vetting.h"

namespace dlmend {
namespace {

// The first directory on the way that this user may not enter, or else the file, if that is closed.
std::optional<cause::Unreadable> ClosedOnTheWayTo(FileSystem& fs, const std::string& path) {
  std::string reached = fs.Absolute(path);
  while (reached != "/" && fs.Resolve(reached).kind == FileSystem::Kind::kDenied)
    reached = Dirname(reached);
  const FileSystem::Node& node = fs.Resolve(reached);
  const bool is_directory = node.kind == FileSystem::Kind::kDirectory;
  if (node.real.empty() || access(node.real.c_str(), is_directory ? X_OK : R_OK) == 0)
    return std::nullopt;
  return cause::Unreadable{node.real, is_directory, node.mode & 07777, node.owner};
}

void Open(CureSearch& search, const cause::Unreadable& closed) {
  const bool is_own = closed.owner == geteuid();
  const bool uses_sudo = !is_own && MayUseSudo(search.machine);
  // Another user's home is not to be opened on the chance that it has the library.
  if (is_own || !closed.is_directory || closed.owner == 0) {
    Option offer{.actions = {ModeChange{closed.path, closed.is_directory, uses_sudo}},
                 .basis = closed.is_directory ? Basis::kGuess : Basis::kRecord};
    if (!is_own && !uses_sudo) offer.obstacles = {{Obstacle::kNoRoot}};
    search.Offer(std::move(offer));
  }
  search.Add(closed);
}

// glibc passes over what it may not read, and then says that there is no such file.
std::optional<cause::Unreadable> FindUnreadable(CureSearch& search, const Finding& finding) {
  Strings paths;
  for (const Copy& copy : finding.copies) {
    if (copy.objection.kind == Objection::kUnreadable) paths.push_back(copy.path);
  }
  Strings directories = LibraryPathEntries(search.machine.variables);
  if (const ElfFile* elf = search.machine.files.Open(finding.needed_by).elf.get()) {
    directories.append_range(
        ExpandSearchPath(elf->runpath().value_or(elf->rpath()), Dirname(finding.needed_by), {}));
  }
  for (const std::string& directory : directories) {
    if (IsAbsolute(directory)) paths.push_back(Join(directory, finding.name));
  }
  std::optional<cause::Unreadable> directory;
  for (const std::string& path : paths) {
    auto closed = ClosedOnTheWayTo(search.machine.fs, path);
    if (closed && !closed->is_directory) return closed;
    if (!directory) directory = std::move(closed);
  }
  return directory;
}

// A wheel may count on another that it requires to have been imported first.
bool FindInRequiredWheel(CureSearch& search, const Need& need) {
  for (const auto& [package, path] : search.records.VersionsOf(need.library)) {
    if (package->installer != Installer::kPip || Basename(path) != need.library ||
        path.contains(":") || !search.machine.files.Open(path).AsLibrary().ok()) {
      continue;
    }
    for (const Package* user : search.RequestersOf(need)) {
      if (search.records.MetadataOf(*user, package->name).requirements.empty()) continue;
      search.Add(cause::InRequiredWheel{{package->name, package->version}, path});
      search.Offer({.actions = {EnvEdit{EnvEdit::kPrepend, "DLMEND_PATH", Cat(Dirname(path))}}});
      return true;
    }
  }
  return false;
}

// By its name: it has no version, or the hash that auditwheel adds, or it begins like its user or
// like a library beside that, as libggml-cpu.so.0 does beside libggml.so.0.
bool SeemsToBeItsOwn(CureSearch& search, const Need& need) {
  const std::string_view stem = Before(need.library, ".so");
  const std::string_view ending = stem.substr(stem.rfind('-') + 1);
  if (LibraryName(need.library).version.empty() ||
      (ending.size() == 8 && ending.size() < stem.size() &&
       std::ranges::all_of(ending, absl::ascii_isxdigit))) {
    return true;
  }
  const auto first_word = [](std::string_view name) {
    if (name.starts_with("lib")) name.remove_prefix(3);
    return name.substr(0, name.find_first_of("._-"));
  };
  const auto is_alike = [&](const std::string& path) {
    return Dirname(path) == Dirname(need.user) &&
           first_word(Basename(path)) == first_word(need.library);
  };
  return is_alike(need.user) || std::ranges::any_of(search.plan.libraries, is_alike);
}

// True if the map has a hint.
bool AddVendorHint(CureSearch& search, std::string_view library) {
  for (const Family* family : search.machine.map.Claimants(library)) {
    if (const std::string_view hint = family->InstallHint(library); !hint.empty()) {
      search.Add(cause::VendorHint{Cat(hint)});
      return true;
    }
  }
  return false;
}

// A vendor's library comes from the vendor, unless it is one that distributions build too.
void DiagnoseVendorLibrary(CureSearch& search, const Need& need, const Family& family) {
  const LinuxDistribution& system = search.system;
  const bool conda_has_it =
      !search.conda_prefix().empty() && !LookupLibrary(search.facts.conda, need.library).empty();
  const bool system_has_it =
      family.wheels.empty() && family.drivers.empty() && system.uses_apt() &&
      system.PackageFor(need.library).kind == LinuxDistribution::Answer::kKnown;
  if (system_has_it) {
    OfferLibrary(search, need);
  } else if (conda_has_it) {
    OfferFromConda(search, LookupLibrary(search.facts.conda, need.library));
  }
  if (!AddVendorHint(search, need.library) && !system_has_it && !conda_has_it) {
    search.Add(cause::NoPackageKnown{.library = need.library, .vendor = family.title});
  }
}

}  // namespace

void DiagnoseMissing(CureSearch& search, const Finding& finding) {
  const Plan& plan = search.plan;
  const Need need{finding.name, finding.needed_by.empty() ? plan.caller : finding.needed_by};
  if (!IsBareName(need.library)) {
    if (const auto closed = ClosedOnTheWayTo(search.machine.fs, need.library))
      return Open(search, *closed);
    const std::string folder(Dirname(need.library));
    if (!RestoreListedFile(search, need.library) && !search.machine.fs.IsDirectory(folder))
      search.Add(cause::AbsentFolder{folder});
    return;
  }
  const std::optional<cause::Unreadable> closed = FindUnreadable(search, finding);
  if (closed && !closed->is_directory) return Open(search, *closed);
  if (DiagnoseCopies(search, finding) || RestoreListedFile(search, need.library) ||
      DiagnoseCompanion(search, need)) {
    return;
  }

  for (const auto& [path, origin, objection, module] : finding.copies) {
    if (objection.kind == Objection::kWorldWritable || objection.kind == Objection::kOtherOwner) {
      return search.Add(cause::InstalledOffThePath{need.library, path, /*is_distrusted=*/true});
    }
    if (objection.kind == Objection::kNeedsLaterKernel) return search.Add(cause::AbiNote{path});
    if (objection.kind == Objection::kLacksSymbol) {
      return DiagnoseMismatch(search, {.fault = Fault::kWrongCopy,
                                       .name = need.library,
                                       .needed_by = need.user,
                                       .found = path,
                                       .symbols = {objection.symbol},
                                       .needs_install = true});
    }
    if (objection.kind == Objection::kUnloadable && search.records.OwnerOf(path) != nullptr) {
      return Restore(search, *search.records.OwnerOf(path));
    }
  }

  // What a closed directory holds is not known. It is the likely cause unless the system has the
  // library.
  const bool is_common = search.system.IsCommon(need.library);
  if (closed && !is_common) {
    AddVendorHint(search, need.library);
    return Open(search, *closed);
  }

  // With that MPI installed, each rank would run alone.
  if (const Objection other = LauncherObjection(search.machine, need.library, nullptr)) {
    if (other.kind == Objection::kOtherLauncher)
      search.Add(cause::OtherLauncher{other.subject, other.other});
    return;
  }
  OfferFarCopy(search, finding);
  if (DiagnoseNearName(search, need)) return;
  // A wheel's own copy of a common library is not meant for others.
  if (!is_common && std::ranges::all_of(finding.copies, IsFarAway) && finding.family.empty() &&
      FindInRequiredWheel(search, need))
    return;

  if (DiagnoseWheel(search, need) || DiagnoseConda(search, need)) {
    // A site's map may have one of its own.
    if (!search.IsForOtherVendor()) AddVendorHint(search, need.library);
    return;
  }
  if (const auto families = search.machine.map.Claimants(need.library); !families.empty()) {
    if (!search.IsForOtherVendor()) DiagnoseVendorLibrary(search, need, *families.front());
    return;
  }
  const bool conda_has_it = !LookupLibrary(search.facts.conda, need.library).empty();
  if (is_common || conda_has_it || finding.needed_by.empty() || !SeemsToBeItsOwn(search, need)) {
    return OfferLibrary(search, need);
  }
  // A vendor's stack has many plainly named libraries that the map does not claim.
  const bool stack_is_absent = std::ranges::any_of(plan.findings, [&](const Finding& other) {
    return other.needs_install && other.needed_by == finding.needed_by &&
           !search.machine.map.Claimants(other.name).empty();
  });
  if (!stack_is_absent) search.Add(cause::LeftOut{search.SoftwareOf(need.user), need.library});
}

void DiagnoseBroken(CureSearch& search, const Finding& finding) {
  if (const auto closed = ClosedOnTheWayTo(search.machine.fs, finding.found))
    return Open(search, *closed);
  const LibraryFile& file = search.machine.files.Open(finding.found);
  if (file.elf != nullptr && finding.objection.kind == Objection::kUnloadable &&
      file.AsLibrary().ok() && !file.elf->oldest_kernel().empty())
    return search.Add(cause::AbiNote{finding.found});
  const bool is_foreign = IsForOtherArchitecture(file.status);
  if (!EndsSearch(file.status) && !is_foreign) return;
  if (file.mapping.is_noexec()) return search.Add(cause::Noexec{Cat(Dirname(finding.found))});
  if (const Package* owner = search.records.OwnerOf(finding.found)) {
    if (!is_foreign || owner->installer != Installer::kPip || !search.records.IsPure(*owner))
      return Restore(search, *owner);
    // A reinstall would bring the same bytes.
    search.Add(cause::OtherArchitecture{SoftwareOf(*owner)});
    const Change build{Change::kBuild, {Cat(owner->name, "==", owner->version)}, {*owner}};
    if (search.records.IsFromAnIndex(*owner)) {
      search.Offer({.route = Route::kSource,
                    .actions = {search.ChangeWheels(owner, build)},
                    .obstacles = {{Obstacle::kFromSource}}});
    }
    return;
  }
  if (is_foreign) return search.Add(cause::OtherArchitecture{{finding.found}});
  const std::string library(Basename(finding.name));
  const std::string listed =
      search.system.InstalledPath(search.system.PackageFor(library).package, library);
  if (!listed.empty() && search.machine.fs.Real(listed) == search.machine.fs.Real(finding.found)) {
    return OfferLibrary(search, {library, finding.needed_by});
  }
  if (!AddVendorHint(search, library)) search.Add(cause::Damaged{finding.found});
}

}  // namespace dlmend
