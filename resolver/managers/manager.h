// A package manager says whether it can make a change to what is installed, and spells the commands
// that make it and that rehearse it. None of this runs anything.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "resolver/map/packages.h"
#include "resolver/packages/records.h"
#include "resolver/places/machine.h"
#include "resolver/places/python.h"

namespace dlmend {

// The arguments of one or more programs. Each runs if the one before has succeeded.
using Command = std::vector<Strings>;

struct Change {
  enum Verb {
    kAdd,
    kUpgrade,
    kRestore,   // the files of `replaces`, and nothing else
    kExchange,  // `replaces` for another package, with which it may share files
    kRemove,
    kDownload,
    kBuild,  // from source
  } verb = kAdd;
  Strings specifications;  // in the manager's own syntax
  std::vector<Package> replaces;
  bool is_alone = false;  // with no dependencies; for a build, against those that are installed
  bool asks_first = false;
  Strings channels;  // conda's
  std::string url;   // of the very file that a conda package came from
};

// The files that a manager may change.
struct Footprint {
  Strings directories;  // sites and conda prefixes
  Strings files;        // such as a project's manifest and lock file
};

// Why a command may not be run as it stands, or may not cure.
struct Obstacle {
  enum Kind {
    kNoProgram,  // subject: its name
    kNoRoot,
    kReadOnly,          // subject: the directory
    kChangesFramework,  // subject: its name
    // These leave it worth a try.
    kChangesPinned,  // subject: who holds the pin; other: the pin
    kOtherIndex,     // subject: the build that came from there
    kFromSource,
    kLosesFeatures,       // subject: the package that it removes
    kBreaksRequirement,   // subject: the dependent; other: the package that it removes
    kReplacesLocalBuild,  // subject: that package
  } kind;
  std::string subject;
  std::string other;

  bool blocks() const { return kind <= kChangesFramework; }
  bool operator==(const Obstacle&) const = default;
};

class Manager {
 public:
  Manager(const Manager&) = delete;
  Manager& operator=(const Manager&) = delete;
  virtual ~Manager() = default;

  virtual bool Offers(const Change& change) const = 0;
  // Narrows the specifications to what a project's manifest already requires.
  virtual Change ApplyManifest(Change change) const { return change; }
  virtual Command Argv(const Change& change) const = 0;
  // Fails if the change is not to be had, and changes nothing that is installed.
  virtual Command DryRun(const Change& change) const = 0;

  enum class Scope { kSystem, kEnvironment, kProject };

  const std::string name;
  const Scope scope;
  const std::string target;  // the site, prefix or project that it changes; empty for the system
  std::vector<Obstacle> obstacles;
  Footprint footprint;
  Installer package_format = Installer::kPip;  // unless the scope is the system
  // Updates the package lists, and begins each Argv. It fails if one source of several is dead, so
  // the installation runs regardless.
  Strings refresh;
  // For `dlmend fix`: they keep the user's settings from sending a change elsewhere, or widening
  // it.
  std::vector<EnvEdit> variables;
  int warning_status = 0;  // an exit status that is not a failure
  // Of a project: changes the environment, once the project's own tool has changed the lock file.
  std::shared_ptr<const Manager> installer;

 protected:
  Manager(std::string its_name, Scope its_scope, std::string its_target)
      : name(std::move(its_name)), scope(its_scope), target(std::move(its_target)) {}

  // Each adds the obstacle, if there is one.
  void NeedProgram(const std::string& program, Machine& machine);
  void NeedToWrite(const std::string& directory);
  void NeedRoot(Machine& machine);

  // With sudo in front, if this user needs that and may use it.
  Strings AsRoot(Strings arguments) const;

 private:
  bool uses_sudo_ = false;
};
using ManagerPointer = std::shared_ptr<const Manager>;

// In a command, the folder for what is downloaded before anything is removed.
inline constexpr std::string_view kStagingFolder = ".dlmend-new";

inline Strings operator+(Strings words, const Strings& more) {
  words.append_range(more);
  return words;
}

Strings NamesOf(const std::vector<Package>& packages);
// Of requirements.
Strings NamesIn(const Strings& specifications);

// conda, mamba or micromamba, as a command; by choice one from outside the prefix.
std::string CondaProgramFor(const std::string& prefix, Machine& machine);

// Whether this user is not root, and is in a group to which sudo is usually given.
bool MayUseSudo(Machine& machine);

// A folder of wheels, and the Python that imports them.
struct PythonSite {
  PythonSite(std::string its_folder, const PythonEnvironment& environment, Machine& machine);

  std::string folder;
  std::string prefix;  // empty if the interpreter is not known
  std::string python = "python3";
  std::string pip_python;  // another Python, whose pip acts on this site
  bool is_venv = false;
  bool is_target = false;  // of `pip install --target` or `--prefix`
  bool has_pip = false;
  Strings other_writable_sites;  // from which pip may uninstall, such as the user's
  std::string pip_version;       // empty if it is not known
};

// The folder with this lock file whose environment the site is; empty if there is none. Such a tool
// keeps it in the project, or else in a folder of its own that matches `elsewhere`.
std::string ProjectOf(const PythonSite& site, std::string_view lock_file,
                      const std::string& elsewhere, Machine& machine);

// Each is null where that manager is not the one in charge. A file each.
ManagerPointer FindPixi(const std::string& prefix, Installer installer, Machine& machine);
ManagerPointer FindConda(const std::string& prefix, Machine& machine);
ManagerPointer FindUvProject(const PythonSite& site, Machine& machine);
ManagerPointer FindPoetry(const PythonSite& site, Machine& machine);
ManagerPointer FindPdm(const PythonSite& site, Machine& machine);
ManagerPointer FindUv(const PythonSite& site, Machine& machine);
ManagerPointer FindPip(const PythonSite& site, Machine& machine);
// `install` is the map's command.
ManagerPointer FindApt(const Strings& install, const SystemFacts& system, Machine& machine);
ManagerPointer FindZypper(const Strings& install, const SystemFacts& system, Machine& machine);
ManagerPointer FindDnf(const Strings& install, const SystemFacts& system, Machine& machine);

// The first Python on PATH that has pip; empty if there is none.
std::string FindPythonWithPip(Machine& machine);
// Fetches wheels for the store: the site's own installer, or else another Python's pip. Null if
// there is none.
ManagerPointer FindWheelFetcher(const PythonSite& site, Machine& machine);
// Who changes a site's wheels. A project's lock would undo whatever else did.
ManagerPointer ManagerOfSite(const PythonSite& site, Machine& machine);
// Who handles them one by one, whatever the lock says.
ManagerPointer InstallerOfSite(const PythonSite& site, Machine& machine);
ManagerPointer ManagerOfPrefix(const std::string& prefix, Machine& machine);
ManagerPointer ManagerOfSystem(const SystemFacts& system, Machine& machine);

}  // namespace dlmend
