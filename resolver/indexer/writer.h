#pragma once

#include "resolver/indexer/library_directories.h"

namespace dlmend {

struct IndexSize {
  size_t libraries = 0;
  size_t directories = 0;
};
void AddToIndex(const LibraryDirectory& directory, IndexBuilder& index, IndexSize& total);

// Makes sure that it can be written, before a walk that may take minutes.
absl::Status PrepareFolder(const std::string& folder);

}  // namespace dlmend
