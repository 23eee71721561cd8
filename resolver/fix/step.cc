#include "resolver/fix/step.h"

#include <unistd.h>

#include <cstring>

#include "absl/strings/str_format.h"
#include "resolver/base/text.h"

namespace dlmend {
namespace {

std::string DescribeCommand(const FixRule& rule) {
  return Cat(rule.program, IsAbsolute(rule.script) ? " " + rule.script : "");
}

class RuleAlone : public Step {
 public:
  RuleAlone(FixRule begun, std::optional<NewLink> link)
      : Step(std::move(begun)), link_(std::move(link)) {
    if (link_) {
      rule.directories = {rule.entry};
      rule.summary = Cat("give ", rule.owner, " ", link_->target, " as ", Basename(link_->path));
    } else if (!rule.runtimes.empty()) {
      rule.summary = Cat("give ", rule.program.empty() ? rule.owner : DescribeCommand(rule), " ",
                         Join(rule.directories.front(), rule.runtimes.front().name),
                         " in place of an older copy");
    } else if (rule.start_edits.empty()) {
      rule.summary =
          Cat("give ", rule.owner, " ", NameSome(rule.names), " from ", NameSome(rule.directories));
    } else {
      rule.summary = Cat("start ", DescribeCommand(rule), " with");
      for (const EnvEdit& edit : rule.start_edits)
        Append(rule.summary, " ", edit.variable, "=", edit.value);
    }
  }

  absl::Status Apply() override {
    if (link_ &&
        symlink(link_->target.c_str(), Join(rule.entry, Basename(link_->path)).c_str()) != 0)
      return absl::UnavailableError(
          Cat("cannot make a link in ", rule.entry, ": ", std::strerror(errno)));
    return absl::OkStatus();
  }

 private:
  const std::optional<NewLink> link_;
};

}  // namespace

StepPointer StepOfRuleAlone(FixRule rule, std::optional<NewLink> link) {
  return std::make_unique<RuleAlone>(std::move(rule), std::move(link));
}

std::string DescribeScope(const FixRule& rule) {
  if (rule.script.empty() && rule.static_runtime.empty()) return "";
  return Cat(rule.script.empty()       ? "it helps only where no older copy is loaded first"
             : IsAbsolute(rule.script) ? "it is for this script alone"
                                       : "it is for this command alone",
             rule.static_runtime.empty()
                 ? ""
                 : Cat(", as ", rule.static_runtime, " has a C++ runtime built in"),
             "; any other job needs its own `dlmend fix -- COMMAND`");
}

std::string SizeInWords(size_t packages, uint64_t bytes) {
  return Cat(
      Count(packages, "package"),
      bytes == 0 ? "" : absl::StrFormat(", %.1f MB to download", static_cast<double>(bytes) / 1e6));
}

}  // namespace dlmend
