// The parts of a site with rival builds. With -DBACK_END, -DSOLVER or -DPLUG_IN, it is that
// library. Otherwise it is the job, which with -DLINKED needs the solver to start, and which runs
// its arguments as steps:
//   put FILE PATH          replaces PATH
//   now PATH, lazy PATH    opens a plug-in and calls it; a failure ends the job
//   close, close-in-libc   that plug-in; the second does not go through any preload
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// Overwritten in each copy of a library, which is much faster than to link each build.
__attribute__((used)) static char stamp[64] = "@stamp";

#if defined(BACK_END)
void work(void) { printf("back end %s works\n", stamp); }

#elif defined(SOLVER)
__attribute__((constructor)) static void in(void) { printf("solver %s starts\n", stamp); }

#ifndef LACKS_VARIABLE
int solver_calls;
#endif
#ifndef LACKS_FUNCTION
void save(void) { printf("solver %s saves\n", stamp); }
#endif

// It does without a back end, so one that is not found changes the output but not the status.
void solve(void) {
  printf("solver %s solves\n", stamp);
  void* back_end = getenv("USE_BACK_END") ? dlopen("libbackend.so", RTLD_NOW) : NULL;
  if (!back_end) return;
  ((void (*)(void))dlsym(back_end, "work"))();
  dlclose(back_end);
}

#elif defined(PLUG_IN) || defined(LINKED)
extern int solver_calls;
void solve(void), save(void);

// Where binding is lazy, a job that saves nothing would survive a solver that cannot.
static void use_solver(void) {
  printf("call %d\n", ++solver_calls);
  solve();
  if (getenv("USE_SAVE")) save();
}
#endif

#if defined(PLUG_IN)
__attribute__((constructor)) static void in(void) { printf("plug-in %s starts\n", stamp); }

void entry(void) {
  printf("plug-in %s runs\n", stamp);
  use_solver();
}

#elif !defined(BACK_END) && !defined(SOLVER)
int main(int argc, char** argv) {
#ifdef LINKED
  use_solver();
#endif
  int (*close_in_libc)(void*) = dlsym(dlopen("libc.so.6", RTLD_NOW), "dlclose");
  void* handle = NULL;
  for (int i = 1; i < argc; i++) {
    const char* step = argv[i];
    if (!strcmp(step, "put")) {
      unlink(argv[i + 2]);
      if (link(argv[i + 1], argv[i + 2])) abort();
      i += 2;
    } else if (!strncmp(step, "close", 5)) {
      (!strcmp(step, "close") ? dlclose : close_in_libc)(handle);
    } else {
      handle = dlopen(argv[++i], !strcmp(step, "now") ? RTLD_NOW : RTLD_LAZY);
      if (!handle) return puts(dlerror()), 1;
      ((void (*)(void))dlsym(handle, "entry"))();
    }
  }
  return 0;
}
#endif
