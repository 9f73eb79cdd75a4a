import Platform
import Testing

@Suite struct ControlGroupTests {
  private func group(_ membership: String, _ files: [String: String]) -> ControlGroup {
    ControlGroup { $0 == "/proc/self/cgroup" ? membership : files[$0] }
  }

  private func quota(in membership: String, _ files: [String: String]) -> Int? {
    group(membership, files).processorQuota
  }

  @Test(arguments: [("max\n", nil), ("67108864\n", 67_108_864)])
  func theMemoryLimitIsReadInBothHierarchies(text: String, expected: Int?) {
    #expect(group("0::/\n", ["/sys/fs/cgroup/memory.max": text]).memoryLimit == expected)
    let older = ["/sys/fs/cgroup/memory/memory.limit_in_bytes": text]
    #expect(group("6:memory:/docker/1f\n", older).memoryLimit == expected)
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
