#pragma once

#include <map>
#include <optional>
#include <span>
#include <vector>

#include "resolver/places/fix_rules.h"
#include "resolver/places/machine.h"
#include "resolver/places/python.h"

namespace dlmend {

// How far a place is trusted to be what the user meant, most first.
enum class Trust {
  kNamed,       // DLMEND_PATH, and the roots in users' maps
  kOwn,         // the requester's search path, environment and tree
  kSearchPath,  // further along glibc's own search
  kMachine,     // anywhere else
};

// How an install was found.
struct Origin {
  enum Kind {
    kDlmendPath,
    kPin,
    kUserMap,  // name: the pattern
    kLoaded,
    kRequested,
    kBackEnd,     // in a directory of the repair that brought its user
    kSearchPath,  // name: the step of glibc's search
    kWheels,
    kEnvironment,
    kBaseInterpreter,
    kPythonPath,
    kApplication,  // name: the file whose tree it is
    kBesideFamily,
    kFixRule,   // name: its number
    kVariable,  // name: the variable
    kRecord,    // name: the file
    kActivatedWheels,
    kActivatedEnvironment,
    kDefaultRoot,
    kIndex,
    kUsrLocal,
    kLdSoConf,
    kNeighbour,  // name: the file that it lies near
    kOtherEnvironment,
    kPackageCache,
    kUnindexedModule,
  };
  auto operator<=>(const Origin&) const = default;

  Kind kind = kLoaded;
  std::string name;
};

// Directories whose libraries came together.
struct Install {
  const Family* family = nullptr;  // null for directories that may hold anything
  Origin origin;
  Trust trust = Trust::kMachine;
  std::string root;
  Strings directories;
};

using InstallList = std::vector<const Install*>;
using Families = std::vector<const Family*>;

// Where libraries are, for one process. It expands patterns when they are first needed, and never
// walks a tree.
class Catalog {
 public:
  Catalog(Machine& machine, const Variables& variables, const Requester& requester,
          const Strings& system_directories);

  struct Query {
    std::string name;   // empty to ask for every install of `families`
    Families families;  // whose places to look in
    Families others;    // whose places may serve too, as a last resort
    Strings requirers;  // the library that needs it, and the program
    // Each entry of an RPATH or RUNPATH that reaches it, with the file that has that entry.
    std::vector<std::pair<std::string, std::string>> linked_directories;
    // glibc's search path for that library: its RPATH or RUNPATH, and the rest.
    InstallList own_path;
    InstallList search_path;
    bool is_on_search_path = true;             // false if glibc finds no file of that name
    std::function<RestOfLoad()> rest_of_load;  // to choose among a module tree's builds
  };
  // A kind of place. `find` gives the installs that may have the name, best first.
  struct Place {
    Trust trust;
    InstallList (*find)(Catalog&, const Query&);
  };
  static std::span<const Place> Order();

  // Every install of a family, in the order of places.
  const InstallList& InstallsOf(const Family& family);
  const Families& Claimants(std::string_view name);

  // For a file with a claimed name; else null. Outside every known install it makes one of its own.
  const Install* InstallOf(const std::string& path);
  // The vendor install that a file lies in, whatever its name; null if none.
  const Install* VendorInstallOf(const std::string& path);
  bool Holds(const Install& install, std::string_view path);

  bool IsSystemDirectory(std::string_view directory);
  // Shared by unrelated software: the system's, an environment's or the user's lib, /usr/local/lib.
  bool IsGeneralDirectory(std::string_view directory);
  bool IsEnvironment(std::string_view prefix);

  // The install of `patterns` under `roots`; null if no such directory exists.
  const Install* Make(Install model, const Strings& roots, const Strings& patterns = {"."});

  Machine& machine() { return machine_; }
  const Variables& variables() const { return variables_; }
  const PythonEnvironment& environment();
  const std::vector<FixRule>& rules();

 private:
  Machine& machine_;
  const Variables& variables_;
  const Requester& requester_;
  const Strings& system_directories_;
  std::optional<PythonEnvironment> environment_;
  std::optional<std::vector<FixRule>> rules_;
  std::map<std::tuple<const Family*, Origin, Trust, Strings, Strings>, Install> made_;
  std::map<const Family*, InstallList> by_family_;
  absl::node_hash_map<std::string, Families> claimants_;
  absl::flat_hash_map<std::string, const Install*> by_path_;

  // Expanded roots, by family and by the row that asks.
  friend InstallList InRoots(Catalog&, const Families&, Origin::Kind);
  std::map<std::pair<const Family*, Origin::Kind>, InstallList> roots_;
};

}  // namespace dlmend
