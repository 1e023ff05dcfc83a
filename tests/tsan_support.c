/* Lets Criterion run under ThreadSanitizer; linked into every suite of such a build.
 *
 * Criterion's sandbox maps its arenas at 0x2000'0000'0000 plus rand_r() times 16 MiB, which mostly
 * lies in the sanitizer's shadow memory, and then gives up. This rand_r() leads to the 4 TiB from
 * 0x5500'0000'0000, which the sanitizer leaves to the program on x86-64. */
#include <stdlib.h>

int rand_r(unsigned *seed)
{
    *seed = *seed * 1103515245U + 12345U;
    return 0x350000 + (int)(*seed >> 14);
}
