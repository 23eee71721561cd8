#pragma once

#include <optional>

#include "resolver/plan/candidates.h"

namespace dlmend {

// A library, by the name that it is asked for, and one file that could be it.
using CopyKey = std::pair<std::string, const LibraryFile*>;
using Objections = absl::flat_hash_map<CopyKey, Objection>;

// By the library's name, and then by path.
using Rivals = std::map<std::string, std::map<std::string, Candidate>>;

// What an attempt must respect.
struct Constraints {
  Objections banned;
  std::map<const Family*, const Install*> only;
  Strings extra_scope;
  bool replace_loaded = false;  // pretend that this is a new process
  bool bind_everything = true;  // prefer a copy that leaves no lazily bound function undefined
};

struct Choice {
  Member natural;  // what glibc would have done
  Candidate candidate;
  const Family* family = nullptr;
  bool at_fault = true;  // false if glibc's copy is sound, and only has to match the others
};

// One way to complete the load.
struct Attempt {
  const Choice* ChoiceFor(const Member& member) const {
    const auto found = choice_by_name.find(member.name);
    return found != choice_by_name.end() ? &choices[found->second] : nullptr;
  }
  const Member& Natural(const Member& member) const {
    const Choice* choice = ChoiceFor(member);
    // NOLINTNEXTLINE(bugprone-return-const-ref-from-parameter): `member` belongs to a closure
    return choice != nullptr ? choice->natural : member;
  }

  Constraints constraints;
  Closure closure;
  std::vector<Mismatch> mismatches;
  std::vector<Choice> choices;  // in the closure's order
  absl::flat_hash_map<std::string, size_t> choice_by_name;
};

// Walks the load as glibc would, and takes the first allowed copy wherever glibc has none.
Attempt MakeAttempt(Context& context, Candidates& candidates, Constraints constraints);

struct SearchResult {
  std::optional<Attempt> solution;  // with replace_loaded, it is for a new process only
  Attempt first;                    // the greedy one, which is where a diagnosis starts
  Objections objections;            // why copies were given up
  Rivals rivals;                    // of those copies, whether or not they were tried
  bool gave_up = false;
};
inline constexpr int kMaxAttempts = 256;

// Looks for an attempt in which everything fits.
SearchResult SearchCopies(Context& context, Policy& policy, Candidates& candidates);

// One for each change that the solution makes, or else for each thing in the way of one. Without
// `with_copies`, no place is opened for their sake.
std::vector<Finding> FindingsOf(Context& context, Candidates& candidates,
                                const SearchResult& result, bool with_copies);

}  // namespace dlmend
