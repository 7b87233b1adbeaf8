// SPDX-License-Identifier: GPL-3.0-or-later
// Calls routines of all three levels of the BLAS, in its four types. An odd size reaches the code
// for the edges of a matrix too.
enum {
    SIZE = 23
};

static double left[2 * SIZE * SIZE], right[2 * SIZE * SIZE], result[2 * SIZE * SIZE];
static const double factor[2] = {1.1, 1.1};
static const int size = SIZE, stride = 1;

#define ROUTINES(type)                                                                            \
    void type##gemm_(const char *, ...), type##trsm_(const char *, ...),                          \
        type##trmm_(const char *, ...), type##gemv_(const char *, ...),                           \
        type##axpy_(const int *, ...), type##swap_(const int *, ...);                             \
    type##gemm_("N", "T", &size, &size, &size, factor, left, &size, right, &size, factor, result, \
                &size);                                                                           \
    type##trsm_("L", "U", "N", "U", &size, &size, factor, left, &size, right, &size);             \
    type##trmm_("L", "U", "N", "U", &size, &size, factor, left, &size, right, &size);             \
    type##gemv_("T", &size, &size, factor, left, &size, right, &stride, factor, result, &stride); \
    type##axpy_(&size, factor, left, &stride, right, &stride);                                    \
    type##swap_(&size, left, &stride, right, &stride)

int main(void)
{
    ROUTINES(s);
    ROUTINES(d);
    ROUTINES(c);
    ROUTINES(z);
}
