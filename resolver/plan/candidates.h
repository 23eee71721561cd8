#pragma once

#include <generator>
#include <optional>
#include <string>
#include <vector>

#include "resolver/plan/policy.h"

namespace dlmend {

struct Candidate {
  std::string path;
  const Install* install = nullptr;
  const LibraryFile* file = nullptr;
  Objection objection;  // none if it may be tried
};

// The copies of a library, best first. Places are opened only as far as a caller reads.
class Candidates {
 public:
  Candidates(Context& context, Policy& policy) : context_(context), policy_(policy) {}

  struct Want {
    const Closure& closure;
    const Member& member;            // as glibc would have it
    const Install* first = nullptr;  // the install that its family is being taken from
  };
  std::generator<Candidate> Enumerate(Want want);
  std::vector<Candidate> All(const Want& want) { return {std::from_range, Enumerate(want)}; }

  // The usable copy in this install.
  std::optional<Candidate> In(const Want& want, const Install& install);

 private:
  std::generator<InstallList> EnumerateInstalls(Want want);
  Catalog::Query QueryFor(const Want& want);
  InstallList Preferred(const Want& want, Trust ahead_of);

  Strings DirectoriesWith(const Want& want, const std::string& name, const Install& install);
  std::generator<Candidate> EnumerateFiles(Want want, std::string name, const Install& install);
  Candidate Judge(const Want& want, const std::string& path, const Install& install);
  std::vector<Candidate> ForAlias(const Want& want);
  Strings VersionsIn(const std::string& alias, const Install& install);

  Context& context_;
  Policy& policy_;
  // By the name, the path, the install, and whether the member is the request, and loaded.
  absl::flat_hash_map<std::tuple<std::string, std::string, const Install*, bool, bool>, Candidate>
      judged_;
  std::map<const Family*, InstallList> found_by_glibc_;
};

}  // namespace dlmend
