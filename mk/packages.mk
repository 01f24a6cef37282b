PREFIX ?= /usr/local
DIST ?= dist
ARCHITECTURES ?= amd64 arm64
PACKAGES ?= node control-plane
PACKAGED := $(addprefix bin/,$(foreach package,$(PACKAGES),$(shell packaging/linux/programs $(package))))

# Dates in packages come from the commit, so that it always builds the same bytes.
packages install: export SOURCE_DATE_EPOCH ?= $(shell git log -1 --format=%ct 2>/dev/null || echo 1)

.PHONY: packages test-packages install
packages: $(PACKAGED) ## Build deb, rpm and tar.gz for ARCHITECTURES into dist/
	PACKAGES='$(PACKAGES)' VERSION='$(VERSION)' LDFLAGS='$(LDFLAGS)' packaging/linux/build '$(DIST)' $(ARCHITECTURES)

install: $(PACKAGED) ## Install programs, units and manuals under PREFIX (/usr/local)
	for package in $(PACKAGES); do packaging/linux/stage $$package bin '$(PREFIX)' '$(DESTDIR)$(PREFIX)' || exit; done

test-packages: packages ## Run the packages of both architectures, and rebuild them from a clone (root)
	@$(call apt-install,rpm qemu-user)
	PACKAGES='$(PACKAGES)' packaging/linux/check '$(DIST)' '$(VERSION)'
