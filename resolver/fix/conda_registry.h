#pragma once

#include <string>

namespace dlmend {

// Removes `prefix` from ~/.conda/environments.txt on destruction. micromamba lists a new
// environment there even with MAMBA_REGISTER_ENVS=false.
class ScopedCondaRegistration {
 public:
  explicit ScopedCondaRegistration(std::string prefix);
  ScopedCondaRegistration(const ScopedCondaRegistration&) = delete;
  ScopedCondaRegistration& operator=(const ScopedCondaRegistration&) = delete;
  ~ScopedCondaRegistration();

 private:
  const std::string prefix_;
  const std::string list_path_;
  const bool had_directory_;
  const bool had_list_;
};

}  // namespace dlmend
