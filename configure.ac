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

AC_DEFUN([NEED_LIBRARY], [AC_CHECK_LIB([$1], [$2], [:],
    [AC_MSG_ERROR([lib$1 is missing; ./bootstrap names the packages to install])])])

PKG_CHECK_MODULES([ELF], [libelf])
NEED_LIBRARY([Zydis], [ZydisDecoderInit])
NEED_LIBRARY([iberty], [cplus_demangle])
NEED_LIBRARY([pfm], [pfm_initialize])
PKG_CHECK_MODULES([DEPS], [glib-2.0 >= 2.68 libdw libunwind-generic libzstd liblzma liblz4 zlib
                           jansson libprotobuf-c libtracefs])
PKG_CHECK_MODULES([DEBUGINFOD], [libdebuginfod])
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
