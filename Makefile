# Each target installs the programs it needs, through scripts/need, and says so.

export PATH := $(CURDIR)/.tools/bin:$(PATH)

.PHONY: test
test:
	@scripts/need redis-server
	cargo test --all-features

# The library's tests on the other servers that we support.
.PHONY: test-servers
test-servers:
	@scripts/need redis-8 valkey-9
	LEASEHOLD_TEST_SERVER="$(CURDIR)/.tools/redis-8/bin/redis-server" cargo test --all-features --test suite --test topology --test inspect
	LEASEHOLD_TEST_SERVER="$(CURDIR)/.tools/valkey-9/bin/valkey-server" cargo test --all-features --test suite --test topology --test inspect

# Installs from the packaged crates and from a git URL, and takes a real lock with each.
.PHONY: install-check
install-check:
	@scripts/need redis-server
	scripts/install-check

# The published crates, and each feature alone, on the oldest Rust that we support.
.PHONY: msrv
msrv: export PATH := $(CURDIR)/.tools/rust-1.88/bin:$(PATH)
msrv: export CARGO_TARGET_DIR := $(CURDIR)/target/msrv
msrv:
	@scripts/need rust-1.88
	cargo --version | grep -F 'cargo 1.88' && cargo check --locked -p leasehold-cli
	for feature in '' $$(sed -n '/^\[features]/,/^$$/s/ = .*//p' crates/leasehold/Cargo.toml); do \
		cargo check --locked -p leasehold --features "$$feature" || exit; \
	done

.PHONY: lint
lint:
	@scripts/need shellcheck
	cargo fmt --all --check
	cargo clippy --workspace --all-targets --all-features -- -D warnings
	cargo clippy -p leasehold -- -D warnings
	RUSTDOCFLAGS="-D warnings" cargo doc --no-deps --all-features --lib
	git grep -lE '^#!.*[/ ](ba)?sh$$' -- ':!*.rs' ':!*.md' | xargs shellcheck

# A flash sale with and without the lock, then a takeover from a killed holder.
.PHONY: demo
demo:
	@scripts/need redis-server
	cargo run -p leasehold-demo
