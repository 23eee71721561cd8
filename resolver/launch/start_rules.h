// Which rules of `dlmend fix` apply to a program's startup. One whose cause is gone does not.
#pragma once

#include "resolver/plan/planner.h"

namespace dlmend {

// A process of `program` as it is just before its first dlopen, without its dependencies.
Process MakeRunningProcess(Machine& machine, const Variables& variables,
                           const std::string& program);

// The files that the failed load would get, without the rule, in place of the rule's preloads.
Strings FindFilesUnderPreloads(Machine& machine, const Variables& variables, const FixRule& rule);

// The rules for this program, with any script.
std::vector<FixRule> RulesForStart(Machine& machine, const Request& start);

// Those of `rules` that apply to this script on this machine. `file` is what was executed, which
// is a script if it is not the program, and `arguments` is its argv.
std::vector<FixRule> SelectStartRules(Machine& machine, const Variables& variables,
                                      const Request& start, const std::string& file,
                                      const Strings& arguments, std::vector<FixRule> rules);

}  // namespace dlmend
