// Conda's versions and match specifications, which are not Python's: 1.1.1w is a version, and a
// dependency may ask for a build.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace dlmend {

struct CondaSpecification {
  // "hdf5 >=1.14,<1.15 mpi_*" as a record has it, or "hdf5=1.14" as a command does.
  explicit CondaSpecification(std::string_view text);

  // Nothing where either is beyond reading.
  std::optional<bool> IsMetBy(std::string_view installed, std::string_view its_build) const;
  // False only if no version could meet both.
  bool CanAgreeWith(const CondaSpecification& other) const;

  // One argument of a command. Empty if it holds anything that conda's grammar does not.
  std::string Argument() const;

  std::string name;
  std::string version;  // empty for any
  std::string build;    // a pattern; empty for any
};

}  // namespace dlmend
