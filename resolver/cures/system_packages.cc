#include <unistd.h>

#include "resolver/cures/cure_search.h"

namespace dlmend {
namespace {

using Answer = LinuxDistribution::Answer;

// Empty if conda's package is not known, or if the environment has it already, in some version.
std::string AbsentCondaPackageFor(CureSearch& search, std::string_view library) {
  const std::string specification = LookupLibrary(search.facts.conda, library);
  return search.records.Find(Installer::kConda, CondaName(specification)) == nullptr ? specification
                                                                                     : "";
}

// The same package without the need, as opencv-python-headless is.
void OfferVariant(CureSearch& search, const Need& need) {
  for (const Package* wheel : search.RequestersOf(need)) {
    const DistributionFacts* known = search.FactsOf(wheel);
    if (known == nullptr || !MatchesAny(known->variant_lacks, need.library)) continue;
    // If the variant is installed too, this wheel has overwritten its files.
    const Package* variant = search.records.Find(Installer::kPip, known->variant);
    const Change exchange{
        Change::kExchange,
        {Cat(known->variant, "==", (variant != nullptr ? variant : wheel)->version)},
        {*wheel}};
    search.Offer({Route::kOtherPackage,
                  {search.ChangeWheels(wheel, exchange)},
                  Basis::kTable,
                  {{Obstacle::kLosesFeatures, wheel->name}}});
  }
}

void OfferFromSystem(CureSearch& search, const Need& need, const Answer& answer,
                     const std::vector<Action>& then) {
  const LinuxDistribution& system = search.system;
  Change change{Change::kAdd, {answer.package}};
  const std::string listed = system.InstalledPath(answer.package, need.library);
  if (!listed.empty()) {
    if (search.machine.files.Open(listed).status.ok())
      return search.Add(cause::InstalledOffThePath{answer.package, listed});
    if (!search.machine.fs.IsFile(listed)) search.Add(cause::FileGone{{answer.package}, listed});
    change.verb = Change::kRestore;
  }
  const bool is_guess = listed.empty() && answer.kind == Answer::kGuess;
  // A package that leaves something to do has not cured it yet.
  Option offer{Route::kSystem,
               {search.ChangeSystem(std::move(change))},
               !listed.empty()                    ? Basis::kRecord
               : is_guess || !answer.then.empty() ? Basis::kGuess
                                                  : Basis::kTable};
  offer.actions.append_range(then);
  if (!search.Offer(std::move(offer))) {
    return search.Add(cause::NoPackageKnown{need.library, system.DebianPackageOf(need.library),
                                            system.Search(need.library)});
  }
  if (is_guess) search.Add(cause::Guess{answer.package, system.Search(need.library)});
  if (!answer.then.empty()) search.Add(cause::NextStep{answer.then});
  if (!system.borrows_from().empty())
    search.Add(cause::BorrowedNames{system.title(), Cat(system.borrows_from())});
}

}  // namespace

void OfferLibrary(CureSearch& search, const Need& need, const std::vector<Action>& then) {
  const LinuxDistribution& system = search.system;
  const std::string conda = AbsentCondaPackageFor(search, need.library);
  const bool uses_conda = !conda.empty() && !search.conda_prefix().empty() && then.empty();
  if (uses_conda) OfferFromConda(search, conda);
  OfferVariant(search, need);

  const Answer answer = system.PackageFor(need.library);
  // A name that the program may only have been trying is not worth a guess.
  const bool is_worth_a_guess = !uses_conda && (search.plan.impact != Impact::kProbe ||
                                                search.is_needed || system.IsCommon(need.library));
  if (answer.kind == Answer::kKnown || (answer.kind == Answer::kGuess && is_worth_a_guess)) {
    OfferFromSystem(search, need, answer, then);
    if (!uses_conda && !conda.empty() && geteuid() != 0) search.Add(cause::InCondaForge{conda});
  } else if (!uses_conda && answer.kind == Answer::kNotInRelease) {
    search.Add(cause::NotInSystem{search.SoftwareOf(need.user), system.title(), need.library,
                                  answer.instead, LookupLibrary(search.facts.conda, need.library)});
  } else if (!uses_conda) {
    search.Add(cause::NoPackageKnown{need.library, system.DebianPackageOf(need.library),
                                     system.Search(need.library)});
  }
}

}  // namespace dlmend
