#include "resolver/launch/start_rules.h"

#include <unistd.h>

#include "resolver/places/scripts.h"
#include "resolver/plan/runtime_rules.h"
#include "shim/common/spawn.h"

namespace dlmend {
namespace {

Closure PredictProgram(Machine& machine, const Process& process) {
  return Loader(process, machine.fs, machine.files)
      .Predict({.names = {process.program}, .is_program = true});
}

// The argv of the process that is about to exec. The resolver's parent shares its memory.
Strings ReadCallerArguments() {
  shim::Buffer text;
  shim::AppendFile(Cat("/proc/", getppid(), "/cmdline").c_str(), size_t{1} << 20, text);
  Strings arguments = Split(text.view(), '\0');
  arguments.resize(std::min(arguments.size() - 1, shim::kArgumentsSent));
  return arguments;
}

// What the program's own dlopen of a bare name would find.
Member LocateForProgram(Loader& loader, const std::string& name) {
  return loader.Locate({.caller_directories = loader.process().program_rpath}, {}, kNoMember, name);
}

// False once this machine's copies have the versions that were missing.
bool NeedsNewerRuntime(Machine& machine, const Process& process, const FixRule& rule) {
  Loader loader(process, machine.fs, machine.files);
  const auto is_system_file = [&](const std::string& path) {
    return std::ranges::any_of(process.default_directories, [&](const std::string& directory) {
      return machine.fs.Real(directory) == machine.fs.Real(Dirname(path));
    });
  };
  return std::ranges::any_of(rule.runtimes, [&](const FixRule::Runtime& runtime) {
    const auto lacks_version = [&](const ElfFile* elf) {
      return elf != nullptr && !std::ranges::contains(elf->versions(), runtime.version);
    };
    // A package's private copy is on no search path but that package's.
    return lacks_version(LocateForProgram(loader, runtime.name).elf()) ||
           (!is_system_file(runtime.old_path) &&
            lacks_version(machine.files.Open(runtime.old_path).elf.get()));
  });
}

}  // namespace

Process MakeRunningProcess(Machine& machine, const Variables& variables,
                           const std::string& program) {
  Process process = NewProcess(variables, program, machine.fs, machine.files);
  if (const ElfFile* elf = machine.files.Open(program).elf.get()) {
    process.program = machine.fs.Real(program);
    if (!elf->rpath().empty())
      process.program_rpath = ExpandSearchPath(elf->rpath(), Dirname(process.program), process);
  }
  return process;
}

Strings FindFilesUnderPreloads(Machine& machine, const Variables& variables, const FixRule& rule) {
  if (rule.failed_files.empty() || rule.start_edits.empty()) return {};
  const Process process = MakeRunningProcess(machine, variables, rule.program);
  Loader loader(process, machine.fs, machine.files);
  const Closure closure = loader.Predict({.names = {rule.failed_files.front().path}});
  Strings files;
  for (const std::string& preload : Preloads(Variables().With(rule.start_edits))) {
    // A bare name is looked up at each startup anyway.
    const ElfFile* elf = IsBareName(preload) ? nullptr : machine.files.Open(preload).elf.get();
    if (elf == nullptr || elf->soname().empty()) continue;
    const int index = closure.Find(elf->soname());
    const std::string path =
        index > 0 ? closure.members[index].path : LocateForProgram(loader, Cat(elf->soname())).path;
    if (!path.empty()) AddOnce(files, ResolveDirectoryOf(path, machine.fs));
  }
  return files;
}

std::vector<FixRule> RulesForStart(Machine& machine, const Request& start) {
  std::vector<FixRule> rules = RulesFor(machine, start.requester);
  std::erase_if(rules, [&](const FixRule& rule) {
    return rule.program.empty() ? rule.runtimes.empty()
                                : rule.program != machine.fs.Real(start.name);
  });
  return rules;
}

std::vector<FixRule> SelectStartRules(Machine& machine, const Variables& variables,
                                      const Request& start, const std::string& file,
                                      const Strings& arguments, std::vector<FixRule> rules) {
  FileSystem& fs = machine.fs;
  Requester requester{.arguments = arguments};
  if (start.name != file && !arguments.empty()) {  // as the kernel runs a "#!" file
    requester.arguments.front() = file;
    requester.arguments.insert(requester.arguments.begin(), start.name);
  }
  const std::string script = IdentifyScript(
      IsSpawnedWorker(arguments) ? Requester{.arguments = ReadCallerArguments()} : requester, fs);
  const auto applies = [&](const FixRule& rule) {
    if (!rule.script.empty() &&
        rule.script != (rule.format == 1 ? IdentifyScriptOfFormat1(requester, fs) : script))
      return false;
    if (!rule.runtimes.empty()) {
      const Process process = MakeRunningProcess(machine, variables, start.name);
      return NeedsNewerRuntime(machine, process, rule) &&
             FindStaticRuntime(machine.map, PredictProgram(machine, process)).empty();
    }
    // Another copy has been installed where the load finds it first.
    return std::ranges::all_of(
        FindFilesUnderPreloads(machine, variables, rule), [&](const std::string& path) {
          return std::ranges::contains(rule.failed_files, path, &FixRule::FailedFile::path);
        });
  };
  std::erase_if(rules, std::not_fn(applies));
  return rules;
}

}  // namespace dlmend
