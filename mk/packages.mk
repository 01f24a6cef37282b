PREFIX ?= /usr/local
DIST ?= dist
ARCHITECTURES ?= amd64 arm64
PACKAGED := $(addprefix bin/,$(shell packaging/linux/programs node; packaging/linux/programs control-plane))

# Dates in packages come from the commit, so that it always builds the same bytes.
packages install: export SOURCE_DATE_EPOCH ?= $(shell git log -1 --format=%ct 2>/dev/null || echo 1)

.PHONY: packages test-packages install
packages: $(PACKAGED) ## Build deb, rpm and tar.gz for ARCHITECTURES into dist/
	VERSION='$(VERSION)' LDFLAGS='$(LDFLAGS)' packaging/linux/build '$(DIST)' $(ARCHITECTURES)

install: $(PACKAGED) ## Install programs, units and manuals under PREFIX (/usr/local)
	packaging/linux/stage node bin '$(PREFIX)' '$(DESTDIR)$(PREFIX)'
	packaging/linux/stage control-plane bin '$(PREFIX)' '$(DESTDIR)$(PREFIX)'

test-packages: packages ## Run the packages of both architectures, and rebuild them from a clone (root)
	@$(call apt-install,rpm qemu-user)
	packaging/linux/check '$(DIST)' '$(VERSION)'
