import Platform
import Testing

@Suite struct ProcessorQuotaTests {
  private func quota(in group: String, _ files: [String: String]) -> Int? {
    Processors.quota { $0 == "/proc/self/cgroup" ? group : files[$0] }
  }

  @Test(arguments: [
    ("max 100000\n", nil), ("10000 100000\n", 1), ("250000 100000\n", 3), ("", nil),
  ])
  func aContainersQuotaIsRoundedUp(text: String, expected: Int?) {
    #expect(quota(in: "0::/\n", ["/sys/fs/cgroup/cpu.max": text]) == expected)
  }

  @Test func theTightestGroupOnTheWayUpCounts() {
    let files = [
      "/sys/fs/cgroup/system.slice/cpu.max": "200000 100000\n",
      "/sys/fs/cgroup/system.slice/pinion.service/cpu.max": "400000 100000\n",
    ]
    #expect(quota(in: "0::/system.slice/pinion.service\n", files) == 2)
  }

  @Test(arguments: [("-1\n", nil), ("200000\n", 2)])
  func theOlderHierarchyIsRead(text: String, expected: Int?) {
    let files = [
      "/sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us": text,
      "/sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us": "100000\n",
    ]
    #expect(quota(in: "5:cpuset:/\n4:cpu,cpuacct:/docker/1f\n", files) == expected)
  }
}
