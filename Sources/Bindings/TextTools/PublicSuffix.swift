import CPSL

extension String {
  /// Whether anyone can register names below this domain, such as `com` or `co.uk`. Any name of one
  /// label counts. It must be in lower-case ASCII.
  package var isPublicSuffix: Bool {
    let list = psl_latest(nil)
    defer { psl_free(list) }
    return psl_is_public_suffix(list, self) != 0
  }
}
