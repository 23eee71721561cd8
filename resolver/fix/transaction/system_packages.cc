#include "resolver/fix/transaction/system_packages.h"

#include "resolver/fix/tools.h"
#include "resolver/fix/transaction/files.h"

namespace dlmend {
namespace {

const SystemPackage* FindSystemPackage(const SystemPackages& packages, const SystemPackage& other) {
  const auto found = std::ranges::find_if(packages, [&](const SystemPackage& each) {
    return each.database == other.database && each.name == other.name;
  });
  return found != packages.end() ? &*found : nullptr;
}

bool HasEditedConfiguration(const std::string& name) {
  // The attribute "c" marks a configuration file: "??5?????? c /etc/magic".
  return OutputOf({"dpkg", "--verify", name}).value_or(" c /").contains(" c /");
}

}  // namespace

absl::StatusOr<SystemPackages> ListSystemPackages() {
  // Each signing key is an RPM named gpg-pubkey, with no architecture.
  const Command queries = {
      {"dpkg-query", "-W", "-f", "dpkg ${binary:Package} ${Version} ${db:Status-Status}\\n"},
      {"rpm", "-qa", "--qf",
       "rpm %{NAME}%|ARCH?{.%{ARCH}}:{-%{VERSION}}| %{VERSION}-%{RELEASE} installed\\n"}};
  SystemPackages packages;
  for (const Strings& query : queries) {
    if (!FileSystem().IsFile(Join("/usr/bin", query.front()))) continue;
    const absl::StatusOr<std::string> lines = OutputOf(query);
    if (!lines.ok()) return lines.status();
    for (const std::string& line : Split(*lines, '\n')) {
      const Strings fields = Split(line, ' ');
      if (fields.size() != 4 || fields[3] == "not-installed") continue;
      const bool is_removed = fields[3] == "config-files";
      packages.push_back({fields[0], fields[1], is_removed ? "" : fields[2], is_removed});
    }
  }
  return packages;
}

SystemPackages FindAddedPackages(const SystemPackages& before, const SystemPackages& after) {
  SystemPackages added;
  for (const SystemPackage& each : after) {
    const SystemPackage* old = FindSystemPackage(before, each);
    if (each.version.empty() || (old != nullptr && !old->version.empty())) continue;
    added.emplace_back(each).has_old_configuration = old != nullptr;
  }
  return added;
}

Strings FindReplacedPackages(const SystemPackages& before, const SystemPackages& after) {
  Strings names;
  for (const SystemPackage& each : before) {
    if (!each.version.empty() && !std::ranges::contains(after, each)) names.push_back(each.name);
  }
  return names;
}

Strings ListDebianFiles(const Strings& names) {
  Strings paths = Split(OutputOf(Strings{"dpkg-query", "-L"} + names).value_or(""), '\n');
  std::erase_if(paths, [](const std::string& each) {
    return !IsAbsolute(each) || FileSystem().IsDirectory(each);
  });
  return paths;
}

absl::StatusOr<Command> PlanRemoval(const SystemPackages& added) {
  if (added.empty()) return Command();
  const absl::StatusOr<SystemPackages> installed = ListSystemPackages();
  if (!installed.ok()) return installed.status();
  Strings rpms;
  Strings debs;
  Strings purged;
  for (const SystemPackage& each : added) {
    const SystemPackage* now = FindSystemPackage(*installed, each);
    if (now == nullptr || now->version.empty()) continue;
    if (now->version != each.version) {
      return absl::FailedPreconditionError(
          Cat(each.name, " has changed from ", each.version, " to ", now->version, " since"));
    }
    (each.database == "rpm" ? rpms : debs).push_back(each.name);
    if (each.database == "dpkg" && !each.has_old_configuration &&
        !HasEditedConfiguration(each.name))
      purged.push_back(each.name);
  }
  // A removal that dpkg refuses would leave the package marked for removal.
  if ((!debs.empty() && !OutputOf(Strings{"dpkg", "--dry-run", "--remove"} + debs).ok()) ||
      (!rpms.empty() && !OutputOf(Strings{"rpm", "--test", "--erase"} + rpms).ok())) {
    return absl::FailedPreconditionError(Cat("another package depends on ",
                                             debs.size() + rpms.size() > 1 ? "one of " : "",
                                             absl::StrJoin(debs + rpms, ", ")));
  }
  Command command;
  if (!debs.empty()) command.push_back(Strings{"dpkg", "--remove"} + debs);
  if (!purged.empty()) command.push_back(Strings{"dpkg", "--purge"} + purged);
  if (!rpms.empty()) command.push_back(Strings{"rpm", "--erase"} + rpms);
  return command;
}

absl::Status WriteSystemPackages(const SystemPackages& packages, const std::string& path) {
  TableWriter table;
  for (const SystemPackage& each : packages)
    table.AddRow({each.database, each.name, each.version, each.has_old_configuration ? "c" : ""});
  return table.Write(path);
}

absl::StatusOr<SystemPackages> ReadSystemPackages(const std::string& path) {
  SystemPackages packages;
  absl::Status status = ReadTable(path, [&](const Strings& row) {
    if (row.size() == 4) packages.push_back({row[0], row[1], row[2], !row[3].empty()});
    return row.size() == 4;
  });
  if (!status.ok()) return status;
  return packages;
}

}  // namespace dlmend
