// Many a file has the right name, loads without an error, and is still wrong: a stub, a driver of
// another release, a link across major versions, another MPI, or something that anyone could have
// put there. These are the tests of a single file, whoever asks for it. policy.cc judges requests.
#include "resolver/plan/vetting.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "resolver/places/install_records.h"
#include "resolver/places/sources.h"

namespace dlmend {
namespace {

// Stubs are tens of kilobytes. We do not read more than this of any library.
constexpr size_t kLargestStub = size_t{512} << 10;

bool IsOtherVersion(std::string_view name, std::string_view soname) {
  if (!soname.empty() && soname == NearNameOf(name)) return false;
  const LibraryName wanted(name);
  const LibraryName actual(soname);
  if (wanted.stem == actual.stem) return !VersionsAgree(wanted.version, actual.version);
  return WithoutDigits(wanted.stem) == WithoutDigits(actual.stem) && !wanted.version.empty();
}

// By any spelling of either: an exclusion may name a link, as /apps often is.
bool IsExcluded(Machine& machine, const std::string& path) {
  for (const std::string& each : machine.map.rules.exclude) {
    if (IsBareName(each)) continue;
    Strings patterns = {Clean(ExpandRoot(each, machine.variables).value_or(each))};
    const std::string whole = patterns.front() + "/";
    const size_t end = whole.rfind('/', whole.find_first_of("*?[\\"));
    if (IsAbsolute(whole) && end != 0) {
      patterns.push_back(
          Clean(EscapePattern(machine.fs.Real(whole.substr(0, end))) + whole.substr(end)));
    }
    for (const std::string& pattern : patterns) {
      for (const std::string& spelling : {path, machine.fs.Real(path)}) {
        if (Matches(pattern, spelling) || Matches(Join(pattern, "*"), spelling)) return true;
      }
    }
  }
  return false;
}

// An application's tree may lie in /tmp or in a shared folder, where others can leave files.
Objection OwnerObjection(FileSystem& fs, const std::string& path, const std::string& requirer) {
  const std::string real = fs.Real(path);
  for (const std::string_view each : {Dirname(path), Dirname(real), {real}}) {
    const FileSystem::Node& node = fs.Resolve(each);
    if ((node.mode & S_IWOTH) != 0)
      return {Objection::kWorldWritable, each == real ? "" : node.real};
    if (node.owner != 0 && node.owner != geteuid() && node.owner != fs.Resolve(requirer).owner) {
      return {Objection::kOtherOwner, node.real};
    }
  }
  return {};
}

}  // namespace

bool VersionsAgree(std::string_view a, std::string_view b) {
  if (a.size() > b.size()) std::swap(a, b);
  return a.empty() || (b.starts_with(a) && (a.size() == b.size() || b[a.size()] == '.'));
}

Objection FolderObjection(Machine& machine, const std::string& directory,
                          const Families& families) {
  Strings never = machine.map.rules.never;
  for (const Family* family : families) never.append_range(family->never);
  for (const std::string& spelling : {machine.fs.Tidy(directory), machine.fs.Real(directory)}) {
    const std::string path = spelling + "/";
    for (const std::string& part : never) {
      const std::string folder = Clean(part);
      const bool anchored = IsAbsolute(folder);
      if (IsPattern(folder) || anchored ? Matches(Cat(anchored ? "" : "*/", folder, "/*"), path)
                                        : path.contains(Cat("/", folder, "/"))) {
        return {Objection::kStubFolder, folder};
      }
    }
  }
  return {};
}

Objection StubObjection(Machine& machine, std::string_view name, const std::string& path,
                        const Family* owner) {
  Families families = machine.map.Claimants(name);
  if (owner != nullptr) families.push_back(owner);
  for (const std::string& spelling : {path, machine.fs.Real(path)}) {
    if (Objection in_folder = FolderObjection(machine, Cat(Dirname(spelling)), families)) {
      return in_folder;
    }
  }
  const ElfFile* elf = machine.files.Open(path).elf.get();
  if (elf == nullptr || elf->bytes().size() > kLargestStub) return {};
  for (const Family* family : families) {
    const bool by_text = std::ranges::any_of(
        family->stub_text, [&](const std::string& text) { return elf->bytes().contains(text); });
    if (by_text || (elf->needed().empty() && MatchesAny(family->stub_if_standalone, name))) {
      return {Objection::kStub};
    }
  }
  return {};
}

std::string KernelModule(Machine& machine, const Family& family) {
  for (const std::string& file : family.kernel_module) {
    std::string version = machine.fs.IsFile(file) ? ReadRecordValue(file, "") : "";
    if (!version.empty()) return version;
  }
  return "";
}

Objection DriverObjection(Machine& machine, std::string_view name, const std::string& path) {
  const std::string real = machine.fs.Real(path);
  const LibraryName file(Basename(real));
  // A version such as 1.1 is the library's own, and no driver release.
  if (file.major().size() < 3) return {};
  for (const Family* family : machine.map.Claimants(name)) {
    const std::string module = KernelModule(machine, *family);
    if (file.version == module) return {};
    if (!module.empty()) {
      return {IsNewer(file.version, module) ? Objection::kNewerDriver : Objection::kOlderDriver,
              Cat(file.version), module};
    }
    for (const std::string& root : family->preferred_roots) {
      if (machine.fs.IsFile(Join(root, name)) && machine.fs.Real(Join(root, name)) != real) {
        return {Objection::kOtherDriver, root};
      }
    }
  }
  return {};
}

Objection TrustObjection(FileSystem& fs, const std::string& path, const Requester& requester) {
  const Strings& exposed = fs.Resolve(path).world_writable;
  if (exposed.empty()) return {};
  Strings requesters = requester.invoked_as;
  requesters.push_back(requester.file.empty() ? requester.caller : requester.file);
  Strings shared;
  for (const std::string& each : requesters) {
    if (each.empty()) continue;
    for (const std::string& open : fs.Resolve(each).world_writable) {
      if (fs.IsDirectory(open)) shared.push_back(open);
    }
  }
  for (const std::string& open : exposed) {
    if (std::ranges::none_of(shared, [&](const std::string& top) { return IsBelow(open, top); })) {
      return {Objection::kWorldWritable, fs.IsDirectory(open) ? open : ""};
    }
  }
  return {};
}

std::vector<const Launcher*> MpisOf(const Map& map, std::string_view name, const ElfFile* elf) {
  std::vector<const Launcher*> by_name;
  for (const Launcher& launcher : map.launchers) {
    for (const std::string& symbol : launcher.symbols) {
      if (elf != nullptr && elf->Defines(Import(symbol))) return {&launcher};
    }
    if (MatchesAny(launcher.libraries, name) ||
        (elf != nullptr && MatchesAny(launcher.libraries, elf->soname()))) {
      by_name.push_back(&launcher);
    }
  }
  return by_name;
}

Objection LauncherObjection(Machine& machine, std::string_view name, const ElfFile* elf) {
  const Map& map = machine.map;
  const std::vector<const Launcher*> own = MpisOf(map, name, elf);
  const bool is_unknown_mpi = elf != nullptr && MatchesAny(map.rules.mpi_libraries, name) &&
                              elf->Defines(Import("MPI_Init"));
  if (own.empty() && !is_unknown_mpi) return {};

  const auto is_explained = [&](const std::string& variable) {
    return std::ranges::any_of(map.launchers, [&](const Launcher& each) {
      return (each.variable.empty() || machine.variables.IsSet(each.variable)) &&
             each.variable != variable &&
             (MatchesAny(each.sets, variable) ||
              (std::ranges::contains(each.copies, variable) &&
               machine.variables.Get(variable) == machine.variables.Get(each.variable)));
    });
  };
  const Launcher* in_use = nullptr;
  Strings signs;
  for (const Launcher& each : map.launchers) {
    if (each.serves_all || !machine.variables.IsSet(each.variable) || is_explained(each.variable))
      continue;
    in_use = &each;
    AddOnce(signs, each.variable);
  }
  for (const auto& [variable, value] : machine.variables.all()) {
    if (in_use == nullptr && MatchesAny(map.rules.rank_variables, variable) &&
        !is_explained(variable)) {
      signs.push_back(variable);
    }
  }
  if (signs.empty()) return {};
  // Where launchers nest, their variables do not tell which is the inner one.
  if (in_use == nullptr || signs.size() > 1 || own.empty() ||
      (in_use->libraries.empty() && in_use->symbols.empty()))
    return {Objection::kUnclearLauncher, absl::StrJoin(signs, ", ")};
  if (std::ranges::contains(own, in_use)) return {};
  return {Objection::kOtherLauncher, own.back()->name, in_use->name};
}

Objection LoadObjection(const absl::Status& status) {
  if (status.ok()) return {};
  if (absl::IsPermissionDenied(status)) return {Objection::kUnreadable};
  return {Objection::kUnloadable, Message(status)};
}

Objection FileObjection(Machine& machine, const Request& request, const std::string& name,
                        const std::string& path, const Install& install) {
  if (!IsAbsolute(path)) return {Objection::kRelativePath};
  if (MatchesAny(machine.map.rules.exclude, name) || IsExcluded(machine, path)) {
    return {Objection::kExcluded};
  }
  const LibraryFile& file = machine.files.Open(path);
  if (absl::IsNotFound(file.status)) return {Objection::kDanglingLink};
  if (Objection unloadable = LoadObjection(file.AsLibrary())) return unloadable;
  const ElfFile& elf = *file.elf;
  if (elf.forbids_dlopen() && request.kind != Request::kStart) return {Objection::kForbidsDlopen};
  if (Objection stub = StubObjection(machine, name, path, install.family)) return stub;
  if (IsOtherVersion(name, elf.soname())) return {Objection::kOtherVersion, Cat(elf.soname())};
  if (Objection other_mpi = LauncherObjection(machine, name, &elf)) return other_mpi;

  if (install.origin.kind == Origin::kNeighbour)
    return {Objection::kNotItsTree, install.origin.name};
  const bool named = install.trust == Trust::kNamed;
  // A newer driver is a forward-compatibility one, which is the user's to choose.
  Objection unfit = DriverObjection(machine, name, path);
  if (unfit && !(named && unfit.kind == Objection::kNewerDriver)) return unfit;
  if (install.origin.kind == Origin::kApplication) {
    if (Objection owner = OwnerObjection(machine.fs, path, install.origin.name)) return owner;
  }
  return named ? Objection{} : TrustObjection(machine.fs, path, request.requester);
}

}  // namespace dlmend
