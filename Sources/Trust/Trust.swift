// One TLS policy and pin verifier.
