// Turns a search's attempts, which point into files and closures, into findings that own their
// data.
#include <algorithm>
#include <map>

#include "resolver/plan/runtime_rules.h"
#include "resolver/plan/search.h"
#include "resolver/plan/vetting.h"

namespace dlmend {
namespace {

constexpr size_t kMostCopies = 64;

class Describer {
 public:
  Describer(Context& context, Candidates& candidates, const SearchResult& result, bool with_copies)
      : context_(context), candidates_(candidates), result_(result), with_copies_(with_copies) {}

  void AddSolution(const Attempt& plan) {
    for (const Choice& choice : plan.choices) {
      const Candidate& candidate = choice.candidate;
      Finding& finding = Add(plan, choice.natural);
      finding.chosen = candidate.path;
      finding.origin = candidate.install->origin;
      finding.needs_install = false;
      if (finding.origin.kind == Origin::kIndex) {
        finding.other_builds =
            context_.machine.index.OtherBuilds(finding.name, Dirname(candidate.path));
        finding.module_variables = context_.machine.index.VariablesOf(Cat(Dirname(candidate.path)));
        std::erase_if(finding.module_variables, [&](const std::string& name) {
          return context_.process.variables.IsSet(name);
        });
      }
      if (const auto newer = FindNewerRuntime(context_, choice.natural);
          newer && !finding.objection)
        finding.objection = {
            Objection::kLacksSymbol, "version " + newer->version, "", {"", newer->version}};
      if (!choice.at_fault) finding.fault = Fault::kMustMatch;
      if (finding.fault == Fault::kMissing && Basename(candidate.path) != finding.name &&
          candidate.file->elf->soname() != finding.name) {
        finding.fault = Fault::kAlias;
      }
      const Family* family = choice.family != nullptr ? choice.family : candidate.install->family;
      if (family != nullptr) finding.family = family->name;
    }
    for (const std::string& provider : plan.constraints.extra_scope) {
      Finding& finding = findings.emplace_back(Finding{
          .fault = Fault::kLocalProvider, .name = Cat(Basename(provider)), .chosen = provider});
      const ElfFile& elf = *context_.machine.files.Open(provider).elf;
      const auto& mismatches = result_.first.mismatches;
      const auto cured = std::ranges::find_if(
          mismatches, [&](const Mismatch& each) { return each.IsCuredBy(elf); });
      if (cured == mismatches.end()) continue;
      finding.needed_by = result_.first.closure.members[cured->user].path;
      finding.symbols = {cured->Missing()};
    }
    if (context_.request.binding.unbound_is_failure) AddMismatches(plan);
  }

  void AddFailure(const Attempt& attempt) {
    for (const Member& member : attempt.closure.members) {
      const Member& natural = attempt.Natural(member);
      if (natural.problem.ok()) continue;
      Finding& finding = Add(attempt, natural);
      // With a library still missing, the copies of the others were never put to the test.
      if (member.problem.ok() && attempt.closure.FirstProblem() != kNoMember) {
        finding.needs_install = false;
      }
    }
    AddMismatches(attempt);
  }

  std::vector<Finding> findings;

 private:
  Objection ObjectionTo(const CopyKey& copy) const {
    const auto found = result_.objections.find(copy);
    return found != result_.objections.end() ? found->second : Objection{};
  }

  // With the rivals that lie beyond an index's best few.
  std::vector<Candidate> CopiesOf(const Attempt& attempt, const Member& natural) {
    std::vector<Candidate> copies = candidates_.All({attempt.closure, natural});
    const auto rivals = result_.rivals.find(natural.name);
    if (rivals == result_.rivals.end() || result_.solution) return copies;
    for (const auto& [path, rival] : rivals->second) {
      if (std::ranges::contains(copies, rival.file, &Candidate::file)) continue;
      copies.push_back(rival);
      copies.back().objection = {Objection::kRival};
    }
    return copies;
  }

  // Its `module_path` is left only if MODULEPATH lacks that.
  ModuleLoad ModuleThatChooses(const Candidate& copy) {
    const Variables& variables = context_.process.variables;
    ModuleLoad module = context_.machine.index.ModuleOf(Cat(Dirname(copy.path)));
    if (module.IsAvailable(variables)) module.module_path.clear();
    return module.IsLoaded(variables) ? ModuleLoad() : module;
  }

  Finding& Add(const Attempt& attempt, const Member& natural, const Mismatch* to_cure = nullptr) {
    FileSystem& fs = context_.machine.fs;
    Finding& finding =
        findings.emplace_back(Finding{.name = natural.name, .found_by = natural.rule});
    if (natural.parent != kNoMember) {
      finding.needed_by = fs.Tidy(attempt.closure.members[natural.parent].path);
    }
    if (!natural.path.empty()) {
      finding.found = fs.Tidy(natural.path);
      finding.fault = natural.loaded ? Fault::kOldCopyLoaded : Fault::kWrongCopy;
      finding.objection = ObjectionTo({natural.name, natural.file});
      if (!natural.problem.ok()) {
        finding.fault = Fault::kBroken;
        finding.objection = LoadObjection(natural.problem);
      }
    }
    const Families& families = context_.catalog.Claimants(natural.name);
    if (!families.empty()) finding.family = families.front()->name;
    if (!with_copies_ || !IsBareName(natural.name)) return finding;

    finding.needs_install = true;
    for (const Candidate& candidate : CopiesOf(attempt, natural)) {
      if (candidate.file == natural.file || finding.copies.size() == kMostCopies) continue;
      Objection why = candidate.objection;
      if (!why) why = ObjectionTo({natural.name, candidate.file});
      if (!why && to_cure != nullptr && !to_cure->IsCuredBy(*candidate.file->elf)) {
        why = {Objection::kLacksSymbol, to_cure->What(), "", to_cure->Missing()};
      }
      if (!why || why.is_policy() || why.is_about_launcher() ||
          (why.is_doubt() && why.kind != Objection::kLeavesUndefined)) {
        finding.needs_install = false;
      }
      ModuleLoad module = why.is_doubt() && why.kind != Objection::kLeavesUndefined
                              ? ModuleThatChooses(candidate)
                              : ModuleLoad();
      finding.copies.push_back(
          {candidate.path, candidate.install->origin, std::move(why), std::move(module)});
    }
    return finding;
  }

  // No version says whose the symbol is, but the search may have found a copy with it, and doubted.
  int DoubtedProvider(const Attempt& attempt, int user) const {
    for (const int need : attempt.closure.members[user].needs) {
      const Member& member = attempt.closure.members[need];
      const auto is_doubt = [&](const auto& entry) {
        return entry.first.first == member.name && entry.second.is_doubt();
      };
      if (!result_.solution && std::ranges::any_of(result_.objections, is_doubt)) return need;
    }
    return kNoMember;
  }

  // One for each library that is left with undefined symbols, and each that should define them.
  void AddMismatches(const Attempt& attempt) {
    std::map<std::pair<int, int>, std::vector<const Mismatch*>> by_pair;
    for (const Mismatch& mismatch : attempt.mismatches) {
      if (mismatch.fatal || context_.request.binding.unbound_is_failure) {
        by_pair[{mismatch.user, mismatch.provider}].push_back(&mismatch);
      }
    }
    for (const auto& [pair, mismatches] : by_pair) {
      const int user = pair.first;
      const int provider = pair.second != kNoMember ? pair.second : DoubtedProvider(attempt, user);
      if (provider == kNoMember) {
        findings.push_back({Fault::kUndefinedSymbol, Cat(mismatches.front()->symbol->name)});
      } else if (attempt.ChoiceFor(attempt.closure.members[provider]) == nullptr) {
        Add(attempt, attempt.closure.members[provider], mismatches.front()).objection = {};
      } else {
        continue;  // its own finding has the objection
      }
      Finding& finding = findings.back();
      finding.needed_by = context_.machine.fs.Tidy(attempt.closure.members[user].path);
      finding.lazy = std::ranges::none_of(mismatches, &Mismatch::fatal);
      for (const Mismatch* mismatch : mismatches) finding.symbols.push_back(mismatch->Missing());
    }
  }

  Context& context_;
  Candidates& candidates_;
  const SearchResult& result_;
  bool with_copies_;
};

}  // namespace

std::vector<Finding> FindingsOf(Context& context, Candidates& candidates,
                                const SearchResult& result, bool with_copies) {
  Describer describer(context, candidates, result, with_copies);
  if (result.solution) {
    describer.AddSolution(*result.solution);
  } else {
    describer.AddFailure(result.first);
  }
  return std::move(describer.findings);
}

}  // namespace dlmend
