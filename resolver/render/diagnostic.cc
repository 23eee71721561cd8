#include "resolver/render/diagnostic.h"

#include <nlohmann/json.hpp>

#include "resolver/base/strings.h"
#include "resolver/base/text.h"
#include "resolver/launch/inspection.h"
#include "resolver/render/fix_offer.h"
#include "resolver/render/modules.h"

namespace dlmend {

std::string Style::Wrap(std::string_view code, std::string_view text) const {
  return colour_ ? Cat("\x1b[", code, "m", text, "\x1b[0m") : std::string(text);
}

std::vector<Diagnostic> DiagnosticsOf(Machine& machine, const Diagnosis& diagnosis,
                                      bool dlmend_would_repair) {
  const Plan& plan = diagnosis.plan;
  if (plan.result == Result::kHealthy) return {};
  const Severity severity = diagnosis.verdict.severity;
  const bool repairs =
      plan.result == Result::kRepairable && !diagnosis.starts_anyway && dlmend_would_repair;
  std::vector<Diagnostic> diagnostics;
  for (const Finding& finding : plan.findings) {
    Diagnostic& diagnostic = diagnostics.emplace_back(
        Diagnostic{.severity = finding.fault == Fault::kMustMatch ? Severity::kNote : severity,
                   .code = FaultName(finding.fault),
                   .fact = Sentence(finding),
                   .key = KeyOf(finding)});
    if (!finding.chosen.empty()) {
      diagnostic.notes = {repairs ? Cat("dlmend would load ", finding.chosen)
                                  : Cat(finding.chosen, " would do")};
    } else if (finding.fault == Fault::kMissing && finding.copies.empty()) {
      diagnostic.notes = {"there is no copy in any place that dlmend knows"};
    }
    diagnostic.notes.append_range(CopyLines(finding));
  }
  if (diagnostics.empty())
    diagnostics.push_back(
        {severity, "unloadable", Cat(plan.request, " does not load"), {}, {}, plan.request});
  Diagnostic& last = diagnostics.back();
  if (plan.reason)
    last.notes.push_back(Cat("dlmend leaves it alone: ", DescribeReason(plan.reason)));
  const CureWords words = WordsOf(diagnosis);
  last.notes.append_range(words.notes);
  last.cure = words.command;
  last.helps = Strings{ModuleCommand(plan.fix), words.command} + words.helps +
               FixCommands(plan.fix) + OtherWays(machine, plan);
  std::erase(last.helps, "");
  if (severity != Severity::kError) return diagnostics;
  const Strings host =
      IsBareName(plan.request)
          ? RequestFor(machine, Request::kDlopen, plan.request).requester.invoked_as
          : Strings();
  if (const FixOffer offer = OfferOfFix(machine, diagnosis, host); offer.is_whole)
    last.helps.push_back("or let dlmend get it: " + offer.line);
  return diagnostics;
}

void DiagnosticList::Add(std::vector<Diagnostic> of_one_load) {
  if (of_one_load.empty()) return;
  const Strings helps = std::exchange(of_one_load.back().helps, {});
  const std::string cure = std::exchange(of_one_load.back().cure, "");
  size_t last = 0;
  for (Diagnostic& each : of_one_load) {
    const size_t index =
        each.key.empty() ? all_.size() : by_key_.try_emplace(each.key, all_.size()).first->second;
    if (index == all_.size()) {
      all_.push_back(std::move(each));
    } else if (each.severity < all_[index].severity) {
      all_[index] = std::move(each);
    }
    last = std::max(last, index);
  }
  for (const std::string& help : helps) AddOnce(all_[last].helps, help);
  if (all_[last].cure.empty()) all_[last].cure = cure;
}

Diagnostic* DiagnosticList::Find(const std::string& key) {
  const auto found = by_key_.find(key);
  return found != by_key_.end() ? &all_[found->second] : nullptr;
}

std::string Render(const Diagnostic& diagnostic, const Style& style) {
  const std::string label =
      Printable(Cat(SeverityName(diagnostic.severity), "[", diagnostic.code, "]"));
  const std::string painted[] = {style.Bad(label), style.Doubtful(label), style.Strong(label)};
  std::string text = Cat(painted[static_cast<size_t>(diagnostic.severity)], ": ",
                         style.Strong(Printable(diagnostic.fact)), "\n");
  for (const std::string& note : diagnostic.notes) Append(text, "  note: ", Printable(note), "\n");
  for (const std::string& help : diagnostic.helps) {
    Append(text, "  ", style.Good("help"), ": ", Printable(help), "\n");
  }
  return text;
}

Json ToJson(const Diagnostic& diagnostic) {
  return {{"severity", SeverityName(diagnostic.severity)},
          {"code", diagnostic.code},
          {"message", diagnostic.fact},
          {"notes", diagnostic.notes},
          {"help", diagnostic.helps},
          {"cure", OrNull(diagnostic.cure)}};
}

}  // namespace dlmend
