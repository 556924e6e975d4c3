# The two libraries that `dfprof record` puts into a program that it probes.
GUEST_FLAGS := -fPIC -fvisibility=hidden -fno-lto -shared -Wl,-z,defs,-z,now

all: $(BUILD)/lib/libdfprof-audit.so $(BUILD)/lib/libdfprof-trap.so

$(BUILD)/lib/libdfprof-audit.so: tools/guest/audit.c lib/probes/gate.h lib/probes/x86_64_syscall.h
	$(call say,LINK) $(COMPILE) $(GUEST_FLAGS) -ffreestanding -fno-stack-protector -nostdlib $(LDFLAGS) $< -o $@

$(BUILD)/lib/libdfprof-trap.so: tools/guest/x86_64_trap.c lib/probes/gate.h lib/probes/text_trap.h
	$(call say,LINK) $(COMPILE) $(GUEST_FLAGS) $(LDFLAGS) $< -pthread -Wl,--as-needed -ldl -o $@
