// factorials N [ROUNDS]: spends its time in GMP, whose inner loops are assembly with no CFI.
#include <gmp.h>
#include <stdlib.h>

__attribute__((noinline)) static void calculate(unsigned long n)
{
    mpz_t factorial, root, quotient;
    mpz_inits(factorial, root, quotient, NULL);
    mpz_fac_ui(factorial, n);
    mpz_sqrt(root, factorial);
    mpz_add_ui(root, root, 1);
    mpz_tdiv_q(quotient, factorial, root);
    mpz_gcd(quotient, quotient, root);
    free(mpz_get_str(NULL, 10, factorial));
    mpz_clears(factorial, root, quotient, NULL);
}

int main(int argc, char **argv)
{
    for (int rounds = argc > 2 ? atoi(argv[2]) : 1; argc > 1 && rounds > 0; rounds--)
        calculate(strtoul(argv[1], NULL, 10));
}
