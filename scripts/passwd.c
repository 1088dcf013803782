// Stands in for glibc's getpwuid_r in the statically linked hook, and reads /etc/passwd alone.
//
// glibc's own function loads the NSS modules that /etc/nsswitch.conf names, which crashes a static program.
// The hook cannot avoid the call: Rust's `home_dir` makes it when HOME is unset, also inside dependencies.
// An account that only a directory service knows is reported as missing.

#define _GNU_SOURCE
#include <errno.h>
#include <pwd.h>
#include <stdio.h>

int __wrap_getpwuid_r(uid_t uid, struct passwd *account, char *buffer, size_t size, struct passwd **found) {
    *found = NULL;
    FILE *accounts = fopen("/etc/passwd", "re");
    if (accounts == NULL) {
        return errno;
    }
    int error;
    do {
        error = fgetpwent_r(accounts, account, buffer, size, found);
    } while (error == 0 && account->pw_uid != uid);
    fclose(accounts);
    return error == ENOENT ? 0 : error;
}
