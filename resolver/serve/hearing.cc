#include "resolver/serve/hearing.h"

#include <map>
#include <set>

#include "resolver/diagnose/builds.h"
#include "resolver/diagnose/lookup.h"
#include "resolver/launch/launch.h"
#include "shim/common/protocol.h"

namespace dlmend {
namespace {

constexpr size_t kMostWeighed = 64;
// Where no cause is known. Each takes two lines.
constexpr size_t kMostSuspects = 2;

// Adds what the process has loaded since the failure, and says whether it asked for any of that.
// Python's own modules do not count: it imports some to look for a library once more, and to print
// a traceback.
bool CatchUp(Machine& machine, ShimRequest& asked, std::string_view mappings) {
  const std::vector<LoadedObject> since = AddMappedObjects(mappings, machine.files, asked.process);
  return std::ranges::any_of(since, [&](const LoadedObject& object) {
    return !IsStandardModule(object.path) &&
           !std::ranges::contains(asked.process.needed, object.soname) &&
           !std::ranges::contains(asked.process.needed, Basename(object.path));
  });
}

// A healthy job makes dozens of these.
bool IsProbe(const Plan& plan) { return plan.is_lookup || !plan.library_exists; }

// glibc's word stands, unless what it missed has been loaded since.
bool RefuseAsGlibcDid(Machine& machine, const ShimRequest& asked, Plan& plan) {
  const Request& request = asked.request;
  const Loader loader(asked.process, machine.fs, machine.files);
  const auto is_loaded = [&](const std::string& name) {
    return loader.LoadedFileNamed(Basename(name)) != nullptr || loader.LoadedAs(name) != nullptr;
  };
  if (!request.error || is_loaded(request.name) || is_loaded(request.error.object) ||
      request.error.kind == LoaderError::kUndefinedSymbol) {
    return false;
  }
  plan.result = Result::kUnrepairable;
  plan.reason = request.error.kind == LoaderError::kCannotMap && AddressSpaceLimit() != 0
                    ? Objection{Objection::kAddressSpaceLimit, Cat(AddressSpaceLimit() >> 10)}
                    : Objection{Objection::kModelDisagrees};
  return true;
}

class Hearing {
 public:
  Hearing(std::vector<ShimRequest> journal, const Ending& ending)
      : journal_(std::move(journal)), ending_(ending) {
    for (const ShimRequest& entry : journal_) {
      if (entry.exited) statuses_[entry.writer.pid] = *entry.exited;
    }
    std::erase_if(journal_, [](const ShimRequest& entry) { return entry.exited.has_value(); });
  }

  std::vector<Heard> Run(const MachineFor& machine_for) && {
    std::vector<Heard> all;
    std::set<std::pair<std::string, bool>> seen;
    std::set<int> has_later_failure;
    for (size_t i = journal_.size(); i-- > 0 && seen.size() < kMostWeighed;) {
      Heard heard{machine_for(journal_[i]), journal_[i]};
      heard.position = i;
      ShimRequest& asked = heard.asked;
      if (!seen.emplace(asked.request.name, asked.is_lookup).second || !Diagnose(heard)) continue;
      const Plan& plan = heard.diagnosis.plan;
      const auto is_the_same = [&](const Heard& other) {
        return other.diagnosis.plan.request == plan.request;
      };
      if (std::ranges::any_of(all, is_the_same)) continue;
      const bool is_last =
          (!asked.is_overtaken && has_later_failure.insert(asked.writer.pid).second) ||
          asked.is_lookup;
      if (IsProbe(plan) && !is_last) went_on_ = true;
      const auto status = statuses_.find(asked.writer.pid);
      has_succeeded_ = status != statuses_.end() && status->second == 0;
      heard.was_told |=
          status != statuses_.end() && status->second != 0 && asked.writer.pid != ending_.pid;
      heard.likelihood = std::max(heard.likelihood, LikelihoodOf(heard));
      all.push_back(std::move(heard));
    }
    // Of names that were tried in turn, the easiest to cure; and then the program's first choice.
    const auto rank = [](const Heard& each) {
      const bool is_probe = IsProbe(each.diagnosis.plan);
      const bool is_one_of_a_list = is_probe && each.likelihood == Heard::kCause;
      return std::tuple(-each.likelihood, is_probe,
                        is_one_of_a_list ? EffortToCure(each.diagnosis) : 0,
                        is_one_of_a_list ? each.position : 0);
    };
    std::ranges::stable_sort(all, {}, rank);
    return all;
  }

 private:
  // False if nothing is wrong with it.
  bool Diagnose(Heard& heard) {
    Machine& machine = *heard.machine;
    ShimRequest& asked = heard.asked;
    Request& request = asked.request;
    went_on_ = false;
    output_ = ending_.output.GetEndAfter(asked.output_position);
    if (request.kind == Request::kStart) return DiagnoseStart(heard);
    const bool has_objects = !asked.process.objects.empty();
    Complete(asked, machine);
    if (asked.writer.pid == ending_.pid || asked.is_lookup)
      went_on_ = CatchUp(machine, asked, ending_.mappings) && has_objects;
    request.list_copies = true;
    const bool is_shown = asked.is_lookup ? IsNamed(request) : IsShown(request);
    // A program that walks down a list of names begins with this one. It does not end with it.
    const bool ends_on_unversioned = !went_on_ && IsBareName(request.name) &&
                                     request.name.ends_with(".so") && !asked.is_overtaken &&
                                     machine.map.Claimants(request.name).empty() &&
                                     !machine.map.ProgramsDoWithout(request.name);
    const bool is_fatal =
        is_shown && !asked.is_lookup && (output_.is_traceback() || ends_on_unversioned);
    const Evidence evidence{is_fatal   ? Evidence::kFatal
                            : is_shown ? Evidence::kShown
                                       : Evidence::kSeen};
    if (asked.is_lookup) {
      heard.diagnosis =
          dlmend::Diagnose(machine, PlanLookup(machine, asked.process, request), evidence);
    } else if (!request.error && (IsBareName(request.name) || machine.fs.IsFile(request.name))) {
      return DiagnoseLazyBinding(heard);
    } else if (!DiagnoseLoad(heard, evidence)) {
      return false;
    }
    Diagnosis& diagnosis = heard.diagnosis;
    // Whatever programs usually do, this one did not get over it.
    if (is_fatal && diagnosis.plan.impact == Impact::kExpected)
      diagnosis.plan.impact = Impact::kProbe;
    heard.was_told = !WhatToLog(diagnosis.plan, machine.settings, Moment::kAtFailingExit).text;
    return diagnosis.verdict.severity != Severity::kNote &&
           (diagnosis.plan.result == Result::kUnrepairable ||
            diagnosis.plan.result == Result::kNeedsRestart);
  }

  bool DiagnoseLoad(Heard& heard, const Evidence& evidence) {
    const ShimRequest& asked = heard.asked;
    Strings also_failed;
    for (const ShimRequest& other : journal_) {
      if (other.writer.pid == asked.writer.pid && other.request.error)
        AddOnce(also_failed, other.request.name);
    }
    std::optional<Diagnosis> diagnosis;
    try {
      diagnosis =
          DiagnoseAmongBuilds(*heard.machine, asked.process, asked.request, also_failed, evidence);
    } catch (const std::bad_alloc&) {  // the model maps the files too, under the same limit
      if (AddressSpaceLimit() == 0) throw;
      diagnosis = {{.request = asked.request.name, .error = asked.request.error.text}};
    }
    if (!diagnosis) return false;
    heard.diagnosis = *std::move(diagnosis);
    Plan& plan = heard.diagnosis.plan;
    return plan.result != Result::kHealthy || RefuseAsGlibcDid(*heard.machine, asked, plan);
  }

  bool DiagnoseStart(Heard& heard) {
    Machine& machine = *heard.machine;
    Request& request = heard.asked.request;
    const Launch launch =
        PlanLaunch(machine, request.name, request.requester.arguments, /*is_job=*/false);
    heard.asked.writer.program = request.name = launch.file;
    const auto failed = std::ranges::find(launch.plans, Result::kUnrepairable, &Plan::result);
    if (failed == launch.plans.end()) return DiagnoseLazyBinding(heard);
    heard.diagnosis = dlmend::Diagnose(machine, *failed, {Evidence::kFatal});
    heard.was_told = true;
    heard.likelihood = Heard::kLikely;
    return true;
  }

  // Of a load or a start that succeeded.
  bool DiagnoseLazyBinding(Heard& heard) {
    Machine& machine = *heard.machine;
    const std::string& name = heard.asked.request.name;
    if (!ending_.may_lack_a_function ||
        (!IsBareName(name) && machine.files.Open(name).elf == nullptr))
      return false;
    Request request =
        RequestForFile(machine, name, Request::kDependency, heard.asked.request.requester.caller);
    Process process = ProcessFor(machine, machine.variables, request);
    if (request.kind != Request::kStart) process.program = heard.asked.process.program;
    const Inspection inspection = Inspect(machine, process, request);
    const std::vector<Finding>& findings = inspection.plan.findings;
    if (findings.empty() || inspection.hosted.closure.FirstProblem() != kNoMember) return false;
    heard.diagnosis = dlmend::Diagnose(machine, inspection, {Evidence::kSeen});
    heard.diagnosis.starts_anyway = true;
    // No repair is made while it loads, but a new start could have the right copy.
    if (inspection.plan.result == Result::kRepairable)
      heard.diagnosis.plan.result = Result::kNeedsRestart;
    const auto is_shown = [&](const Mismatch& each) {
      return each.symbol != nullptr && output_.Shows(Cat("undefined symbol: ", each.symbol->name));
    };
    if (std::ranges::any_of(inspection.hosted.mismatches, is_shown))
      heard.likelihood = Heard::kCause;
    return true;
  }

  // By glibc's words, or by the name alone where a program has put it in its own.
  bool IsShown(const Request& request) const {
    const OutputEnd& output = output_;
    const LoaderError& error = request.error;
    const bool names_a_symbol =
        error.kind == LoaderError::kUndefinedSymbol || error.kind == LoaderError::kVersionNotFound;
    return output.Shows(Basename(request.name)) ||
           (error && output.Shows(names_a_symbol ? error.detail : Basename(error.object)));
  }

  // A lookup has no words of glibc's.
  bool IsNamed(const Request& lookup) const {
    return output_.is_traceback() && output_.Shows(Before(After(lookup.name, "lib"), ".so"));
  }

  Heard::Likelihood LikelihoodOf(const Heard& heard) const {
    const OutputEnd& output = output_;
    const Request& request = heard.asked.request;
    const Diagnosis& diagnosis = heard.diagnosis;
    // A pool's worker hands its exception to its parent, and ends well.
    if (has_succeeded_)
      return output.is_traceback() && IsShown(request) ? Heard::kCause : Heard::kPossible;
    if (heard.asked.is_lookup) return IsNamed(request) ? Heard::kCause : Heard::kLikely;
    // A warning that the program printed and got over may be its last words too.
    if (IsShown(request))
      return output.is_traceback() || !went_on_ ? Heard::kCause : Heard::kLikely;
    // A path that was only tried leaves no trace in what a program says as it fails.
    const bool is_path_tried = !diagnosis.plan.library_exists && !IsBareName(request.name) &&
                               !output.empty() && diagnosis.cure.options.empty();
    return (went_on_ && IsProbe(diagnosis.plan)) || is_path_tried ||
                   (went_on_ && heard.asked.writer.pid != ending_.pid)
               ? Heard::kPossible
               : Heard::kLikely;
  }

  std::vector<ShimRequest> journal_;
  const Ending& ending_;
  std::map<int, int> statuses_;  // of the processes that have exited
  // Of the process whose failure is in hand.
  OutputEnd output_;
  bool went_on_ = false;
  bool has_succeeded_ = false;
};

}  // namespace

std::vector<Heard> Hear(std::vector<ShimRequest> journal, const Ending& ending,
                        const MachineFor& machine_for) {
  return Hearing(std::move(journal), ending).Run(machine_for);
}

void PutEndingRecords(const std::vector<Heard>& heard, std::string& reply) {
  size_t suspects = 0;
  bool has_probe = false;
  for (const Heard& each : heard) {
    const bool is_cause = each.likelihood == Heard::kCause;
    const bool is_probe = IsProbe(each.diagnosis.plan);
    if (each.likelihood < std::max(heard.front().likelihood, Heard::kLikely) ||
        suspects == kMostSuspects)
      break;
    if (each.was_told || (is_probe && has_probe)) continue;
    const LogDecision decision{.text = true, .json = true, .is_certain = is_cause};
    Writer writer = each.asked.writer;
    writer.invoked_as = each.asked.request.requester.invoked_as;
    const LogRecords records = RecordsOf(*each.machine, each.diagnosis, decision, writer);
    if (!records.json.empty()) protocol::Put(reply, protocol::Tag::kJson, records.json);
    if (records.text.empty()) continue;
    protocol::Put(reply, protocol::Tag::kText, records.text);
    suspects += is_cause ? 0 : 1;
    has_probe |= is_probe;
  }
}

}  // namespace dlmend
