// This machine's Linux distribution, and its packages.
#pragma once

#include <optional>
#include <string>

#include "resolver/cures/cure.h"
#include "resolver/cures/debian_table.h"
#include "resolver/map/packages.h"
#include "resolver/places/install_records.h"

namespace dlmend {

class LinuxDistribution {
 public:
  // `os_release` is the text of that file.
  LinuxDistribution(std::string_view os_release, const PackageFacts& facts);

  struct Answer {
    enum Kind {
      kKnown,
      kGuess,
      kNotInRelease,
      kUnknown,  // and no guess is possible
    };
    Kind kind = kUnknown;
    std::string package;
    Strings instead;   // for kNotInRelease
    std::string then;  // what is left to do, in words
  };
  Answer PackageFor(std::string_view library) const;

  // The name under which this release has the library, if the table knows it.
  std::string SonameOf(const std::string& unversioned) const;
  // Whether Debian's table has some version of it: a library that distributions ship.
  bool IsCommon(std::string_view library) const;
  std::string DebianPackageOf(std::string_view library) const { return table_.PackageOf(library); }

  // Where dpkg says that this installed package put the library; empty if it does not.
  std::string InstalledPath(const std::string& package, std::string_view library) const;

  // Asks the package manager who has this library.
  Command Search(std::string_view library) const;

  // Null for a system that the map does not know.
  const SystemFacts* facts() const { return facts_; }
  const std::string& title() const { return title_; }
  bool uses_apt() const { return facts_ != nullptr && !facts_->debian_release.empty(); }
  // The Debian release whose names stand in for this system's; empty if none does.
  std::string_view borrows_from() const { return is_borrowed_ ? table_.release() : ""; }

 private:
  const Strings& everywhere_;
  const SystemFacts* facts_ = nullptr;
  std::string title_;
  DebianTable table_;
  bool is_borrowed_ = false;
  bool is_ahead_ = false;
};

}  // namespace dlmend
