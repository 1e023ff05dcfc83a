/* The interpreter's own rounding agrees with the host's hardware, and with itself. */
#include <criterion/criterion.h>
#include <fenv.h>
#include <stdlib.h>

#include "emulator/exec/formats.h"

Test(formats, rounding_agrees_with_the_host_in_every_mode)
{
    static const int host_modes[] = {[RK_ROUND_EVEN] = FE_TONEAREST,
                                     [RK_ROUND_ZERO] = FE_TOWARDZERO,
                                     [RK_ROUND_DOWN] = FE_DOWNWARD,
                                     [RK_ROUND_UP] = FE_UPWARD};
    const rk_format *f32 = rk_format_of(RK_TYPE_F32);
    const rk_format *f64 = rk_format_of(RK_TYPE_F64);
    unsigned short seed[3] = {1, 2, 3};
    for (rk_rounding mode = RK_ROUND_EVEN; mode <= RK_ROUND_UP; mode++) {
        cr_assert_eq(fesetround(host_modes[mode]), 0);
        for (unsigned i = 0; i < 200000; i++) {
            /* Trailing zeros make ties; the exponents span a float's range and a little more. */
            uint64_t bits = (((uint64_t)jrand48(seed) << 32) ^ (uint32_t)jrand48(seed)) << (i % 41);
            uint64_t exponent = 1023 - 160 + (i % 293);
            volatile double real = rk_f64((bits & ~(UINT64_C(0x7ff) << 52)) | (exponent << 52));
            volatile int64_t whole = (int64_t)bits >> (i % 37);
            if (rk_format_round(f32, real, mode) != rk_f32_bits((float)real) ||
                rk_format_round_integer(f32, (uint64_t)whole, true, mode) !=
                    rk_f32_bits((float)whole) ||
                rk_format_round_integer(f64, (uint64_t)whole, true, mode) !=
                    rk_f64_bits((double)whole))
                cr_assert_fail("mode %d: %a or %lld", mode, real, (long long)whole);
        }
    }
}

Test(formats, every_narrow_value_survives_widening_and_ties_go_to_even)
{
    static const struct {
        rk_ptx_type type;
        double least, largest;
    } cases[] = {{RK_TYPE_F16, 0x1p-24, 65504},
                 {RK_TYPE_BF16, 0x1p-133, 0x1.fep127},
                 {RK_TYPE_E4M3X2, 0x1p-9, 448},
                 {RK_TYPE_E5M2X2, 0x1p-16, 57344}};
    for (size_t i = 0; i < sizeof cases / sizeof cases[0]; i++) {
        const rk_format *format = rk_format_of(cases[i].type);
        cr_expect_eq(rk_format_value(format, 1), cases[i].least);
        cr_expect_eq(rk_format_value(format, format->largest), cases[i].largest);
        for (uint64_t bits = 0; bits < format->largest; bits++) {
            double value = rk_format_value(format, bits);
            double tie = (value + rk_format_value(format, bits + 1)) / 2;
            if (rk_format_round(format, value, RK_ROUND_UP) != bits ||
                rk_format_round(format, tie, RK_ROUND_EVEN) != bits + (bits % 2))
                cr_assert_fail("%s %#x", rk_ptx_type_name(cases[i].type), (unsigned)bits);
        }
    }
}
