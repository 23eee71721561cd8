#include "resolver/pasted/reconstruct.h"

#include <algorithm>

#include "resolver/launch/launch.h"
#include "resolver/launch/program.h"
#include "resolver/pasted/suspects.h"
#include "resolver/plan/vetting.h"

namespace dlmend {
namespace {

PythonEnvironment EnvironmentOf(Machine& machine, const Request& request) {
  return FindEnvironment(request.requester, machine.map.python, machine.variables, machine.fs);
}

std::string_view PackageFolderOf(std::string_view path) {
  return path.substr(0, path.find('/', SiteOf(path).size() + 1));
}

class Reconstructor {
 public:
  Reconstructor(Machine& machine, const LoggedFailure& seen)
      : machine_(machine),
        seen_(seen),
        error_(seen.error),
        suspects_(machine, seen),
        blamed_(error_.kind == LoaderError::kVersionNotFound ? error_.user : error_.object) {}

  std::optional<Reconstruction> Run() {
    if (error_.kind == LoaderError::kBadFile && IsAbsolute(blamed_)) return OfBadFile();
    if (std::optional<Reconstruction> load = FirstThatHasIt(suspects_.Programs())) return load;
    if (blamed_.empty() || (!IsBareName(blamed_) && Elf(blamed_) == nullptr)) return OfMessage();
    if (!IsBareName(blamed_)) {
      // A dependency may load only by the RPATH of the extension that brought it in.
      Reconstruction alone = Put(blamed_);
      if (alone.inspection.hosted.closure.FirstProblem() == kNoMember) return alone;
      return OfWholeLoad().value_or(std::move(alone));
    }
    if (!blamed_.contains(".so")) return std::nullopt;
    if (std::optional<Reconstruction> load = error_ ? OfWholeLoad() : std::nullopt) return load;
    return Put(blamed_);
  }

 private:
  const ElfFile* Elf(const std::string& path) { return machine_.files.Open(path).elf.get(); }

  Request RequestOf(const std::string& target) {
    Request request = RequestForFile(machine_, target, Request::kDependency, suspects_.caller());
    if (error_.kind == LoaderError::kStaticTls || error_.kind == LoaderError::kExecutableStack)
      request.error = error_;
    return request;
  }

  Reconstruction Put(const std::string& target) {
    Reconstruction load{RequestOf(target)};
    load.process = ProcessFor(machine_, machine_.variables, load.request);
    load.inspection = Inspect(machine_, load.process, load.request);
    if (error_.kind == LoaderError::kVersionNotFound) TryWithLoaded(error_.object, load);
    return load;
  }

  // A load that works alone may fail once another copy of something is in the process.
  void TryWithLoaded(const std::string& path, Reconstruction& load) {
    Process process = load.process;
    if (load.fails() || !AddLoaded(machine_, process, path)) return;
    Inspection inspection = Inspect(machine_, process, load.request);
    if (inspection.plan.result == Result::kHealthy) return;
    load.process = std::move(process);
    load.inspection = std::move(inspection);
  }

  // The first file that fails for want of the blamed one, or else the first that uses it.
  std::optional<Reconstruction> FirstThatHasIt(const Strings& files) {
    const Process process = NewProcess(machine_.variables, "", machine_.fs, machine_.files);
    Loader loader(process, machine_.fs, machine_.files);
    const std::string* uses_it = nullptr;
    for (const std::string& file : files) {
      if (file.empty() || (!IsBareName(file) && Elf(file) == nullptr)) continue;
      const bool starts = !IsBareName(file) && Elf(file)->is_meant_to_start();
      const Closure closure = loader.Predict({.names = {file}, .is_program = starts});
      const auto member = std::ranges::find_if(closure.members, [&](const Member& each) {
        return IsBareName(blamed_) ? each.name == blamed_
                                   : each.elf() != nullptr && each.elf() == Elf(blamed_);
      });
      if (member == closure.members.end()) continue;
      if (!member->problem.ok() || error_.kind != LoaderError::kNotFound) return Put(file);
      if (uses_it == nullptr) uses_it = &file;
    }
    return uses_it != nullptr ? std::optional(Put(*uses_it)) : std::nullopt;
  }

  std::optional<Reconstruction> OfWholeLoad() {
    const Strings mentioned = suspects_.Mentioned();
    Strings named = suspects_.OfMessage();
    std::stable_partition(named.begin(), named.end(), [&](const std::string& path) {
      return std::ranges::contains(mentioned, Basename(path));
    });
    named.insert(named.begin(), mentioned.begin(), mentioned.end());
    if (std::optional<Reconstruction> load = FirstThatHasIt(named)) return load;
    if (std::optional<Reconstruction> load = FirstThatHasIt(suspects_.OfTraceback())) return load;
    if (!seen_.is_import) return std::nullopt;

    // `python -c 'import package.extension'` leaves no frame to go by.
    const Strings users = suspects_.UsersOf(blamed_);
    if (users.empty() || PackageFolderOf(users.front()) != PackageFolderOf(users.back()))
      return std::nullopt;
    std::optional<Reconstruction> load = FirstThatHasIt(users);
    if (load) load->is_guess = true;
    return load;
  }

  // The framework has hidden glibc's error, so the first of its files that fails is the one.
  std::optional<Reconstruction> OfMessage() {
    for (const std::string& file : suspects_.OfMessage()) {
      Reconstruction load = Put(file);
      const PythonEnvironment environment = EnvironmentOf(machine_, load.request);
      Strings prefixes = environment.prefixes;
      prefixes.append_range(environment.activated_prefixes);
      for (const std::string& prefix : prefixes) {
        for (const std::string& runtime : machine_.map.rules.backward_compatible)
          TryWithLoaded(Join(Join(prefix, "lib"), runtime), load);
      }
      if (load.fails()) return load;
    }
    return std::nullopt;
  }

  // How the job came to this file we do not know, so its directory goes first.
  std::optional<Reconstruction> OfBadFile() {
    if (!EndsSearch(machine_.files.Open(blamed_).AsLibrary())) return std::nullopt;
    const std::string path = std::exchange(blamed_, Cat(Basename(blamed_)));
    for (const Strings& files : {suspects_.Programs(), suspects_.OfTraceback()}) {
      std::optional<Reconstruction> load = FirstThatHasIt(files);
      if (load && load->fails()) return load;
    }
    Reconstruction load{RequestOf(blamed_)};
    load.process = ProcessFor(machine_, machine_.variables, load.request);
    load.process.library_path.emplace(load.process.library_path.begin(), Dirname(path));
    load.inspection = Inspect(machine_, load.process, load.request);
    for (Finding& finding : load.inspection.plan.findings) {
      if (finding.name == blamed_) finding.found_by = Rule::kPath;
    }
    return load;
  }

  Machine& machine_;
  const LoggedFailure& seen_;
  const LoaderError& error_;
  Suspects suspects_;
  std::string blamed_;  // the library that the error is about: a name, or a path
};

}  // namespace

std::optional<Reconstruction> Reconstruct(Machine& machine, const LoggedFailure& seen) {
  return Reconstructor(machine, seen).Run();
}

RunAdvice AdviseRun(Machine& machine, const LoggedFailure& seen, const Reconstruction& load) {
  Request request = load.request;
  if (machine.settings.mode != Mode::kRepair || load.inspection.plan.result != Result::kRepairable)
    return RunAdvice::kNone;
  if (IsBareName(request.name)) {
    // The rest of that load is unknown, or the program only asked where the library is.
    const bool was_opened = seen.error || seen.message->names_library;
    if (seen.is_import || !seen.program.empty() || !was_opened) return RunAdvice::kNone;
  }
  if (request.kind == Request::kStart && IsPrivileged(request.name)) return RunAdvice::kNone;
  // As the shim would put it: within the map's limits, and blind to what lazy binding hides.
  if (request.kind == Request::kDependency) request.kind = Request::kDlopen;
  request.binding = {.lazy = !seen.program.empty() || request.kind == Request::kStart};
  const Plan plan = Inspect(machine, load.process, request).plan;
  // Under the job's launcher, which this shell does not have, an MPI may be refused.
  const auto is_an_mpi = [&](const Finding& each) {
    return !MpisOf(machine.map, each.name, machine.files.Open(each.chosen).elf.get()).empty();
  };
  if (plan.result != Result::kRepairable || std::ranges::any_of(plan.findings, is_an_mpi))
    return RunAdvice::kNone;
  if (plan.is_start) return RunAdvice::kProgram;
  return seen.error.kind == LoaderError::kVersionNotFound &&
                 std::ranges::contains(machine.map.rules.backward_compatible,
                                       Basename(seen.error.object))
             ? RunAdvice::kRetry
             : RunAdvice::kJob;
}

}  // namespace dlmend
