// What the commands tell people: a fact, the evidence, and the next step.
#pragma once

#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "resolver/render/json.h"

namespace dlmend {

class Style {
 public:
  explicit Style(bool colour) : colour_(colour) {}
  std::string Bad(std::string_view text) const { return Wrap("1;31", text); }
  std::string Doubtful(std::string_view text) const { return Wrap("1;33", text); }
  std::string Good(std::string_view text) const { return Wrap("1;32", text); }
  std::string Strong(std::string_view text) const { return Wrap("1", text); }
  std::string Faint(std::string_view text) const { return Wrap("2", text); }

 private:
  std::string Wrap(std::string_view code, std::string_view text) const;
  bool colour_;
};

struct Diagnostic {
  Severity severity = Severity::kError;
  std::string code;
  std::string fact;
  Strings notes;
  Strings helps;
  std::string key;   // the same for one cause; empty for one that stands alone
  std::string cure;  // the command among its helps that is best
};

// One for each finding. The last one carries the cure and the fix.
std::vector<Diagnostic> DiagnosticsOf(Machine& machine, const Diagnosis& diagnosis,
                                      bool dlmend_would_repair = true);

// Gives each cause once, however many loads meet it.
class DiagnosticList {
 public:
  // The helps of a load stand under the last of its causes that is new.
  void Add(std::vector<Diagnostic> of_one_load);
  // Null if it has none with that key.
  Diagnostic* Find(const std::string& key);
  std::vector<Diagnostic> Take() && { return std::move(all_); }

 private:
  std::vector<Diagnostic> all_;
  absl::flat_hash_map<std::string, size_t> by_key_;
};

std::string Render(const Diagnostic& diagnostic, const Style& style);
Json ToJson(const Diagnostic& diagnostic);

}  // namespace dlmend
