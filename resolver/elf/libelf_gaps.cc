// The libelf.a of elfutils 0.192 (Debian 13) calls these wrappers of <search.h>, and leaves them
// out. This file is linked after it, and so is used only where they are missing. Their tree is a
// struct that begins with the root.
#include <search.h>

using Compare = int (*)(const void*, const void*);

extern "C" {
void eu_search_tree_init(void** root) { *root = nullptr; }
void eu_search_tree_fini(void** root, void (*free_node)(void*)) { tdestroy(*root, free_node); }
void* eu_tsearch(const void* key, void** root, Compare compare) {
  return tsearch(key, root, compare);
}
void* eu_tfind(const void* key, void** root, Compare compare) { return tfind(key, root, compare); }
void* eu_tdelete(const void* key, void** root, Compare compare) {
  return tdelete(key, root, compare);
}
}
