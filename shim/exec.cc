// The ways to start a program. glibc's own calls between them are not interposed, so each is
// wrapped. A start that needs nothing goes on to the same function, with the program's own
// arguments.
#include <alloca.h>

#include <cerrno>
#include <cstdarg>

#include "shim/shim.h"

namespace dlmend::shim {
namespace {

using Strings = char* const*;
using Spawn = int(pid_t*, const char*, const posix_spawn_file_actions_t*, const posix_spawnattr_t*,
                  Strings, Strings);

constinit Next<pid_t()> next_fork("fork");
constinit Next<int(const char*, Strings, Strings)> next_execve("execve");
constinit Next<int(const char*, Strings, Strings)> next_execvpe("execvpe");
constinit Next<int(const char*, Strings)> next_execv("execv");
constinit Next<int(const char*, Strings)> next_execvp("execvp");
constinit Next<int(int, Strings, Strings)> next_fexecve("fexecve");
constinit Next<int(int, const char*, Strings, Strings, int)> next_execveat("execveat");

char* const kListerArguments[] = {const_cast<char*>("dlmend"),
                                  const_cast<char*>(protocol::kListArgument), nullptr};

// `exec` gets the repaired variables, or null to make the call as it was given. A repair adds
// variables, and must not be the reason for "Argument list too long".
template <typename Exec>
int ExecRepaired(const Executable& executable, Strings arguments, Strings variables, Exec exec) {
  if (Buffer lister; FindLister(executable.name, arguments, variables, lister))
    next_execve.get()(lister.c_str(), kListerArguments, environ);
  const ChildStart start(executable, arguments, variables);
  const int result = exec(start.repaired());
  return start.repaired() != nullptr && errno == E2BIG ? exec(nullptr) : result;
}

int Execve(const char* path, Strings arguments, Strings variables) {
  return ExecRepaired({path}, arguments, variables, [&](Strings repaired) {
    return next_execve.get()(path, arguments, repaired != nullptr ? repaired : variables);
  });
}

int Execv(const char* path, Strings arguments) {
  return ExecRepaired({path}, arguments, environ, [&](Strings repaired) {
    return repaired != nullptr ? next_execve.get()(path, arguments, repaired)
                               : next_execv.get()(path, arguments);
  });
}

int Execvp(const char* name, Strings arguments) {
  return ExecRepaired({name, true}, arguments, environ, [&](Strings repaired) {
    return repaired != nullptr ? next_execvpe.get()(name, arguments, repaired)
                               : next_execvp.get()(name, arguments);
  });
}

// Gathers the arguments of execl and its kin on the stack, as glibc does. `exec` may read on.
template <typename Exec>
int WithArguments(const char* first, va_list rest, Exec exec) {
  va_list again;
  va_copy(again, rest);
  size_t count = 1;
  while (va_arg(again, char*) != nullptr) ++count;
  auto** arguments = static_cast<char**>(alloca((count + 1) * sizeof(char*)));
  arguments[0] = const_cast<char*>(first);
  for (size_t i = 1; i <= count; ++i) arguments[i] = va_arg(rest, char*);
  const int result = exec(arguments, again);
  va_end(again);
  return result;
}

int SpawnRepaired(Next<Spawn>& next, bool search_path, pid_t* pid, const char* name,
                  const posix_spawn_file_actions_t* actions, const posix_spawnattr_t* attributes,
                  Strings arguments, Strings variables) {
  if (Buffer lister;
      FindLister(name, arguments, variables, lister) &&
      next.get()(pid, lister.c_str(), actions, attributes, kListerArguments, environ) == 0) {
    return 0;
  }
  const ChildStart start({name, search_path, AT_FDCWD, actions}, arguments, variables);
  if (start.repaired() != nullptr) {
    const int error = next.get()(pid, name, actions, attributes, arguments, start.repaired());
    if (error != E2BIG) return error;
  }
  return next.get()(pid, name, actions, attributes, arguments, variables);
}

}  // namespace

DLMEND_EXPORT pid_t fork() noexcept {
  next_execve.get();  // or else each child of a shell would look it up
  PrepareForFork();
  NoteForkToCome();
  const pid_t child = next_fork.get()();
  if (child == 0) NoteForked();
  return child;
}

DLMEND_EXPORT int execve(const char* path, Strings arguments, Strings variables) noexcept {
  return Execve(path, arguments, variables);
}

DLMEND_EXPORT int execv(const char* path, Strings arguments) noexcept {
  return Execv(path, arguments);
}

DLMEND_EXPORT int execvp(const char* name, Strings arguments) noexcept {
  return Execvp(name, arguments);
}

DLMEND_EXPORT int execvpe(const char* name, Strings arguments, Strings variables) noexcept {
  return ExecRepaired({name, true}, arguments, variables, [&](Strings repaired) {
    return next_execvpe.get()(name, arguments, repaired != nullptr ? repaired : variables);
  });
}

DLMEND_EXPORT int fexecve(int file, Strings arguments, Strings variables) noexcept {
  return ExecRepaired({"", false, file}, arguments, variables, [&](Strings repaired) {
    return next_fexecve.get()(file, arguments, repaired != nullptr ? repaired : variables);
  });
}

DLMEND_EXPORT int execveat(int directory, const char* path, Strings arguments, Strings variables,
                           int flags) noexcept {
  // Other flags ask for a check alone, or for a refusal that the plan knows nothing of.
  const bool plain = (flags & ~AT_EMPTY_PATH) == 0;
  return ExecRepaired(
      {plain ? path : nullptr, false, directory}, arguments, variables, [&](Strings repaired) {
        Strings chosen = repaired != nullptr ? repaired : variables;
        if (auto* next = next_execveat.get())
          return next(directory, path, arguments, chosen, flags);
        // Before glibc 2.34.
        return static_cast<int>(syscall(SYS_execveat, directory, path, arguments, chosen, flags));
      });
}

DLMEND_EXPORT int execl(const char* path, const char* first, ...) noexcept {
  va_list rest;
  va_start(rest, first);
  const int result = WithArguments(
      first, rest, [&](Strings arguments, va_list) { return Execv(path, arguments); });
  va_end(rest);
  return result;
}

DLMEND_EXPORT int execlp(const char* name, const char* first, ...) noexcept {
  va_list rest;
  va_start(rest, first);
  const int result = WithArguments(
      first, rest, [&](Strings arguments, va_list) { return Execvp(name, arguments); });
  va_end(rest);
  return result;
}

DLMEND_EXPORT int execle(const char* path, const char* first, ...) noexcept {
  va_list rest;
  va_start(rest, first);
  const int result = WithArguments(first, rest, [&](Strings arguments, va_list after) {
    return Execve(path, arguments, va_arg(after, Strings));
  });
  va_end(rest);
  return result;
}

#define DLMEND_WRAP_SPAWN(wrapper, name, search_path, version)                                 \
  DLMEND_EXPORT int wrapper(pid_t* pid, const char* file,                                      \
                            const posix_spawn_file_actions_t* actions,                         \
                            const posix_spawnattr_t* attributes, Strings argv, Strings envp) { \
    static constinit Next<Spawn> next(name, LinkMapView::Version::version);                    \
    return SpawnRepaired(next, search_path, pid, file, actions, attributes, argv, envp);       \
  }

// These give a descriptor in place of the process's id. Only a program that was linked to glibc's
// may see them, or one that looks for them on an older glibc would think that it had them.
DLMEND_WRAP_SPAWN(dlmend_posix_spawn_pidfd, "pidfd_spawn", false, kDefault)
DLMEND_WRAP_SPAWN(dlmend_posix_spawnp_pidfd, "pidfd_spawnp", true, kDefault)
asm(".symver dlmend_posix_spawn_pidfd, pidfd_spawn@GLIBC_2.39;"
    ".symver dlmend_posix_spawnp_pidfd, pidfd_spawnp@GLIBC_2.39");

#if defined(__x86_64__)
// Programs linked before glibc 2.15 get versions that hand a file without "#!" to the shell.
DLMEND_WRAP_SPAWN(dlmend_posix_spawn, "posix_spawn", false, kDefault)
DLMEND_WRAP_SPAWN(dlmend_posix_spawnp, "posix_spawnp", true, kDefault)
DLMEND_WRAP_SPAWN(dlmend_posix_spawn_older, "posix_spawn", false, kOlder)
DLMEND_WRAP_SPAWN(dlmend_posix_spawnp_older, "posix_spawnp", true, kOlder)
asm(".symver dlmend_posix_spawn, posix_spawn@@GLIBC_2.15;"
    ".symver dlmend_posix_spawnp, posix_spawnp@@GLIBC_2.15;"
    ".symver dlmend_posix_spawn_older, posix_spawn@GLIBC_2.2.5;"
    ".symver dlmend_posix_spawnp_older, posix_spawnp@GLIBC_2.2.5");
#else
DLMEND_WRAP_SPAWN(posix_spawn, "posix_spawn", false, kDefault)
DLMEND_WRAP_SPAWN(posix_spawnp, "posix_spawnp", true, kDefault)
#endif

}  // namespace dlmend::shim
