# Installing, the Debian package and the container image. The Makefile includes this.

PREFIX ?= /usr/local
CONTAINER_ENGINE ?= docker
IMAGE ?= pinion

# Nothing is built when PINION names a binary, or under a sudo that cannot see Swift.
BUILT := $(if $(filter file,$(origin PINION)),$(if $(shell command -v swift),release))
# pinion reads /etc/pinion whatever the prefix, and only a system-wide install may write there.
IS_SYSTEM_WIDE := $(filter /usr /usr/local,$(PREFIX:/=))
TARGET := $(DESTDIR)$(PREFIX)
ZSH_FOLDER := $(if $(filter /usr,$(PREFIX:/=)),vendor-completions,site-functions)

# Each is what `pinion generate` prints, then where it goes.
GENERATED := man:share/man/man8/pinion.8 schema:share/pinion/pinion.schema.json \
  bash:share/bash-completion/completions/pinion zsh:share/zsh/$(ZSH_FOLDER)/_pinion \
  fish:share/fish/vendor_completions.d/pinion.fish

.PHONY: install uninstall deb image

install: $(BUILT) ## Installs under PREFIX (/usr/local), within DESTDIR
	@test -x "$(PINION)" || { echo 'There is no binary. Run "make release" first.'; exit 1; }
	install -D "$(PINION)" "$(TARGET)/bin/pinion"
	install -t "$(TARGET)/bin" Packaging/pinion-lan
	@set -e; umask 022; for pair in $(GENERATED); do \
	  file="$(TARGET)/$${pair#*:}"; mkdir -p "$${file%/*}"; \
	  "$(PINION)" generate "$${pair%%:*}" > "$$file"; \
	done
	install -D -m 644 -t "$(TARGET)/share/doc/pinion" README.md docs/*.md
	install -D -m 644 -t "$(TARGET)/share/pinion" Packaging/pinion.yaml
	install -D -m 644 -t "$(TARGET)/lib/systemd/system" Packaging/systemd/pinion.s*
	sed -i 's|/usr/bin/pinion|$(PREFIX:/=)/bin/pinion|' "$(TARGET)/lib/systemd/system/pinion.service"
	install -D -m 644 Packaging/systemd/sysusers.conf "$(TARGET)/lib/sysusers.d/pinion.conf"
ifneq ($(IS_SYSTEM_WIDE),)
	test -e "$(DESTDIR)/etc/pinion/pinion.yaml" || \
	  install -D -m 644 -t "$(DESTDIR)/etc/pinion" Packaging/pinion.yaml
endif

uninstall: ## Removes what install put under PREFIX; the configuration and state stay
	cd "$(TARGET)" && rm -rf bin/pinion bin/pinion-lan share/doc/pinion share/pinion \
	  lib/sysusers.d/pinion.conf lib/systemd/system/pinion.service lib/systemd/system/pinion.socket \
	  $(foreach pair,$(GENERATED),$(lastword $(subst :, ,$(pair))))

deb: $(BUILT) ## Builds a Debian package in .build/deb, or in DEB_FOLDER
	@Scripts/require-packages debhelper
	Packaging/build-deb "$(PINION)" "$(or $(DEB_FOLDER),.build/deb)"

image: ## Builds the container image; CONTAINER_ENGINE may be podman or buildah
	$(CONTAINER_ENGINE) build $(if $(filter-out docker,$(CONTAINER_ENGINE)),--format docker) \
	  --tag $(IMAGE) $(ARGS) .
