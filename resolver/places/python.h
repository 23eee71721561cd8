#pragma once

#include <string>

#include "resolver/base/file_system.h"
#include "resolver/base/variables.h"
#include "resolver/map/map.h"

namespace dlmend {

// Who wants a library.
struct Requester {
  std::string file;    // the requested file, if it was named by its path
  Strings invoked_as;  // the program's paths as it was started, links not followed
  std::string caller;
  Strings arguments;  // the first few of argv
  std::string start_directory;
  std::string start_python_path;
};

// The requester's Python or conda environment.
struct PythonEnvironment {
  Strings sites;  // the requested file's own, then those of sys.path in its order
  Strings prefixes;
  Strings base_prefixes;  // of the interpreters that venvs were made from
  Strings python_path;
  // The shell's activated environment, if the requester has none. It may be any other's.
  Strings activated_prefixes;
  Strings activated_sites;
};

PythonEnvironment FindEnvironment(const Requester& requester, const PythonLayout& layout,
                                  const Variables& variables, FileSystem& fs);

// Of a venv or of conda.
bool IsEnvironmentPrefix(std::string_view directory, FileSystem& fs);

// The nearest ancestor named site-packages or dist-packages; empty if there is none.
std::string_view SiteOf(std::string_view path);

// Whether this is an extension module of Python's standard library.
bool IsStandardModule(std::string_view path);

}  // namespace dlmend
