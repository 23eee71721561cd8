// Python's versions (PEP 440) and requirements (PEP 508), as far as advice needs them. What cannot
// be read gives no advice, and what can holds only characters that those grammars allow.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace dlmend {

// "Torch_NPU" is "torch-npu". Empty if this is no package's name.
std::string NormalName(std::string_view name);

inline std::string_view NameIn(std::string_view requirement) {
  return requirement.substr(0, requirement.find_first_of("[=<>!~"));
}

bool IsVersion(std::string_view text);

// Whether `version` meets every clause of a specifier such as ">=2.1,<3". True where either is
// beyond reading, so that nothing is blamed on it.
bool Satisfies(std::string_view version, std::string_view specifier);

// Whether some version could meet both specifiers.
bool CanAgree(std::string_view one, std::string_view other);

struct Requirement {
  // Nothing for a malformed one, or one with a URL: its name alone could be a stranger's package.
  static std::optional<Requirement> Parse(std::string_view text);

  // As pip takes it, without the marker.
  std::string Text() const { return name + extras + specifier; }

  // Whether the marker holds on this machine, for a Python such as "3.11.7" and with that extra.
  bool Applies(std::string_view python, std::string_view extra = "") const;

  std::string name;
  std::string extras;  // with the brackets
  std::string specifier;
  std::string marker;
};

}  // namespace dlmend
