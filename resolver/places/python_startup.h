// What CPython reads at its start to build sys.path, as text: its flags and .pth files. A .pth file
// may hold code. None is run; the two forms that installers write are recognised.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "resolver/base/paths.h"

namespace dlmend {

struct PythonFlags {
  bool ignore_environment = false;  // -E, -I
  bool no_user_site = false;        // -s, -I
  bool no_site = false;             // -S

  enum class Mode : uint8_t { kScript, kCode, kModule } mode = Mode::kScript;
  std::string operand;  // of -c or -m
  size_t end = 0;       // the index of the first argument after the flags and that operand
};

bool IsPythonCommand(const Strings& arguments);

// `arguments` begins with argv[0]. A program that is not called python has no flags.
PythonFlags ParsePythonFlags(const Strings& arguments);

struct PthEntry {
  enum class Kind {
    kDirectory,       // a plain line, relative to the file's directory
    kSite,            // site.addsitedir(LITERAL): its .pth files count too
    kEditableFinder,  // a module beside the file, which setuptools writes for `pip install -e`
  };
  Kind kind;
  std::string path;

  bool operator==(const PthEntry&) const = default;
};

std::vector<PthEntry> ParsePth(std::string_view text);

// The directories that hold the packages in an editable finder's MAPPING.
Strings ParseEditableFinder(std::string_view text);

// As os.path.abspath does it: ".." is dropped with the name before it, even if that is a link.
std::string PythonAbspath(std::string_view directory, std::string_view path);

}  // namespace dlmend
