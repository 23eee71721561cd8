// Times one kind of work, and prints the nanoseconds that it takes once.
//   loads spawn COUNT LIBRARY    start /bin/true with LIBRARY preloaded
//   loads probe COUNT LIBRARY    the same with ./probe
//   loads loaded COUNT NAME      dlopen a name that is loaded
//   loads reopen COUNT NAME      dlopen and dlclose a name that stays loaded
//   loads fresh COUNT NAME       dlopen and dlclose
//   loads absent COUNT FOLDER    dlopen so many paths below FOLDER, each once; time them all
//   loads miss COUNT NAME        dlopen a name that is nowhere, and read the error
//   loads once NAME...           dlopen each; time the last, and add the peak kB of any child
#include <dlfcn.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

static void* must_open(const char* name) {
  void* handle = dlopen(name, RTLD_NOW);
  if (!handle) {
    fprintf(stderr, "%s\n", dlerror());
    exit(1);
  }
  return handle;
}

static void start(char* program, const char* library) {
  char preload[4200];
  snprintf(preload, sizeof preload, "LD_PRELOAD=%s", library);
  char* arguments[] = {program, NULL};
  char* variables[] = {preload, "HOME=/", NULL};
  pid_t child = 0;
  int status = 1;
  if (posix_spawn(&child, program, NULL, NULL, arguments, variables) == 0)
    waitpid(child, &status, 0);
  if (status != 0) exit(1);
}
static void spawn(const char* library) { start("/bin/true", library); }
static void probe(const char* library) { start("./probe", library); }
static void loaded(const char* name) { must_open(name); }
static void fresh(const char* name) { dlclose(must_open(name)); }
static void miss(const char* name) {
  if (dlopen(name, RTLD_NOW) || !dlerror()) exit(1);
}

static void absent(long count, const char* folder) {
  const double began = now();
  for (long i = 0; i < count; i++) {
    char path[4200];
    snprintf(path, sizeof path, "%s/%ld/libplugin.so", folder, i);
    miss(path);
  }
  printf("%.0f\n", now() - began);
}

int main(int argc, char** argv) {
  if (argc < 3) return 2;
  if (strcmp(argv[1], "once") == 0) {
    for (int i = 2; i < argc - 1; i++) must_open(argv[i]);
    const double began = now();
    must_open(argv[argc - 1]);
    const double took = now() - began;
    struct rusage children;
    getrusage(RUSAGE_CHILDREN, &children);
    printf("%.0f %ld\n", took, children.ru_maxrss);
    return 0;
  }
  if (argc != 4) return 2;
  const long count = strtol(argv[2], NULL, 10);
  if (strcmp(argv[1], "absent") == 0) {
    absent(count, argv[3]);
    return 0;
  }
  void (*work)(const char*) = miss;
  if (strcmp(argv[1], "spawn") == 0) work = spawn;
  if (strcmp(argv[1], "probe") == 0) work = probe;
  if (strcmp(argv[1], "loaded") == 0) work = loaded;
  if (strcmp(argv[1], "fresh") == 0) work = fresh;
  if (strcmp(argv[1], "reopen") == 0) {
    must_open(argv[3]);
    work = fresh;
  }
  work(argv[3]);  // the first time is not the repeated work
  const double began = now();
  for (long i = 0; i < count; i++) work(argv[3]);
  printf("%.1f\n", (now() - began) / (double)count);
  return 0;
}
