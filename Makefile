# A short front for Meson. CONTRIBUTING.md lists the targets.
PREFIX ?= /usr/local
SANITIZED = -Db_sanitize=address,undefined -Db_lundef=false -Doptimization=1

# $(call configure,FOLDER,OPTIONS). Configuring again finds new test and fuzzer files.
configure = meson setup $(1) $(2) $$(test -e $(1)/build.ninja && echo --reconfigure) >$(1).log \
	|| { cat $(1).log; exit 1; }

.PHONY: all unit fuzzers install clean

all: build/build.ninja
	ninja -C build

build/build.ninja:
	meson setup build

unit: | build/build.ninja
	$(call configure,build/unit,$(SANITIZED) -Dtests=true)
	meson test -C build/unit --print-errorlogs

fuzzers: | build/build.ninja
	CC=clang $(call configure,build/fuzz,$(SANITIZED) -Dfuzzers=true)
	ninja -C build/fuzz

install:
	meson install -C build --no-rebuild --quiet

clean:
	rm -rf build
