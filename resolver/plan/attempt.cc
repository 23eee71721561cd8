// One walk over a load, with other files where glibc's will not do.
//
// A repair is as narrow as it can be: it replaces the libraries at fault. But a vendor's libraries
// are released together, and may not work with those of another install, so a sound member of the
// same family is taken from the chosen install too. Nothing else is, and nothing at all from a
// general directory, which holds all kinds of software that the job may have its own copies of.
//
// The sound member may come earlier in the load than the one at fault, so the walk is repeated
// until it learns of no new family.
#include <algorithm>

#include "resolver/plan/fix.h"
#include "resolver/plan/later_loads.h"
#include "resolver/plan/runtime_rules.h"

namespace dlmend {
namespace {

using InstallOfFamily = std::map<const Family*, const Install*>;

const Install* FirstInstallOf(const InstallOfFamily& installs, const Families& families) {
  for (const Family* family : families) {
    if (const auto found = installs.find(family); found != installs.end()) return found->second;
  }
  return nullptr;
}

class Chooser {
 public:
  Chooser(Context& context, Candidates& candidates, Attempt& attempt)
      : context_(context), catalog_(context.catalog), candidates_(candidates), attempt_(attempt) {}

  void Run() {
    Load load = context_.load;
    load.extra_scope = attempt_.constraints.extra_scope;
    do {
      attempt_.choices.clear();
      attempt_.choice_by_name.clear();
      in_this_walk_ = attempt_.constraints.only;
      kept_a_glibc_choice_ = needs_another_pass_ = false;
      attempt_.closure = context_.loader.Predict(
          load,
          [&](const Closure& closure, const Member& member) { return Choose(closure, member); });
    } while (needs_another_pass_);
  }

 private:
  bool IsAllowed(const Candidates::Want& want, const Candidate& candidate) const {
    if (attempt_.constraints.banned.contains({want.member.name, candidate.file})) return false;
    // The closure must not have a different file with this SONAME already.
    const int twin = want.closure.Find(candidate.file->elf->soname());
    return twin == kNoMember || want.closure.members[twin].file == candidate.file;
  }

  std::optional<std::string> Choose(const Closure& closure, const Member& member) {
    if (!IsBareName(member.name)) return std::nullopt;
    if (const std::optional<NewerRuntime> newer = FindNewerRuntime(context_, member);
        newer && IsAllowed({closure, member}, newer->candidate)) {
      return Take({member, newer->candidate});
    }
    if (const std::optional<Candidate> beside = CopyBeside(context_, closure, member);
        beside && IsAllowed({closure, member}, *beside)) {
      return Take({member, *beside});
    }
    const bool at_fault =
        !member.problem.ok() || attempt_.constraints.banned.contains({member.name, member.file});
    if (!at_fault && (member.loaded || member.rule == Rule::kRpath)) return std::nullopt;

    const Families& families = catalog_.Claimants(member.name);
    const Candidates::Want want{closure, member, FirstInstallOf(in_this_walk_, families)};
    const std::optional<Candidate> candidate = at_fault ? Replacement(want) : MatchingCopy(want);
    kept_a_glibc_choice_ |= !at_fault;
    if (!candidate) return std::nullopt;

    const Install* install = candidate->install;
    const Family* family = families.empty() ? nullptr : families.front();
    if (std::ranges::contains(families, install->family)) family = install->family;
    if (family != nullptr && at_fault) {
      in_this_walk_.try_emplace(family, install);
      if (in_any_walk_.try_emplace(family, install).second) {
        needs_another_pass_ |= kept_a_glibc_choice_;
      }
    }
    return Take({member, *candidate, family, at_fault});
  }

  std::string Take(Choice choice) {
    attempt_.choice_by_name[choice.natural.name] = attempt_.choices.size();
    return attempt_.choices.emplace_back(std::move(choice)).candidate.path;
  }

  std::optional<Candidate> Replacement(const Candidates::Want& want) {
    const Install* only =
        FirstInstallOf(attempt_.constraints.only, catalog_.Claimants(want.member.name));
    for (const Candidate& candidate : candidates_.Enumerate(want)) {
      if (!candidate.objection && IsAllowed(want, candidate) &&
          (only == nullptr || catalog_.Holds(*only, candidate.path)))
        return candidate;
    }
    return std::nullopt;
  }

  // A vendor's install also has libraries with names too plain to claim. One is the vendor's if
  // glibc found it among the same family's libraries.
  const Install* InstallForUnclaimed(const Member& member) {
    const std::string directory(Dirname(member.path));
    for (const auto& [family, install] : in_any_walk_) {
      const Family& vendor = *family;
      if (install->family == family && !catalog_.IsGeneralDirectory(directory) &&
          std::ranges::any_of(context_.machine.fs.List(directory),
                              [&](const std::string& entry) { return vendor.Claims(entry); })) {
        return install;
      }
    }
    return nullptr;
  }

  // The lib next to a program's bin may be a bundle's, or that of a prefix that much is installed
  // into. Both may have builds of the system's libraries, but a bundle has nothing to build
  // against.
  bool IsInGeneralDirectory(const Candidate& copy) {
    const std::string directory(Dirname(copy.path));
    const Origin::Kind origin = copy.install->origin.kind;
    if (origin == Origin::kIndex || origin == Origin::kLdSoConf ||
        catalog_.IsGeneralDirectory(directory))
      return true;
    return origin == Origin::kApplication && context_.machine.fs.HasEntry(directory, "pkgconfig") &&
           std::ranges::any_of(LibrariesHiddenBy(directory, context_.loader, context_.machine.fs),
                               [&](const auto& name) { return catalog_.Claimants(name).empty(); });
  }

  // The copy that a sound member should give way to, if any.
  std::optional<Candidate> MatchingCopy(const Candidates::Want& want) {
    const Member& member = want.member;
    const Families& families = catalog_.Claimants(member.name);
    const Install* install =
        want.first != nullptr ? want.first : FirstInstallOf(in_any_walk_, families);
    if (families.empty()) install = InstallForUnclaimed(member);
    std::optional<Candidate> copy = install ? candidates_.In(want, *install) : std::nullopt;
    if (!copy || copy->file == member.file || !IsAllowed(want, *copy) ||
        IsInGeneralDirectory(*copy)) {
      return std::nullopt;
    }
    // It stays with the members of its family that are loaded.
    for (const Family* family : families) {
      for (const auto& [in_use, loaded] : context_.InUse(*family)) {
        if (catalog_.Holds(*in_use, member.path)) return std::nullopt;
      }
    }
    return copy;
  }

  Context& context_;
  Catalog& catalog_;
  Candidates& candidates_;
  Attempt& attempt_;
  InstallOfFamily in_this_walk_;
  InstallOfFamily in_any_walk_;
  bool kept_a_glibc_choice_ = false;
  bool needs_another_pass_ = false;
};

}  // namespace

Attempt MakeAttempt(Context& context, Candidates& candidates, Constraints constraints) {
  Attempt attempt{.constraints = std::move(constraints)};
  Chooser(context, candidates, attempt).Run();
  attempt.mismatches = FindMismatches(attempt.closure, context.request.binding, context.loader,
                                      context.machine.files);
  // A lazy load would pass, and the program die at its first call, where alone it might have fallen
  // back. A version says whose the function is, so no file that we choose may be party to that.
  const auto is_chosen = [&](int index) {
    return attempt.ChoiceFor(attempt.closure.members[index]) != nullptr;
  };
  for (Mismatch& mismatch : attempt.mismatches) {
    if (mismatch.provider == kNoMember) continue;
    mismatch.fatal |= attempt.closure.members[mismatch.provider].elf() != nullptr &&
                      (is_chosen(mismatch.provider) || is_chosen(mismatch.user));
  }
  return attempt;
}

}  // namespace dlmend
