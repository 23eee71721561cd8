// What pip and conda write down about a package. These are users' files: each reader takes any
// text, and returns what it could make out.
#pragma once

#include <string_view>
#include <vector>

#include "resolver/base/paths.h"
#include "resolver/packages/requirement.h"

namespace dlmend {

struct Metadata {
  std::vector<Requirement> requirements;
  Strings extras;
};

// The headers of a METADATA file. With `only`, just the requirements of that normal name.
Metadata ParseMetadata(std::string_view text, std::string_view only = "");

// The paths that contain `part`, in a wheel's RECORD and in a conda-meta file. An environment's
// records run to tens of megabytes, so these search for `part`, and parse only what is around it.
Strings PathsInRecord(std::string_view text, std::string_view part);
Strings PathsInCondaRecord(std::string_view text, std::string_view part);

// Every path in such a record.
Strings ListRecordPaths(std::string_view text);
Strings ListCondaRecordPaths(std::string_view text);

// The size that a wheel's RECORD gives a file, if it gives one.
std::optional<size_t> SizeInRecord(std::string_view text, std::string_view path);

// A conda-meta file's "channel" or "url", without the password or token that it may have.
std::string AddressInCondaRecord(std::string_view text, std::string_view key);

// A conda-meta file's "depends", such as "tbb >=2020.2".
Strings ParseCondaDepends(std::string_view text);
inline std::string_view CondaName(std::string_view specification) {
  return specification.substr(0, specification.find_first_of(" =<>!~"));
}

}  // namespace dlmend
