// A bridge or a preload becomes the loader of every member, so none inherits the RPATH that it
// should, and none finds the files that lie beside it. The shim makes up for both, from what is
// said here. shim/repaired_loads.cc and shim/back_ends.cc are the other half.
#include "resolver/plan/later_loads.h"

#include <algorithm>

#include "resolver/plan/fix.h"
#include "resolver/plan/runtime_rules.h"
#include "resolver/plan/vetting.h"

namespace dlmend {
namespace {

bool CanBeSpelled(std::string_view path) { return path.find_first_of(":;$\n") == path.npos; }

bool MayCallDlopen(const Member& member) {
  return member.is_new() && std::ranges::any_of(member.elf()->Imports(), [](const Import& each) {
           return each.name == "dlopen" || each.name == "dlsym";
         });
}

// Of one vendor's family, or of one conda package.
bool WereReleasedTogether(Context& context, const std::string& path, const std::string& other) {
  const Families& families = context.catalog.Claimants(Basename(path));
  if (!families.empty()) return families == context.catalog.Claimants(Basename(other));
  PackageRecords* records = context.CondaPackages(Cat(Dirname(Dirname(path))));
  return records != nullptr && records->OwnerOf(path) != nullptr &&
         records->OwnerOf(path) == records->OwnerOf(other);
}

}  // namespace

std::string LaterSearchOf(Context& context, const Attempt& plan) {
  const std::vector<Member>& members = plan.closure.members;
  std::string lines;
  for (const Member& member : members) {
    if (!MayCallDlopen(member) || !CanBeSpelled(member.path)) continue;
    Strings rpath;
    for (const Member* each = &member;; each = &members[each->parent]) {
      for (const std::string& directory : each->rpath) AddOnce(rpath, directory);
      if (each->parent == kNoMember) break;
    }
    const bool has_rpath = !member.elf()->runpath() && std::ranges::all_of(rpath, CanBeSpelled);
    // glibc knows it by one of these, and a program by no name.
    Strings names = {member.path};
    AddOnce(names, context.machine.fs.Absolute(member.path));
    if (context.load.is_program && &member == members.data()) names = {"."};
    for (const std::string& name : names) {
      Append(lines, "\n", name, has_rpath ? Cat(";", absl::StrJoin(rpath, ":")) : "");
    }
  }
  if (lines.empty()) return "";
  Strings directories = ChosenDirectories(context.machine.fs, plan);
  // A rule for a runtime gives nothing else from that runtime's directory.
  std::erase_if(directories, [&](const std::string& directory) {
    return std::ranges::all_of(plan.choices, [&](const Choice& choice) {
      return Dirname(choice.candidate.path) != directory ||
             IsRuntimeOfRule(context.machine.map, choice.natural.name, choice.natural.path,
                             choice.candidate.install->origin);
    });
  });
  for (const std::string& each : context.request.beside) AddOnce(directories, each);
  std::erase_if(directories, [&](const std::string& each) {
    return !CanBeSpelled(each) || context.catalog.IsSystemDirectory(each);
  });
  // Variables lose their outer white space on the way, so the first line is never empty.
  return Cat(absl::StrJoin(directories, ":"), ":", lines);
}

std::optional<Candidate> CopyBeside(Context& context, const Closure& closure,
                                    const Member& member) {
  Machine& machine = context.machine;
  Catalog& catalog = context.catalog;
  // The word of whoever asks for it stands.
  if (member.loaded || member.rule == Rule::kRpath || member.rule == Rule::kRunpath)
    return std::nullopt;
  const std::string& user = member.parent == kNoMember ? context.request.requester.caller
                                                       : closure.members[member.parent].path;
  for (const std::string& directory : context.request.beside) {
    const auto withholds_it = [&](const FixRule& rule) {
      return !rule.entry.empty() && IsBelow(directory, rule.entry) &&
             !ServesLibrary(rule, member.name, user, machine.fs);
    };
    if (!machine.fs.HasEntry(directory, member.name) ||
        std::ranges::any_of(catalog.rules(), withholds_it))
      continue;
    const bool is_beside = machine.fs.Real(directory) == machine.fs.Real(Dirname(user));
    const std::string path = Join(directory, member.name);
    const bool is_released_with_it = WereReleasedTogether(context, path, user);
    // What else lies in a general directory was not put there for this load.
    const bool is_meant = catalog.IsGeneralDirectory(directory)
                              ? is_beside && !machine.map.IsOptional(member.name) &&
                                    (member.path.empty() || is_released_with_it)
                              : is_beside || member.path.empty() || is_released_with_it ||
                                    member.name.starts_with(Before(Basename(user), ".so"));
    const LibraryFile* file = &machine.files.Open(path);
    if (!is_meant) continue;
    if (file == member.file) break;
    const Install* vendors = catalog.VendorInstallOf(path);
    if (FileObjection(machine, context.request, member.name, path, vendors ? *vendors : Install{}))
      continue;
    const Install model{vendors ? vendors->family : nullptr, {Origin::kBackEnd}, Trust::kOwn};
    return Candidate{path, catalog.Make(model, {directory}), file};
  }
  return std::nullopt;
}

}  // namespace dlmend
