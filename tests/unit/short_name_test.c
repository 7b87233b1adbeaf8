// SPDX-License-Identifier: GPL-3.0-or-later
// Names as demanglers and compilers spell them, and as the views show them.
#include "profile/short_name.h"

#include <glib.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>

#include <cmocka.h>

static void check(const char *full, const char *expected)
{
    g_autofree char *name = short_name(full);
    assert_string_equal(name, expected ?: full);
}

static void templates_and_parameters_go(void **state G_GNUC_UNUSED)
{
    check("std::vector<int, std::allocator<int> >::push_back(int const&)",
          "std::vector::push_back");
    check("unsigned long ns::sum<long>(long*, void (*)(int))", "ns::sum");
    check("std::pair<int, int> const& pick<((1)>(2))>(int)", "pick");
    check("decltype ({parm#1}->size()) count<Box*>(Box*)", "count");
    check("(anonymous namespace)::Parser::name[abi:cxx11]() const &&",
          "(anonymous namespace)::Parser::name");
    check("void (anonymous namespace)::run<int>()", "(anonymous namespace)::run");
    check("non-virtual thunk to Shape<int>::~Shape()", "non-virtual thunk to Shape::~Shape");
    check("draw(int)@plt", "draw@plt");
}

static void operators_stay(void **state G_GNUC_UNUSED)
{
    check("Key::operator<(Key const&) const", "Key::operator<");
    check("std::ostream& std::operator<< <std::char_traits<char> >(std::ostream&, char)",
          "std::operator<<");
    check("bool operator><int>(Box<int>, Box<int>)", "operator>");
    check("Ptr<int>::operator->() const", "Ptr::operator->");
    check("operator new[](unsigned long)", "operator new[]");
    check("Flag::operator bool() const", "Flag::operator bool");
    check("void call<&Key::operator< >(int)", "call");
    check("my_operator<int>::operators(int)", "my_operator::operators");
}

static void lambdas_stay_apart(void **state G_GNUC_UNUSED)
{
    check("Pool::run(int) const::{lambda(int, char)#2}::operator()(int, char) const",
          "Pool::run::{lambda#2}::operator()");
    check("auto main::{lambda(auto:1)#1}::operator()<int>(int) const",
          "main::{lambda#1}::operator()");
    check("main()::<lambda(int)>::operator()", "main::<lambda>::operator()");
}

static void rust_keeps_its_types_and_traits(void **state G_GNUC_UNUSED)
{
    check("<alloc::vec::Vec<T,A> as core::ops::drop::Drop>::drop",
          "<alloc::vec::Vec as core::ops::drop::Drop>::drop");
    check("core::ptr::drop_in_place::<Box<dyn Fn(u8) -> u8>>", "core::ptr::drop_in_place");
    check("std::rt::lang_start::<()>::{closure#0}", "std::rt::lang_start::{closure#0}");
    check("core::slice::<impl [T]>::sort", NULL);
}

static void other_names_are_left_alone(void **state G_GNUC_UNUSED)
{
    check("main.(*Server).Serve", NULL);
    check("JS:*<anonymous> /app/main.js:1:1", NULL);
    check("[vdso]+0x7c0", NULL);
    check("cut<short(", NULL);
    check("odd<)>", NULL);
    check("", NULL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(templates_and_parameters_go),
        cmocka_unit_test(operators_stay),
        cmocka_unit_test(lambdas_stay_apart),
        cmocka_unit_test(rust_keeps_its_types_and_traits),
        cmocka_unit_test(other_names_are_left_alone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
