// The vendor map as data. docs/map.md and config/README.md describe each key.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "resolver/map/settings.h"

namespace dlmend {

using StringTable = std::map<std::string, std::string, std::less<>>;

struct Location {
  std::string pattern;
  bool named_by_user = false;
};

// A value in a vendor's file: an install record, or a version.
struct Record {
  std::string file;
  std::string key;
  Strings homes;
  bool named_by_user = false;
};

struct Family {
  std::string name;
  std::string title;
  Strings libraries;
  size_t built_in_claims = 0;  // how many of those, the first, are not from users' files

  std::vector<Location> roots;
  std::vector<Location> prefixes;
  std::vector<Record> records;
  Strings homes;
  Strings dirs;
  Strings wheels;
  Strings prefix_dirs;
  Strings base_dirs;
  Strings also_in;
  Strings never;

  Strings same_major;
  Strings drivers;
  Strings devices;
  Strings kernel_module;
  StringTable compatibility_drivers;
  Strings preferred_roots;
  std::map<std::string, Strings> devices_hidden_by;
  Strings stub_if_standalone;
  Strings stub_text;

  bool exported = false;
  Strings used_by;
  StringTable variables;
  StringTable common_variables;
  std::map<std::string, Strings> search_paths;

  Strings environment_prefixes;
  std::vector<Record> version;
  std::string distribution;
  StringTable install;

  bool Claims(std::string_view library) const { return MatchesAny(libraries, library); }
  // What to install to get this library; empty if the map does not say.
  std::string_view InstallHint(std::string_view library) const;
};

struct Rules {
  Strings never;
  Strings exclude;
  StringTable pin;
  StringTable aliases;
  Strings backward_compatible;
  Strings static_runtime_symbols;
  Strings toolchains;
  Strings module_labels;
  Strings mpi_libraries;
  Strings rank_variables;
  Strings notebook_arguments;
  Strings notebook_variables;
};

// How far a repair may go, narrowest first.
enum class Reach { kNothing, kLoaded, kNamed, kOwn, kAnywhere };

// When a request looks like this, serve it from no further than that.
struct Limit {
  Strings name;
  Strings caller;
  Strings unless_caller;
  std::string rpath;
  std::string program_defines;
  std::string without_driver;
  bool other_version_present = false;

  Reach reach = Reach::kNothing;
  bool aborts = false;
  bool quiet = false;
  std::string why;

  bool depends_on_name_alone() const {
    return caller.empty() && unless_caller.empty() && rpath.empty() && program_defines.empty() &&
           without_driver.empty() && !other_version_present;
  }
  // An optional plug-in, which a pin overrides.
  bool is_optional() const { return reach == Reach::kNothing && depends_on_name_alone(); }
  bool operator==(const Limit&) const = default;
};

// What starts a job's ranks. An MPI's library works only under its own, or one that serves all.
struct Launcher {
  std::string name;
  std::string variable;
  Strings sets;
  Strings copies;
  Strings set_in_a_rank;
  Strings sizes;
  bool serves_all = false;
  Strings libraries;
  Strings symbols;
};

struct PythonLayout {
  Strings sites;
  Strings user_sites;
  Strings prefix_dirs;
  Strings interpreters;
};

// A program that loads extensions, and what it has loaded by then.
struct Host {
  std::string name;
  Strings files;
  Strings needs;
  Strings installed;
  Strings symbols;
  Strings libraries;
};

// Something that a framework prints, for `dlmend explain`.
struct KnownMessage {
  std::string name;
  Strings text;
  Strings pattern;
  std::string cause;
  std::string help;
  std::string library;
  Strings files;
  Strings hazards;
  bool names_library = false;
  bool alternatives = false;
  bool about_driver = false;
  bool wrapper = false;
  bool harmless = false;
  bool not_loader = false;
};

struct Map {
  std::vector<Family> families;
  Rules rules;
  std::vector<Limit> limits;
  std::vector<Launcher> launchers;
  SiteDefaults defaults;
  PythonLayout python;
  std::vector<Host> hosts;
  std::vector<KnownMessage> messages;
  Strings about_packages;  // the text of each user's file that has such tables

  Strings folders;   // in which users' files were looked for
  Strings files;     // the users' files that were taken
  Strings warnings;  // about those that were skipped

  const Family* Find(std::string_view name) const;
  std::vector<const Family*> Claimants(std::string_view library) const;
  std::vector<const Family*> AllFamilies() const;
  // Whether programs do without a plug-in of this name: a limit keeps every file from it.
  bool IsOptional(std::string_view library) const;
  // The same, or a limit says that it is only probed for, or not worth a word.
  bool ProgramsDoWithout(std::string_view library) const;
};

}  // namespace dlmend
