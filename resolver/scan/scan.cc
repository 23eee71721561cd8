// A healthy installation is full of files that would not load by themselves: they are made to be
// loaded by a neighbour, wait for a driver that a build machine does not have, or are the optional
// part of a package. An image build can gate on a scan only if those raise no alarm. So every file
// is tried alone, those that fail are tried with their neighbours (neighbours.cc), and what still
// fails is held against the rest of its distribution (distributions.cc).
#include "resolver/scan/scan.h"

#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "resolver/base/strings.h"
#include "resolver/diagnose/builds.h"
#include "resolver/scan/distributions.h"
#include "resolver/scan/listed_files.h"
#include "resolver/scan/neighbours.h"
#include "resolver/scan/walk.h"

namespace dlmend {
namespace {

bool IsWorthChecking(const LibraryFile& file, std::string_view name) {
  if (file.elf != nullptr) {
    // The model is of glibc's loader, and says nothing of a program for musl's.
    return file.elf->is_dynamic() && !Basename(file.elf->interpreter()).starts_with("ld-musl");
  }
  // A linker script, or a library for another CPU, is meant for something other than dlopen.
  const std::string_view bytes = file.mapping.bytes();
  const bool is_module = name.contains(".cpython-") || name.contains(".abi3");
  if (!LibraryName(name).is_regular() || (absl::IsFailedPrecondition(file.status) && !is_module) ||
      IsLinkerScript(bytes)) {
    return false;
  }
  // What is left of a library after a bad copy, or in place of one from Git LFS.
  return bytes.empty() || bytes.starts_with(ELFMAG) || name.starts_with("lib") || is_module;
}

class Scanner {
 public:
  Scanner(Machine& machine, const Variables& variables)
      : machine_(machine),
        variables_(variables),
        neighbours_(machine, variables),
        distributions_(machine) {}

  Scan Run(const std::string& directory, const ScanOptions& options) && {
    Walked walked = Walk(directory, {.with_executables = true});
    // uv, Nix and Bazel install a wheel as links into a store.
    for (const std::string& link : walked.links) {
      FileSystem& fs = machine_.fs;
      if (fs.IsFile(link) && !IsBelow(fs.Real(link), fs.Real(directory)))
        walked.files.push_back(link);
    }
    std::ranges::sort(walked.files);
    for (const std::string& each : walked.unreadable) {
      if (!IsIgnored(options.ignore, each, directory, machine_.fs))
        scan_.unreadable.push_back(each);
    }
    std::vector<Inspection> failed;
    size_t done = 0;
    for (const std::string& path : walked.files) {
      if (options.progress) options.progress(done++, walked.files.size() + failed.size());
      if (!IsWorthChecking(machine_.files.Open(path), Basename(path))) continue;
      neighbours_.Add(path);
      if (IsIgnored(options.ignore, path, directory, machine_.fs)) {
        ++scan_.ignored;
      } else {
        TryAlone(path, failed);
      }
    }
    for (Inspection& alone : failed) {
      if (options.progress) options.progress(done++, walked.files.size() + failed.size());
      TryAmongNeighbours(std::move(alone));
    }
    for (Scan::FailingFile& failure : unweighed_) {
      if (failure.surroundings.kind == Mitigation::kNone)
        failure.surroundings = distributions_.MitigationOf(failure.inspection);
      const Plan& plan = failure.inspection.plan;
      const Verdict verdict =
          Weigh(machine_.map, plan.request, plan.impact, {.surroundings = failure.surroundings});
      (verdict.severity == Severity::kError ? scan_.problems : scan_.warnings)
          .push_back(std::move(failure));
    }
    DropOtherBuilds();
    DropDependencies();
    for (const std::string& site : walked.sites) {
      for (Scan::FailingFile& file : FilesUnlikeTheirRecords(machine_, site)) {
        const std::string& path = file.inspection.plan.request;
        const std::string inside = Join(site, After(path, machine_.fs.Real(site) + "/"));
        if (IsIgnored(options.ignore, inside, directory, machine_.fs) ||
            machine_.map.ProgramsDoWithout(Basename(path)))
          continue;
        (file.surroundings.kind == Mitigation::kNone ? scan_.problems : scan_.warnings)
            .push_back(std::move(file));
      }
    }
    scan_.has_python = !walked.sites.empty();
    return std::move(scan_);
  }

 private:
  void TryAlone(const std::string& path, std::vector<Inspection>& failed) {
    ++scan_.checked;
    Inspection inspection = Inspect(machine_, variables_, RequestForFile(machine_, path));
    distributions_.AddFile(path);
    if (inspection.plan.result != Result::kHealthy) return failed.push_back(std::move(inspection));
    scan_.healthy.push_back(path);
    distributions_.AddLoading(path);
    const bool is_program = machine_.files.Open(path).elf->is_meant_to_start();
    for (const Member& member : inspection.hosted.closure.members) {
      loaded_by_others_.insert(member.file);
      if (is_program) neighbours_.AddLibraryOfAProgram(member.path);
    }
  }

  void Accept(const std::string& path, Mitigation why, bool loads) {
    scan_.accepted.emplace_back(path, std::move(why));
    if (loads) distributions_.AddLoading(path);
  }

  void TryAmongNeighbours(Inspection alone) {
    const std::string path = alone.plan.request;
    const LibraryFile& file = machine_.files.Open(path);
    if (loaded_by_others_.contains(&file))
      return Accept(path, {Mitigation::kLoadedByNeighbour}, true);
    const Verdict verdict = Weigh(machine_.map, path, alone.plan.impact, {});
    if (verdict.severity == Severity::kNote) return Accept(path, verdict.why, false);

    const bool is_library = file.elf != nullptr && !file.elf->is_meant_to_start();
    const Neighbours::Outcome* among = is_library ? neighbours_.Try(path) : nullptr;
    const Inspection& rest = among != nullptr ? among->inspection : alone;
    const Family* driver = AbsentDriverOf(machine_.map, rest.plan);
    const std::string distribution = distributions_.DistributionOf(path);
    if (driver == nullptr && (among == nullptr || !among->lacks_nothing))
      return unweighed_.push_back({rest, distribution});

    // Python loads no wheel's library unasked, so this works only by the order of imports.
    const auto is_another_wheels = [&](const std::string& supplier) {
      return !distribution.empty() && !machine_.map.Claimants(Basename(supplier)).empty() &&
             distributions_.DistributionOf(supplier) != distribution;
    };
    if (among != nullptr && std::ranges::any_of(among->suppliers, is_another_wheels)) {
      distributions_.AddLoading(path);
      unweighed_.push_back({std::move(alone), distribution, {Mitigation::kLoadsAfterOtherWheel}});
    } else if (driver != nullptr) {
      Accept(path, {Mitigation::kWaitsForDriver, driver->title}, true);
    } else if (among->loads) {
      Accept(path, {Mitigation::kPlugInOfTree}, true);
    } else {
      Accept(path, {Mitigation::kPlugInOfFailure}, false);
    }
  }

  // A program tries such builds in turn, and needs one. So if none loads, the easiest to cure is a
  // problem, whatever else of its distribution loads.
  void DropOtherBuilds() {
    std::vector<Scan::FailingFile> files = std::exchange(scan_.warnings, {});
    const auto path_of = [](const Scan::FailingFile& each) -> const std::string& {
      return each.inspection.plan.request;
    };
    Strings others;
    std::vector<bool> is_done(files.size());
    for (size_t i = 0; i < files.size(); ++i) {
      if (is_done[i]) continue;
      const auto is_other_build = [&](const std::string& path) {
        return AreBuildsOfOneLibrary(machine_, path_of(files[i]), path);
      };
      std::vector<size_t> builds = {i};
      for (size_t j = i + 1;
           j < files.size() && files[i].surroundings.kind == Mitigation::kOthersLoad; ++j) {
        if (is_other_build(path_of(files[j]))) builds.push_back(j);
      }
      if (builds.size() == 1 || std::ranges::any_of(scan_.healthy, is_other_build) ||
          std::ranges::any_of(scan_.accepted, is_other_build,
                              &decltype(scan_.accepted)::value_type::first)) {
        scan_.warnings.push_back(files[i]);
        continue;
      }
      const size_t easiest = std::ranges::min(
          builds, {}, [&](size_t each) { return EffortToCure(Diagnose(machine_, files[each])); });
      for (const size_t each : builds) {
        is_done[each] = true;
        if (each != easiest) others.push_back(path_of(files[each]));
      }
      scan_.problems.push_back({files[easiest].inspection, files[easiest].distribution});
    }
    for (const std::string& path : others) Accept(path, {Mitigation::kOtherBuildReported}, false);
  }

  // A wheel's private libraries fail with the extension that needs them, whose cure covers them.
  void DropDependencies() {
    absl::flat_hash_set<const LibraryFile*> covered;
    for (std::vector<Scan::FailingFile>* list : {&scan_.problems, &scan_.warnings}) {
      std::ranges::stable_sort(*list, std::greater(), [](const Scan::FailingFile& each) {
        return each.inspection.hosted.closure.members.size();
      });
      std::vector<Scan::FailingFile> kept;
      for (Scan::FailingFile& failure : *list) {
        const auto& members = failure.inspection.hosted.closure.members;
        if (members.front().elf() != nullptr && covered.contains(members.front().file)) {
          Accept(failure.inspection.plan.request, {Mitigation::kNeededByFailure}, false);
          continue;
        }
        for (size_t i = 1; i < members.size(); ++i) {
          if (!members[i].loaded) covered.insert(members[i].file);
        }
        kept.push_back(std::move(failure));
      }
      std::ranges::sort(kept, {}, [](const auto& each) { return each.inspection.plan.request; });
      *list = std::move(kept);
    }
  }

  Machine& machine_;
  const Variables& variables_;
  Neighbours neighbours_;
  Distributions distributions_;
  absl::flat_hash_set<const LibraryFile*> loaded_by_others_;
  std::vector<Scan::FailingFile> unweighed_;
  Scan scan_;
};

}  // namespace

Diagnosis Diagnose(Machine& machine, const Scan::FailingFile& file) {
  return Diagnose(machine, file.inspection, {.surroundings = file.surroundings});
}

std::vector<Diagnosis> DiagnoseProblems(Machine& machine, const Scan& scan) {
  std::vector<Scan::FailingFile> loads;
  std::map<std::string, size_t> by_owner;
  for (const Scan::FailingFile& file : scan.problems) {
    const Plan& plan = file.inspection.plan;
    const bool needs_cure = plan.result == Result::kUnrepairable && !plan.reason;
    const std::string owner = !needs_cure                 ? plan.request
                              : file.distribution.empty() ? Cat(Dirname(plan.request))
                                                          : file.distribution;
    const auto [entry, is_new] = by_owner.try_emplace(owner, loads.size());
    if (is_new) loads.push_back(file);
    if (!is_new) Merge(loads[entry->second].inspection.plan, plan);
  }
  std::vector<Diagnosis> diagnoses;
  diagnoses.reserve(loads.size());
  for (const Scan::FailingFile& load : loads) diagnoses.push_back(Diagnose(machine, load));
  return diagnoses;
}

bool IsIgnored(const Strings& patterns, std::string_view path, std::string_view directory,
               FileSystem& fs) {
  if (patterns.empty()) return false;
  Strings cleaned;
  for (const std::string& pattern : patterns) cleaned.push_back(Clean(pattern));
  for (; path.size() > directory.size(); path = Dirname(path)) {
    std::string_view relative = path.substr(directory.size());
    if (relative.starts_with('/')) relative.remove_prefix(1);
    for (const std::string& spelling : {Clean(path), Cat(relative), fs.Tidy(path)}) {
      if (MatchesFile(cleaned, spelling)) return true;
    }
    if (path == Dirname(path)) break;
  }
  return false;
}

Scan ScanDirectory(Machine& machine, const Variables& variables, const std::string& directory,
                   const ScanOptions& options) {
  return Scanner(machine, variables).Run(directory, options);
}

}  // namespace dlmend
