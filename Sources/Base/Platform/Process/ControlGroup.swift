import Primitives

/// The limits that a container or a service manager has put on this process.
package struct ControlGroup {
  private let read: (_ path: String) -> String?

  package init(
    reading read: @escaping (_ path: String) -> String? = {
      try? Files.readText($0, limit: 64 << 10)
    }
  ) {
    self.read = read
  }

  /// In whole processors, rounded up.
  package var processorQuota: Int? {
    limits(of: "cpu", version1: ["cpu.cfs_quota_us", "cpu.cfs_period_us"], version2: ["cpu.max"])
      .filter { $0.count == 2 }
      .map { ($0[0] - 1) / $0[1] + 1 }
      .min()
  }

  /// In bytes, for this process and its children together.
  package var memoryLimit: Int? {
    limits(of: "memory", version1: ["memory.limit_in_bytes"], version2: ["memory.max"])
      .compactMap(\.first)
      .min()
  }

  /// The positive numbers in a controller's files, for this process's group and for each above it, in
  /// either version of the hierarchy. A container sees its own group at the root.
  private func limits(of controller: Substring, version1: [String], version2: [String]) -> [[Int]] {
    var limits: [[Int]] = []
    for line in read("/proc/self/cgroup")?.split(separator: "\n") ?? [] {
      let fields = line.split(separator: ":", maxSplits: 2, omittingEmptySubsequences: false)
      guard fields.count == 3 else { continue }
      let isVersion2 = fields[1].isEmpty
      guard isVersion2 || fields[1].split(separator: ",").contains(controller) else { continue }
      let root = isVersion2 ? "/sys/fs/cgroup" : "/sys/fs/cgroup/\(fields[1])"
      let steps = fields[2].split(separator: "/").map(String.init)
      for depth in 0...steps.count {
        let folder = ([root] + steps.prefix(depth)).joined(separator: "/")
        let words = (isVersion2 ? version2 : version1).flatMap {
          read("\(folder)/\($0)")?.split(whereSeparator: \.isWhitespace) ?? []
        }
        limits.append(words.compactMap { Int($0) }.filter { $0 > 0 })
      }
    }
    return limits
  }
}
