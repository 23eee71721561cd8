#include "resolver/serve/answer.h"

#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdio>

#include "resolver/base/text.h"
#include "resolver/launch/launch.h"
#include "resolver/render/messages.h"
#include "resolver/serve/hearing.h"
#include "shim/common/protocol.h"
#include "shim/common/state.h"

namespace dlmend {
namespace {

using protocol::Put;
using protocol::Tag;

constexpr size_t kMaxRequestBytes = size_t{64} << 20;

void PutRecords(Machine& machine, const Diagnosis& diagnosis, const LogDecision& decision,
                const Writer& writer, std::string& reply) {
  const LogRecords records = RecordsOf(machine, diagnosis, decision, writer);
  if (!records.text.empty())
    Put(reply, diagnosis.plan.is_precaution ? Tag::kNotice : Tag::kText, records.text);
  if (!records.json.empty()) Put(reply, Tag::kJson, records.json);
  if (!records.json_at_exit.empty()) Put(reply, Tag::kJsonAtExit, records.json_at_exit);
}

LogDecision PutRecords(Machine& machine, const Plan& plan, Moment moment, const Writer& writer,
                       std::string& reply) {
  const LogDecision decision = WhatToLog(plan, machine.settings, moment);
  const Evidence evidence{plan.impact == Impact::kFatal ? Evidence::kFatal : Evidence::kSeen};
  PutRecords(machine,
             decision.ShowsCure()
                 ? Diagnose(machine, plan, evidence)
                 : Diagnosis{plan, Weigh(machine.map, plan.request, plan.impact, evidence)},
             decision, writer, reply);
  return decision;
}

// With these the shim can tell most probes apart by itself.
void PutPatterns(const Map& map, std::string& reply) {
  const auto put = [&](Tag tag, const std::string& pattern) {
    Put(reply, tag, {pattern.c_str(), pattern.size() + 1});
  };
  for (const Family& family : map.families) {
    for (const std::string& pattern : family.libraries) put(Tag::kClaimed, pattern);
  }
  for (const StringTable* table : {&map.rules.pin, &map.rules.aliases}) {
    for (const auto& [name, value] : *table) put(Tag::kClaimed, EscapePattern(name));
  }
  for (const Limit& limit : map.limits) {
    for (const std::string& pattern : limit.name) {
      const auto is_pinned = [&](const auto& pin) { return Matches(pattern, pin.first); };
      if (limit.is_optional() && std::ranges::none_of(map.rules.pin, is_pinned)) {
        put(Tag::kOptional, pattern);
      }
    }
  }
}

bool IsNotebookKernel(const Machine& machine, const Strings& arguments) {
  const Rules& rules = machine.map.rules;
  const auto is_set = [&](const std::string& name) { return machine.variables.IsSet(name); };
  const auto tells = [&](const std::string& each) {
    return MatchesAny(rules.notebook_arguments, each);
  };
  return std::ranges::any_of(rules.notebook_variables, is_set) ||
         std::ranges::any_of(arguments, tells);
}

void PutRepair(const Plan& plan, std::string& reply) {
  Put(reply, Tag::kBridge, plan.bridge);
  Put(reply, Tag::kOpenInstead, plan.open_instead);
  Put(reply, Tag::kSearch, plan.later_search);
  Put(reply, Tag::kRuntimeRules, plan.runtime_rules);
  for (const std::string& each : plan.store_roots) Put(reply, Tag::kStoreRoot, each);
  for (const auto& [path, soname, stamp] : plan.files) {
    std::string value(reinterpret_cast<const char*>(&stamp), sizeof stamp);
    Put(reply, Tag::kFile, value.append(soname).append(1, '\0').append(path).append(1, '\0'));
  }
}

void AnswerAtExit(const std::shared_ptr<Machine>& machine, const ShimRequest& asked,
                  std::string& reply) {
  std::vector<ShimRequest> journal = DecodeJournal(asked.journal);
  // A worker runs the same program, with much the same variables.
  for (ShimRequest& entry : journal) {
    const int pid = entry.writer.pid;
    entry.writer = asked.writer;
    if (pid != 0) entry.writer.pid = pid;
    entry.process.variables = asked.process.variables;
    entry.process.program = asked.process.program;
    const std::string caller = std::move(entry.request.requester.caller);
    entry.request.requester = asked.request.requester;
    entry.request.requester.caller = caller;
  }
  const Ending ending{OutputEnd::OfProcess(asked.writer.pid), asked.writer.pid, asked.mappings};
  PutEndingRecords(Hear(std::move(journal), ending, [&](const ShimRequest&) { return machine; }),
                   reply);
}

void AnswerBackEnd(Machine& machine, const ShimRequest& asked, std::string& reply) {
  const Plan plan = PlanBackEnd(machine, asked.process, asked.request);
  if (plan.result != Result::kRepairable) return;
  if (!plan.findings.empty()) PutRecords(machine, plan, Moment::kAtOnce, asked.writer, reply);
  PutRepair(plan, reply);
}

void AnswerBeforeCall(Machine& machine, const ShimRequest& asked, std::string& reply) {
  if (machine.settings.mode != Mode::kRepair) return;
  const Plan plan = PlanUnderRuntimeRules(machine, asked.process, asked.request);
  if (plan.result == Result::kUnrepairable) {
    const std::string reason = Printable(DescribeReason(plan.reason));
    Put(reply, Tag::kRefusal, Cat(plan.request, ": refused by dlmend: ", reason));
    Put(reply, Tag::kText, Cat("refusing to load ", Printable(plan.request), "\n  ", reason));
  } else if (plan.result == Result::kRepairable) {
    PutRecords(machine, plan, Moment::kAtOnce, asked.writer, reply);
    PutRepair(plan, reply);
  }
}

void AnswerLoad(Machine& machine, ShimRequest& asked, std::string& reply) {
  Complete(asked, machine);
  if (!asked.request.beside.empty()) return AnswerBackEnd(machine, asked, reply);
  if (asked.is_before_call) return AnswerBeforeCall(machine, asked, reply);
  asked.writer.will_exit = !asked.is_forked;
  asked.writer.invoked_as = asked.request.requester.invoked_as;
  asked.request.list_copies = machine.settings.verbose;
  const Plan plan = PlanLoad(machine, asked.process, asked.request);
  const bool is_notebook = IsNotebookKernel(machine, asked.request.requester.arguments);
  const LogDecision decision =
      PutRecords(machine, plan, is_notebook ? Moment::kAtOnceInNotebook : Moment::kAtOnce,
                 asked.writer, reply);
  if (machine.settings.mode == Mode::kRepair && plan.result == Result::kRepairable)
    PutRepair(plan, reply);
  if (plan.result == Result::kHealthy) Put(reply, Tag::kNothingWrong);
  const bool is_for_a_parent =
      plan.result == Result::kNeedsRestart ||
      (plan.result == Result::kUnrepairable && plan.impact >= Impact::kFallback);
  // glibc has failed where the model does not. That may be a race with another thread.
  if (decision.ask_at_exit || plan.result == Result::kHealthy ||
      (is_for_a_parent && machine.variables.IsSet(protocol::kRetryVariable))) {
    Put(reply, Tag::kAskAtExit);
  }
  if (decision.end_process) Put(reply, Tag::kEndProcess);
  if (plan.remember_miss) Put(reply, Tag::kRememberMiss);
  if (plan.only_claimed_names) Put(reply, Tag::kOnlyClaimedNames);
  if (plan.loader_is_damaged) Put(reply, Tag::kDisable);
  if (!machine.settings.verbose) PutPatterns(machine.map, reply);
}

void PutHealthyStart(const Machine& machine, std::string& reply) {
  Put(reply, Tag::kNothingWrong);
  if (machine.files.FoundAnyByRelativePath()) Put(reply, Tag::kOnlyHere);
}

void AnswerStart(Machine& machine, ShimRequest& asked, std::string& reply) {
  const std::string& name = asked.request.name;
  const Launch launch = PlanLaunch(machine, name, asked.request.requester.arguments, asked.is_run);
  asked.writer.program = launch.file.empty() ? name : machine.fs.Tidy(launch.file);
  Strings edits;
  for (const Plan& plan : launch.plans) {
    PutRecords(machine, plan, Moment::kAtOnce, asked.writer, reply);
    if (plan.result == Result::kRepairable && !plan.later_search.empty())
      edits.push_back(Cat(protocol::kSearchVariable, "=", plan.later_search));
  }
  if (!launch.store_roots.empty())
    edits.push_back(
        Cat(protocol::kStoreRootsVariable, "=", absl::StrJoin(launch.store_roots, "\n")));
  for (const auto& [variable, value] : launch.at_start.all()) {
    if (value != machine.variables.Get(variable)) edits.push_back(Cat(variable, "=", value));
    const std::string afterwards = launch.inherited.Get(variable);
    if (value == afterwards) continue;
    edits.push_back(Cat(protocol::kEditedPrefix, variable, "=", value));
    if (launch.inherited.IsSet(variable))
      edits.push_back(Cat(protocol::kRestorePrefix, variable, "=", afterwards));
  }
  // A job that is only reported on starts as it is.
  if (machine.settings.mode != Mode::kRepair) edits.clear();
  for (const std::string& edit : edits) Put(reply, Tag::kVariable, edit);
  if (launch.plans.empty() && edits.empty() && !launch.has_rules) PutHealthyStart(machine, reply);
}

// The program is waiting, and the kernel unmaps faster than destructors would.
[[noreturn]] void SendAndExit(std::string& reply) {
  Put(reply, Tag::kEnd);
  _exit(shim::WriteQuietly(STDOUT_FILENO, reply) ? 0 : 2);
}

[[noreturn]] void AnswerAndExit(ShimRequest& asked) {
  std::string reply;
  Put(reply, Tag::kVersion, protocol::kGreeting);
  const bool is_start = asked.request.kind == Request::kStart;
  if (is_start && !asked.is_run) {
    Machine bare(asked.process.variables, Machine::Knows::kNoMap);
    bare.files.set_pid(asked.writer.pid);
    if (StartsAsItIs(bare, asked.request.name)) {
      PutHealthyStart(bare, reply);
      SendAndExit(reply);
    }
  }
  const auto shared = std::make_shared<Machine>(asked.process.variables);
  Machine& machine = *shared;
  if (machine.settings.mode == Mode::kOff) {
    Put(reply, Tag::kDisable);
    Put(reply, Tag::kNothingWrong);
    SendAndExit(reply);
  }
  machine.files.set_pid(asked.writer.pid);
  const SiteDefaults& defaults = machine.map.defaults;
  if (!defaults.log.empty()) Put(reply, Tag::kTextLog, defaults.log);
  if (!defaults.json.empty()) Put(reply, Tag::kJsonLog, defaults.json);
  try {
    if (asked.is_exiting) {
      AnswerAtExit(shared, asked, reply);
    } else {
      (is_start ? AnswerStart : AnswerLoad)(machine, asked, reply);
    }
  } catch (const std::bad_alloc&) {  // the model maps the files too, under the same limit
    if (asked.request.error.kind != LoaderError::kCannotMap || AddressSpaceLimit() == 0) throw;
    Put(reply, Tag::kAskAtExit);
  }
  Put(reply, Tag::kWarnings, WarningLines(machine.Warnings()));
  SendAndExit(reply);
}

}  // namespace

int AnswerTheShim() {
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);  // the shim starts us with every signal blocked

  std::string message;
  char chunk[4096];
  for (ssize_t size = 0;
       message.size() < kMaxRequestBytes && (size = read(0, chunk, sizeof chunk)) > 0;) {
    message.append(chunk, static_cast<size_t>(size));
  }
  absl::StatusOr<ShimRequest> asked = DecodeRequest(message);
  if (!asked.ok()) {
    std::fprintf(stderr, "dlmend: %s\n", Message(asked.status()).c_str());
    return 2;
  }
  if (asked->request.kind == Request::kStart &&
      asked->process.variables.IsSet(protocol::kRetryVariable)) {
    std::string entry;
    Put(entry, Tag::kFailure, message);
    std::string directory =
        Cat(protocol::kRetryVariable, "=", asked->process.variables.Get(protocol::kRetryVariable));
    char* const variables[] = {directory.data(), nullptr};
    shim::AddToParentsJournal(shim::Environment(variables), entry);
  }
  AnswerAndExit(*asked);
}

}  // namespace dlmend
