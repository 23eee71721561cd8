// What `dlmend fix` has recorded: a small TOML file for each step. docs/json.md describes the keys.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "resolver/places/machine.h"
#include "resolver/places/python.h"

namespace dlmend {

struct FixRule {
  // Whether its entry has libraries. That of a manager's step has the record of a transaction.
  bool is_in_store() const { return !entry.empty() && !owner.empty(); }

  struct FailedFile {
    std::string path;
    std::string fingerprint;
  };
  // A backward-compatible runtime, of which the copy at `old_path` lacked `version`.
  struct Runtime {
    std::string name;
    std::string version;
    std::string old_path;
  };

  int format = 2;
  int id = 0;
  std::string file;  // where it was read from
  std::string date;
  std::string summary;
  std::string system;  // as ThisSystem gives it
  // The real path of the environment, or else the file, whose loads it serves. Empty for the mere
  // record of a manager's change.
  std::string owner;
  std::vector<FailedFile> failed_files;  // it is inactive once one of them is replaced

  // After a failed load: libraries whose names match are in these directories.
  Strings names;
  Strings directories;
  Strings variables;  // ignored: older releases set them for the entry's data files
  Strings stands_in_for;
  // For ld.so alone, as this real program starts; and only for this script, if there is one.
  std::string program;
  std::string script;
  std::vector<EnvEdit> start_edits;
  // `directories` serve these in place of any copy that lacks the version, also in a load that
  // would succeed: for that program and script, or else for the whole environment.
  std::vector<Runtime> runtimes;
  std::string static_runtime;  // the file that kept the rule from serving the whole environment

  std::string entry;  // its folder in the store
  Strings packages;   // NAME VERSION CHECKSUM
  Strings targets;    // where a manager put them: sites, prefixes, and "" for the system
  std::vector<Strings> undo;
  // Written before the manager ran, and never replaced. `undo` is then what its plan called for.
  bool is_unfinished = false;
};

// The site's, then the user's.
Strings RuleFolders(const Variables& variables);
// The OS release and the architecture, since one home is shared by clusters and containers.
std::string ThisSystem();
// FNV-1a. It is part of the format, so no library's may stand in.
std::string StableHash(std::string_view text);

// Identifies a file's content on any node and in any image layer. Empty if it cannot be read.
std::string FingerprintFile(const std::string& path);
// The first of the rule's failed files that has been replaced or removed; empty if none has.
std::string FindReplacedFile(const FixRule& rule);
// Follows every link but the last, which may be pointed at another file.
std::string ResolveDirectoryOf(const std::string& path, FileSystem& fs);

// The real path of the nearest environment at or above `directory`; empty if there is none.
std::string FindNearestEnvironment(std::string_view directory, FileSystem& fs);
// The environment that a program or library belongs to; empty if there is none.
std::string FindEnvironmentOfFile(const std::string& path, FileSystem& fs);

// Whether the rule's directories may serve the library `name` to the file `requirer`.
bool ServesLibrary(const FixRule& rule, std::string_view name, const std::string& requirer,
                   FileSystem& fs);

// The active rules of this system that serve the requester, newest first. It opens no other rule.
std::vector<FixRule> RulesFor(Machine& machine, const Requester& requester);
// Oldest first. One that cannot be read becomes a warning.
std::vector<FixRule> RulesIn(Machine& machine, const std::string& folder);
std::vector<FixRule> EveryRule(Machine& machine);

std::string FileNameOf(const FixRule& rule);
std::string TextOf(const FixRule& rule);
absl::StatusOr<FixRule> ParseRule(std::string_view text, const std::string& file);

}  // namespace dlmend
