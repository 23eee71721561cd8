#pragma once

#include <string>
#include <vector>

#include "resolver/base/file_system.h"
#include "resolver/base/variables.h"
#include "resolver/elf/library_files.h"

namespace dlmend {

struct LoadedObject {
  std::string path;
  std::string soname;
  bool global = true;
  bool left_over = false;  // it appeared during the failed call
};

// The state of ld.so in the process that is being planned for.
struct Process {
  Variables variables;
  int glibc_minor = 0;
  bool has_glibc_hwcaps = false;  // although its release would not
  std::string program;            // empty if there is none, as when a library is checked on its own
  Strings program_rpath;
  Strings library_path;
  Strings default_directories;
  std::vector<LoadedObject> objects;
  Strings needed;  // by those objects: names that glibc has resolved, and so remembers
  std::string cache_file = "/etc/ld.so.cache";
  bool is_secure = false;  // set-id, so that ld.so ignores its variables and $ORIGIN
};

// Before glibc 2.36, ld.so passes over a library whose ABI note asks for a later kernel.
bool NeedsLaterKernel(const ElfFile& library, const Process& process);

// `ulimit -v`, in bytes; 0 if there is none.
uint64_t AddressSpaceLimit();

// A process that this machine's ld.so is about to start: nothing is loaded but ld.so itself.
// `program` may be empty, and then ld.so is the usual one.
Process NewProcess(const Variables& variables, const std::string& program, FileSystem& fs,
                   LibraryFiles& files);

// Adds the libraries in the text of /proc/PID/maps that the process lacks, and returns those.
std::vector<LoadedObject> AddMappedObjects(std::string_view mappings, LibraryFiles& files,
                                           Process& process);

// The entries of LD_LIBRARY_PATH, as they are spelled, and of LD_PRELOAD.
Strings LibraryPathEntries(const Variables& variables);
Strings Preloads(const Variables& variables);

// Splits a search path as ld.so does, and expands $ORIGIN, $LIB and $PLATFORM.
Strings ExpandSearchPath(std::string_view list, std::string_view origin, const Process& process);
std::string ExpandTokens(std::string_view text, std::string_view origin, const Process& process);

}  // namespace dlmend
