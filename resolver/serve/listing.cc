#include "resolver/serve/listing.h"

#include <unistd.h>

#include "resolver/base/subprocess.h"
#include "resolver/base/text.h"
#include "resolver/diagnose/lookup.h"
#include "resolver/launch/program.h"
#include "shim/common/system.h"

namespace dlmend {
namespace {

std::string CommandLineOfParent() {
  shim::Buffer text;
  shim::AppendFile(Cat("/proc/", getppid(), "/cmdline").c_str(), size_t{4} << 20, text);
  return Cat(text.view());
}

}  // namespace

int ListLibraries() {
  constexpr unsigned kMostSeconds = 10;
  Variables plain;
  plain.Define("LC_ALL=C");
  const auto systems = Capture({"/sbin/ldconfig", "-p"}, plain, Streams::kOutput);
  // The first match counts, so a lookup that works finds what it always did, whatever follows.
  shim::WriteQuietly(STDOUT_FILENO, systems.ok() ? systems->text : "");
  alarm(kMostSeconds);
  Machine machine(Variables::OfThisProcess());
  if (machine.settings.mode != Mode::kRepair) return 0;
  // Rules go by the path that Python was started by.
  const std::string started_as(Before(CommandLineOfParent(), {"\0", 1}));
  const std::string python = FindOnPath(started_as, machine.variables, machine.fs);
  for (const std::string& path :
       LibrariesForLookups(machine, python.empty() ? "" : machine.fs.Tidy(python))) {
    shim::WriteQuietly(STDOUT_FILENO, Cat("\t", Printable(Basename(path)), " (libc6,",
                                          kHostMachine == EM_X86_64 ? "x86-64" : "AArch64", ") => ",
                                          Printable(path), "\n"));
  }
  return 0;
}

}  // namespace dlmend
