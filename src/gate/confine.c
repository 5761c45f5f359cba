#include "gate/confine.h"

#include <fcntl.h>
#include <sys/ioctl.h>

void gate_confine(Jail *ret_jail)
{
    static const JailRule RULES[] = {JAIL_LOOP_RULES, {0}};
    *ret_jail = (Jail){
        /* Several copies of the longest message in each direction, or of its escaped form. */
        .max_memory_bytes = 2ULL * 1024 * 1024 * 1024,
        /* Without sysinfo, glibc's qsort may choose a method that bad input makes quadratic. */
        .calls = JAIL_BASIC_CALLS JAIL_LOOP_CALLS "sysinfo",
        .rules = RULES,
    };
}
