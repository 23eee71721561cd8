// The lasting fix: what a person should set so that glibc does the plan by itself.
//
// The obvious advice, "put its directory on LD_LIBRARY_PATH", is often harmful. The directory that
// has the missing library may also have another libpython, or another MPI. So each means is tried
// on the model of the loader, and counts only if it gives the planned files and changes no other
// library of the load, nor any that the process has loaded. In order: add directories; take the
// offending entry off the path; preload files; and last, link or move files.
#include "resolver/plan/fix.h"

#include <algorithm>

#include "resolver/plan/vetting.h"

namespace dlmend {
namespace {

// Trying to do without each directory costs a walk of the closure.
constexpr size_t kMostDirectoriesToPrune = 32;
constexpr size_t kMostPreloads = 256;

Strings IndexedDirectories(const Attempt& plan) {
  Strings directories;
  for (const Choice& choice : plan.choices) {
    if (choice.candidate.install->origin.kind != Origin::kIndex) continue;
    AddOnce(directories, Dirname(choice.candidate.path));
  }
  return directories;
}

class FixFinder {
 public:
  FixFinder(Context& context, const Attempt& plan)
      : context_(context), fs_(context.machine.fs), plan_(plan) {}

  // Nothing if these means are not enough.
  std::optional<Fix> Find(Strings preloads, bool may_hide_others) {
    may_hide_others_ = may_hide_others;
    added_ = ChosenDirectories(fs_, plan_);
    std::erase_if(added_, [&](const std::string& each) { return !MayGoOnPath(each); });
    dropped_.clear();
    std::vector<Member> wrong = KeepOnlyHelpfulDirectories();
    if (!wrong.empty() && DropOffenders(wrong)) wrong.clear();

    Fix fix;
    for (const Member& member : wrong) {
      const Member& planned = *Planned(member.name);
      const std::string directory(Dirname(planned.path));
      const bool has_the_name = Basename(planned.path) == member.name;
      if (!has_the_name)
        fix.links.push_back({Join(directory, member.name), Cat(Basename(planned.path))});
      // A preloaded MPI would take the place of any other in whatever the user runs next.
      if (!may_hide_others && !MpisOf(context_.machine.map, member.name, planned.elf()).empty()) {
        return std::nullopt;
      }
      if (planned.elf()->soname() == member.name) {
        if (WouldInterpose(planned)) return std::nullopt;
        AddOnce(preloads, fs_.Tidy(planned.path));
        continue;
      }
      fix.edits_suffice = false;
      if (!ClearTheWay(member, planned, fix)) return std::nullopt;
    }
    fix.hides_system_libraries = may_hide_others;
    if (!CompletePreloads(preloads, fix)) return std::nullopt;

    if (!dropped_.empty()) {
      const Process& process = context_.process;
      const std::string program =
          fs_.Real(context_.load.is_program ? context_.request.name : process.program);
      Strings entries = LibraryPathEntries(process.variables);
      std::erase_if(entries, [&](const std::string& each) {
        return IsDropped(ExpandTokens(each, Dirname(program), process));
      });
      fix.edits.push_back({EnvEdit::kSet, kLibraryPathVariable, absl::StrJoin(entries, ":")});
    }
    if (!added_.empty()) {
      fix.edits.push_back({EnvEdit::kPrepend, kLibraryPathVariable, absl::StrJoin(added_, ":")});
    }
    if (!preloads.empty()) {
      fix.edits.push_back({EnvEdit::kPrepend, kPreloadVariable, absl::StrJoin(preloads, ":")});
    }
    return fix;
  }

  // An entry of the path may have given the program a whole old release, from its start on. Without
  // the entry it must start, and have the planned copy of every library that the plan replaces.
  std::optional<Fix> WithoutSourceOfOldCopies() {
    const Process& process = context_.process;
    Strings entries = LibraryPathEntries(process.variables);
    for (const Choice& choice : plan_.choices) {
      const auto holds_it = [&](const std::string& entry) {
        return IsAbsolute(entry) && IsBelow(fs_.Tidy(choice.natural.path), fs_.Tidy(entry));
      };
      if (!choice.natural.loaded || std::ranges::none_of(process.library_path, holds_it))
        return std::nullopt;
      std::erase_if(entries, holds_it);
    }
    const EnvEdit edit{EnvEdit::kSet, kLibraryPathVariable, absl::StrJoin(entries, ":")};
    LibraryFiles& files = context_.machine.files;
    const Process fresh =
        NewProcess(process.variables.With({&edit, 1}), process.program, fs_, files);
    Loader loader(fresh, fs_, files);
    const Closure start = loader.Predict({.names = {process.program}, .is_program = true});
    const auto is_as_planned = [&](const Choice& choice) {
      const int index = start.Find(choice.natural.name);
      return index == kNoMember || start.members[index].file == choice.candidate.file;
    };
    if (start.FirstProblem() != kNoMember || !std::ranges::all_of(plan_.choices, is_as_planned))
      return std::nullopt;
    return Fix{{edit}};
  }

  // Only where loading them comes to the plan: each file has a module, no two of those would swap
  // each other out, and their directories change no other library, unless there is no other fix.
  void AddModules(Fix& fix) {
    const Variables& variables = context_.process.variables;
    if (IndexedDirectories(plan_).empty() || !plan_.constraints.extra_scope.empty()) return;
    may_hide_others_ = true;
    dropped_.clear();
    Strings modules;
    Strings module_path;
    Strings directories;
    for (const Choice& choice : plan_.choices) {
      const std::string directory(Dirname(choice.candidate.path));
      if (std::ranges::contains(directories, directory)) continue;
      directories.insert(directories.begin(), directory);
      const ModuleLoad module = context_.machine.index.ModuleOf(directory);
      if (module.names.empty() || module.IsLoaded(variables) ||
          (!fix.empty() && !MayGoOnPath(directory)))
        return;
      if (!module.IsAvailable(variables)) AddOnce(module_path, module.module_path);
      for (const std::string& name : module.names) {
        const auto is_other_version = [&](const std::string& other) {
          return other != name && Before(other, "/") == Before(name, "/");
        };
        if (std::ranges::any_of(modules, is_other_version)) return;
        AddOnce(modules, name);
      }
    }
    if (!fix.empty() && !StillWrong(directories).empty()) return;
    fix.modules = std::move(modules);
    fix.module_path = std::move(module_path);
  }

 private:
  const Member* Planned(std::string_view name) const {
    const int index = plan_.closure.Find(name);
    return index != kNoMember ? &plan_.closure.members[index] : nullptr;
  }

  bool IsDropped(const std::string& entry) {
    return std::ranges::contains(dropped_, fs_.Real(entry));
  }

  Strings LibraryPath(Strings path) {
    for (const std::string& entry : context_.process.library_path) {
      if (!IsDropped(entry)) path.push_back(entry);
    }
    return path;
  }

  // Images link it into a toolkit's lib64, so that their builds link.
  bool HoldsAStubDriver(const std::string& directory) {
    return std::ranges::any_of(context_.machine.map.families, [&](const Family& family) {
      return !family.drivers.empty() && fs_.HasEntry(directory, family.drivers.front()) &&
             StubObjection(context_.machine, family.drivers.front(),
                           Join(directory, family.drivers.front()));
    });
  }

  // Whatever the user runs next inherits the variable, so only a vendor's own directory may
  // hide libraries outside this load.
  bool MayGoOnPath(const std::string& directory) {
    if (!FitsOnLibraryPath(directory) || context_.catalog.IsSystemDirectory(directory))
      return false;
    if (HoldsAStubDriver(directory)) return false;
    for (const LoadedObject& object : context_.process.objects) {
      const std::string_view name = object.soname.empty() ? Basename(object.path) : object.soname;
      if (!fs_.HasEntry(directory, name)) continue;
      const Member* planned = Planned(name);
      const std::string real = fs_.Real(Join(directory, name));
      if (real != fs_.Real(planned != nullptr ? planned->path : object.path)) return false;
    }
    const auto is_a_vendors = [&](const Choice& choice) {
      const Family* owner = choice.candidate.install->family;
      return Dirname(choice.candidate.path) == directory &&
             (owner != nullptr ? !owner->libraries.empty() : choice.family != nullptr);
    };
    return may_hide_others_ ||
           (std::ranges::any_of(plan_.choices, is_a_vendors) &&
            !context_.catalog.IsGeneralDirectory(directory)) ||
           std::ranges::all_of(LibrariesHiddenBy(directory, context_.loader, fs_),
                               [&](const std::string& name) { return Planned(name) != nullptr; });
  }

  // The members that glibc still gets wrong with these directories, as it would have them.
  std::vector<Member> StillWrong(const Strings& directories) {
    std::vector<Member> wrong;
    Load load = context_.load;
    load.library_path = LibraryPath(directories);
    load.known_missing.clear();
    context_.loader.Predict(load, [&](const Closure&, const Member& member) {
      const Member* planned = Planned(member.name);
      if (planned == nullptr || planned->file == member.file) return std::optional<std::string>();
      wrong.push_back(member);
      return std::optional(planned->path);
    });
    return wrong;
  }

  // Leaves out those that bring a wrong file to the front, and those that make no difference.
  std::vector<Member> KeepOnlyHelpfulDirectories() {
    std::vector<Member> wrong = StillWrong(added_);
    const auto displaces = [&](const std::string& directory) {
      return std::ranges::any_of(wrong, [&](const Member& member) {
        const bool was_wrong = context_.alone.closure.Find(member.name) != kNoMember &&
                               Basename(Planned(member.name)->path) != member.name;
        return member.rule == Rule::kLibraryPath && IsBelow(member.path, directory) && !was_wrong;
      });
    };
    while (std::erase_if(added_, displaces) != 0) wrong = StillWrong(added_);
    for (size_t i = added_.size() <= kMostDirectoriesToPrune ? added_.size() : 0; i-- > 0;) {
      if (added_.size() == 1 && wrong.empty()) break;  // the load fails without any
      Strings fewer = added_;
      fewer.erase(fewer.begin() + static_cast<ptrdiff_t>(i));
      std::vector<Member> wrong_then = StillWrong(fewer);
      if (wrong_then.size() > wrong.size()) continue;
      added_ = std::move(fewer);
      wrong = std::move(wrong_then);
    }
    return wrong;
  }

  // An entry may go if nothing that is loaded came from it, and no vendor's library would go too.
  bool DropOffenders(const std::vector<Member>& wrong) {
    for (const Member& member : wrong) {
      if (member.rule == Rule::kLibraryPath) AddOnce(dropped_, fs_.Real(Dirname(member.path)));
    }
    const auto is_needed = [&](const std::string& directory) {
      const auto lies_there = [&](const LoadedObject& object) {
        return !IsBareName(object.path) && fs_.Real(Dirname(object.path)) == directory;
      };
      const auto is_a_vendors = [&](const std::string& name) {
        return !context_.catalog.Claimants(name).empty() && Planned(name) == nullptr;
      };
      return std::ranges::any_of(context_.process.objects, lies_there) ||
             std::ranges::any_of(fs_.List(directory), is_a_vendors);
    };
    if (dropped_.empty() || std::ranges::any_of(dropped_, is_needed) ||
        !StillWrong(added_).empty()) {
      dropped_.clear();
    }
    return !dropped_.empty();
  }

  // For a file that cannot be preloaded: its directory must be searched, and nothing come before
  // it.
  bool ClearTheWay(const Member& member, const Member& planned, Fix& fix) {
    const std::string directory(Dirname(planned.path));
    Load load = context_.load;
    const auto is_searched = [&] {
      load.library_path = LibraryPath(added_);
      return std::ranges::any_of(
          context_.loader.SearchedDirectories(load, plan_.closure, member.parent, member.name),
          [&](const Loader::Hit& each) { return fs_.Real(each.path) == fs_.Real(directory); });
    };
    if (!is_searched()) {
      const std::vector<Member> wrong_before = StillWrong(added_);
      const auto is_displaced = [&](const Member& each) {
        return !std::ranges::contains(wrong_before, each.name, &Member::name);
      };
      added_.push_back(directory);
      if (!MayGoOnPath(directory) || std::ranges::any_of(StillWrong(added_), is_displaced)) {
        return false;
      }
      load.library_path = LibraryPath(added_);
    }
    if (Basename(planned.path) != member.name) return true;  // the link will replace what is there
    for (const auto& hit :
         context_.loader.AllHits(load, plan_.closure, member.parent, member.name)) {
      if (&context_.machine.files.Open(hit.path) == planned.file) break;
      AddOnce(fix.in_the_way, fs_.Tidy(hit.path));
    }
    return true;
  }

  // A preload comes first in every lookup. Whether some symbol that is used would then change
  // hands.
  bool WouldInterpose(const Member& preload) {
    // Wheels link parts of a runtime statically, and are made to live with a global copy.
    if (std::ranges::contains(context_.machine.map.rules.backward_compatible, preload.name))
      return false;
    std::vector<const ElfFile*> scope = {
        context_.machine.files.Open(context_.process.program).elf.get()};
    for (const LoadedObject& object : context_.process.objects) {
      const LibraryFile* file = IsBareName(object.path) ? nullptr : context_.loader.FileOf(object);
      if (file != nullptr && object.soname != preload.name) scope.push_back(file->elf.get());
    }
    for (const Member& member : plan_.closure.members) scope.push_back(member.elf());
    std::erase(scope, nullptr);
    for (const ElfFile* user : scope) {
      std::vector<Import> uses = user->OwnCalls();
      uses.append_range(user->Imports());
      for (const Import& import : uses) {
        const Elf64_Sym* symbol = preload.elf()->Definition(import);
        // Weak definitions are templates and inline functions, which are alike everywhere.
        if (symbol == nullptr || ELF64_ST_BIND(symbol->st_info) != STB_GLOBAL) continue;
        const ElfFile* first = *std::ranges::find_if(
            scope, [&](const ElfFile* each) { return each->Defines(import); });
        if (first != preload.elf() && !first->is_meant_to_start()) return true;
      }
    }
    return false;
  }

  // The file that this process has, or is to have, under a name.
  std::string FileFor(const std::string& name) const {
    if (const Member* planned = Planned(name)) return planned->path;
    const LoadedObject* object = context_.loader.LoadedAs(name);
    return object != nullptr ? object->path : "";
  }

  // Who meets an underlinked library's need in this process: a member of the load, or a loaded
  // library beside it. Empty if none does.
  std::string DefinerOf(const Mismatch& mismatch, const std::string& user) {
    if (mismatch.symbol == nullptr) return "";
    Strings paths;
    for (const Member& member : plan_.closure.members) paths.push_back(member.path);
    for (const LoadedObject& object : context_.process.objects) {
      if (fs_.Real(Dirname(object.path)) == fs_.Real(Dirname(user))) paths.push_back(object.path);
    }
    for (const std::string& path : paths) {
      const ElfFile* elf = context_.machine.files.Open(path).elf.get();
      if (elf != nullptr && !elf->is_meant_to_start() && elf->Defines(*mismatch.symbol))
        return path;
    }
    return "";
  }

  // A preload enters every program that inherits the variable, before all else, and sees only the
  // global scope. This adds what else it needs to load alone, with the files that are planned.
  bool CompletePreloads(Strings& preloads, Fix& fix) {
    if (preloads.empty()) return true;
    LibraryFiles& files = context_.machine.files;
    Process fresh = context_.process;
    fresh.program.clear();
    fresh.program_rpath.clear();
    fresh.needed.clear();
    std::erase_if(fresh.objects, [](const LoadedObject& object) {
      return object.soname != "libc.so.6" && !object.soname.starts_with("ld-linux");
    });
    Loader loader(fresh, fs_, files);
    for (size_t count = 0; count != preloads.size();) {
      count = preloads.size();
      bool possible = count <= kMostPreloads;
      Strings names = preloads;
      names.emplace_back("libc.so.6");  // which every program has
      const Closure alone = loader.Predict(
          {.names = names, .library_path = LibraryPath(added_)},
          [&](const Closure&, const Member& member) -> std::optional<std::string> {
            std::string path = member.parent == kNoMember ? "" : FileFor(member.name);
            const LibraryFile& file = files.Open(path);
            if (file.elf == nullptr || &file == member.file) return std::nullopt;
            const std::string directory = fs_.Tidy(Dirname(path));
            if (file.elf->soname() == member.name) {
              AddOnce(preloads, fs_.Tidy(path));
            } else {
              possible &=
                  member.path.empty() && MayGoOnPath(directory) && AddOnce(added_, directory);
            }
            return path;
          });
      if (!possible || alone.FirstProblem() != kNoMember) return false;
      for (const Member& member : alone.members) {
        const std::string soname(member.is_new() ? member.elf()->soname() : "");
        if (soname.empty() ||
            std::ranges::contains(context_.machine.map.rules.backward_compatible, soname))
          continue;
        const Member systems = loader.Locate({.library_path = Strings()}, {}, kNoMember, soname);
        const auto is_built_into_some = [&](const Limit& limit) {
          return !limit.program_defines.empty() && MatchesAny(limit.name, soname);
        };
        fix.hides_system_libraries |=
            (systems.elf() != nullptr && systems.file != member.file) ||
            std::ranges::any_of(context_.machine.map.limits, is_built_into_some);
      }
      const size_t before_symbols = preloads.size();
      const auto mismatches = FindMismatches(alone, {.lazy = true}, loader, files);
      for (const Mismatch& mismatch : mismatches) {
        const std::string definer = DefinerOf(mismatch, alone.members[mismatch.user].path);
        if (!definer.empty()) AddOnce(preloads, fs_.Tidy(definer));
      }
      if (preloads.size() == before_symbols && AnyFatal(mismatches)) return false;
    }
    // ld.so splits LD_PRELOAD at spaces too, but it will search for a bare name.
    for (std::string& path : preloads) {
      if (FitsInPreload(path)) continue;
      const std::string directory(Dirname(path));
      if (!FitsInPreload(Basename(path)) || !MayGoOnPath(directory)) return false;
      AddOnce(added_, directory);
      path = Cat(Basename(path));
    }
    return true;
  }

  Context& context_;
  FileSystem& fs_;
  const Attempt& plan_;
  bool may_hide_others_ = false;
  Strings added_;
  Strings dropped_;  // real paths
};

}  // namespace

Strings ChosenDirectories(FileSystem& fs, const Attempt& plan) {
  Strings files;
  for (const Choice& choice : plan.choices) {
    files.push_back(Join(Dirname(choice.candidate.path), choice.natural.name));
  }
  return fs.OrderDirectories(files);
}

Fix FindFix(Context& context, const Attempt& plan, const Strings& also_preload) {
  Strings preloads = also_preload;
  preloads.append_range(plan.constraints.extra_scope);
  FixFinder finder(context, plan);
  std::optional<Fix> fix = finder.Find(preloads, /*may_hide_others=*/false);
  if (!fix) fix = finder.Find(preloads, /*may_hide_others=*/true);
  if (!fix && plan.constraints.replace_loaded) fix = finder.WithoutSourceOfOldCopies();
  if (!fix) fix.emplace();
  if (also_preload.empty()) finder.AddModules(*fix);
  if (fix->empty()) return *fix;
  Families families;
  for (const Choice& choice : plan.choices) {
    const Install& install = *choice.candidate.install;
    if (std::ranges::contains(families, install.family)) continue;
    families.push_back(install.family);
    fix->vendor_variables.append_range(UnsetVariables(install, context.process.variables));
  }
  return *fix;
}

Strings LibrariesHiddenBy(const std::string& directory, Loader& loader, FileSystem& fs) {
  Strings hidden;
  for (const std::string& name : fs.List(directory)) {
    const LibraryName parts(name);
    if (!parts.is_regular() || parts.version.empty()) continue;
    for (const Loader::Hit& hit : loader.AllHits({}, {}, kNoMember, name)) {
      if (fs.Real(hit.path) == fs.Real(Join(directory, name))) continue;
      hidden.push_back(name);
      break;
    }
  }
  return hidden;
}

std::vector<EnvEdit> UnsetVariables(const Install& install, const Variables& variables) {
  std::vector<EnvEdit> edits;
  if (install.family == nullptr) return edits;
  for (const StringTable* table : {&install.family->variables, &install.family->common_variables}) {
    for (const auto& [name, value] : *table) {
      if (!variables.Get(name).empty()) continue;
      edits.push_back({EnvEdit::kSet, name, Replace(value, "{root}", install.root)});
    }
  }
  return edits;
}

}  // namespace dlmend
