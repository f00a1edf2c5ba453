/* Preloaded, this makes a sync fail while the file named by FAIL_SYNC exists. The data is written
   all the same, which is the awkward case. */
#include <errno.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

int fsync(int file) {
    if (access(getenv("FAIL_SYNC"), F_OK) != 0) return syscall(SYS_fsync, file);
    errno = EIO;
    return -1;
}

int fdatasync(int file) { return fsync(file); }
