import Filtering
import Primitives

/// What is known about one list, for `pinion lists`, the API and the metrics.
package struct ListStatus: Equatable, Sendable {
  /// Unique among the lists, and the same as in `Filter.listNames`.
  package var name: String
  /// Without a URL's query string, which may hold a key.
  package var source: String
  package var isSubscription = false
  /// False for a subscription that has never been downloaded.
  package var isLoaded = false
  package var isUpdating = false
  /// The syntax of most of its lines.
  package var format = ListFormat.auto
  /// When a local file was last changed, or a subscription last checked with success.
  package var updated: Timestamp?
  package var rules = 0
  package var skipped = 0
  package var examples: [SkippedLine] = []
  /// Updates that failed since the process started.
  package var failures = 0
  /// Why the latest update failed, if it did.
  package var lastError: String?

  package init(name: String, source: String) {
    self.name = name
    self.source = source
  }
}

extension ListStatus: JSONConvertible {
  package var json: JSON {
    [
      "name": name, "source": source, "subscription": isSubscription, "loaded": isLoaded,
      "updating": isUpdating,
      "format": isLoaded ? format.rawValue : nil, "updated": updated, "rules": rules,
      "skipped": skipped,
      "skipped_examples": examples.map {
        ["line": $0.line, "text": $0.text, "reason": $0.reason.description] as JSON
      },
      "failures": failures, "last_error": lastError,
    ]
  }
}
