// What can only be done before a program starts.
#pragma once

#include <optional>
#include <vector>

#include "resolver/plan/planner.h"

namespace dlmend {

inline Variables With(const Variables& variables, const Fix& fix) {
  return variables.With(fix.edits).With(fix.vendor_variables);
}

struct Launch {
  // Applies a plan's fix to the program and its children.
  void Bequeath(std::optional<Plan> plan) {
    if (!plan) return;
    inherited = With(inherited, plan->fix);
    plans.push_back(*std::move(plan));
  }

  Variables inherited;  // what the program and its children see
  Variables at_start;   // what its ld.so sees
  // What is worth a word, in order. A plan that is no repair says that the program will not start.
  std::vector<Plan> plans;
  Strings store_roots;  // protocol::kStoreRootsVariable
  bool uses_a_stack = false;
  bool has_rules = false;  // so that the next start, of another script, may differ
  std::string file;        // that the command's name leads to; empty if none
};

// What one program needs in order to start. `is_job` for the command of `dlmend run`.
Launch PlanLaunch(Machine& machine, const std::string& command, const Strings& arguments,
                  bool is_job);

// What ld.so itself says, without running any of its code, against a file; empty if nothing.
std::string RefusalOfLoader(Machine& machine, const Process& process, const std::string& file);

// Whether it is plain, even without a map, that PlanLaunch would change and say nothing.
bool StartsAsItIs(Machine& machine, const std::string& file);

// What `dlmend run` gives a program that uses every stack, in order: each plan's `fix`.
std::vector<Plan> PlanEveryStack(Machine& machine);

// The parts of these two.

// Where a stub or an outdated driver comes first, and the real one exists. With `or_none`, also
// where glibc finds none.
std::optional<Plan> PutRealDriverFirst(Machine& machine, const Variables& variables,
                                       const Family& family, const std::string& name,
                                       const Strings& runpath, bool or_none);

// Where glibc finds no driver: lists its directory in LD_LIBRARY_PATH, for programs that read that.
std::optional<Plan> ListHiddenDriver(Machine& machine, const Variables& variables,
                                     const Family& family);

// The unset variables that only the stacks themselves read, and the list of those stacks.
std::vector<EnvEdit> StacksOwnVariables(Machine& machine, const Variables& variables);

// What a stack's own script would add, short of hiding a module of these sites.
std::optional<Plan> SetUpStack(Machine& machine, const Variables& variables, const Family& family,
                               const Strings& sites);

// Sets up each stack that the program uses.
void SetUpUsedStacks(Machine& machine, const Request& start, Launch& launch);

// Keeps from a program the directories that `dlmend run` has added, where they could hide its own.
void HideNothing(Machine& machine, const Request& start, Launch& launch);

// For `dlmend run --retry`: what one process's failure leaves for the next try.
std::string EncodeEdits(const std::string& real_program, const Fix& fix);
std::optional<Plan> ApplySavedEdits(Machine& machine, const Request& start);

// The edits of these rules of `dlmend fix`, as far as they are safe.
std::optional<Plan> ApplyStartRules(Machine& machine, const Request& start,
                                    const std::vector<FixRule>& rules);

}  // namespace dlmend
