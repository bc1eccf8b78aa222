# Builds upstream's tests, unchanged, against one install of libpapi. conformance/run calls it
# in the directory to build in, with EXAMPLES (the sources), PAPI (the prefix), CC and FC,
# and SDE, a directory with libsde and its header.
# The programs are written to bin/SUITE/, and compiler diagnostics in log/SUITE/.

MAKEFLAGS += --no-builtin-rules
.DELETE_ON_ERROR:
.SECONDEXPANSION:
.SECONDARY:

suites := ctests ftests validation_tests perf_event sde sysdetect
get_source_directory = $(EXAMPLES)/$(patsubst perf_event%,components/perf_event/tests%,$(patsubst sde%,components/sde/tests%,\
	$(patsubst sysdetect%,components/sysdetect/tests%,$1)))
sources := $(foreach suite,$(suites),$(addprefix $(suite)/,$(notdir $(wildcard $(call get_source_directory,$(suite))/*.[cF]))))

# Sources that are not tests: shared code, programs that tests start, and tools.
shared := testlib/test_utils testlib/do_loops testlib/clockcore ctests/prof_utils perf_event/event_name_lib \
	$(addprefix validation_tests/,branches_testcode busy_work cache_helper cache_testcode \
		display_error flops_testcode instructions_testcode matrix_multiply)
helpers := ctests/attach_target ctests/burn
tools := ctests/filter_helgrind ctests/krentel_pthreads_race \
	validation_tests/memleak_check validation_tests/vector_testcode

# These need MPI, do not use libpapi, or serve a Fortran test that Debian leaves out.
excluded := sysdetect/query_device_mpi sde/Simple2_NoPAPI_Driver sde/Gamum sde/sde_symbols

# The libraries whose software-defined events the tests count.
exporters := sde/Simple_Lib sde/Simple2_Lib sde/Lib_With_Recorder sde/Lib_With_Created_Counter sde/CountingSet_Lib
bin/sde/Simple_Driver: obj/sde/Simple_Lib.o
bin/sde/Simple2_Driver: obj/sde/Simple2_Lib.o
bin/sde/Recorder_Driver: obj/sde/Lib_With_Recorder.o
bin/sde/Created_Counter_Driver bin/sde/Overflow_Driver: obj/sde/Lib_With_Created_Counter.o
bin/sde/Simple_CountingSet_Driver bin/sde/MemoryLeak_CountingSet_Driver: obj/sde/CountingSet_Lib.o
.DEFAULT_GOAL := all

# Upstream builds these from another test's source.
source_of_ctests/sdsc2-mpx := ctests/sdsc2
source_of_ctests/sdsc2-mpx-noreset := ctests/sdsc2
source_of_ctests/profile_force_software := ctests/profile
variants := $(patsubst source_of_%,%,$(filter source_of_%,$(.VARIABLES)))

tests := $(sort $(filter-out $(shared) $(helpers) $(tools) $(excluded) $(exporters),$(basename $(sources))) $(variants))

# The flags that upstream's own makefiles give. Tests depend on the optimization level.
flags = -O1
obj/validation_tests/%.o: flags = -O2
$(patsubst %,obj/ctests/%.o,sdsc-mpx sdsc2-mpx sdsc4-mpx): flags += -DMPX
obj/ctests/sdsc2-mpx-noreset.o: flags += -DMPX -DSTARTSTOP
obj/ctests/mendes-alt.o: flags += -DMULTIPLEX
obj/ctests/profile_force_software.o: flags += -DSWPROFILE
obj/ctests/exec_overflow.o: flags += -DPEXEC
obj/ctests/child_overflow.o: flags += -DPCHILD
obj/ctests/system_child_overflow.o: flags += -DSYSTEM
obj/ctests/system_overflow.o: flags += -DSYSTEM2
obj/ctests/pernode.o: flags += -include papi.h
obj/sde/%.o: flags = -O0 -I$(SDE)

includes := -I$(PAPI)/include -I$(EXAMPLES)/testlib -I$(EXAMPLES)/validation_tests
# Lazy binding lets run-one see which functions a test reached.
libraries := -Wl,-z,lazy -fopenmp -L$(PAPI)/lib -Wl,-rpath-link,$(PAPI)/lib -lpapi -lm
bin/sde/%: libraries += $(SDE)/libsde.so.1 -Wl,-rpath,$(SDE)
find_source = $(wildcard $(call get_source_directory,$(or $(source_of_$1),$1)).[cF])
compile.c = $(CC) -std=gnu17
compile.F = $(FC) -Dlinux -ffixed-line-length-132
compile = $(compile$(suffix $<)) -w -fopenmp $(flags) $(includes) -c $< -o $@
log = log/$(basename $(patsubst bin/%,%,$(@:obj/%=%)))

TESTS ?= $(tests)
.PHONY: all list
all: $(addprefix bin/,$(TESTS) $(helpers) ctests/child_overflow)
list:
	@printf '%s\n' $(tests)

obj/%.o: $$(call find_source,$$*)
	@mkdir -p $(@D) $(dir $(log)); $(compile) 2>$(log)

obj/shared.a: $(shared:%=obj/%.o)
	@rm -f $@; $(AR) rcs $@ $^

bin/ftests/%: obj/ftests/%.o obj/testlib/ftests_util.o obj/shared.a
	@mkdir -p $(@D); $(FC) $(filter obj/%,$^) $(libraries) -o $@ 2>$(log)

bin/%: obj/%.o obj/shared.a
	@mkdir -p $(@D); $(CC) $(filter obj/%,$^) $(libraries) -o $@ 2>$(log)
