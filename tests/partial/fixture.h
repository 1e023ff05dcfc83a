/* Thread profiles that a test makes up, for launches that it really makes. */
#ifndef RK_TESTS_PARTIAL_FIXTURE_H
#define RK_TESTS_PARTIAL_FIXTURE_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The groups of a made-up profile. */
enum {
    RELIABLE = 1,   /* no SDC in 1000 trials */
    VULNERABLE = 2, /* 400 */
    UNTRIED = 3,    /* none, but in only 10 trials */
};

/* Both numbers are linear. */
typedef uint32_t group_rule(uint32_t block, uint32_t thread);

/* A third of the threads, anywhere, are reliable; a quarter of the blocks are so altogether. */
uint32_t scattered(uint32_t block, uint32_t thread);

/* Launches under RK_NONE between these two go into a profile. Yields the path of a new file, which
 * lasts as long as the process. */
void profile_begin(group_rule *rule);
const char *profile_end(void);

/* The same for a file with this text. */
const char *file_with(const char *text);

#ifdef __cplusplus
}
#endif

#endif
