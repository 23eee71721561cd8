#include "resolver/render/messages.h"

#include "resolver/base/text.h"
#include "resolver/cures/symbols.h"
#include "resolver/render/modules.h"

namespace dlmend {
namespace {

// NameSome shows only the first few, and a load can lack thousands.
std::string NameSomeSymbols(const std::vector<MissingSymbol>& symbols) {
  constexpr size_t kMostDemangled = 8;
  Strings names(symbols.size());
  for (size_t i = 0; i < symbols.size() && i < kMostDemangled; ++i) {
    const auto& [name, version] = symbols[i];
    names[i] = name.empty() ? "version " + version
                            : Cat(Demangled(name), version.empty() ? "" : "@", version);
  }
  return NameSome(names);
}

std::string SymbolsOf(const Finding& finding) {
  return Cat(NameSomeSymbols(finding.symbols),
             finding.lazy ? " (lazy binding hides this until the first call)" : "");
}

}  // namespace

std::string ShortPath(std::string_view path) {
  const std::string_view site = SiteOf(path);
  return std::string(site.empty() || site == path ? path : path.substr(site.size() + 1));
}

// One line to a case reads as the table that it is.
// clang-format off
std::string Describe(const Objection& objection) {
  const auto& [kind, subject, other, symbol] = objection;
  const std::string by_way_of = other.empty() ? "" : Cat("brings in ", Basename(other), ", which ");
  switch (kind) {
    case Objection::kNone: return "";
    case Objection::kUnloadable: return subject;
    case Objection::kUnreadable: return "is not readable by this user";
    case Objection::kDanglingLink: return "is a link to nothing";
    case Objection::kRelativePath: return "lies in a relative directory";
    case Objection::kExcluded: return "is excluded by the map";
    case Objection::kForbidsDlopen: return "forbids dlopen";
    case Objection::kStubFolder:
      return Cat("lies in '", subject, "', a place for stubs and other files not meant to be loaded");
    case Objection::kNeedsLaterKernel: return Cat("asks for Linux ", subject, " in its ABI note, so this glibc passes over it");
    case Objection::kFarAway: return "was not installed for this job";
    case Objection::kStub: return "is a link-time stub";
    case Objection::kOtherVersion: return Cat("is another version: its SONAME is ", subject);
    case Objection::kOlderDriver:
    case Objection::kNewerDriver: return Cat("is driver ", subject, ", but the kernel module is ", other);
    case Objection::kOtherDriver: return Cat("has no kernel module here, unlike the driver in ", subject);
    case Objection::kWorldWritable:
      return subject.empty() ? "is world-writable" : Cat("lies below ", subject, ", which is world-writable");
    case Objection::kOtherOwner: return Cat("is not trusted, as another user owns ", subject);
    case Objection::kOtherLauncher:
      return Cat("uses ", subject, ", and under ", other, "'s launcher each rank would run alone");
    case Objection::kUnclearLauncher:
      return Cat("uses an MPI that this job's launcher (", subject, ") is not known to serve, and each rank might run alone");
    case Objection::kRival: return "is one of several builds that may differ in their ABI, and nothing says which is meant";
    case Objection::kLeavesUndefined: return Cat("lacks ", subject, ", so that ", Basename(other), " would die if it called that");
    case Objection::kNotItsTree: return Cat("lies near ", ShortPath(subject), ", but may be another project's");
    case Objection::kOtherBuildMeant:
      return Cat("may be another build than the one in ", subject, ", which ", Basename(other), " names and is gone or empty");
    case Objection::kWheelHasItsOwn: return Cat("would take the place of ", subject, " in a later import");
    case Objection::kBuildUnderTest: return Cat("would stand in for ", subject, ", which seems to be a build under test");
    case Objection::kOutOfModulePath: return "is of a module that MODULEPATH does not reach, perhaps for another processor";
    case Objection::kRivalsUnseen: return Cat("may have a rival among the matches of ", subject, " that were not searched");
    case Objection::kSecondCopy: return Cat("would be a second copy of ", subject);
    case Objection::kMixesReleases:
      return Cat("would mix releases: ", subject, " is loaded, and came with ", other);
    case Objection::kMixesInstalls: return Cat("would mix installs, and ", subject, " has the whole family");
    case Objection::kOtherMajor: return Cat("is of another major version than ", subject, ", which is loaded");
    case Objection::kAmbiguousMajor:
      return Cat("is one of several major versions (", subject, "), and the name does not say which");
    case Objection::kLacksSymbol:
      return Cat("lacks ", subject, other.empty() ? " too" : Cat(", which ", Basename(other), " needs"));
    case Objection::kNeedsLibrary: return Cat(by_way_of, "needs ", subject, ", of which there is no usable copy");
    case Objection::kNeedsSymbol: return Cat(by_way_of, "needs ", subject, ", which nothing provides");
    case Objection::kUnrelated: return Cat("defines nothing that ", Basename(subject), " uses");
    case Objection::kWouldHide: return Cat("stays off PYTHONPATH, where it would hide ", subject);
    default: return Cat("is held back: ", DescribeReason(objection));
  }
}

std::string DescribeReason(const Objection& reason) {
  const auto& [kind, subject, other, symbol] = reason;
  switch (kind) {
    case Objection::kLimit:
      return Cat(other.empty() ? "" : Cat(other, " is present, so "),
                 subject.empty() ? "the map says that the program expects this failure" : subject);
    case Objection::kUnclaimedName:
      return "programs probe for such names, so it is supplied only from DLMEND_PATH";
    case Objection::kOnlyLookedFor: return "find_library sees only the system's libraries, and those in DLMEND_PATH";
    case Objection::kAddressSpaceLimit:
      return Cat("its libraries do not fit in this process's ", subject, " kB of address space; raise `ulimit -v`, or the job's limit of virtual memory");
    case Objection::kPrivileged:
      return "it is a set-id program, for which ld.so ignores LD_LIBRARY_PATH and $ORIGIN; if it need not be, use `chmod g-s` or `chmod u-s` on it, and else list the library's directory in /etc/ld.so.conf.d";
    case Objection::kAskedByPath: return "a file that is asked for by its path is never replaced";
    case Objection::kModelDisagrees: return "dlmend finds no such fault, so its model of the loader is wrong about this load";
    case Objection::kTooManyLibraries: return Cat("it needs more than ", subject, " libraries");
    case Objection::kTooManyAttempts:
      return Cat("there are more than ", subject, " sets of copies to try; narrow the choice with DLMEND_PATH or a pin");
    case Objection::kRefusedByGlibc: return Cat("glibc refused the repair", subject.empty() ? "" : ": ", subject);
    case Objection::kNoSearchOrder: return "no search order makes glibc take exactly these files";
    case Objection::kNeedsHost: return "it cannot be preloaded, as it needs symbols of its host; load it earlier";
    case Objection::kHalfLoaded:
      return Cat("this old glibc has left ", subject, " half loaded, and a second try could crash");
    case Objection::kStaticRuntime:
      return Cat(subject, " has a C++ runtime built in, which gives wrong results beside the newer one of rule ", other,
                 "; run `dlmend fix --undo ", other, "`, and then `dlmend fix` on each script that needs the newer one");
    case Objection::kNoVariableCures: return "no variable makes ld.so take exactly these files";
    default: return "";
  }
}

std::string Describe(const Origin& origin) {
  switch (origin.kind) {
    case Origin::kDlmendPath: return "DLMEND_PATH";
    case Origin::kFixRule: return Cat("rule ", origin.name, " of dlmend fix");
    case Origin::kPin: return "pin";
    case Origin::kUserMap: return "map file";
    case Origin::kLoaded: return "loaded";
    case Origin::kRequested: return "requested";
    case Origin::kBackEnd: return "beside a repaired library";
    case Origin::kSearchPath:
    case Origin::kRecord: return origin.name;
    case Origin::kWheels: return "wheels";
    case Origin::kEnvironment: return "environment";
    case Origin::kBaseInterpreter: return "base interpreter";
    case Origin::kPythonPath: return "PYTHONPATH";
    case Origin::kApplication: return "application's tree";
    case Origin::kBesideFamily: return "beside its family";
    case Origin::kVariable: return Cat("$", origin.name);
    case Origin::kActivatedWheels: return "activated wheels";
    case Origin::kActivatedEnvironment: return "activated environment";
    case Origin::kDefaultRoot: return "default place";
    case Origin::kIndex: return "index";
    case Origin::kUsrLocal: return "/usr/local";
    case Origin::kLdSoConf: return "ld.so.conf";
    case Origin::kOtherEnvironment: return "another conda environment";
    case Origin::kPackageCache: return "conda's package cache";
    case Origin::kUnindexedModule: return "a module";
    case Origin::kNeighbour: return "neighbouring folder";
  }
  return "";
}

std::string Describe(const Mitigation& mitigation) {
  switch (mitigation.kind) {
    case Mitigation::kNone: return "";
    case Mitigation::kLoadsAfterOtherWheel: return "it loads if the vendor's libraries in this tree are loaded first";
    case Mitigation::kHostMayDefine: return "a host program that is not in this tree may define these";
    case Mitigation::kSiblingLoads: return Cat("its sibling build ", Basename(mitigation.subject), " loads");
    case Mitigation::kOthersLoad: return "other extensions of its distribution load";
    case Mitigation::kOnlyADependency: return Cat("conda installed ", mitigation.subject, " only for other packages");
    case Mitigation::kNotPinned: return "no package asks for that very release";
    case Mitigation::kOtherBuildReported: return "one of several builds, of which another is reported";
    case Mitigation::kProgramsDoWithout: return "an optional plug-in";
    case Mitigation::kLoadedByNeighbour: return "another file here loads it, and that works";
    case Mitigation::kWaitsForDriver: return Cat("waiting for the ", mitigation.subject, ", which this machine lacks");
    case Mitigation::kPlugInOfTree: return "a plug-in of a program or library in the tree";
    case Mitigation::kPlugInOfFailure: return "a plug-in of a library that does not load here";
    case Mitigation::kNeededByFailure: return "needed by a file that is reported";
  }
  return "";
}

const char* SeverityName(Severity severity) {
  return severity == Severity::kError ? "error" : severity == Severity::kWarning ? "warning" : "note";
}

// These are in the JSON log, so they never change.
const char* FaultName(Fault fault) {
  switch (fault) {
    case Fault::kMissing: return "missing";
    case Fault::kBroken: return "broken";
    case Fault::kWrongCopy: return "wrong-copy";
    case Fault::kAlias: return "alias";
    case Fault::kMustMatch: return "follows";
    case Fault::kLocalProvider: return "local-provider";
    case Fault::kOldCopyLoaded: return "old-copy-loaded";
    case Fault::kUndefinedSymbol: return "undefined-symbol";
    case Fault::kStaticTls: return "static-tls";
    case Fault::kExecutableStack: return "executable-stack";
    case Fault::kUnfitDriver: return "unfit-driver";
    case Fault::kDriverOffPath: return "driver-off-path";
    case Fault::kNoEnvironment: return "no-environment";
    case Fault::kOverwritten: return "overwritten";
    case Fault::kEarlierTry: return "earlier-try";
    case Fault::kFixRule: return "fix-rule";
  }
  return "";
}
// clang-format on

std::string Complaint(const Finding& finding) {
  if (finding.fault == Fault::kMustMatch) return "is of another install than the rest";
  if (finding.symbols.empty()) return Describe(finding.objection);
  return "lacks " + SymbolsOf(finding);
}

std::string Sentence(const Finding& finding) {
  const std::string user = ShortPath(finding.needed_by);
  switch (finding.fault) {
    case Fault::kMissing:
    case Fault::kDriverOffPath:
      if (!IsBareName(finding.name) && user.empty()) return Cat(finding.name, " does not exist");
      return Cat(finding.name, user.empty() ? "" : Cat(", which ", user, " needs,"),
                 " is not on the search path");
    case Fault::kAlias:
      return Cat(finding.name, " exists only under a versioned name");
    case Fault::kBroken:
    case Fault::kWrongCopy:
    case Fault::kUnfitDriver:
      if (finding.found_by == Rule::kPath) return Cat(finding.found, " ", Complaint(finding));
      return Cat(finding.found, " comes first (", RuleName(finding.found_by), ") and ",
                 Complaint(finding));
    case Fault::kMustMatch:
      return Cat(finding.found,
                 " is replaced too, so that all these libraries come from one install");
    case Fault::kLocalProvider:
      return Cat(finding.chosen, " was loaded with RTLD_LOCAL, and defines ",
                 user.empty() ? "symbols that the load needs"
                              : Cat(NameSomeSymbols(finding.symbols), ", which ", user, " needs"));
    case Fault::kOldCopyLoaded:
      return Cat(finding.found, " is already loaded and ", Complaint(finding));
    case Fault::kUndefinedSymbol:
      return Cat(user, " needs symbols that no library of the load defines: ", SymbolsOf(finding));
    case Fault::kNoEnvironment:
      return Cat(finding.chosen, " is installed, but its variables are not all set");
    case Fault::kStaticTls:
      return Cat(finding.found, " needs more static TLS than is left once the program has started");
    case Fault::kExecutableStack:
      return Cat(finding.found, " asks for an executable stack, which is refused once the program ",
                 "has started (upgrade it, or use patchelf --clear-execstack)");
    case Fault::kOverwritten:
      return Cat(ShortPath(finding.found), " has two owners, and is only the later one's");
    case Fault::kEarlierTry:
      return "an earlier try of this run failed for want of these variables";
    case Fault::kFixRule:
      return "a rule of `dlmend fix` gives it these variables";
  }
  return "";
}

Strings CopyLines(const Finding& finding) {
  Strings lines;
  if (std::string note = ChoiceNote(finding); !note.empty()) lines.push_back(std::move(note));
  if (!finding.module_variables.empty())
    lines.push_back(Cat("its module would also set ", NameSome(finding.module_variables),
                        ", which this job lacks"));
  for (const Copy& copy : finding.copies) {
    if (copy.path == finding.chosen) continue;
    const char* fine = finding.chosen.empty() ? "would do" : "comes later in the order";
    lines.push_back(Cat(copy.path, " (", Describe(copy.origin), ") ",
                        copy.objection ? Describe(copy.objection) : fine));
    if (std::string command = CommandToChoose(copy); !command.empty() && finding.chosen.empty())
      lines.push_back("  to choose it: " + command);
  }
  return lines;
}

std::string CommandToChoose(const Copy& copy) {
  if (!copy.objection.is_doubt()) return "";
  const ModuleLoad& module = copy.module;
  if (module.names.empty())
    return ShellCommand({EnvEdit::kPrepend, "DLMEND_PATH", Cat(Dirname(copy.path))});
  return ModuleCommand(
      {.modules = module.names,
       .module_path = module.module_path.empty() ? Strings() : Strings{module.module_path}});
}

Strings OtherWays(Machine& machine, const Plan& plan) {
  Strings ways;
  if (plan.result == Result::kRepairable && plan.fix.empty() && plan.fix.vendor_variables.empty() &&
      plan.fix.modules.empty()) {
    ways.emplace_back("no variable would fix this and nothing else, so keep to `dlmend run`");
  }
  if (std::string help = IndexHelp(machine, plan); !help.empty()) ways.push_back(std::move(help));
  if (plan.fix.hides_system_libraries) {
    ways.emplace_back("set that for this program alone: it may break others, such as ssh");
  }
  for (const Finding& finding : plan.findings) {
    const bool is_its_own = finding.found_by == Rule::kRpath || finding.found_by == Rule::kRunpath;
    if (finding.fault == Fault::kBroken && is_its_own && !finding.chosen.empty() &&
        plan.fix.links.empty() && !machine.files.Open(finding.found).mapping.is_noexec()) {
      ways.push_back(
          Cat("better, reinstall the package that ", Basename(finding.found), " came with"));
    }
  }
  const auto is_configured = [](const Finding& each) {
    return !each.chosen.empty() && each.found.empty() && each.origin.kind == Origin::kLdSoConf;
  };
  if (std::ranges::any_of(plan.findings, is_configured))
    ways.emplace_back("better, have root run ldconfig: /etc/ld.so.conf lists that directory");
  if (plan.result != Result::kNeedsRestart) return ways;
  if (plan.fix.edits_suffice && !machine.variables.IsSet(protocol::kRetryVariable)) {
    ways.emplace_back("or let `dlmend run --retry` start it again with that");
  }
  return ways;
}

// A list that grows is written in terms of its old value, so that the line can go in a script.
std::string ShellCommand(const EnvEdit& edit) {
  const std::string& name = edit.variable;
  return Cat("export ", name, "=",
             edit.operation == EnvEdit::kAppend ? Cat("\"${", name, ":+$", name, ":}\"") : "",
             ShellWord(edit.value),
             edit.operation == EnvEdit::kPrepend ? Cat("\"${", name, ":+:$", name, "}\"") : "");
}

Strings FixCommands(const Fix& fix) {
  Strings commands;
  for (const EnvEdit& edit : fix.edits) commands.push_back(ShellCommand(edit));
  for (const auto& [path, target] : fix.links) {
    commands.push_back(Cat("ln -sfn -- ", ShellWord(target), " ", ShellWord(path)));
  }
  for (const std::string& path : fix.in_the_way) {
    commands.push_back(Cat("mv -- ", ShellWord(path), " ", ShellWord(path + ".unused")));
  }
  if (!fix.vendor_variables.empty()) commands.emplace_back("export");
  for (const EnvEdit& edit : fix.vendor_variables) {
    Append(commands.back(), " ", edit.variable, "=", ShellWord(edit.value));
  }
  return commands;
}

}  // namespace dlmend
