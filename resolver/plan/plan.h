// The planner's answer: an owned value, with no pointer and no sentence. render/ puts it in words.
#pragma once

#include <string>
#include <vector>

#include "resolver/base/variables.h"
#include "resolver/ldso/binding.h"
#include "resolver/places/catalog.h"

namespace dlmend {

// Why a copy was not taken, or why a whole request is left alone.
struct Objection {
  enum Kind {
    kNone,
    // The file itself.
    kUnloadable,  // subject: what the ELF reader says of it
    kUnreadable,
    kDanglingLink,
    kRelativePath,
    kExcluded,
    kForbidsDlopen,
    kStubFolder,  // subject: the folder
    kStub,
    kNeedsLaterKernel,  // subject: its release
    kOtherVersion,      // subject: its SONAME
    kOlderDriver,       // subject: its release; other: the kernel module's
    kNewerDriver,       // the same
    kOtherDriver,       // subject: the root of the only driver that works here
    kWorldWritable,     // subject: the directory, if it is not the file
    kOtherOwner,        // subject: what another user owns
    kOtherLauncher,     // subject: its MPI; other: the launcher's
    kUnclearLauncher,   // subject: the variables that show one
    // The file among the others.
    kSecondCopy,      // subject: the loaded file
    kMixesReleases,   // subject: the loaded file; other: the copy that came with that
    kMixesInstalls,   // subject: the root of the install that has it all
    kOtherMajor,      // subject: the loaded SONAME
    kAmbiguousMajor,  // subject: the major versions
    kLacksSymbol,     // subject: the symbol or version; other: who needs it
    kNeedsLibrary,    // subject: the name; other: its dependency that needs it, if not itself
    kNeedsSymbol,     // the same, for a symbol or version
    kUnrelated,       // subject: the library that uses nothing of it
    kWouldHide,       // of a directory; subject: the Python module
    // It fits, and may be another build than the one that was meant. Only the user can tell.
    kRival,
    kLeavesUndefined,  // subject: the function; other: who would call it
    kNotItsTree,       // subject: the file whose tree it is not
    kOtherBuildMeant,  // subject: the directory that is gone; other: who names it
    kWheelHasItsOwn,   // subject: that copy
    kBuildUnderTest,   // subject: the first copy
    kOutOfModulePath,
    kFarAway,       // of another environment, a cache, or a module that was never indexed
    kRivalsUnseen,  // subject: the pattern
    // Policy.
    kLimit,  // subject: the map's `why`; other: the other version, where that is the condition
    kUnclaimedName,
    kOnlyLookedFor,  // by find_library
    kAskedByPath,
    // The whole request.
    kModelDisagrees,
    kAddressSpaceLimit,  // subject: in kB
    kPrivileged,
    kTooManyLibraries,
    kTooManyAttempts,
    kRefusedByGlibc,  // subject: glibc's error
    kNoSearchOrder,
    kNeedsHost,
    kHalfLoaded,  // subject: the library
    kNoVariableCures,
    kStaticRuntime,  // subject: the file that has one; other: the id of the rule
  };
  explicit operator bool() const { return kind != kNone; }
  bool is_policy() const { return kind >= kLimit && kind <= kAskedByPath; }
  bool is_doubt() const { return kind >= kRival && kind <= kRivalsUnseen; }
  bool is_about_launcher() const { return kind == kOtherLauncher || kind == kUnclearLauncher; }

  Kind kind = kNone;
  std::string subject;
  std::string other;
  MissingSymbol symbol;  // of kLacksSymbol
};

struct Copy {
  std::string path;
  Origin origin;
  Objection objection;  // none if it would do
  ModuleLoad module;    // for a doubt: what would choose it, if a module would
};

enum class Fault {
  kMissing,
  kBroken,         // a bad file comes first
  kWrongCopy,      // the first copy lacks a symbol or a version, or needs one that is not to be had
  kAlias,          // only a versioned file exists
  kMustMatch,      // it is sound, but has to come from the same install as the repair
  kLocalProvider,  // a symbol is defined by a library outside the global scope
  kOldCopyLoaded,
  kUndefinedSymbol,
  kStaticTls,
  kExecutableStack,
  kUnfitDriver,  // it loads, and will not work
  kDriverOffPath,
  kNoEnvironment,  // a vendor's own script was never sourced
  kOverwritten,    // two wheels list it, and it is not the one's any more
  kEarlierTry,     // of `dlmend run --retry` has left a cure
  kFixRule,        // for this start
};

struct Finding {
  Fault fault = Fault::kMissing;
  std::string name;       // the library; for kUndefinedSymbol, the first symbol
  std::string needed_by;  // a path; empty for the request itself
  std::string found;      // the file that glibc takes
  Rule found_by = Rule::kPath;
  Objection objection;  // to that file
  std::vector<MissingSymbol> symbols;
  bool lazy = false;   // they are missed only at the first call
  std::string family;  // empty if none has to do with it
  std::string chosen;  // the file to take instead, if there is one
  Origin origin;       // of that file
  std::vector<Copy> copies;
  Strings other_builds;        // that an index has besides the chosen file
  Strings module_variables;    // that its module sets, and that are unset
  bool needs_install = false;  // no copy on this machine could serve
};

// What makes dlmend unnecessary. It is complete, or else empty.
struct Fix {
  struct Link {
    std::string path;
    std::string target;
  };
  std::vector<EnvEdit> edits;
  std::vector<Link> links;
  Strings in_the_way;                   // files that no variable can get ahead of
  bool edits_suffice = true;            // then a link is only a better way than a preload
  bool hides_system_libraries = false;  // from other programs that inherit the variables
  // Not for the load itself: what a vendor's script would also have exported.
  std::vector<EnvEdit> vendor_variables;
  // What does the same in place of the edits: modules to load, and what MODULEPATH lacks for them.
  Strings modules;
  Strings module_path;

  bool empty() const { return edits.empty() && links.empty() && in_the_way.empty(); }
};

enum class Result {
  kHealthy,
  kRepairable,
  kNeedsRestart,  // the fix cures it, but only for a new process
  kUnrepairable,
};

// What a failure means to the program, least first.
enum class Impact {
  kExpected,    // the map says that it does without
  kProbe,       // nothing of that name was found, and it may only have been looking
  kMayRecover,  // the map says that it will look for the libraries itself
  kUnknown,     // a library that exists did not load
  kFallback,    // an accelerator's plug-in failed although the driver is present
  kFatal,       // a start failed, or the map says that the caller aborts
};

struct Plan {
  Result result = Result::kHealthy;
  Impact impact = Impact::kUnknown;
  bool library_exists = true;
  std::string request;
  bool is_start = false;
  bool is_precaution = false;     // the program may never need it
  std::string program;            // of the process; empty if there is none
  std::string caller;             // of dlopen
  std::string error;              // glibc's, if the load was really tried
  PythonEnvironment environment;  // the requester's
  Strings libraries;              // of a failure: the paths of its closure, as glibc finds it
  Strings other_builds;           // of the request, that the process tried in vain too
  bool is_lookup = false;         // by find_library, which loads nothing
  std::vector<Finding> findings;
  Fix fix;
  Objection reason;  // why there is no repair, where the findings do not tell

  // How a dlopen is repaired.
  struct File {
    std::string path;
    std::string soname;
    protocol::FileStamp stamp;
  };
  std::string bridge;
  std::vector<File> files;  // that the bridge maps
  std::string open_instead;
  Strings store_roots;  // protocol::Tag::kStoreRoot

  std::string later_search;   // of the members of a repaired load or start: protocol::Tag::kSearch
  std::string runtime_rules;  // if it takes a rule's newer runtime: protocol::Tag::kRuntimeRules

  // How a start is repaired, for that process alone.
  std::vector<EnvEdit> start_edits;

  // For the shim's cache.
  bool remember_miss = false;
  bool only_claimed_names = false;
  bool loader_is_damaged = false;
};

}  // namespace dlmend
