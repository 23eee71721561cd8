// The library is on the machine, and something other than a repair would get it into the load.
#include "resolver/cures/cure_search.h"
#include "resolver/ldso/loader.h"
#include "resolver/plan/fix.h"
#include "resolver/plan/vetting.h"

namespace dlmend {
namespace {

// The loaded module whose MPI gave this job its launcher.
std::string LoadedMpiModule(Machine& machine) {
  for (const std::string& directory : LibraryPathEntries(machine.variables)) {
    const ModuleLoad module = machine.index.ModuleOf(Clean(directory));
    const auto is_an_mpi = [&](const std::string& name) {
      return !MpisOf(machine.map, name, nullptr).empty();
    };
    if (module.IsLoaded(machine.variables) &&
        std::ranges::any_of(machine.fs.List(directory), is_an_mpi))
      return module.names.back();
  }
  return "";
}

// A module brings its own launcher, but the job's script may be written for the other.
void OfferOtherMpi(CureSearch& search, const Copy& copy) {
  Machine& machine = search.machine;
  search.Add(cause::OtherLauncher{copy.objection.subject, copy.objection.other});
  ModuleLoad module = machine.index.ModuleOf(Cat(Dirname(copy.path)));
  if (module.names.empty() || module.IsLoaded(machine.variables)) return;
  if (module.IsAvailable(machine.variables)) module.module_path.clear();
  search.Offer({.actions = {ModuleChange{LoadedMpiModule(machine), std::move(module)}},
                .basis = Basis::kGuess});
}

// Only because the program may have been probing, and not for anything that it would then do.
bool IsHeldBackAsAProbe(const Copy& copy) {
  return copy.objection.kind == Objection::kUnclaimedName ||
         copy.objection.kind == Objection::kOnlyLookedFor ||
         (copy.objection.kind == Objection::kLimit && !copy.objection.other.empty());
}

bool HasEverySymbol(const ElfFile& library, const Need& need, CureSearch& search) {
  const ElfFile* user = search.machine.files.Open(need.user).elf.get();
  if (user == nullptr || !std::ranges::contains(user->needed(), need.library)) return false;
  bool is_used = false;
  for (const Import& import : user->Imports()) {
    const auto defines_it = [&](const std::string& path) {
      const ElfFile* elf = search.machine.files.Open(path).elf.get();
      return elf != nullptr && elf->Defines(import);
    };
    const auto is_a_hosts = [&](const Host& host) { return MatchesAny(host.symbols, import.name); };
    if (library.Defines(import)) {
      is_used = true;
    } else if (std::ranges::none_of(search.plan.libraries, defines_it) &&
               std::ranges::none_of(search.machine.map.hosts, is_a_hosts)) {
      return false;
    }
  }
  return is_used;
}

}  // namespace

bool DiagnoseCopies(CureSearch& search, const Finding& finding) {
  if (finding.needs_install) return false;
  const std::vector<Copy>& copies = finding.copies;
  const auto would_do = [](const Copy& copy) { return !copy.objection; };
  const auto is_other_mpi = [](const Copy& copy) {
    return copy.objection.kind == Objection::kOtherLauncher;
  };
  if (copies.empty() || std::ranges::any_of(copies, would_do)) {
    search.Excuse();
  } else if (const auto held = std::ranges::find_if(copies, IsHeldBackAsAProbe);
             held != copies.end()) {
    const std::string directory(Dirname(held->path));
    if (directory.contains(":")) return true;
    const bool is_evident = copies.size() == 1 || held->origin.kind == Origin::kEnvironment ||
                            held->origin.kind == Origin::kWheels;
    search.Offer({.actions = {EnvEdit{EnvEdit::kPrepend, "DLMEND_PATH", directory}},
                  .basis = is_evident ? Basis::kRecord : Basis::kGuess});
  } else if (const auto mpi = std::ranges::find_if(copies, is_other_mpi); mpi != copies.end()) {
    OfferOtherMpi(search, *mpi);
  }
  return true;
}

// Only where there is nothing to choose between, and never a cache, which gets cleaned.
void OfferFarCopy(CureSearch& search, const Finding& finding) {
  const auto first = std::ranges::find_if(finding.copies, IsFarAway);
  if (first == finding.copies.end() || first->origin.kind == Origin::kPackageCache ||
      first->path.contains(":"))
    return;
  const auto differs = [&](const Copy& other) {
    LibraryFiles& files = search.machine.files;
    return IsFarAway(other) &&
           files.Open(other.path).mapping.bytes() != files.Open(first->path).mapping.bytes();
  };
  if (std::ranges::any_of(finding.copies, differs)) return;
  search.Offer({Route::kOtherCopy,
                {first->module.names.empty()
                     ? Action(EnvEdit{EnvEdit::kPrepend, "DLMEND_PATH", Cat(Dirname(first->path))})
                     : ModuleChange{"", first->module}},
                Basis::kGuess});
}

// The model has not shown it to change nothing else, or it would be the fix.
void OfferPreload(CureSearch& search) {
  const std::vector<Finding>& findings = search.plan.findings;
  Option offer{.basis = Basis::kGuess};
  Strings files;
  for (size_t i = 0; i < findings.size(); ++i) {
    if (findings[i].fault != Fault::kOldCopyLoaded) continue;
    // A preloaded MPI would take the place of any other in whatever the user runs next.
    if (!FitsInPreload(findings[i].chosen) ||
        !MpisOf(search.machine.map, findings[i].name, nullptr).empty())
      return;
    files.push_back(findings[i].chosen);
    offer.covers.insert(i);
  }
  offer.actions = {EnvEdit{EnvEdit::kPrepend, kPreloadVariable, absl::StrJoin(files, ":")}};
  if (!files.empty()) search.Offer(std::move(offer));
}

// The link goes in a folder of the user's, so that it needs no root, and reaches no program that
// works without it.
bool DiagnoseNearName(CureSearch& search, const Need& need) {
  Machine& machine = search.machine;
  const std::string home = machine.variables.Get("HOME");
  const LibraryName name(need.library);
  if (name.version.empty() || !IsAbsolute(home) || home.contains(":")) return false;
  const Process process = NewProcess(machine.variables, "", machine.fs, machine.files);
  Loader loader(process, machine.fs, machine.files);
  Strings places;
  for (const std::string& near : {NearNameOf(need.library), Cat(name.stem)}) {
    places.push_back(Join(Dirname(need.user), near));
    for (Loader::Hit& hit : loader.AllHits({}, {}, kNoMember, near))
      places.push_back(std::move(hit.path));
  }
  for (const std::string& path : places) {
    const LibraryFile& file = machine.files.Open(path);
    if (!IsAbsolute(path) || !file.AsLibrary().ok() || StubObjection(machine, need.library, path))
      continue;
    const std::string_view soname = file.elf->soname();
    const bool is_the_same = soname == NearNameOf(need.library);
    // A link for the linker leads to some other version.
    if (!is_the_same &&
        (!LibraryName(soname).version.empty() || !HasEverySymbol(*file.elf, need, search)))
      continue;
    const std::string folder = Join(home, ".local/share/dlmend/links");
    search.Add(cause::NearName{need.library, path});
    search.Offer({.actions = {NewLink{Join(folder, need.library), machine.fs.Tidy(path)},
                              EnvEdit{EnvEdit::kPrepend, "DLMEND_PATH", folder}},
                  .basis = is_the_same ? Basis::kRecord : Basis::kGuess});
    return is_the_same;
  }
  return false;
}

}  // namespace dlmend
