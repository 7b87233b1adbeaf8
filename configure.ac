AC_INIT([unspool], [0.1.0])
AC_CONFIG_SRCDIR([unwind/unspool.h])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIR([build-aux/m4])
AC_CONFIG_HEADERS([config.h])
AM_INIT_AUTOMAKE([foreign subdir-objects tar-ustar -Wall -Wno-portability])
AM_SILENT_RULES([yes])

AC_PROG_CC
: ${AR_FLAGS=cr} ${ARFLAGS=cr}
AC_SUBST([ARFLAGS])
AM_PROG_AR
LT_INIT([disable-static])
PKG_PROG_PKG_CONFIG
PKG_INSTALLDIR

# The tests run on nothing older than Debian 12. A lower version here is the first that has all the
# functions that we call.
dnl NEED_LIBRARY(NAME, FUNCTION, VERSION): one without a .pc file, known by a function of its own.
AC_DEFUN([NEED_LIBRARY], [AC_CHECK_LIB([$1], [$2], [:],
    [AC_MSG_ERROR([lib$1 $3 or later is missing; README.md names the packages to install])])])

AC_CHECK_DECL([PERF_FORMAT_LOST], [], [AC_MSG_ERROR([the headers of Linux 6.0 or later are missing])],
    [[#include <linux/perf_event.h>]])
PKG_CHECK_MODULES([ELF], [libelf >= 0.188])
NEED_LIBRARY([Zydis], [ZydisDecoderDecodeFull], [4.0])
NEED_LIBRARY([iberty], [dlang_demangle], [from binutils 2.25])
AC_CHECK_HEADERS([libiberty/demangle.h demangle.h], [break])
NEED_LIBRARY([pfm], [pfm_get_os_event_encoding], [4.2])
PKG_CHECK_MODULES([DEPS], [glib-2.0 >= 2.68 libdw >= 0.188 libunwind-generic >= 1.6
                           libzstd >= 1.4 liblzma >= 5.0 liblz4 >= 1.7 zlib >= 1.2
                           jansson >= 2.11 libprotobuf-c >= 1.0 libtracefs >= 1.6])
AC_DEFINE([GLIB_VERSION_MIN_REQUIRED], [GLIB_VERSION_2_68], [The oldest GLib that works.])
AC_DEFINE([GLIB_VERSION_MAX_ALLOWED], [GLIB_VERSION_2_68], [Using anything newer is a warning.])
PKG_CHECK_MODULES([DEBUGINFOD], [libdebuginfod >= 0.188])
PKG_CHECK_MODULES([CAPSTONE], [capstone >= 4.0])
PKG_CHECK_MODULES([CMOCKA], [cmocka], [], [AC_MSG_WARN([make check needs cmocka])])
AC_CHECK_PROGS([PROTOC_C], [protoc-c], [protoc-c])
AC_CHECK_PROGS([PYTEST], [pytest-3 pytest], [pytest])

AC_ARG_WITH([libbpf],
    [AS_HELP_STRING([--without-libbpf], [leave out record --kernel-stack copy])],
    [], [with_libbpf=check])
AS_IF([test "$with_libbpf" != no], [PKG_CHECK_MODULES([BPF], [libbpf >= 0.7], [with_libbpf=yes],
    [AS_IF([test "$with_libbpf" = yes], [AC_MSG_ERROR([libbpf is missing])], [with_libbpf=no])])])
AS_IF([test "$with_libbpf" = yes], [AC_DEFINE([HAVE_LIBBPF], [1], [Define if libbpf is used.])])
AM_CONDITIONAL([HAVE_LIBBPF], [test "$with_libbpf" = yes])

AC_CONFIG_FILES([Makefile])
AC_OUTPUT
