#pragma once

#include "resolver/fix/trial.h"

namespace dlmend {

enum class Consent { kPlanOnly, kAsk, kGiven };

struct FixResult {
  struct Entry {
    FixRule rule;
    Command commands;
    enum State { kPlanned, kKept, kUndone, kFailed } state = kPlanned;
  };
  Outcome outcome;  // of the last trial
  std::vector<Entry> steps;
};

FixResult FixUntilItPasses(Trial& trial, Consent consent, bool is_job);

}  // namespace dlmend
