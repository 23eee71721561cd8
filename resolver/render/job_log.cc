// A healthy job has many failed loads, so the text log is silent about a failure until it is known
// to matter. JSON is for programs, and gets each as it happens.
#include "resolver/render/job_log.h"

#include <sys/utsname.h>

#include <algorithm>
#include <ctime>
#include <nlohmann/json.hpp>

#include "absl/strings/str_format.h"
#include "absl/time/civil_time.h"
#include "resolver/base/text.h"
#include "resolver/plan/vetting.h"
#include "resolver/render/fix_offer.h"
#include "resolver/render/json.h"
#include "resolver/render/modules.h"
#include "shim/common/protocol.h"

namespace dlmend {
namespace {

// Keeps a record readable, and far below the size of a reply.
constexpr size_t kMostFindingsLogged = 40;

bool IsAbout(const Plan& plan, Fault fault) {
  return !plan.findings.empty() && plan.findings.front().fault == fault;
}

bool HasCopies(const Plan& plan) {
  return std::ranges::any_of(plan.findings,
                             [](const Finding& each) { return !each.copies.empty(); });
}

// Two lines could not name each rival.
bool HasAChoice(const Plan& plan) {
  return std::ranges::any_of(plan.findings, [](const Finding& finding) {
    return std::ranges::any_of(finding.copies, [](const Copy& copy) {
      return copy.objection.is_doubt() && copy.objection.kind != Objection::kFarAway;
    });
  });
}

// A policy is beside the point if there is no copy, and is said already if it held one back.
bool NeedsItsReason(const Plan& plan) {
  if (!plan.reason.is_policy()) return true;
  return HasCopies(plan) && std::ranges::none_of(plan.findings, [&](const Finding& finding) {
           return std::ranges::any_of(finding.copies, [&](const Copy& copy) {
             return copy.objection.kind == plan.reason.kind;
           });
         });
}

std::string RequestOf(const Plan& plan) {
  return Cat(IsAbout(plan, Fault::kNoEnvironment) ? "the environment of " : "", plan.request);
}

// One library of a repair: the chosen file, and the one that it displaces.
void AddRepairLines(const Finding& finding, bool for_real, Strings& lines) {
  const std::string taking = Cat(for_real ? "  taking " : "  would take ", finding.chosen);
  if (finding.chosen.empty() || finding.fault == Fault::kNoEnvironment ||
      finding.fault == Fault::kLocalProvider) {
    lines.push_back("  " + Sentence(finding));
  } else if (finding.found.empty()) {
    lines.push_back(Basename(finding.chosen) == finding.name ? taking
                                                             : Cat(taking, " as ", finding.name));
  } else {
    lines.push_back(taking);
    lines.push_back(Cat("    not ", finding.found, " (", RuleName(finding.found_by), "),"));
    const bool lacks = finding.objection.kind == Objection::kLacksSymbol;
    lines.push_back("    which " +
                    (lacks ? "lacks " + finding.objection.subject : Complaint(finding)));
  }
}

void AddFixLines(const Plan& plan, Strings& lines) {
  const Fix& fix = plan.fix;
  const Strings commands = FixCommands(fix);
  const char* first = plan.result != Result::kRepairable ? "start it again after"
                      : fix.hides_system_libraries       ? "to fix it by hand"
                                                         : "to fix it for good";
  if (!fix.modules.empty()) {
    lines.push_back(Cat("  ", std::exchange(first, "or"), ": ", ModuleCommand(fix)));
  }
  for (size_t i = 0; i < commands.size(); ++i) {
    const char* lead = "and";
    if (i == 0) {
      lead = first;
    } else if (i == fix.edits.size() && fix.edits_suffice && !fix.links.empty()) {
      lead = "in time, mend the link too";
    }
    lines.push_back(Cat("  ", lead, ": ", commands[i]));
  }
}

std::string ContactOf(const Machine& machine) {
  const std::string& contact = machine.map.defaults.contact;
  return contact.empty() ? "" : Cat(" (for help here: ", contact, ")");
}

// The load may have had nothing to do with the job's end.
Strings BriefLines(Machine& machine, const Diagnosis& diagnosis, const CureWords& words) {
  const Plan& plan = diagnosis.plan;
  const std::string fact = FactOf(diagnosis);
  Strings steps = Strings{words.command, absl::StrJoin(FixCommands(plan.fix), " && ")};
  const bool is_command = !steps[0].empty() || !steps[1].empty();
  if (plan.findings.empty()) steps.push_back(DescribeReason(plan.reason));
  steps.append_range(words.helps);
  steps.push_back(Cat("`dlmend check ", ShellWord(plan.request), "` says more"));
  std::erase(steps, "");
  if (!plan.library_exists && !IsBareName(plan.request) && steps.size() == 1)
    return {fact + ", if that is why the job failed"};
  return {fact, Cat("  if that is why the job failed, ", is_command ? "try: " : "", steps.front(),
                    is_command ? "" : ContactOf(machine))};
}

// Without what the headline has said.
Finding UnderHeadline(Finding finding, const Plan& plan) {
  if (finding.fault == Fault::kMissing && Basename(finding.needed_by) == Basename(plan.request))
    finding.needed_by.clear();
  return finding;
}

Strings TextLines(Machine& machine, const Diagnosis& diagnosis, const CureWords& words) {
  const Plan& plan = diagnosis.plan;
  const bool repairs = plan.result == Result::kRepairable;
  const bool for_real = machine.settings.mode == Mode::kRepair;
  const char* verb = plan.is_precaution ? (for_real ? "preparing " : "would prepare ")
                                        : (for_real ? "repairing " : "would repair ");
  Strings lines = {Cat(repairs ? verb : "cannot repair ", plan.is_start ? "the start of " : "",
                       ShortPath(RequestOf(plan)), repairs && !for_real ? " (report mode)" : "",
                       plan.result == Result::kNeedsRestart ? " in a running process" : "")};
  if ((plan.findings.empty() || plan.is_lookup) && !plan.error.empty())
    lines.push_back("  " + plan.error);
  size_t from_rules = 0;  // the user has agreed to those, and need not read them at each start
  for (size_t i = 0; i < plan.findings.size() && i < kMostFindingsLogged; ++i) {
    const Finding finding = UnderHeadline(plan.findings[i], plan);
    if (repairs && finding.origin.kind == Origin::kFixRule && !machine.settings.verbose &&
        ++from_rules > 1)
      continue;
    if (repairs) {
      AddRepairLines(finding, for_real, lines);
    } else {
      lines.push_back("  " + Sentence(finding));
      if (!finding.chosen.empty()) lines.push_back(Cat("    ", finding.chosen, " would do"));
    }
    for (const std::string& line : CopyLines(finding)) lines.push_back("    " + line);
  }
  if (from_rules > 1)
    lines.push_back(Cat("  and ", from_rules - 1, " more that `dlmend fix` has supplied"));
  if (plan.findings.size() > kMostFindingsLogged) {
    lines.push_back(Cat("  and ", plan.findings.size() - kMostFindingsLogged, " more"));
  }
  if (!plan.other_builds.empty()) {
    lines.push_back("  the program also tried " + absl::StrJoin(plan.other_builds, ", "));
  }
  if (plan.reason && (NeedsItsReason(plan) || machine.settings.verbose))
    lines.push_back("  left alone: " + DescribeReason(plan.reason));
  for (const std::string& note : words.notes) lines.push_back("  " + note);
  if (!words.command.empty())
    lines.push_back(Cat(words.is_sure ? "  to cure it: " : "  try: ", words.command));
  for (const std::string& help : words.helps) lines.push_back("  help: " + help);
  // The rule is the lasting fix, and an export would not redirect a store library's data files.
  const auto is_by_a_rule = [](const Finding& each) {
    return each.fault == Fault::kFixRule ||
           (!each.chosen.empty() && each.origin.kind == Origin::kFixRule);
  };
  if (!repairs || std::ranges::none_of(plan.findings, is_by_a_rule)) AddFixLines(plan, lines);
  for (const std::string& way : OtherWays(machine, plan)) lines.push_back("  " + way);
  if (!repairs && !machine.map.defaults.contact.empty())
    lines.push_back("  for help here: " + machine.map.defaults.contact);
  return lines;
}

// By arithmetic, since gmtime would read time zone files.
std::string Now() {
  timespec now{};
  clock_gettime(CLOCK_REALTIME, &now);
  const absl::CivilSecond time = absl::CivilSecond(1970) + now.tv_sec;
  return absl::StrFormat("%04d-%02d-%02dT%02d:%02d:%02d.%03dZ", time.year(), time.month(),
                         time.day(), time.hour(), time.minute(), time.second(),
                         now.tv_nsec / 1'000'000);
}

Json JsonRecord(Machine& machine, const Diagnosis& diagnosis, const LogDecision& decision,
                const Writer& writer) {
  const Plan& plan = diagnosis.plan;
  const bool repairs = plan.result == Result::kRepairable;
  const char* event = machine.settings.mode == Mode::kRepair ? "repaired" : "would-repair";
  utsname names{};
  uname(&names);
  Json loaded = Json::array();
  for (const Finding& finding : plan.findings) {
    if (!repairs || finding.chosen.empty()) continue;
    loaded.push_back(
        {{"name", finding.name}, {"path", finding.chosen}, {"family", FamilyOf(finding)}});
  }
  std::string error = plan.is_start ? "the program would not start" : plan.error;
  if (IsAbout(plan, Fault::kUnfitDriver)) {
    error = Cat(plan.findings[0].found, " ", Complaint(plan.findings[0]));
  }
  Json record = {{"schema", kSchema},
                 {"event", repairs ? event : "unrepaired"},
                 {"time", Now()},
                 {"host", std::string(names.nodename)},
                 {"pid", writer.pid},
                 {"rank", writer.rank ? Json(*writer.rank) : Json()},
                 {"user", OrNull(writer.user)},
                 {"job", OrNull(writer.job)},
                 {"program", OrNull(writer.program)},
                 {"request", RequestOf(plan)},
                 {"error", error},
                 {"loaded", loaded},
                 {"routine", decision.routine},
                 {"certain", !decision.routine && decision.is_certain}};
  return record;
}

// A probe that came to nothing may have ended the job. It is worth a word if we know the cure, and
// it is not the driver of hardware that this machine does not have.
bool IsWorthAWord(Machine& machine, const Diagnosis& diagnosis) {
  const Plan& plan = diagnosis.plan;
  if (plan.findings.empty()) return false;
  const Family* family = machine.map.Find(plan.findings.front().family);
  if (family == nullptr) return !diagnosis.cure.options.empty() || HasCopies(plan);
  return family->drivers.empty() || !KernelModule(machine, *family).empty();
}

}  // namespace

LogDecision WhatToLog(const Plan& plan, const Settings& settings, Moment moment) {
  const bool exiting = moment == Moment::kAtFailingExit;
  if (plan.result == Result::kRepairable) {
    // A pilot should not count a job that was only at risk among those that failed.
    return {!exiting, !exiting, settings.mode != Mode::kRepair && plan.is_precaution};
  }
  const bool verbose = settings.verbose && !exiting;
  if (plan.result == Result::kHealthy) return {verbose, verbose, /*routine=*/true};
  if (plan.impact == Impact::kExpected) {
    return {verbose, verbose || (plan.library_exists && !exiting), /*routine=*/true};
  }

  const bool is_news = plan.impact >= Impact::kUnknown;
  const bool needs_new_start =
      plan.result == Result::kNeedsRestart || plan.reason.kind == Objection::kNeedsHost;
  // A repair that glibc refuses has been announced already.
  const bool urgent = plan.impact >= Impact::kFallback ||
                      plan.reason.kind == Objection::kRefusedByGlibc ||
                      (is_news && needs_new_start);
  if (exiting) return {.text = !urgent, .json = !urgent};
  return {.text = urgent || verbose || (is_news && moment == Moment::kAtOnceInNotebook),
          .json = urgent || verbose || plan.library_exists,
          .routine = !urgent,
          .ask_at_exit = !urgent && plan.library_exists,
          .end_process = settings.strict && settings.mode == Mode::kRepair &&
                         plan.impact == Impact::kFallback};
}

LogRecords RecordsOf(Machine& machine, const Diagnosis& diagnosis, const LogDecision& decision,
                     const Writer& writer) {
  const Plan& plan = diagnosis.plan;
  const bool json = decision.json && !(machine.variables.Get("DLMEND_JSON").empty() &&
                                       machine.map.defaults.json.empty());
  const bool is_silent = plan.impact == Impact::kProbe && IsBareName(plan.request) &&
                         !decision.routine && plan.result != Result::kRepairable &&
                         !IsWorthAWord(machine, diagnosis);
  if (is_silent && !decision.is_certain) return {};
  const FixOffer offer = decision.offers_fix && decision.ShowsCure()
                             ? OfferOfFix(machine, diagnosis, writer.invoked_as)
                             : FixOffer();
  LogRecords records;
  if (json) {
    Json record = JsonRecord(machine, diagnosis, decision, writer);
    AddDiagnosis(machine.map, diagnosis, record);
    if (offer.is_whole) record.update({{"cure", Strings{offer.line}}, {"cure_is_guess", true}});
    if (decision.ask_at_exit && writer.will_exit) {
      record["exited"] = true;
      records.json_at_exit = Dump(record, /*indented=*/false);
      record["exited"] = false;
    }
    records.json = Dump(record, /*indented=*/false);
  }
  if (!decision.text) return records;
  CureWords words = WordsOf(diagnosis);
  if (offer.is_whole && !words.command.empty())
    words.helps.insert(words.helps.begin(), "or by hand: " + words.command);
  if (offer.is_whole) words.command = offer.line;
  if (!offer.is_whole && !offer.line.empty()) words.helps.insert(words.helps.begin(), offer.line);
  const bool is_brief = !decision.is_certain && !machine.settings.verbose && !HasAChoice(plan);
  for (const std::string& line :
       is_brief ? BriefLines(machine, diagnosis, words) : TextLines(machine, diagnosis, words))
    Append(records.text, Printable(line), "\n");
  if (decision.end_process) records.text += "  ending the process, as DLMEND_STRICT is set\n";
  return records;
}

std::string FactOf(const Diagnosis& diagnosis) {
  const Plan& plan = diagnosis.plan;
  std::string fact = plan.is_lookup || plan.findings.empty()
                         ? plan.error
                         : Sentence(UnderHeadline(plan.findings.front(), plan));
  if (plan.findings.size() > 1)
    Append(fact, " (and ", Count(plan.findings.size() - 1, "more fault"), ")");
  if (plan.library_exists && !plan.is_lookup)
    fact = Cat(ShortPath(plan.request),
               diagnosis.starts_anyway ? " may have failed at a call: " : " did not load: ", fact);
  return fact;
}

std::string WarningLines(const Strings& warnings) {
  std::string lines;
  for (const std::string& warning : warnings) Append(lines, "warning: ", Printable(warning), "\n");
  return lines;
}

}  // namespace dlmend
