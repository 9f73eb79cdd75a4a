# Each target installs the Debian packages that it needs. `make help` lists the targets.

LIBRARIES := libcurl4-openssl-dev libssl-dev libyaml-dev libidn2-dev libpcre2-dev zlib1g-dev \
  libsqlite3-dev libnghttp2-dev libhttp-parser-dev libplist-dev libjansson-dev libqrencode-dev \
  libminizip-dev libtomlplusplus-dev libpsl-dev libhiredis-dev libngtcp2-dev \
  libngtcp2-crypto-gnutls-dev libnghttp3-dev libgnutls28-dev ca-certificates
LINT_TOOLS := flake8 mypy shellcheck clang-format eslint node-typescript
HARNESS := iproute2 python3-cryptography python3-dnspython python3-h2 python3-openssl \
  python3-prometheus-client python3-yaml
TEST_TOOLS := python3-pytest python3-pytest-timeout python3-pytest-xdist python3-jsonschema \
  bind9-dnsutils curl openssl debhelper lintian mandoc zsh fish systemd zbar-tools microsocks \
  tinyproxy-bin
TOKEN_TOOLS := softhsm2 libp11-kit-dev gnutls-bin
DISTRIBUTION := $(shell . /etc/os-release && echo "$$ID")
# Ubuntu has Chromium only as a snap, so there the dashboard's tests say that they are skipped.
# Without dbus-x11, Chromium brings in the system bus, which is a service, and makes systemd the init.
BROWSER_TOOLS := $(if $(filter debian,$(DISTRIBUTION)),python3-selenium dbus-x11 chromium chromium-driver)
GET_PKCS11_PROVIDER := Scripts/$(if $(shell grep -w bookworm /etc/os-release),unpack-backport,require-packages)

# Debian's interpreter, because another one on the PATH would not see Debian's packages.
PYTHON := /usr/bin/python3
# Its summary gives the reason for each skipped test.
PYTEST := $(PYTHON) -m pytest -q -ra
# Most end-to-end tests wait rather than compute, so workers may outnumber processors.
WORKERS ?= 6
export PINION ?= $(CURDIR)/.build/release/pinion
# The release binary, unless PINION names one that is ready.
BINARY_UNDER_TEST := $(if $(filter file,$(origin PINION)),release)
export PATH := $(PATH):/usr/sbin:$(CURDIR)/.build/tools/usr/bin:$(CURDIR)/.build/tools/usr/sbin

sources = $(shell find . -name .build -prune -o -name .git -prune -o -type f \( $(1) \) -print)
starting_with = $(shell awk 'FNR == 1 && /$(1)/ { print FILENAME } { nextfile }' $(call sources,-true))
SWIFT_SOURCES := Package.swift Plugins Sources Tests
# Strict memory safety still admits code that is marked `unsafe`.
SAFE_SOURCES := $(filter-out Sources/Base Sources/Bindings,$(wildcard Sources/*)) Sources/Base/DNSWire
C_SOURCES = $(call sources,-name '*.[ch]' -o -name '*.cpp')
SHELL_SOURCES = $(call starting_with,^.!.*[\/ ](ba)?sh( |$$))
TYPED_PYTHON = $(filter-out ./Tests/%,$(call sources,-name '*.py'))

.DEFAULT_GOAL := release
.NOTPARALLEL:
.PHONY: help libraries release run test lint format unit end-to-end debian13 sanitize races fuzz \
  soak bench kubernetes home-pair clean

help: ## Lists these targets
	@sed -n 's/^\([a-z0-9-]*\):.*## /\1\t/p' $(MAKEFILE_LIST) | expand -t 13

libraries:
	@Scripts/check-versions swift
	@Scripts/require-packages $(LIBRARIES)
	@Scripts/check-versions libcurl openssl

release: libraries ## Builds .build/release/pinion, which needs no Swift runtime
	swift build -c release --static-swift-stdlib --product pinion

run: release ## Serves on 127.0.0.1:5053 with the default upstreams and list
	@printf '\nIn another terminal, try:\n  dig @127.0.0.1 -p 5053 example.com\n'
	@printf '  .build/release/pinion query doubleclick.net --server 127.0.0.1:5053\n\n'
	.build/release/pinion serve --listen 127.0.0.1:5053

# `sanitize` runs the unit tests, which saves them a build of their own.
test: libraries lint sanitize end-to-end ## Runs lint, the type checks and every test

# A Node.js from elsewhere does not look where Debian keeps ESLint's modules.
lint: ## Checks style and types
	@Scripts/require-packages $(LINT_TOOLS)
	swift format lint --strict --parallel --recursive $(SWIFT_SOURCES)
	@echo unsafe; ! grep -rnwE 'unsafe|unchecked' $(SAFE_SOURCES)
	@echo clang-format; clang-format --dry-run --Werror $(C_SOURCES)
	@echo shellcheck; shellcheck $(SHELL_SOURCES)
	$(PYTHON) -m flake8
	$(PYTHON) -m mypy $(TYPED_PYTHON)
	NODE_PATH=/usr/share/nodejs eslint --format unix --max-warnings 0 Dashboard
	tsc -p Dashboard

format: ## Rewrites Swift and C in the project's style
	@Scripts/require-packages clang-format
	swift format --in-place --parallel --recursive $(SWIFT_SOURCES)
	@clang-format -i $(C_SOURCES)

unit: libraries ## Runs the unit tests
	swift test

end-to-end: $(BINARY_UNDER_TEST) ## Tests the release binary in network namespaces; ARGS go to pytest
	@Scripts/require-packages $(HARNESS) $(TEST_TOOLS) $(BROWSER_TOOLS)
	@Scripts/unpack-servers prometheus redis-server stubby unbound
	@Scripts/unpack-aioquic
	@Scripts/require-packages $(TOKEN_TOOLS)
	@$(GET_PKCS11_PROVIDER) pkcs11-provider || echo "Without pkcs11-provider, the tests of tokens are skipped."
	$(PYTEST) --numprocesses $(WORKERS) Tests/EndToEnd $(ARGS)

DEBIAN13 := .build/debian13
$(DEBIAN13)/root: Makefile Scripts/unpack-debian13
	Scripts/unpack-debian13 $(DEBIAN13) $(LIBRARIES) libstdc++6 pkcs11-provider

debian13: $(BINARY_UNDER_TEST) $(DEBIAN13)/root ## Runs the end-to-end tests on Debian 13's libraries; ARGS go to pytest
	@Scripts/require-packages patchelf
	Scripts/relink "$(PINION)" $(DEBIAN13)/root $(DEBIAN13)/bin
	$(MAKE) end-to-end PINION="$(CURDIR)/$(DEBIAN13)/bin/pinion"

SANITIZED := connections reload listeners devices quic
SANITIZED_BUILD := --scratch-path .build/sanitize --sanitize=address -Xswiftc -DPLAIN_MALLOC
# The unit tests' doubles refer to each other, so only the binary is checked for leaks.
sanitize: libraries ## Runs the unit tests and some end-to-end tests under AddressSanitizer; ARGS go to pytest
	@Scripts/require-packages $(HARNESS) $(TEST_TOOLS)
	@Scripts/unpack-aioquic
	ASAN_OPTIONS=detect_leaks=0 swift test $(SANITIZED_BUILD)
	PINION=.build/sanitize/debug/pinion $(PYTEST) --numprocesses 3 \
	  $(SANITIZED:%=Tests/EndToEnd/test_%.py) $(ARGS)

races: libraries ## Runs the tests of threads and reloads under ThreadSanitizer; ARGS go to pytest
	@Scripts/require-packages $(HARNESS) $(TEST_TOOLS)
	@mkdir -p .build/races
	clang -std=gnu2x -fPIC -Wall -Werror -c Tests/EndToEnd/annotate_mutex.c -o .build/races/mutex.o
	swift build --scratch-path .build/races --sanitize=thread --product pinion \
	  -Xlinker $(CURDIR)/.build/races/mutex.o
	PINION=.build/races/debug/pinion TSAN_OPTIONS=halt_on_error=1 $(PYTEST) \
	  --numprocesses 2 Tests/EndToEnd/test_threads.py Tests/EndToEnd/test_reload.py $(ARGS)

fuzz: libraries ## Fuzzes each target for ten minutes; ARGS="SECONDS TARGET..."
	Tests/Fuzz/run $(ARGS)

soak: $(BINARY_UNDER_TEST) ## Ten minutes of load, faults and reloads, within 50 MB; ARGS=--help
	@Scripts/require-packages $(HARNESS)
	PYTHONPATH=Tests/EndToEnd $(PYTHON) Tests/Soak/soak.py $(ARGS)

.build/peers/root: Scripts/unpack-debian13
	Scripts/unpack-debian13 .build/peers dnsdist unbound knot haproxy

bench: $(BINARY_UNDER_TEST) .build/peers/root ## Measures pinion beside Debian 13's dnsdist and unbound; ARGS=--help
	@Scripts/require-packages $(HARNESS) dnsperf
	@Scripts/unpack-aioquic
	PYTHONPATH=Tests/EndToEnd $(PYTHON) Benchmarks/bench.py $(ARGS)

.build/kubernetes:
	@command -v micromamba >/dev/null || { echo "Install micromamba first: it fetches Kubernetes."; exit 1; }
	micromamba create --yes --quiet --prefix $(CURDIR)/$@ --channel conda-forge \
	  kubernetes-server kubernetes-client kubernetes-helm etcd

kubernetes: $(BINARY_UNDER_TEST) .build/kubernetes ## Checks the sidecar and the chart against a real API server
	@Scripts/require-packages $(HARNESS) $(TEST_TOOLS)
	@Scripts/unpack-servers prometheus redis-server
	PATH="$(CURDIR)/.build/kubernetes/bin:$$PATH" \
	  $(PYTEST) -m cluster Tests/EndToEnd/test_cluster.py $(ARGS)

home-pair: $(BINARY_UNDER_TEST) ## Follows docs/home-pair.md in namespaces, as root; ARGS go to pytest
	@Scripts/require-packages $(HARNESS) $(TEST_TOOLS)
	@Scripts/unpack-servers redis-server keepalived lego pebble
	$(PYTEST) -rP -m home_pair Tests/EndToEnd/test_home_pair.py $(ARGS)

clean: ## Removes everything that was built
	rm -rf .build

include Packaging/packaging.mk
