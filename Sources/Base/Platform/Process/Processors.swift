import CPinion
import Primitives

package enum Processors {
  /// How many threads of this process can be busy at once: the processors it may run on, or its
  /// control group's quota, rounded up, if that is less.
  package static var usable: Int {
    let processors = Int(pinion_usable_processors())
    return min(processors, quota { try? Files.readText($0, limit: 64 << 10) } ?? processors)
  }

  /// The tightest quota of this process's control group and of those above it, in either version
  /// of the hierarchy. A container sees its own group at the root.
  package static func quota(reading read: (_ path: String) -> String?) -> Int? {
    var quotas: [Int] = []
    for line in read("/proc/self/cgroup")?.split(separator: "\n") ?? [] {
      let fields = line.split(separator: ":", maxSplits: 2, omittingEmptySubsequences: false)
      guard fields.count == 3, fields[1].isEmpty || fields[1].fields(",").contains("cpu") else {
        continue
      }
      let (root, files) =
        fields[1].isEmpty
        ? ("/sys/fs/cgroup", ["cpu.max"])
        : ("/sys/fs/cgroup/\(fields[1])", ["cpu.cfs_quota_us", "cpu.cfs_period_us"])
      let steps = fields[2].split(separator: "/").map(String.init)
      for depth in 0...steps.count {
        let folder = ([root] + steps.prefix(depth)).joined(separator: "/")
        let words = files.flatMap {
          read("\(folder)/\($0)")?.split(whereSeparator: \.isWhitespace) ?? []
        }
        let numbers = words.compactMap { Int($0) }.filter { $0 > 0 }
        if numbers.count == 2 { quotas.append((numbers[0] - 1) / numbers[1] + 1) }
      }
    }
    return quotas.min()
  }
}
