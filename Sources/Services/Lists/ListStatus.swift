import Filtering
import Primitives
import Settings

/// What is known about one list, for `pinion lists`, the API and the metrics.
package struct ListStatus: Equatable, Sendable {
  /// Unique among the lists, and the same as in `Filter.listNames`.
  package var name: String
  /// Without a URL's query string, which may hold a key.
  package var source: String
  package var isEnabled = true
  package var isSubscription = false
  /// Whether its rules are in force, which a subscription's are not before its first download.
  package var isLoaded = false
  package var isUpdating = false
  /// Bytes of the download that is under way.
  package var received = 0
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

  /// Why a list that loaded does nothing, if that is so.
  package var warning: String? {
    guard isLoaded, rules == 0 else { return nil }
    let cause =
      skipped > 0
      ? "every line was skipped. Check that it is a DNS list."
      : "it is empty, or has only comments. Fill it, or remove it from the configuration."
    return "list \(name.printable) gives no rules: \(cause)"
  }

  /// What a failed update means for this list, if the latest one failed.
  package var updateFailure: String? {
    let effect = isLoaded ? "The last good copy stays" : "It blocks nothing yet"
    return lastError.map { "update failed: \($0.printable). \(effect)" }
  }
}

extension ListStatus: JSONConvertible {
  package var json: JSON {
    [
      "name": name, "source": source, "enabled": isEnabled, "subscription": isSubscription,
      "loaded": isLoaded,
      "updating": isUpdating, "received_bytes": received,
      "format": isLoaded ? format.rawValue : nil, "updated": updated, "rules": rules,
      "skipped": skipped,
      "skipped_examples": examples.map {
        ["line": $0.line, "text": $0.text, "reason": $0.reason.description] as JSON
      },
      "failures": failures, "last_error": lastError,
    ]
  }

  package init(json: JSON) {
    self.init(name: json["name"].string ?? "", source: json["source"].string ?? "")
    isEnabled = json["enabled"].boolean != false
    isSubscription = json["subscription"].boolean == true
    isLoaded = json["loaded"].boolean == true
    isUpdating = json["updating"].boolean == true
    received = json["received_bytes"].integer ?? 0
    format = json["format"].string.flatMap(ListFormat.init) ?? .auto
    updated = json["updated"].string.flatMap { Timestamp($0) }
    rules = json["rules"].integer ?? 0
    skipped = json["skipped"].integer ?? 0
    examples = (json["skipped_examples"].array ?? []).map { example in
      let reason = SkipReason.allCases.first { $0.description == example["reason"].string }
      return SkippedLine(
        line: example["line"].integer ?? 0, text: example["text"].string ?? "",
        reason: reason ?? .notUnderstood)
    }
    failures = json["failures"].integer ?? 0
    lastError = json["last_error"].string
  }
}
