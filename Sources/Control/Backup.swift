import Configuration
import Platform
import Primitives
import Resolution
import Settings
import TextTools

/// What people have made through the API, as one file. It holds no secret and no query.
package struct Backup: Sendable {
  /// Room for all edits and manual rules at their limits.
  package static let sizeLimit = 2 << 20
  private static let format = "pinion-backup"
  private static let version = 1
  /// A longer configuration is generated, and its owner has the generator.
  private static let configurationLimit = 128 << 10

  package let edits: [Edit]
  package let rules: [ManualRule]
  /// The edits that did not fit the file when the backup was made.
  private let leftOut: Set<Edit.Key>
  /// The file's devices, as edits. Rules and groups name them, and another box's file may lack them.
  private let devices: [Edit]

  /// The file's content.
  package static func bytes(of controller: Controller) throws(Failure) -> [UInt8] {
    if let damage = controller.unreadEdits() { throw damage.within("the edits cannot be read") }
    let state = controller.state
    let edited = state.edited
    let misfits = edited.misfitsWhileEditing
    let edits = edited.edits.map { edit in
      edit.withoutSecrets.json.adding(misfits[edit.key] == nil ? [:] : ["left_out": true])
    }
    let devices = edited.file.entries(of: .devices).prefix(Edit.countLimit / 2).map {
      Edit($0.key, value: $0.value, time: Clock.wall, origin: Environment.hostName)
    }
    let configuration = edited.file.yamlWithoutSecrets
    let document: JSON = [
      "format": format, "version": version, "created": Clock.wall, "pinion": pinionVersion,
      "edits": edits, "manual_rules": RuleFile.document(of: state.rules(at: Clock.now)),
      "devices": devices,
      "configuration": configuration.utf8.count <= configurationLimit ? configuration : nil,
    ]
    let bytes = Array((document.text + "\n").utf8)
    guard bytes.count <= sizeLimit else {
      throw Failure(
        "the backup would be larger than the \(sizeLimit >> 20) MiB that a restore takes. Move some manual rules into a list"
      )
    }
    return bytes
  }

  package init(reading bytes: [UInt8]) throws(Failure) {
    do throws(Failure) {
      guard bytes.count <= Self.sizeLimit else {
        throw .usage("it is larger than \(Self.sizeLimit >> 20) MiB")
      }
      guard !bytes.starts(with: "PK".utf8), !bytes.starts(with: [0x1F, 0x8B]) else {
        throw .usage("it is packed. Unpack it first, or use \"pinion restore\"")
      }
      let document = try JSON(parsing: bytes)
      guard document["format"].string == Self.format, let version = document["version"].integer
      else {
        throw .usage("it was not made by \"pinion backup\"")
      }
      guard version == Self.version else {
        throw .usage("it is from a newer version of pinion. Update this one first")
      }
      edits = try Edit.all(in: document["edits"])
      let marks = (document["edits"].array ?? []).map { $0["left_out"] == .boolean(true) }
      leftOut = Set(zip(edits, marks).filter(\.1).map(\.0.key))
      devices = try Edit.all(in: document["devices"]).filter { $0.key.kind == .devices }
      rules = try RuleFile.rules(in: document["manual_rules"])
      try State.check(rules)
    } catch {
      throw .usage("this backup cannot be restored, and nothing has changed: \(error.message)")
    }
  }

  /// The edits for a box with these settings, and those of them that need not fit there: the ones
  /// that were left out before, and the ones whose secrets the box does not have.
  func edits(for edited: EditedSettings) -> (all: [Edit], excused: Set<Edit.Key>) {
    let own = edited.unmasking(edits)
    var excused = leftOut.union(own.filter(\.isMasked).map(\.key))
    // Without a masked upstream, the removal of the others could leave none.
    if excused.contains(where: { $0.kind == .upstreams }) {
      excused.formUnion(own.filter { $0.key.kind == .upstreams && $0.value == nil }.map(\.key))
    }
    return (devices(unknownTo: edited.file) + own, excused)
  }

  /// Those of its devices that a box with these settings does not know in any way.
  private func devices(unknownTo file: Settings) -> [Edit] {
    let own = edits.filter { $0.key.kind == .devices }
    let names = Set(file.entries(of: .devices).map(\.key) + own.map(\.key))
    func matchers(_ value: JSON?) -> [String] { (value?["match"].array ?? []).compactMap(\.string) }
    let known = Set(
      file.devices.flatMap(\.match).map(\.idText) + own.flatMap { matchers($0.value) })
    return devices.filter { !names.contains($0.key) && known.isDisjoint(with: matchers($0.value)) }
  }
}
