// A toolkit on LD_LIBRARY_PATH has the same names as the wheels. Whether that matters depends on
// who asks: an RPATH comes before the path, and a RUNPATH after it. Some packages even need the
// toolkit there, so "take it off" is no advice. We put the loads that really happen to the model:
// first the hosts', such as PyTorch's, then the wheels' other libraries.
#include <algorithm>
#include <map>

#include "resolver/base/strings.h"
#include "resolver/scan/library_path.h"
#include "resolver/survey/surveyor.h"

namespace dlmend {
namespace {

class ShadowFinder {
 public:
  explicit ShadowFinder(Surveyor& surveyor)
      : surveyor_(surveyor), machine_(surveyor.machine), process_(surveyor.process) {
    for (const std::string& path : surveyor.wheel_libraries)
      wheels_.try_emplace(Cat(Basename(path)), path);
    for (const Host& host : machine_.map.hosts) binding_.host_symbols.append_range(host.symbols);
  }

  void Run() {
    for (const std::string& site : surveyor_.catalog.environment().sites) {
      for (const Host& host : machine_.map.hosts) {
        if (!HostIsInstalled(host, site, machine_.fs)) continue;
        for (const std::string& library : host.libraries) {
          if (library.contains("{site}")) Try(Replace(library, "{site}", site), /*stays=*/true);
        }
      }
    }
    for (const std::string& path : surveyor_.wheel_libraries) Try(path, /*stays=*/false);
    for (const auto& [directory, names] : displaced_) {
      if (!std::ranges::contains(at_fault_, directory))
        surveyor_.Add({.kind = Hazard::kShadowsWheel,
                       .subject = directory,
                       .names = names,
                       .fix = WheelsFirst(names)});
    }
  }

 private:
  // The names for which a load takes a directory's copy instead of the wheel's, by directory.
  std::map<std::string, Strings> Displaced(const Closure& closure) {
    std::map<std::string, Strings> displaced;
    for (const Member& member : closure.members) {
      const auto wheel = wheels_.find(member.name);
      if (member.rule == Rule::kLibraryPath && wheel != wheels_.end() &&
          member.file != &machine_.files.Open(wheel->second)) {
        displaced[Cat(Dirname(member.path))].push_back(member.name);
      }
    }
    return displaced;
  }

  void Try(const std::string& path, bool stays) {
    if (machine_.files.Open(path).elf == nullptr) return;
    Request request = RequestFor(machine_, Request::kDependency, path);
    request.requester.invoked_as = surveyor_.request.requester.invoked_as;
    request.binding = binding_;
    const Prediction load = Predict(machine_, process_, request);
    for (auto& [directory, names] : Displaced(load.closure)) {
      Process without = process_;
      without.library_path = NewProcess(WithoutEntry(machine_.variables, directory, machine_.fs),
                                        "", machine_.fs, machine_.files)
                                 .library_path;
      const Prediction other = Predict(machine_, without, request);
      const Plan plan = load.works ? Plan() : PlanLoad(machine_, process_, request);
      const auto is_its_copy = [&, &folder = directory](const Finding& finding) {
        return Dirname(finding.found) == machine_.fs.Tidy(folder) &&
               finding.fault != Fault::kMustMatch;
      };
      if (!load.works && (other.works || std::ranges::any_of(plan.findings, is_its_copy))) {
        if (AddOnce(at_fault_, directory)) surveyor_.Add(ErrorAbout(directory, names, plan));
        continue;
      }
      // Where the load would not find the wheel's copy either, the directory hides nothing.
      for (const std::string& name : names) {
        const int index = other.closure.Find(name);
        if (index != kNoMember && other.closure.members[index].problem.ok())
          AddOnce(displaced_[directory], name);
      }
    }
    if (stays) AddLoaded(machine_, process_, path, binding_);
  }

  Hazard ErrorAbout(const std::string& directory, const Strings& names, const Plan& plan) {
    // The planner's own fix, unless that is to drop an entry that some other job may need.
    const bool drops_an_entry =
        std::ranges::contains(plan.fix.edits, EnvEdit::kSet, &EnvEdit::operation);
    return {.kind = Hazard::kBreaksWheel,
            .subject = directory,
            .names = names,
            .fix = plan.fix.empty() || drops_an_entry ? WheelsFirst(names) : plan.fix,
            .example = plan};
  }

  Fix WheelsFirst(const Strings& names) {
    Strings directories;
    for (const std::string& name : names) AddOnce(directories, Dirname(wheels_[name]));
    return {{{EnvEdit::kPrepend, kLibraryPathVariable, absl::StrJoin(directories, ":")}}};
  }

  Surveyor& surveyor_;
  Machine& machine_;
  Process process_;
  BindingRules binding_;
  std::map<std::string, std::string> wheels_;  // the first path of each name
  std::map<std::string, Strings> displaced_;
  Strings at_fault_;
};

}  // namespace

void FindShadowedWheels(Surveyor& surveyor) {
  if (!surveyor.process.library_path.empty()) ShadowFinder(surveyor).Run();
}

}  // namespace dlmend
