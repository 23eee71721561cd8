#include "resolver/render/fix_offer.h"

#include "resolver/base/text.h"
#include "resolver/launch/inspection.h"
#include "resolver/remedies/remedy.h"

namespace dlmend {

FixOffer OfferOfFix(Machine& machine, const Diagnosis& diagnosis, const Strings& invoked_as) {
  const Plan& plan = diagnosis.plan;
  const Option* best = diagnosis.cure.best();
  if (plan.result != Result::kUnrepairable || (best != nullptr && best->is_sure()) ||
      plan.findings.empty() || machine.settings.mode != Mode::kRepair)
    return {};
  const bool is_file = !IsBareName(plan.request);
  const Requester requester{is_file ? machine.fs.Tidy(plan.request) : "", invoked_as};
  const std::vector<Remedy> remedies = RemediesFor(
      machine, {.diagnosis = diagnosis, .requester = requester, .is_only_an_offer = true});
  const auto is_not_worth_a_line = [](const Remedy& each) {
    return each.is_a_choice || each.is_a_search();
  };
  if (std::ranges::all_of(remedies, is_not_worth_a_line)) return {};
  // A check must meet the same failure, and make a rule for the same owner.
  const std::string& target = is_file          ? requester.file
                              : plan.is_lookup ? plan.findings.front().name
                                               : plan.request;
  const Requester checked =
      is_file ? Requester{target} : RequestFor(machine, Request::kDlopen, target).requester;
  // A wheel's Python code may load what it requires first, and a check of the file runs none of
  // that.
  const auto is_unmet = [](const Cause& each) {
    return std::holds_alternative<cause::UnmetRequirement>(each);
  };
  const bool counts_on_python = !SiteOf(target).empty() && best != nullptr &&
                                !best->leaves.empty() &&
                                std::ranges::any_of(diagnosis.cure.causes, is_unmet);
  const bool check_will_do =
      !counts_on_python && OwnerFor(machine, checked) == OwnerFor(machine, requester) &&
      !target.starts_with('-') && (!is_file || machine.fs.IsFile(target)) &&
      !std::ranges::contains(plan.findings, Fault::kOldCopyLoaded, &Finding::fault);
  const std::string job = machine.variables.Get(protocol::kCommandVariable);
  // A program that opens one library by its name may well open more.
  if (check_will_do && (is_file || job.empty())) return {"dlmend fix " + ShellWord(target), true};
  if (!job.empty()) return {"dlmend fix -- " + job, true};
  return {"put `dlmend fix --` before the job's command"};
}

}  // namespace dlmend
