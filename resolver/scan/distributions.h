#pragma once

#include <map>
#include <set>
#include <string>

#include "resolver/diagnose/diagnosis.h"
#include "resolver/packages/records.h"

namespace dlmend {

// The vendor whose driver is all that a load lacks, if this machine has no copy of it; else null.
const Family* AbsentDriverOf(const Map& map, const Plan& plan);

// What the rest of a tree says of a failure in it. It must have seen every file first.
class Distributions {
 public:
  explicit Distributions(Machine& machine) : machine_(machine) {}

  void AddFile(const std::string& path);
  void AddLoading(const std::string& path);

  Mitigation MitigationOf(const Inspection& failure);

  // Tells one Python distribution from another; empty for a file of none.
  const std::string& DistributionOf(const std::string& path);

 private:
  struct Distribution {
    bool has_modules = false;
    std::set<std::string, std::less<>> dependencies;  // the names that its files need
    Strings loading;
  };
  PackageRecords& RecordsOfSite(const std::string& site);
  std::string DistributionInPrefix(const std::string& file);
  std::string FindDistribution(const std::string& path);
  bool IsExtension(const Distribution& distribution, const std::string& path);
  bool LacksSymbolOfAnother(const Inspection& failure, const std::string& own);
  Mitigation AsCondaDependency(const Inspection& failure);
  bool OnlyAHostCouldHelp(const Inspection& failure);

  Machine& machine_;
  std::map<std::string, PackageRecords, std::less<>> records_;  // by site or prefix
  std::map<std::string, std::string> distribution_of_;
  std::map<std::string, Distribution> distributions_;
};

}  // namespace dlmend
