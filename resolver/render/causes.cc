#include "resolver/render/causes.h"

#include "resolver/base/host.h"
#include "resolver/base/strings.h"
#include "resolver/base/text.h"
#include "resolver/render/messages.h"
#include "resolver/render/options.h"

namespace dlmend {
namespace {

std::string Title(const Software& software) {
  if (software.name.empty()) return "the program";
  return software.version.empty() ? ShortPath(software.name)
                                  : Cat(software.name, " ", software.version);
}

std::string ShortTitle(const Software& software) {
  return software.name.empty() ? "the program" : Cat(Basename(software.name));
}

class CauseWording {
 public:
  explicit CauseWording(const Option* best)
      : has_command_(best != nullptr), is_sure_(best != nullptr && best->is_sure()) {}

  void operator()(const cause::FileGone& it) {
    Note(Title(it.owner), " is installed, but its ", ShortPath(it.path), " is gone");
  }
  void operator()(const cause::Overwritten& it) {
    Note(Title(it.by), " has overwritten ", ShortPath(it.path), " of ", Title(it.owner));
  }
  void operator()(const cause::Damaged& it) {
    Help("copy ", it.path, " again from where it came, or rebuild it; copy links as links");
  }
  void operator()(const cause::Noexec& it) {
    Help("move ", it.directory,
         " to a file system that allows execution; if the program unpacks it ",
         "there, point TMPDIR at such a one");
  }
  void operator()(const cause::OtherArchitecture& it) {
    Help(Or(), "take the ", kHostArch, " build of ", ShortTitle(it.file), ", or rebuild it here");
  }
  void operator()(const cause::Unreadable& it) {
    Note("this user has no permission to ", it.is_directory ? "enter " : "read ", it.path,
         " (mode ", it.mode >> 6, it.mode >> 3 & 7, it.mode & 7, ", owner ", it.owner, ")",
         it.is_directory ? ", where the library may lie" : "");
    Help(has_command_ ? "or, if it is meant to be private," : "ask its owner for access, or",
         " join its group");
  }
  void operator()(const cause::LeftOut& it) {
    Note("no package is known to have ", it.library, ", so it seems to be a part of ",
         Title(it.user), " that was left out");
    Help("reinstall or rebuild ", ShortTitle(it.user),
         ", or copy the libraries of its build beside it; if they are on this machine, name their "
         "directory in DLMEND_PATH");
  }
  void operator()(const cause::NoPackageKnown& it) {
    if (!it.vendor.empty())
      return Help("install the release of ", it.vendor, " that has ", it.library,
                  ", or load its module");
    if (!it.debian_package.empty()) {
      return Help("install this system's package of ", it.library, " (Debian calls it ",
                  it.debian_package, ")");
    }
    Help("if ", it.library,
         " is on this machine, load its module or name its directory in DLMEND_PATH",
         it.search.empty() ? "; if not, ask whoever made the program"
                           : Cat("; if not, look for its package: ", ShellLine(it.search)));
  }
  void operator()(const cause::OtherLauncher& it) {
    Note("it was built for ", it.mpi, ", and under ", it.launcher,
         "'s launcher each rank would run alone");
    Help("load or install ", it.mpi, " and start the job with its launcher, or rebuild with ",
         it.launcher);
  }
  void operator()(const cause::AbiNote& it) {
    Help(
        "run it on a later kernel; or, if it only may need one, on a copy: strip "
        "--remove-section=.note.ABI-tag ",
        ShellWord(it.path));
  }
  void operator()(const cause::AbsentFolder& it) {
    Help("there is no ", it.path,
         ": if the program came with that folder, copy or install the two together");
  }
  void operator()(const cause::AbiVariantExpected& it) {
    Note(it.listed_by, " expects ", it.library, " in ", it.directory,
         "; a package's build may have another ABI, and give wrong results");
  }
  void operator()(const cause::NearName& it) {
    Note(it.path, " can stand in for ", it.library, ", under a link of that name");
  }
  void operator()(const cause::PartOf& it) {
    Help("it is part of ", it.kind, " in ", it.top, ": ", it.help);
  }
  void operator()(const cause::HostsMount& it) {
    Help(it.path,
         " is mounted from the host: take an image that is as new as the host, or start the "
         "container without that mount");
  }
  void operator()(const cause::VendorHint& it) { Help(Or(), it.text); }

  void operator()(const cause::Guess& it) {
    AddOnce(guesses_, it.package);
    if (search_.empty()) search_ = it.search;
  }
  void operator()(const cause::NextStep& it) { Help("then ", it.text); }
  void operator()(const cause::BorrowedNames& it) {
    Note("these package names are Debian ", it.debian_release, "'s, which ", it.system,
         " mostly shares");
  }
  void operator()(const cause::NotInSystem& it) { not_in_system_.push_back(it); }
  void operator()(const cause::InstalledOffThePath& it) {
    if (it.is_distrusted)
      return Help("if you trust ", Dirname(it.path), ", put it on LD_LIBRARY_PATH");
    Note(it.name, " is installed already, as ", it.path);
    Help("run ldconfig, or name ", Dirname(it.path), " in DLMEND_PATH");
  }
  void operator()(const cause::InCondaForge& it) { AddOnce(in_conda_forge_, it.specification); }

  void operator()(const cause::UnmetRequirement& it) {
    Note(Title(it.user), " requires ", it.requirement,
         it.installed.empty() ? ", which is not installed"
                              : Cat(", but ", it.installed, " is installed"));
  }
  void operator()(const cause::MissingExtra& it) {
    Note(Title(it.user), " was installed without its extra [", it.extra, "]",
         it.others.empty() ? "" : Cat(" (or one of: ", NameSome(it.others), ")"));
  }
  void operator()(const cause::BreaksPin& it) {
    Note("to install ", it.requirement, " would break ", Title(it.holder), ", which requires ",
         it.pin);
    if (it.may_lie_beside)
      Help(Or(), "keep both: pip install --no-deps --target DIR ", ShellWord(it.requirement),
           ", and name the folder of its libraries in DLMEND_PATH");
    Help(has_command_ || it.may_lie_beside ? "or " : "", "give ", ShortTitle(it.user),
         " an environment of its own, or take a release of it that agrees with ", it.holder.name);
  }
  void operator()(const cause::NotFromAnIndex& it) {
    Help("install ", Title(it.wheel), " again from its folder or URL, which `pip freeze` shows");
  }
  void operator()(const cause::InRequiredWheel& it) {
    Note(Title(it.provider), " has ", ShortPath(it.path));
    Help("or import ", it.provider.name, " first");
  }
  void operator()(const cause::OtherToolkit& it) {
    Note(Title(it.user), " is a ", it.built_for, " build, but ", it.installed, " is installed");
    if (is_sure_) return;
    Help(Or(), "install a build of ", ShortTitle(it.user), " for ", it.installed,
         has_command_ || it.is_other_vendors
             ? ""
             : Cat(", or give it an environment of its own with ", it.built_for));
  }
  void operator()(const cause::DriverTooOld& it) {
    Note(it.toolkit, " needs driver ", it.needed, " or later, and this machine has ", it.installed);
    Help(Or(), "take a build for an older release, or have the driver upgraded");
  }
  void operator()(const cause::AssumedToolkit& it) {
    Note("nothing here tells which release it was built for, so this assumes ", it.name);
  }
  void operator()(const cause::WheelOutsidePython& it) {
    AddOnce(wheels_outside_python_, ShellWord(it.requirement));
  }
  void operator()(const cause::WheelOffThePath& /*unused*/) {
    Note(
        "dlmend finds libraries in wheels; to do without it, `dlmend env` prints their "
        "directories");
  }
  void operator()(const cause::OtherVersion& it) {
    Note(Title(it.user), " needs ", it.library, ", but ", Title(it.provider), " has ", it.instead,
         it.depends.empty() ? "" : Cat(" (it asked only for ", it.depends, ")"));
    if (!it.ask_conda) return;
    const bool wants_older =
        IsNewer(LibraryName(it.instead).version, LibraryName(it.library).version);
    Help("install ", wants_older ? "an older" : "a newer", " release of ", it.provider.name,
         " (`conda search ", it.provider.name, "` lists them), or ",
         wants_older ? "a newer" : "an older", " build of ", it.user.name,
         ", from the same channel");
  }

  void operator()(const cause::BuiltForOther& it) {
    if (!it.is_abi_known)
      Note(Title(it.user), " was built for another ", it.provider.name, " than ",
           it.provider.version);
    if (!it.matching.empty()) {
      Help("install ", ShellWord(it.matching), " from the index that ", Title(it.provider),
           " came from");
    } else if (!is_sure_) {
      Help(Or(), "install a build of ", ShortTitle(it.user), " that was made for ",
           Title(it.provider), ", or rebuild it against that");
    }
  }
  void operator()(const cause::OtherCxxAbi& it) {
    Note(Title(it.user), " was built with _GLIBCXX_USE_CXX11_ABI=", it.user_has_cxx11 ? 1 : 0,
         ", and ", Title(it.provider), " with =", it.user_has_cxx11 ? 0 : 1);
    Help(Or(), "take the build of ", ShortTitle(it.user),
         " for the other C++ ABI, or rebuild it with -D_GLIBCXX_USE_CXX11_ABI=",
         it.user_has_cxx11 ? 0 : 1);
  }
  void operator()(const cause::OlderThanUser& it) {
    Note(Title(it.provider),
         it.may_be_newer ? " is of another release than the one that "
                         : " is older than the one that ",
         Title(it.user), " was built against");
    Help(Or(),
         has_command_
             ? ""
             : Cat("get a newer ", it.library,
                   it.may_be_newer ? " (or an older, if the symbol was dropped)" : "", ", or "),
         "rebuild ", ShortTitle(it.user), " against this one, or take a build that was");
    if (!it.conda.empty()) Help("for a newer one, ", FromCondaForge({it.conda}));
  }
  void operator()(const cause::OldGlibc& it) {
    Note(Title(it.user), " needs ", it.needed.empty() ? "a glibc" : "glibc ", it.needed,
         it.features.empty() ? "" : " with ", absl::StrJoin(it.features, " and "),
         it.installed.empty() ? "" : Cat(", and this system has ", it.installed));
    Help("take an older build of ", ShortTitle(it.user),
         ", rebuild it here, or run it in a container of a newer system; never put another glibc "
         "on the search path");
  }
  void operator()(const cause::UnlinkedRuntime& it) {
    Note(Title(it.user), " uses the runtime ", it.library, " without being linked against it");
    Help("or rebuild ", ShortTitle(it.user), ", and link it with ", it.library);
  }
  void operator()(const cause::NoProvider& it) {
    Help("rebuild ", ShortTitle(it.user),
         " against the libraries that are installed, unless a host program is meant to define "
         "these");
  }

  // What is said once for several libraries.
  CureWords Finish() && {
    if (!guesses_.empty()) {
      Note(NameSome(guesses_),
           guesses_.size() == 1 ? " is a guess from the library's name"
                                : " are guesses from the libraries' names",
           search_.empty() ? "" : Cat(" (", ShellLine(search_), " tells for certain)"));
      Help(
          "if there is no such package, load the library's module, or name its directory in "
          "DLMEND_PATH");
    }
    if (!not_in_system_.empty()) AddNotInSystem();
    if (!in_conda_forge_.empty()) Help("without root, ", FromCondaForge(in_conda_forge_));
    if (!wheels_outside_python_.empty()) {
      Help("or unpack the vendor's wheels with `pip install --target DIR ",
           absl::StrJoin(wheels_outside_python_, " "), "`, and name their folders in DLMEND_PATH");
    }
    return std::move(words_);
  }

 private:
  void AddNotInSystem() {
    Strings libraries;
    Strings instead;
    Strings conda;
    for (const cause::NotInSystem& each : not_in_system_) {
      AddOnce(libraries, each.library);
      instead.append_range(each.instead);
      if (!each.conda.empty()) AddOnce(conda, each.conda);
    }
    const cause::NotInSystem& first = not_in_system_.front();
    Note(first.system, " has no ", NameSome(libraries),
         instead.empty() ? "" : Cat("; it has ", NameSome(instead)));
    Help("use a build of ", ShortTitle(first.user), " that was made for ", first.system,
         ", or rebuild it here");
    const auto is_not_there = [](const cause::NotInSystem& each) { return each.conda.empty(); };
    if (std::ranges::none_of(not_in_system_, is_not_there)) Help("or ", FromCondaForge(conda));
    Help(
        "or, if it is elsewhere on this machine, load its module or name its directory in "
        "DLMEND_PATH");
  }

  static std::string FromCondaForge(const Strings& entries) {
    Strings specifications;
    for (const std::string& entry : entries) {
      for (const std::string& each : Split(entry, ' ')) AddOnce(specifications, ShellWord(each));
    }
    return Cat("install ", absl::StrJoin(specifications, " "),
               " from conda-forge, and name that environment's lib in DLMEND_PATH");
  }
  std::string_view Or() const { return has_command_ ? "or " : ""; }

  template <typename... Pieces>
  void Note(const Pieces&... pieces) {
    AddOnce(words_.notes, Printable(Cat(pieces...)));
  }
  template <typename... Pieces>
  void Help(const Pieces&... pieces) {
    AddOnce(words_.helps, Printable(Cat(pieces...)));
  }

  bool has_command_;
  bool is_sure_;
  Strings guesses_;
  Command search_;
  std::vector<cause::NotInSystem> not_in_system_;
  Strings in_conda_forge_;
  Strings wheels_outside_python_;
  CureWords words_;
};

}  // namespace

std::string InstallHint(const Map& map, const Finding& finding) {
  for (const Family* family : map.Claimants(finding.name)) {
    const std::string_view hint = family->InstallHint(finding.name);
    if (finding.needs_install && !hint.empty()) return std::string(hint);
  }
  return "";
}

CureWords WordsOf(const Diagnosis& diagnosis) {
  const Cure& cure = diagnosis.cure;
  const Option* best = cure.best();
  CauseWording wording(best);
  for (const Cause& cause : cure.causes) std::visit(wording, cause);
  CureWords words = std::move(wording).Finish();
  if (best != nullptr) {
    words.command = ShellLine(*best);
    words.is_sure = best->is_sure();
    words.notes.append_range(CaveatsOf(*best, diagnosis.plan));
  }
  words.helps = OtherOptions(cure, diagnosis.plan) + words.helps;
  return words;
}

}  // namespace dlmend
