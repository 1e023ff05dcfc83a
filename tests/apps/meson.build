/* Bicg: the two products in a step of the biconjugate gradient method, s = A' r and q = A p. */
#include "apps/kernel.h"
#include "apps/reference.h"

