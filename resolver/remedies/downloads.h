#pragma once

#include "resolver/map/packages.h"
#include "resolver/remedies/remedy.h"

namespace dlmend {

// Parts of a name may come from a SONAME, which anyone can choose. It must not become an option, a
// path, a channel or a URL.
bool IsPlainName(const std::string& specification);

// Whether `name` is part of a GPU driver, an MPI or glibc, which must match the host and never
// enter the store. `elf` may be null.
bool IsHostLibrary(const Map& map, const PackageFacts& facts, std::string_view name,
                   const ElfFile* elf);

// Whether a search path names another build of a missing library than a package would have.
bool RequiresUserChoice(const Diagnosis& diagnosis);

// The packages that could put what a load lacks into the store, a source at a time. Never a GPU's
// driver, an MPI or a glibc, and nothing where copies on the machine are waiting for a choice.
// The packages of `project_changes` come first.
std::vector<Download> DownloadsFor(Machine& machine, const Diagnosis& diagnosis,
                                   const std::vector<PackageChange>& project_changes);

}  // namespace dlmend
