#pragma once

#include <cstdint>
#include <set>
#include <string>

namespace dlmend {

// "0-511,768".
std::string NumberRanges(const std::set<int64_t>& numbers, size_t width = 0);

// "gpu[01-04,07],login", as Slurm writes and reads it.
std::string HostRanges(const std::set<std::string>& hosts);

}  // namespace dlmend
