ACLOCAL_AMFLAGS = -I build-aux/m4
AM_CPPFLAGS = -D_GNU_SOURCE -include config.h -I$(srcdir) -I$(srcdir)/src -Isrc \
	$(ELF_CFLAGS) $(DEPS_CFLAGS) $(DEBUGINFOD_CFLAGS) $(CAPSTONE_CFLAGS) $(BPF_CFLAGS) $(CMOCKA_CFLAGS)
AM_CFLAGS = -std=gnu11 -pthread -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes
AM_LDFLAGS = -Wl,--as-needed

bin_PROGRAMS = unspool
CLEANFILES = $(EXTRA_PROGRAMS)
EXTRA_DIST = CHANGELOG.md CONTRIBUTING.md LICENSE README.md bootstrap docs

# The unwinder and the program's stages are convenience libraries, so that tests reach internals.
noinst_LTLIBRARIES = libwalk.la
noinst_LIBRARIES = libstages.a
libstages_a_SOURCES =
libwalk_la_LIBADD = $(ELF_LIBS) -lZydis

unspool_LDADD = libstages.a libwalk.la $(DEPS_LIBS) $(BPF_LIBS) -liberty -lpfm -lm
LDADD = $(unspool_LDADD) $(CMOCKA_LIBS)

include unwind/local.am
include src/base/local.am
include src/events/local.am
include src/perfdata/local.am
include src/binaries/local.am
include src/process/local.am
include src/capture/local.am
include src/stacks/local.am
include src/symbols/local.am
include src/record/local.am
include src/profile/local.am
include src/annotation/local.am
include src/views/local.am
include src/cli/local.am
include src/cli/manuals/local.am
include tests/local.am
include bench/local.am
include src/portable/local.am

clean-local:
	rm -rf manuals web-tools bench/recordings

# For clang-tidy, which runs from the top of the source tree.
print-compile-flags:
	@echo -std=gnu11 -D_GNU_SOURCE -include $(abs_builddir)/config.h -I. -Isrc -Iunwind \
		-I$(abs_builddir)/src -Itests/programs $(DEPS_CFLAGS:-I%=-isystem%) \
		$(CAPSTONE_CFLAGS:-I%=-isystem%)
.PHONY: print-compile-flags
