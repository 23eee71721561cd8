// What the rules of this layer share while they work on one failed load. They take a finding at a
// time, note its causes, and make offers for it. options.cc puts those together.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "resolver/cures/cure.h"
#include "resolver/cures/linux_distribution.h"

namespace dlmend {

// A library that somebody needs.
struct Need {
  std::string library;
  std::string user;  // a path; empty if nobody is known
};

class CureSearch {
 public:
  CureSearch(Machine& on, const Plan& failed, bool load_is_needed);
  Cure Run() &&;

  // The package that has this file, or else the file.
  Software SoftwareOf(const std::string& path);
  // The packages whose requirements may speak for a need: its user's, then those that led to it.
  std::vector<const Package*> RequestersOf(const Need& need);
  // By Python's name for it, whoever installed it.
  const DistributionFacts* FactsOf(const Package* package) const;

  // Whether the load has shown itself to be for another accelerator than its environment.
  bool IsForOtherVendor() const;
  bool has_python() const { return !site_.empty(); }
  const std::string& conda_prefix() const { return conda_prefix_; }

  // For a wheel's own site; with null, for the requester's. The manager is null if none offers it.
  PackageChange ChangeWheels(const Package* wheel, Change change);
  PackageChange ChangeConda(const std::string& prefix, Change change);
  PackageChange ChangeSystem(Change change);

  void Add(Cause cause) { cure_.causes.push_back(std::move(cause)); }
  // For the finding in hand, with the obstacles of its managers. False if one has declined.
  bool Offer(Option offer);
  // The same for every finding of this package's files, as it is replaced.
  bool OfferInPlaceOf(const Package& package, Option offer);
  // The finding in hand needs no cure: a repair will do, once the rest is cured.
  void Excuse() { needed_.erase(finding_); }

  Machine& machine;
  const Plan& plan;
  const bool is_needed;
  const PackageFacts facts;
  PackageRecords records;
  const LinuxDistribution system;

 private:
  void Diagnose(const Finding& finding);
  // Makes guesses of the offers that add a package, if `finding` expects another ABI.
  void CheckAbiVariant(const Finding& finding);

  std::string site_;
  std::string conda_prefix_;
  std::map<std::string, std::vector<ManagerPointer>> managers_;  // by what they change
  size_t finding_ = 0;
  std::set<size_t> needed_;
  std::vector<Option> offers_;
  Cure cure_;
};

inline Software SoftwareOf(const Package& package) { return {package.name, package.version}; }

// The rules. One that returns true has settled the need, with or without an offer.

// missing.cc and mismatched.cc
void DiagnoseMissing(CureSearch& search, const Finding& finding);
void DiagnoseBroken(CureSearch& search, const Finding& finding);
void DiagnoseMismatch(CureSearch& search, const Finding& finding);

// abi_variants.cc: a search path entry that names another build of a missing library.
std::optional<cause::AbiVariantExpected> FindExpectedAbiVariant(CureSearch& search,
                                                                const Finding& finding);

// restore.cc: files that are not as their package's record says.
void Restore(CureSearch& search, const Package& package);
bool RestoreListedFile(CureSearch& search, const std::string& name);
void DiagnoseOverwritten(CureSearch& search, const Finding& finding);
bool RestoreOverwritten(CureSearch& search, const std::string& path, const Need& need);

// copies.cc: a copy on this machine, which dlmend did not or cannot take.
bool DiagnoseCopies(CureSearch& search, const Finding& finding);
// For a load whose every library has a copy that would do, and whose plan has no fix.
void OfferPreload(CureSearch& search);
inline bool IsFarAway(const Copy& copy) { return copy.objection.kind == Objection::kFarAway; }
void OfferFarCopy(CureSearch& search, const Finding& finding);
bool DiagnoseNearName(CureSearch& search, const Need& need);

// companions.cc: a wheel that was built for another release of a framework.
bool DiagnoseCompanion(CureSearch& search, const Need& need);
void DiagnoseWheelPair(CureSearch& search, const Need& need, const Package& provider,
                       bool is_abi_known);

// wheels.cc: a library that pip can supply, by the requester's own words or else by the map.
bool DiagnoseWheel(CureSearch& search, const Need& need);
// The requirement of one of the need's requesters on this package, if it is not met.
std::optional<cause::UnmetRequirement> UnmetPinOn(CureSearch& search, const Need& need,
                                                  const std::string& name);
// False, with the reason added, if that would break another package's pin.
bool OfferWheel(CureSearch& search, Requirement requirement, const Need& need, Basis basis,
                Change::Verb verb = Change::kAdd);

// toolkits.cc: which release of a vendor's toolkit a library is of.
using Toolkits = std::vector<const Toolkit*>;
struct ToolkitChoice {
  const Toolkit* toolkit = nullptr;
  Toolkits installed;  // as wheels
  bool is_assumed = false;
  bool is_ruled_out = false;  // its wheels are not to be added here
};
ToolkitChoice ChooseToolkit(CureSearch& search, const Need& need);
// Returns nullopt if there is no kernel module, or if it can run `toolkit`.
std::optional<cause::DriverTooOld> CheckDriverVersion(Machine& machine, const Toolkit& toolkit);
bool IsToolkitWheel(const PackageFacts& facts, std::string_view name);
bool HasMark(std::string_view text, const Toolkit& toolkit);

// conda_packages.cc: a library whose package is absent, or was solved to a release with another
// SONAME. Each is false for a package that is null or not conda's.
bool DiagnoseConda(CureSearch& search, const Need& need);
bool OfferCondaDependency(CureSearch& search, const Package* user, std::string_view library,
                          bool by_name_only = false);
bool OfferCondaPin(CureSearch& search, const Package* user, const Package* provider);
// `words` are specifications from the map. They come from conda-forge, or from `user`'s channels.
void OfferFromConda(CureSearch& search, const std::string& words, const Package* user = nullptr);
Strings ChannelsAround(CureSearch& search, const Package& user);

// system_packages.cc: from the system, and inside a conda environment from conda too.
void OfferLibrary(CureSearch& search, const Need& need, const std::vector<Action>& then = {});

// owners.cc: says whose the file at fault is, where no package manager knows.
void NameOwner(CureSearch& search, const Finding& finding);

}  // namespace dlmend
