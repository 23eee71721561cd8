// Something about a machine that makes jobs fail, or might. render/survey_report.cc has the words.
#pragma once

#include "resolver/diagnose/diagnosis.h"

namespace dlmend {

struct Hazard {
  enum Kind {
    kStubFolder,
    kUnfitDriver,  // other: a copy that would do
    kNewerDriver,
    kCompatibilityDriver,
    kDriverOffPath,
    kNoDriver,  // subject: the best copy, if there is any; other: the kernel module
    kEmptyDriver,
    kEmptyLeftover,
    kUnreadable,
    kWorldWritable,
    kOldIndex,    // other: the command that renews it
    kOldRuntime,  // names: each older copy, and then the newer
    kBreaksWheel,
    kShadowsWheel,
    kBreaksPrograms,  // other: the rest of LD_LIBRARY_PATH
    kShadowsSystem,
    kRelativePath,
    kPrivateMap,
    kNoLogDirectory,
    kBadSetting,  // subject: its reader's words
    kNoShim,
  } kind;
  std::string subject;  // a file or a directory
  std::string other;
  Strings names;  // of libraries
  Strings programs;
  Objection objection;
  std::string hint;             // the map's
  Fix fix;                      // for a driver, what `dlmend run` would do
  std::optional<Plan> example;  // a load that fails for it

  struct Traits {
    std::string_view code;
    Severity severity;
    bool is_about_driver = false;
  };
  Traits traits() const;
};

}  // namespace dlmend
