// What the name of a prefix, a module or a conda build says about the ABI of what is in it.
//
// PETSc/3.20-foss-2023a and PETSc/3.21-intel-2024a hold one library at two ages. PETSc/3.20-complex
// holds another, with the same SONAME and symbols. Nobody can list the words that matter, so we
// drop those that are known not to, and take any difference in the rest for a difference in the
// ABI.
#pragma once

#include <set>
#include <string>
#include <string_view>

#include "resolver/base/paths.h"

namespace dlmend {

using BuildWords = std::set<std::string>;

// In lower case, and without version numbers, `toolchains`, conda's hash, and "lib".
BuildWords WordsOf(std::string_view text, const Strings& toolchains);

// libgsl is GSL's, libz zlib's, libhdf5_hl HDF5's. Other packages only bundle a copy.
bool IsNamedAfter(std::string_view word, std::string_view library);

// Where `path` leaves the folders that it shares with `other`.
size_t SharedFolders(std::string_view path, std::string_view other);

// The folders above two paths say nothing of either, except that the last may name their package.
std::string_view FromLastSharedFolder(std::string_view path, std::string_view other);

}  // namespace dlmend
