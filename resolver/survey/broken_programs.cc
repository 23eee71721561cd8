// LD_LIBRARY_PATH reaches every program that a shell starts. A conda environment's lib has its own
// libcurl, libstdc++ and libtinfo, and with those the system's cmake or gdb does not start.
#include <algorithm>
#include <cstdint>

#include "absl/container/flat_hash_set.h"
#include "resolver/base/strings.h"
#include "resolver/launch/program.h"
#include "resolver/plan/fix.h"
#include "resolver/scan/library_path.h"
#include "resolver/survey/surveyor.h"

namespace dlmend {
namespace {

// Finding a program's files is cheap, and looking up their symbols is not.
constexpr size_t kMostProgramsBound = 300;
constexpr size_t kEnoughBrokenPrograms = 5;

Strings SystemPrograms(Machine& machine) {
  Strings folders = Split(kDefaultPath, ':');
  for (const std::string& entry : Split(machine.variables.Get("PATH"), ':')) {
    if (IsBelow(entry, "/usr") && Basename(entry) == "sbin") folders.push_back(entry);
  }
  Strings programs;
  absl::flat_hash_set<const ElfFile*> seen;
  for (const std::string& folder : folders) {
    for (const std::string& name : machine.fs.List(folder)) {
      const std::string path = Join(folder, name);
      const ElfFile* elf = machine.files.Open(path).elf.get();
      if (elf != nullptr && Basename(elf->interpreter()).starts_with("ld-linux") &&
          seen.insert(elf).second && !IsPrivileged(path)) {
        programs.push_back(path);
      }
    }
  }
  return programs;
}

// Programs that ask for the same libraries and versions nearly always fare alike.
std::string NeedsOfProgram(const ElfFile& elf) {
  std::string needs;
  for (const std::string_view name : elf.needed()) Append(needs, name, " ");
  for (const VersionNeed& need : elf.version_needs()) {
    if (need.library != "libc.so.6") Append(needs, need.version, " ");
  }
  return needs;
}

struct Harm {
  Strings hidden;    // libraries that some program takes from the directory
  Strings affected;  // programs
  Strings broken;
  std::optional<Plan> example;
};

Harm HarmOf(Machine& machine, const std::string& directory, const Strings& hidden) {
  const Process with = NewProcess(machine.variables, "", machine.fs, machine.files);
  const Variables without = WithoutEntry(machine.variables, directory, machine.fs);
  Loader loader(with, machine.fs, machine.files);
  Harm harm;
  absl::flat_hash_set<std::string> bound;
  for (const std::string& program : SystemPrograms(machine)) {
    bool is_affected = false;
    for (const Member& member : loader.Predict({.names = {program}, .is_program = true}).members) {
      if (member.rule != Rule::kLibraryPath || !IsBelow(member.path, Clean(directory)) ||
          !std::ranges::contains(hidden, member.name)) {
        continue;
      }
      AddOnce(harm.hidden, member.name);
      is_affected = true;
    }
    if (!is_affected) continue;
    harm.affected.emplace_back(Basename(program));
    if (harm.broken.size() == kEnoughBrokenPrograms || bound.size() == kMostProgramsBound ||
        !bound.insert(NeedsOfProgram(*machine.files.Open(program).elf)).second) {
      continue;
    }
    const Request start = RequestFor(machine, Request::kStart, program);
    const Process process = ProcessFor(machine, machine.variables, start);
    if (Predict(machine, process, start).works ||
        !Predict(machine, ProcessFor(machine, without, start), start).works) {
      continue;
    }
    harm.broken.emplace_back(Basename(program));
    if (!harm.example) harm.example = PlanLoad(machine, process, start);
  }
  return harm;
}

}  // namespace

void FindHarmToSystemPrograms(Surveyor& surveyor, const std::string& directory) {
  Machine& machine = surveyor.machine;
  if (surveyor.catalog.IsSystemDirectory(directory)) return;
  // Another entry's copy is no system's.
  Process bare = surveyor.process;
  bare.library_path.clear();
  Loader loader(bare, machine.fs, machine.files);
  const Strings hidden = LibrariesHiddenBy(directory, loader, machine.fs);
  if (hidden.empty()) return;
  const Harm harm = HarmOf(machine, directory, hidden);
  if (harm.affected.empty()) return;

  surveyor.Add(
      {.kind = harm.broken.empty() ? Hazard::kShadowsSystem : Hazard::kBreaksPrograms,
       .subject = directory,
       .other = WithoutEntry(machine.variables, directory, machine.fs).Get(kLibraryPathVariable),
       .names = harm.hidden,
       .programs = harm.broken.empty() ? harm.affected : harm.broken,
       .example = harm.example});
}

}  // namespace dlmend
