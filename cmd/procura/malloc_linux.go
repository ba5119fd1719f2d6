package main

// With cgo, the embedded store's cache lives in C's heap. glibc gives each thread
// an arena of its own, and goroutines move between threads, so in time every arena
// would grow to the cache's size. This must run before Go starts its threads.

/*
#include <malloc.h>

#ifdef M_ARENA_MAX
__attribute__((constructor)) static void use_one_arena(void) { mallopt(M_ARENA_MAX, 1); }
#endif
*/
import "C"
