// Preloaded into a game, this leaves the nanoseconds in the file $SLEPT out of the monotonic clocks,
// as Linux does with the time that a laptop sleeps. The test writes the file while the game is stopped.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static int file = -1;

__attribute__((constructor)) static void open_file(void) {
    file = open(getenv("SLEPT"), O_RDONLY | O_CLOEXEC);
}

int clock_gettime(clockid_t clock, struct timespec *time) {
    int64_t slept = 0, check = 0;
    // The game may be stopped between the two readings, and must not see its clock jump.
    do {
        pread(file, &slept, sizeof slept, 0);
        if (syscall(SYS_clock_gettime, clock, time) != 0) return -1;
        pread(file, &check, sizeof check, 0);
    } while (slept != check);
    if (clock == CLOCK_MONOTONIC || clock == CLOCK_MONOTONIC_RAW) {
        lldiv_t awake = lldiv(time->tv_sec * 1000000000LL + time->tv_nsec - slept, 1000000000LL);
        *time = (struct timespec){awake.quot, awake.rem};
    }
    return 0;
}

// With Godot's own flags, an extension would bind straight to the C library.
void *dlopen(const char *path, int flags) {
    void *(*next)(const char *, int) = dlsym(RTLD_NEXT, "dlopen");
    return next(path, flags & ~RTLD_DEEPBIND);
}
