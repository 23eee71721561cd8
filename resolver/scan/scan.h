#pragma once

#include <functional>
#include <vector>

#include "resolver/diagnose/diagnosis.h"

namespace dlmend {

// What checking every library and program below a directory has found.
struct Scan {
  struct FailingFile {
    Inspection inspection;
    std::string distribution;  // empty outside Python's
    Mitigation surroundings;
  };
  size_t checked = 0;
  size_t ignored = 0;
  Strings healthy;
  std::vector<FailingFile> problems;
  std::vector<FailingFile> warnings;
  // Files that do not load alone, and why that is not counted.
  std::vector<std::pair<std::string, Mitigation>> accepted;
  Strings unreadable;  // directories
  bool has_python = false;

  bool Passes(bool strict) const { return problems.empty() && (!strict || warnings.empty()); }
};

struct ScanOptions {
  Strings ignore;
  std::function<void(size_t done, size_t total)> progress;
};

Scan ScanDirectory(Machine& machine, const Variables& variables, const std::string& directory,
                   const ScanOptions& options = {});

Diagnosis Diagnose(Machine& machine, const Scan::FailingFile& file);
// What a distribution, or a folder, lacks is cured by one command, and so is one diagnosis.
std::vector<Diagnosis> DiagnoseProblems(Machine& machine, const Scan& scan);

// Whether a pattern matches the file, or a folder on the way to it from `directory`.
bool IsIgnored(const Strings& patterns, std::string_view path, std::string_view directory,
               FileSystem& fs);

}  // namespace dlmend
