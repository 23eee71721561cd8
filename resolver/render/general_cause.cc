#include "resolver/render/general_cause.h"

#include "resolver/base/strings.h"
#include "resolver/cures/symbols.h"

namespace dlmend {

Diagnostic GeneralCause(const LoggedFailure& seen) {
  const std::string object = ShortPath(seen.error.object);
  const auto error = [](const char* code, std::string fact, std::string help) {
    return Diagnostic{Severity::kError, code, std::move(fact), {}, {std::move(help)}};
  };
  const bool is_loaders = seen.message == nullptr || !seen.message->not_loader;
  switch (is_loaders ? seen.error.kind : LoaderError::kNone) {
    case LoaderError::kOpenFailed:
      return error(
          "open-failed", Cat(object, " could not be opened: ", seen.error.detail),
          "no search path will cure this; look at the job's limits (`ulimit -n`, `ulimit -v`) "
          "and at that node's file system");
    case LoaderError::kCannotOpen:
      return error("unreadable", Cat(object, " could not be read: ", seen.error.detail),
                   "mend its mode or join its group; sudo would drop LD_LIBRARY_PATH");
    case LoaderError::kNotFound:
      return error("missing", Cat(object, " was not found"),
                   IsBareName(object)
                       ? "install that very version, or put its one directory on LD_LIBRARY_PATH"
                       : "reinstall it, or correct the path that the program was given");
    case LoaderError::kBadFile:
      return error(
          "broken", Cat(object, " is not a usable library (", seen.error.detail, ")"),
          "reinstall it; an empty driver file means that the container lacks its GPU runtime");
    case LoaderError::kIsProgram:
      return error(
          "not-a-library", Cat(object, " is a program, which glibc does not open as a library"),
          "open the library that it is built from, or link it with -shared in place of -pie");
    case LoaderError::kOtherPageSize:
      return error("page-size",
                   Cat(object,
                       " was linked for smaller pages than the kernel's, or was damaged by "
                       "strip or patchelf"),
                   "if `getconf PAGESIZE` is above 4096, take a newer build, or link it with "
                   "-Wl,-z,max-page-size=65536; otherwise reinstall it, and do not strip it");
    case LoaderError::kOldCpu:
      return error("cpu-level",
                   Cat(object, " was built for a newer CPU than the one that ran the job"),
                   "take a build for a lower x86-64 level, or rebuild it without -march=native; "
                   "give a virtual machine the host's CPU model");
    case LoaderError::kUndefinedSymbol:
      return error(
          "wrong-copy",
          Cat(object, " needs ", Demangled(seen.error.detail),
              ", which the libraries that were loaded lack"),
          "take it and the library that should define this from one release; reinstalling it alone "
          "will not help");
    case LoaderError::kVersionNotFound:
      return error("wrong-copy",
                   Cat(object, " is too old for ", ShortPath(seen.error.user), ": it lacks ",
                       seen.error.detail),
                   "put a newer copy first with LD_PRELOAD; do not replace the system's");
    case LoaderError::kNoVersionInformation:
      return {Severity::kWarning,
              "shadowed",
              Cat(object, " hides the copy that ", seen.error.user, " was built for"),
              {},
              {"give its directory only to the programs that need it, and not to the whole shell "
               "in LD_LIBRARY_PATH; do not delete it"}};
    case LoaderError::kStaticTls:
      return error(
          "static-tls",
          Cat(object == "dlopen" ? "a library" : object, " was loaded too late to get static TLS"),
          "put that very file in LD_PRELOAD, or import its package first");
    case LoaderError::kExecutableStack:
      return error("executable-stack",
                   Cat(object, " asks for an executable stack, which glibc 2.41 and later refuse"),
                   "upgrade its package, or clear the flag with patchelf --clear-execstack");
    case LoaderError::kCannotMap:
      return error("cannot-map", Cat(object, " could not be mapped into memory"),
                   "raise `ulimit -v`, or move it off a file system that is mounted noexec");
    case LoaderError::kCannotPreload:
      return error("not-preloaded",
                   Cat("the job ran without ", seen.error.object, ", which could not be preloaded"),
                   "give LD_PRELOAD an absolute path with no spaces, that exists on every node");
    case LoaderError::kNone:
    case LoaderError::kOther:
      break;
  }
  Diagnostic known{Severity::kError, seen.message->name, seen.message->cause};
  if (!is_loaders) {
    if (seen.error)
      known.notes.push_back(
          Cat(object, seen.error.detail.empty() ? "" : ": ", Demangled(seen.error.detail)));
    known.notes.emplace_back(
        "this is not a failure of the loader, and no search path will cure it");
  }
  return known;
}

}  // namespace dlmend
