// Lets libraries in the store find the data files of their packages, which were built for /.
#pragma once

#include "shim/shim.h"

namespace dlmend::shim {

// ---- store_libraries.cc ----

// A directory into which `dlmend fix` has unpacked system packages. The list only grows.
struct StoreRoot {
  const StoreRoot* next;
  std::string_view path;
};
const StoreRoot* GetStoreRoots();

// Must precede the load of a library below `path`, so that its constructors are redirected too.
void AddStoreRoot(std::string_view path);
// Adds the roots in protocol::kStoreRootsVariable, and patches their libraries. Runs once.
void AdoptStartupStoreRoots();
// Patches libraries that were loaded without a call of __gmon_start__. Without `is_forced`, it
// returns early if the last object in ld.so's list is unchanged.
void PatchLoadedLibraries(bool is_forced);

// Returns the root of the store library that contains `address`, or null.
const StoreRoot* FindRootByAddress(const void* address);
// The same, but if `return_address` is in a store library's dependency outside the store, it
// examines the nearest caller on the stack that is not.
const StoreRoot* FindRootByStack(const void* return_address);

// ---- store_files.cc ----

// Returns the first definition of `name` in load order, or null. Importing these functions would
// cost every process a symbol lookup each, and musl and glibc 2.17 lack some of them.
void* FindGlobalFunction(const char* name);

enum class CallSite : uint8_t { kStoreLibrary, kOtherLibrary };

// Returns the replacement for the libc function `name`, or null if it needs none.
void* FindFileWrapper(const char* name, CallSite site);

// Returns the store's file for a dlopen of `path`, in `store_path`, or else `path`.
const char* RedirectLoadPath(const char* path, const void* return_address, Buffer& store_path);

}  // namespace dlmend::shim
