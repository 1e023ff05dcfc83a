/* write-signed KERNEL plain|apart|in-place: prints one of the sample kernels, with signature
 * threads unless it is to be plain. */
#include "signed_text.h"
#include "tests/checks/checked_text.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int main(int argc, char **argv)
{
    if (argc != 3) {
        fputs("usage: write-signed KERNEL plain|apart|in-place\n", stderr);
        return 2;
    }
    const bool in_place = strcmp(argv[2], "in-place") == 0;
    const rk_signature_request request = {{32, 8, 1}, in_place, in_place};
    rk_signature_findings findings;
    rk_ptx_error error;
    char *text = signed_text(sample_kernels(), argv[1],
                             strcmp(argv[2], "plain") == 0 ? NULL : &request, &findings, &error);
    const int status = text ? 0 : 1;
    fprintf(text ? stdout : stderr, "%s\n", text ? text : error.message);
    free(text);
    return status;
}
