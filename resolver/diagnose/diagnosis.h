// The one path from a failure to what is said of it, whoever asks: the job's log, `check`,
// `explain`, `doctor` or `env`. They differ only in the evidence that they bring.
#pragma once

#include "resolver/cures/cure.h"
#include "resolver/launch/inspection.h"

namespace dlmend {

enum class Severity { kError, kWarning, kNote };

// Why a failure is less than an error.
struct Mitigation {
  enum Kind {
    kNone,
    // A warning.
    kLoadsAfterOtherWheel,
    kHostMayDefine,
    kSiblingLoads,  // subject: that build
    kOthersLoad,
    kOnlyADependency,  // subject: its package
    kNotPinned,
    // A note.
    kProgramsDoWithout,
    kLoadedByNeighbour,
    kWaitsForDriver,  // subject: its title
    kPlugInOfTree,
    kPlugInOfFailure,
    kNeededByFailure,
    kOtherBuildReported,
  } kind = kNone;
  std::string subject;
};

// What is known of a failure besides its plan.
struct Evidence {
  enum Fate {
    kPredicted,  // nobody has tried it
    kSeen,       // in a job, which may have got over it
    kShown,      // the same, but it is in the last words of the job
    kAskedFor,   // the user has named this very load
    kFatal,      // it ended a traceback, or a program
  } fate = kPredicted;
  Mitigation surroundings;  // what the other files of its tree show
};

struct Verdict {
  Severity severity = Severity::kError;
  Mitigation why;
};
Verdict Weigh(const Map& map, std::string_view request, Impact impact, const Evidence& evidence);

struct Diagnosis {
  Plan plan;
  Verdict verdict;
  Cure cure;
  bool starts_anyway = false;  // it lacks only functions that are bound at their first call
};
Diagnosis Diagnose(Machine& machine, Plan plan, const Evidence& evidence);
Diagnosis Diagnose(Machine& machine, const Inspection& inspection, const Evidence& evidence);

// Of loads that a program tried in turn, the lowest is the one to speak of.
int EffortToCure(const Diagnosis& diagnosis);
// Where every library is there, and one does not fit.
inline constexpr int kEffortOfAMismatch = 2;

// The same for one cause, whichever load meets it.
std::string KeyOf(const Finding& finding);
// Adds the findings that are new, so that one cure covers both loads.
void Merge(Plan& whole, const Plan& part);

// The members of a load that are stubs: it succeeds, and their functions then fail.
std::vector<Copy> StubsIn(Machine& machine, const Closure& closure);

}  // namespace dlmend
