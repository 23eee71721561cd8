#pragma once

#include "resolver/packages/records.h"
#include "resolver/plan/planner.h"

namespace dlmend {

// What the parts of the planner share while they work on one request.
class Context {
 public:
  Context(Machine& the_machine, const Process& the_process, const Request& the_request);

  Machine& machine;
  const Process& process;
  const Request& request;
  const Load load;
  Loader loader;
  Catalog catalog;
  Prediction alone;

  const Member& root() const { return alone.closure.members.front(); }
  // Whether the request is a bare name of which glibc finds nothing: it may be just a probe.
  bool IsBareMiss() const {
    return request.kind == Request::kDlopen && IsBareName(request.name) && root().path.empty();
  }
  bool FitsInAddressSpace() const;
  // The member that this process cannot load, since its stack is not executable; else null.
  const Member* RefusedForItsStack(const Closure& closure);

  // The installs that the family's loaded members come from, each with one such member's path.
  using InstallsInUse = std::vector<std::pair<const Install*, std::string>>;
  const InstallsInUse& InUse(const Family& family);

  // The requester's wheels, and the packages of a prefix; null if that is not conda's.
  PackageRecords& Wheels();
  PackageRecords* CondaPackages(const std::string& prefix);

 private:
  std::optional<PackageRecords> wheels_;
  std::map<std::string, PackageRecords> conda_packages_;
  std::map<const Family*, InstallsInUse> in_use_;
};

}  // namespace dlmend
