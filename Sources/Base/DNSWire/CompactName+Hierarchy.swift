import Primitives

// A name's place in the tree.
extension CompactName {
  /// The labels without the root's.
  public var labelCount: Int {
    var labels = 0
    var offset = 0
    while bytes[offset] != 0 {
      offset += Int(bytes[offset]) + 1
      labels += 1
    }
    return labels
  }

  public var firstLabel: ArraySlice<UInt8> { bytes[1..<Int(bytes[0]) + 1] }
  public var isWildcard: Bool { bytes[0] == 1 && bytes[1] == UInt8(ascii: "*") }

  /// The name without its first label. The root is its own parent.
  public var parent: CompactName {
    isRoot ? self : CompactName(checked: Array(bytes[(Int(bytes[0]) + 1)...]))
  }

  /// The ancestor that has so many labels, or the name itself if it has no more.
  public func ancestor(labels: Int) -> CompactName {
    var offset = 0
    for _ in 0..<max(labelCount - labels, 0) { offset += Int(bytes[offset]) + 1 }
    return offset == 0 ? self : CompactName(checked: Array(bytes[offset...]))
  }

  /// The wildcard that stands for this name below the ancestor with so many labels, which must be
  /// fewer than its own.
  public func wildcard(belowLabels labels: Int) -> CompactName {
    precondition(labels < labelCount)
    return CompactName(checked: [1, UInt8(ascii: "*")] + ancestor(labels: labels).bytes)
  }

  /// Whether this is `ancestor` or a name below it.
  public func isWithin(_ ancestor: CompactName) -> Bool {
    var offset = 0
    while count - offset > ancestor.count { offset += Int(bytes[offset]) + 1 }
    return bytes.span.extracting(droppingFirst: offset).equals(ancestor.bytes.span)
  }

  public func isBelow(_ ancestor: CompactName) -> Bool {
    count > ancestor.count && isWithin(ancestor)
  }

  /// What a DNAME at an ancestor makes of this name, or nil if that is too long (RFC 6672 §2.2).
  public func replacing(_ ancestor: CompactName, with target: CompactName) -> CompactName? {
    let joined = Array(bytes.dropLast(ancestor.count)) + target.bytes
    return Name(wire: joined.span).map(CompactName.init)
  }

  /// How many labels at the end are the same in both names.
  public func labelsShared(with other: CompactName) -> Int {
    zip(labelsFromRoot, other.labelsFromRoot).prefix { $0 == $1 }.count
  }

  /// The canonical order of RFC 4034 §6.1.
  public func precedes(_ other: CompactName) -> Bool {
    labelsFromRoot.lexicographicallyPrecedes(other.labelsFromRoot) {
      $0.lexicographicallyPrecedes($1)
    }
  }

  private var labelsFromRoot: ReversedCollection<[ArraySlice<UInt8>]> {
    var labels: [ArraySlice<UInt8>] = []
    var offset = 0
    while bytes[offset] != 0 {
      let end = offset + Int(bytes[offset]) + 1
      labels.append(bytes[offset + 1..<end])
      offset = end
    }
    return labels.reversed()
  }
}
