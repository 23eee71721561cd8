// What a module or a prefix was built with, as far as its name says.
//
// No module system records a toolchain, but every tree spells it out: GSL/2.7-GCC-12.3.0 in
// EasyBuild's, gcc-12.3.0/gsl-2.7 in Spack's, GCC/12.3.0 as a parent in a hierarchy. So a build is
// described by every NAME-VERSION in its names, and no list of compilers is needed.
#pragma once

#include <compare>
#include <set>
#include <string>
#include <string_view>

namespace dlmend {

class Toolchain {
 public:
  struct Part {
    std::string version;
    std::string name;  // in lower case
    auto operator<=>(const Part&) const = default;
  };

  // Takes the parts in a path or a module's name.
  void Add(std::string_view text);
  void Add(const Toolchain& other) { parts_.insert(other.parts_.begin(), other.parts_.end()); }

  const std::set<Part>& parts() const { return parts_; }

  // Whether it has this part, or one of the same release: GCC-12.3.0 and GCCcore-12.3.0, or
  // foss-2023a and gompi-2023a.
  bool Shares(const Part& part) const;

  // Whether it has this part only in other versions, so that a module system would swap them.
  bool ConflictsWith(const Part& part) const;

 private:
  std::set<Part> parts_;
};

}  // namespace dlmend
