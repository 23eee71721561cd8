#pragma once

#include <memory>

#include "resolver/fix/tools.h"
#include "resolver/remedies/remedy.h"

namespace dlmend {

// A remedy, on its way to being carried out.
class Step {
 public:
  Step(const Step&) = delete;
  Step& operator=(const Step&) = delete;
  virtual ~Step() = default;

  // What it would run, as far as that is known without asking a manager.
  virtual Command Commands() const { return {}; }
  // Asks the manager, and changes nothing that is in use. Gives a line about its size and what it
  // replaces, which may be empty.
  virtual absl::StatusOr<std::string> Rehearse() { return std::string(); }
  // Whether it runs a manager on installed packages, and so is recorded before it begins.
  virtual bool IsTransaction() const { return false; }
  // Completes the rule.
  virtual absl::Status Apply() { return absl::OkStatus(); }

  FixRule rule;

 protected:
  explicit Step(FixRule begun) : rule(std::move(begun)) {}
};
using StepPointer = std::unique_ptr<Step>;

// A file each.
StepPointer StepToInstall(FixRule rule, std::vector<PackageChange> changes);
StepPointer StepToDownload(FixRule rule, Download download, const Map& map);
StepPointer StepOfRuleAlone(FixRule rule, std::optional<NewLink> link);

// A line for a rule that may not carry over to other jobs; else empty.
std::string DescribeScope(const FixRule& rule);

// "12 packages, 3.4 MB"
std::string SizeInWords(size_t packages, uint64_t bytes);

}  // namespace dlmend
