import Platform
import Settings

extension DNSSECSettings {
  /// Whether the root's keys are left to the system.
  var usesSystemAnchors: Bool { validates && trustAnchors.isEmpty }

  /// These settings with the root's anchors from the system's file, which updates keep current.
  package var withSystemAnchors: DNSSECSettings {
    guard usesSystemAnchors,
      let text = try? Files.readText(TrustAnchor.systemFile, limit: 64 << 10)
    else { return self }
    var settings = self
    settings.trustAnchors = TrustAnchor.root(preferring: text)
    return settings
  }
}
