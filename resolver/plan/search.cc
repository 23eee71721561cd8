// The search among copies.
//
// An attempt is greedy: it takes the first usable copy of each library. When the result does not
// fit together, the first mismatch names a few culprits (the copy that lacks the symbol, the copy
// that wants it), and each culprit is a branch in which that copy is banned. Bans only accumulate,
// so every branch ends, and the order of places decides wherever symbols do not. A budget bounds
// the whole: past it we refuse rather than keep a job waiting.
#include "resolver/plan/search.h"

#include <algorithm>

#include "resolver/plan/evidence.h"
#include "resolver/plan/local_providers.h"
#include "resolver/plan/vetting.h"

namespace dlmend {
namespace {

Objection Lacks(const Closure& closure, const Mismatch& mismatch) {
  return {Objection::kLacksSymbol, mismatch.What(), closure.members[mismatch.user].path,
          mismatch.Missing()};
}

// One depth-first search, with a budget of its own.
class Search {
 public:
  Search(Context& context, Policy& policy, Candidates& candidates)
      : context_(context), policy_(policy), candidates_(candidates) {}

  std::optional<Attempt> Solve(Constraints constraints) {
    if (++attempts_ > kMaxAttempts) return std::nullopt;
    std::optional<Branches> branches;
    {  // the attempt is large, and the branches may go deep
      Attempt attempt = MakeAttempt(context_, candidates_, std::move(constraints));
      if (attempts_ == 1) first = attempt;
      branches = Examine(attempt);
      if (!branches) return attempt;
    }
    for (Constraints& branch : *branches) {
      if (std::optional<Attempt> solution = Solve(std::move(branch))) return solution;
    }
    return std::nullopt;
  }

  bool gave_up() const { return attempts_ > kMaxAttempts; }

  Attempt first;
  Objections objections;
  Rivals rivals;
  bool chased_unbound = false;       // it turned a solution down for a lazily bound function
  bool met_loaded_obstacle = false;  // a new process might do better

 private:
  using Branches = std::vector<Constraints>;
  using Alternatives = absl::flat_hash_map<int, std::vector<Candidate>>;

  void Ban(Constraints& constraints, const CopyKey& copy, const Objection& why) {
    constraints.banned.try_emplace(copy, why);
    objections.try_emplace(copy, why);
  }

  Constraints Without(const Attempt& attempt, const Member& member, const Objection& why) {
    Constraints constraints = attempt.constraints;
    Ban(constraints, {member.name, member.file}, why);
    return constraints;
  }

  Objection BreaksLoadedUsers(const Member& loaded, const ElfFile& replacement) {
    for (const LoadedObject& object : context_.process.objects) {
      const LibraryFile* file = IsBareName(object.path) ? nullptr : context_.loader.FileOf(object);
      if (file == nullptr || !std::ranges::contains(file->elf->needed(), loaded.name)) continue;
      for (const Import& import : file->elf->Imports()) {
        if (loaded.elf()->Defines(import) && !replacement.Defines(import) &&
            (import.library.empty() || import.library == loaded.name)) {
          return {Objection::kLacksSymbol, Cat(import.name), object.path, {Cat(import.name)}};
        }
      }
    }
    return {};
  }

  // A branch without this member, if some other copy of it has what is missing.
  void AddCure(const Attempt& attempt, const Mismatch& mismatch, int index,
               Alternatives& alternatives, Branches& branches) {
    const Member& member = attempt.closure.members[index];
    const Member& natural = attempt.Natural(member);
    std::vector<std::pair<const LibraryFile*, Objection>> unfit;
    bool curable = false;
    const auto cures = [&](const Candidate& other) {
      if (other.objection || other.file == member.file) return false;
      Objection why;
      if (!mismatch.IsCuredBy(*other.file->elf)) why = Lacks(attempt.closure, mismatch);
      if (!why && natural.loaded) why = BreaksLoadedUsers(natural, *other.file->elf);
      curable = !why && !attempt.constraints.banned.contains({member.name, other.file});
      if (why) unfit.emplace_back(other.file, std::move(why));
      return curable;
    };
    // Places beyond the first cure are never opened. A cure ends the examination of this attempt,
    // so a list that is used again is always a whole one.
    auto [entry, is_new] = alternatives.try_emplace(index);
    std::vector<Candidate>& seen = entry->second;
    if (is_new) {
      for (Candidate&& other : candidates_.Enumerate({attempt.closure, natural})) {
        if (cures(seen.emplace_back(std::move(other)))) break;
      }
    } else {
      curable = std::ranges::any_of(seen, cures);
    }
    if (!curable) return;
    branches.push_back(Without(attempt, member, Lacks(attempt.closure, mismatch)));
    for (const auto& [file, why] : unfit) Ban(branches.back(), {member.name, file}, why);
  }

  // Tries our own choices before it overrules glibc's.
  void AddCures(const Attempt& attempt, const Mismatch& mismatch, Alternatives& alternatives,
                Branches& branches) {
    if (policy_.reach() <= Reach::kLoaded) return;
    // A function that is never called does no harm, so it is no reason to overrule glibc.
    const bool ours_only = !mismatch.fatal && !context_.request.binding.unbound_is_failure;
    for (const bool ours : {true, false}) {
      for (int i = 0; i < static_cast<int>(attempt.closure.members.size()); ++i) {
        const Member& member = attempt.closure.members[i];
        if (i == mismatch.user || (mismatch.provider != kNoMember && i != mismatch.provider) ||
            (attempt.ChoiceFor(member) != nullptr) != ours || (ours_only && !ours) ||
            !IsBareName(member.name) || member.elf() == nullptr) {
          continue;
        }
        if (member.loaded && !attempt.constraints.replace_loaded) {
          met_loaded_obstacle = true;
        } else {
          AddCure(attempt, mismatch, i, alternatives, branches);
        }
      }
    }
  }

  // If we chose the library that lacks something, or one of its parents, try another copy: it may
  // not need that.
  void AddOtherUsers(const Attempt& attempt, int user, Objection why, Branches& branches) {
    for (int i = user; i != kNoMember; i = attempt.closure.members[i].parent) {
      const Member& member = attempt.closure.members[i];
      if (i != user && !why.is_about_launcher()) {
        why.other = attempt.closure.members[user].path;
      }
      if (attempt.ChoiceFor(member) != nullptr) branches.push_back(Without(attempt, member, why));
    }
  }

  // Whether `copy` came with the loaded library that glibc's copy of `user` does not fit.
  bool CameWithLoadedSibling(const Closure& closure, const Mismatch& mismatch,
                             const Candidate& copy) {
    Machine& machine = context_.machine;
    const Member& user = closure.members[mismatch.user];
    return std::ranges::any_of(user.needs, [&](int need) {
      const Member& sibling = closure.members[need];
      if (!sibling.loaded || MatchesAny(machine.map.rules.backward_compatible, sibling.name)) {
        return false;
      }
      const Families& families = context_.catalog.Claimants(sibling.name);
      if (!families.empty() && families == context_.catalog.Claimants(user.name)) {
        const Install* install = context_.catalog.InstallOf(sibling.path);
        return install != nullptr && context_.catalog.Holds(*install, copy.path);
      }
      const ElfFile* its_own = machine.files.Open(Join(Dirname(user.path), sibling.name)).elf.get();
      return its_own != nullptr && mismatch.IsCuredBy(*its_own) &&
             machine.fs.Real(Dirname(sibling.path)) == machine.fs.Real(Dirname(copy.path));
    });
  }

  // glibc's own choice is overruled for its own wants only where nothing else could meet them: it
  // needs a newer glibc, or is of another release than its loaded siblings. Never an MPI, though,
  // which has to match its launcher.
  void AddSoundCopies(const Attempt& attempt, const Mismatch& mismatch, Branches& branches) {
    if (policy_.reach() <= Reach::kLoaded) return;
    const Closure& closure = attempt.closure;
    const bool needs_other_glibc =
        mismatch.provider != kNoMember && mismatch.version.starts_with("GLIBC_");
    // A library that brought it in came from the same system, and its other copy may do without.
    for (int i = mismatch.user; i != kNoMember;
         i = needs_other_glibc ? closure.members[i].parent : kNoMember) {
      const Member& member = closure.members[i];
      if (attempt.ChoiceFor(member) != nullptr || !IsBareName(member.name) ||
          !MpisOf(context_.machine.map, member.name, member.elf()).empty()) {
        return;
      }
      Constraints constraints = attempt.constraints;
      bool found = false;
      for (const Candidate& copy : candidates_.Enumerate({closure, member})) {
        if (copy.objection || copy.file == member.file) continue;
        found = needs_other_glibc || CameWithLoadedSibling(closure, mismatch, copy);
        if (found) break;
        constraints.banned.try_emplace({member.name, copy.file});
      }
      if (!found) continue;
      Ban(constraints, {member.name, member.file},
          {Objection::kNeedsSymbol, mismatch.What(),
           i == mismatch.user ? "" : closure.members[mismatch.user].path});
      branches.push_back(std::move(constraints));
    }
  }

  // No copy defines the symbol, but one may depend on a library that does.
  void AddOtherDependencies(const Attempt& attempt, const Mismatch& mismatch,
                            Alternatives& alternatives, Branches& branches) {
    const Objection why = Lacks(attempt.closure, mismatch);
    for (const int need : attempt.closure.members[mismatch.user].needs) {
      const Member& member = attempt.closure.members[need];
      if (attempt.ChoiceFor(member) == nullptr) continue;
      const auto may_help = [&](const Candidate& other) {
        return !other.objection && other.file->elf->needed() != member.elf()->needed();
      };
      if (mismatch.provider == kNoMember) objections.try_emplace({member.name, member.file}, why);
      if (mismatch.provider == need ||
          (mismatch.provider == kNoMember && std::ranges::any_of(alternatives[need], may_help))) {
        branches.push_back(Without(attempt, member, why));
      }
    }
  }

  // Lazy binding would let any file of the right name pass, such as one vendor's libgraph.so for
  // some other program's. An unclaimed library has to define something that its user uses.
  bool RejectUnrelatedLibraryOfSameName(const Attempt& attempt, Branches& branches) {
    for (const Mismatch& mismatch : attempt.mismatches) {
      const Member& user = attempt.closure.members[mismatch.user];
      for (const int need : user.needs) {
        const Member& member = attempt.closure.members[need];
        const Choice* choice = attempt.ChoiceFor(member);
        if (choice == nullptr || choice->family != nullptr ||
            choice->candidate.install->trust < Trust::kMachine ||
            context_.catalog.Holds(*choice->candidate.install, user.path) ||
            std::ranges::any_of(
                user.elf()->Imports(),
                [&](const Import& each) { return member.elf()->Defines(each); })) {
          continue;
        }
        branches.push_back(Without(attempt, member, {Objection::kUnrelated, user.path}));
        return true;
      }
    }
    return false;
  }

  // Nothing if the attempt is a solution. Otherwise the ways on, of which there may be none.
  std::optional<Branches> Examine(const Attempt& attempt) {
    const Closure& closure = attempt.closure;
    Branches branches;
    if (closure.too_large) return branches;
    if (const int problem = closure.FirstProblem(); problem != kNoMember) {
      const Member& member = closure.members[problem];
      AddOtherUsers(attempt, member.parent, {Objection::kNeedsLibrary, member.name}, branches);
      return branches;
    }
    for (const Member& member : closure.members) {
      // A ban that found no replacement has left glibc's copy in place.
      if (attempt.constraints.banned.contains({member.name, member.file})) return branches;
      // A library that we chose must not bring in what we would not supply.
      if (!member.is_new() || context_.alone.closure.Find(member.name) != kNoMember) continue;
      if (Objection other_mpi = LauncherObjection(context_.machine, member.name, member.elf())) {
        AddOtherUsers(attempt, member.parent, std::move(other_mpi), branches);
        return branches;
      }
    }

    Alternatives alternatives;
    const auto fatal = std::ranges::find(attempt.mismatches, true, &Mismatch::fatal);
    if (fatal != attempt.mismatches.end()) {
      AddCures(attempt, *fatal, alternatives, branches);
      if (branches.empty() && !attempt.constraints.replace_loaded) {
        std::string provider = FindLocalProvider(context_, attempt, *fatal);
        if (!provider.empty()) {
          branches.emplace_back(attempt.constraints).extra_scope.push_back(std::move(provider));
        }
      }
      if (branches.empty()) AddOtherDependencies(attempt, *fatal, alternatives, branches);
      AddOtherUsers(attempt, fatal->user, {Objection::kNeedsSymbol, fatal->What()}, branches);
      if (branches.empty()) AddSoundCopies(attempt, *fatal, branches);
      return branches;
    }

    if (RejectUnrelatedLibraryOfSameName(attempt, branches)) return branches;
    for (const Mismatch& mismatch : attempt.mismatches) {
      if (attempt.constraints.bind_everything) AddCures(attempt, mismatch, alternatives, branches);
      chased_unbound |= !branches.empty();
      if (!branches.empty()) return branches;
    }
    std::optional<Doubt> doubt = FindDoubt(context_, candidates_, attempt);
    if (!doubt) return std::nullopt;
    for (Candidate& rival : doubt->rivals) {
      rivals[doubt->member->name].try_emplace(rival.path, std::move(rival));
    }
    return Branches{Without(attempt, *doubt->member, doubt->objection)};
  }

  Context& context_;
  Policy& policy_;
  Candidates& candidates_;
  int attempts_ = 0;
};

// With `fixed_members_only`, it asks only about those that no LD_LIBRARY_PATH could move.
bool IsAllIn(Catalog& catalog, const Attempt& attempt, const Family& family, const Install& install,
             bool fixed_members_only = false) {
  return std::ranges::all_of(attempt.closure.members, [&](const Member& member) {
    const std::string_view name = Basename(member.name);
    if (!family.Claims(name) || (fixed_members_only && member.rule > Rule::kRpath)) return true;
    // Two families may claim a name, and then the other's copy does not count.
    return catalog.Holds(install, member.path) || catalog.Claimants(name).size() > 1;
  });
}

// Where the solution takes this choice's family from several installs, looks for one that has it
// all.
void PreferSingleInstall(Context& context, Policy& policy, Candidates& candidates,
                         const Choice& choice, SearchResult& result) {
  Catalog& catalog = context.catalog;
  Attempt& solution = *result.solution;  // NOLINT(bugprone-unchecked-optional-access)
  const Family& family = *choice.family;
  const bool has_pin = std::ranges::any_of(solution.choices, [&](const Choice& each) {
    return each.family == &family && each.candidate.install->origin.kind == Origin::kPin;
  });
  if (has_pin || IsAllIn(catalog, solution, family, *choice.candidate.install) ||
      !context.InUse(family).empty()) {
    return;
  }
  // A copy from the search path may be part of a larger install, and that usually has it all.
  const Install* home = catalog.InstallOf(choice.candidate.path);
  if (home != nullptr && IsAllIn(catalog, solution, family, *home)) return;
  for (const Install* install : catalog.InstallsOf(family)) {
    if (!candidates.In({solution.closure, choice.natural}, *install) ||
        !IsAllIn(catalog, solution, family, *install, /*fixed_members_only=*/true)) {
      continue;
    }
    Constraints constraints = solution.constraints;
    constraints.only[&family] = install;
    Search search(context, policy, candidates);
    std::optional<Attempt> whole = search.Solve(std::move(constraints));
    result.gave_up = search.gave_up();
    if (result.gave_up) return;
    if (!whole || !IsAllIn(catalog, *whole, family, *install)) continue;
    result.objections.merge(search.objections);
    for (const Choice& old : solution.choices) {
      if (old.family != &family || catalog.Holds(*install, old.candidate.path)) continue;
      result.objections.try_emplace({old.natural.name, old.candidate.file},
                                    Objection{Objection::kMixesInstalls, install->root});
    }
    solution = *std::move(whole);
    return;
  }
}

}  // namespace

SearchResult SearchCopies(Context& context, Policy& policy, Candidates& candidates) {
  SearchResult result;
  // For this process, and failing that for a new one; each time with the lazily bound functions,
  // and failing that without.
  Constraints constraints;
  for (bool met_loaded_obstacle = false;;) {
    Search search(context, policy, candidates);
    result.solution = search.Solve(constraints);
    result.gave_up = search.gave_up();
    result.objections.merge(search.objections);
    result.rivals.merge(search.rivals);
    if (result.first.closure.members.empty()) result.first = std::move(search.first);
    met_loaded_obstacle |= search.met_loaded_obstacle;
    if (result.solution) break;
    if (search.chased_unbound) {
      constraints.bind_everything = false;
    } else if (met_loaded_obstacle && !constraints.replace_loaded && !result.gave_up) {
      constraints = {.replace_loaded = true};
    } else {
      return result;
    }
  }
  Families done = {nullptr};
  while (result.solution) {
    const std::vector<Choice>& choices = result.solution->choices;
    const auto next = std::ranges::find_if(choices, [&](const Choice& choice) {
      return choice.at_fault && !std::ranges::contains(done, choice.family);
    });
    if (next == choices.end()) break;
    done.push_back(next->family);
    PreferSingleInstall(context, policy, candidates, Choice(*next), result);
    // A search that was cut short may have missed the install that has it all.
    if (result.gave_up) result.solution.reset();
  }
  return result;
}

}  // namespace dlmend
