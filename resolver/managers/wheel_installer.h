// What pip and `uv pip` have in common.
#pragma once

#include "resolver/managers/manager.h"

namespace dlmend {

class WheelInstaller : public Manager {
 public:
  bool Offers(const Change& change) const override;
  Command Argv(const Change& change) const override;
  // The wheels alone, into a folder of their own.
  Strings Unpack(const Strings& specifications, const std::string& folder) const;

 protected:
  WheelInstaller(std::string its_name, PythonSite site);

  virtual Strings Call(const std::string& verb, const Strings& arguments) const = 0;
  virtual Strings Upgrading(const Strings& specifications) const = 0;
  virtual Command Exchange(const Change& change) const = 0;

  Strings Arguments(const Change& change) const;

  const PythonSite site_;
};

}  // namespace dlmend
