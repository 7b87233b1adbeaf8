ACLOCAL_AMFLAGS = -I build-aux/m4
AM_CPPFLAGS = -D_GNU_SOURCE -include config.h -I$(srcdir) -I$(srcdir)/src -Isrc \
	$(ELF_CFLAGS) $(DEPS_CFLAGS) $(DEBUGINFOD_CFLAGS) $(BPF_CFLAGS) $(CMOCKA_CFLAGS)
AM_CFLAGS = -std=gnu11 -pthread -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes
AM_LDFLAGS = -Wl,--as-needed

bin_PROGRAMS = unspool
check_PROGRAMS =
EXTRA_PROGRAMS =
BUILT_SOURCES =
CLEANFILES = $(EXTRA_PROGRAMS)
EXTRA_DIST = bootstrap docs

# The unwinder and the program's stages are convenience libraries, so that tests reach internals.
noinst_LTLIBRARIES = libwalk.la
libwalk_la_SOURCES =
libwalk_la_LIBADD = $(ELF_LIBS) -lZydis

noinst_LIBRARIES = libstages.a
libstages_a_SOURCES =
nodist_libstages_a_SOURCES =

unspool_SOURCES =
LDADD = libstages.a libwalk.la $(DEPS_LIBS) $(BPF_LIBS) -liberty -lpfm -lm

include unwind/local.am
include src/local.am
include src/symbols/local.am
include src/capture/local.am
include src/views/local.am
include bench/local.am
include tests/local.am
include tests/truth/local.am
include tests/vm/local.am

# For clang-tidy, which runs from the top of the source tree.
print-compile-flags:
	@echo -std=gnu11 -D_GNU_SOURCE -include $(abs_builddir)/config.h -I. -Isrc -Iunwind \
		-I$(abs_builddir)/src -Itests/programs $(DEPS_CFLAGS:-I%=-isystem%)
.PHONY: print-compile-flags
