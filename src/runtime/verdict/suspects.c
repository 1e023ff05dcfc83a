/* One faulty SM is among the losers of every mismatch, so the suspects are those that always were.
 * Each mismatch has the next launches sort the SMs into roles in another way,
 * which halves the suspects. Passing faults on any SMs halve them too, so the last one is named
 * only when it has gone on losing, and in both roles. */
#include "runtime/verdict/suspects.h"

enum {
    MOST_GPUS = 64,     /* On further ones no SM is named. */
    CONVINCING = 12,    /* A healthy SM loses so often in a row about once in 4,000 tries. */
    SMS_PER_BAR = 8,    /* At most one in so many is barred, so that both halves keep enough. */
    WARY_CHECKS = 4096, /* A GPU is distrusted for so many after a mismatch. */
    BOTH_ROLES = (1 << RK_ROLES) - 1,
};

/* It belongs to the GPU, and so outlasts a context. */
typedef struct inquiry {
    rk_shadow_seating seating;
    rk_shadow_sms suspects;
    uint64_t random;
    unsigned barred, wary_checks;
    unsigned losses, roles; /* since there has been only one suspect; a bit for each role */
} inquiry;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static inquiry inquiries[MOST_GPUS];

/* Keeps the suspects that are among the losers. Returns how many those are, and the last of them.
 */
static unsigned narrow(rk_shadow_sms *suspects, const rk_shadow_sms *losers, unsigned *last)
{
    unsigned count = 0;
    for (unsigned word = 0; word < RK_SHADOW_SEATS / 32; word++)
        suspects->words[word] &= losers->words[word];
    for (unsigned seat = 0; seat < RK_SHADOW_SEATS; seat++) {
        count += rk_shadow_sms_have(suspects, seat);
        *last = rk_shadow_sms_have(suspects, seat) ? seat : *last;
    }
    return count;
}

static bool add(inquiry *q, unsigned sms, const rk_shadow_sms *losers, int role, unsigned *sm)
{
    const unsigned count = narrow(&q->suspects, losers, sm);
    q->wary_checks = WARY_CHECKS;
    if (count == 0)
        q->suspects = *losers;
    q->losses = count == 1 ? q->losses + 1 : 0;
    q->roles = count == 1 ? q->roles | (1U << role) : 0;
    /* The lowest bit parts each pair of neighbours, so the roles get equal shares. */
    q->seating.sorting = ((uint32_t)rk_random_next(&q->random) % (2 * RK_SHADOW_SEATS)) | 1;
    if (q->losses < CONVINCING || q->roles != BOTH_ROLES || (q->barred + 1) * SMS_PER_BAR > sms)
        return false;

    *q = (inquiry){{.barred = q->seating.barred}, .barred = q->barred + 1};
    q->seating.barred.words[*sm / 32] |= 1U << (*sm % 32);
    return true;
}

bool rk_suspects_add(const rk_device *device, const rk_shadow_sms *losers, int role, unsigned *sm)
{
    if (device->ordinal >= MOST_GPUS)
        return false;
    inquiry *q = &inquiries[device->ordinal];
    pthread_mutex_lock(&lock);
    /* Work that was queued before an SM was barred still runs on it. */
    rk_shadow_sms known = q->seating.barred;
    const bool named =
        !narrow(&known, losers, sm) && add(q, device->sms[RK_LANE_MAIN], losers, role, sm);
    pthread_mutex_unlock(&lock);
    return named;
}

void rk_suspects_beware(const rk_device *device)
{
    if (device->ordinal >= MOST_GPUS)
        return;
    pthread_mutex_lock(&lock);
    inquiries[device->ordinal].wary_checks = WARY_CHECKS;
    pthread_mutex_unlock(&lock);
}

bool rk_suspects_exist(const rk_device *device)
{
    if (device->ordinal >= MOST_GPUS)
        return false;
    const inquiry *q = &inquiries[device->ordinal];
    pthread_mutex_lock(&lock);
    const bool exist = q->wary_checks || q->barred;
    pthread_mutex_unlock(&lock);
    return exist;
}

rk_shadow_seating rk_suspects_seating(const rk_device *device, bool *wary)
{
    *wary = false;
    if (device->ordinal >= MOST_GPUS)
        return (rk_shadow_seating){0};
    inquiry *q = &inquiries[device->ordinal];
    pthread_mutex_lock(&lock);
    const rk_shadow_seating seating = q->seating;
    *wary = q->wary_checks != 0;
    q->wary_checks -= *wary;
    pthread_mutex_unlock(&lock);
    return seating;
}
