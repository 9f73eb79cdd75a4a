import CPinion
import Glibc
import Primitives

package enum ChildProcess {
  /// This very program, even after an upgrade has replaced its file.
  package static let ownExecutable = "/proc/self/exe"

  package struct Outcome: Sendable {
    /// The exit status, or 128 plus the signal that killed it.
    package var status: Int32
    /// The first 64 KiB of its standard output and standard error together.
    package var output: String
  }

  /// Runs a program from the `PATH` and blocks until it ends. The child gets `files` as its
  /// descriptors 3, 4 and so on.
  package static func run(_ program: String, _ arguments: [String], files: [File] = [])
    throws(Failure) -> Outcome
  {
    let action = "run \(program.printable)"
    var ends: [Int32] = [0, 0]
    let type = Int32(SOCK_STREAM.rawValue | SOCK_CLOEXEC.rawValue)
    try systemCall(to: action) { socketpair(AF_UNIX, type, 0, &ends) }
    let reader = Descriptor(ends[0])
    var child = pid_t()
    let status = spawn(&child, [program] + arguments, output: ends[1], files: files)
    close(ends[1])
    guard status == 0 else { throw SystemError(status).failure(to: action) }

    var output = ByteBuffer()
    while let count = try? reader.read(into: &output, limit: 4096), count > 0 {
      output.truncate(to: min(output.count, 65536))
    }
    var result: Int32 = 0
    try systemCall(to: action) { waitpid(child, &result, 0) }
    let signal = result & 0x7F
    return Outcome(
      status: signal == 0 ? result >> 8 & 0xFF : 128 + signal, output: String(decoding: output.span)
    )
  }

  /// Called in a child, so that it is killed when the thread that started it ends.
  package static func endWithParent() { pinion_end_with_parent() }

  /// Called in a child, so that it yields the processor to any other work.
  package static func lowerPriority() { nice(19) }

  /// Called in a child, so that it is killed after this time, and cannot allocate more than this. It
  /// then leaves no core file, which would hold its input.
  package static func limit(time: Interval, memory: Int) {
    alarm(UInt32(clamping: time.wholeSeconds))
    for (resource, size) in [(RLIMIT_DATA, memory), (RLIMIT_CORE, 0)] {
      var limit = rlimit(rlim_cur: rlim_t(size), rlim_max: rlim_t(size))
      setrlimit(__rlimit_resource_t(resource.rawValue), &limit)
    }
  }

  private static func spawn(_ child: inout pid_t, _ words: [String], output: Int32, files: [File])
    -> Int32
  {
    var actions = posix_spawn_file_actions_t()
    posix_spawn_file_actions_init(&actions)
    defer { posix_spawn_file_actions_destroy(&actions) }
    posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO)
    posix_spawn_file_actions_adddup2(&actions, output, STDERR_FILENO)
    // Copies above the target numbers, so that placing one file cannot overwrite the next.
    let copies = files.map {
      Descriptor(fcntl($0.descriptor.number, F_DUPFD_CLOEXEC, Int32(3 + files.count)))
    }
    for (index, copy) in copies.enumerated() {
      posix_spawn_file_actions_adddup2(&actions, copy.number, Int32(3 + index))
    }

    // The proxy blocks the signals that it reads from a descriptor, and a child would inherit that.
    var attributes = posix_spawnattr_t()
    posix_spawnattr_init(&attributes)
    defer { posix_spawnattr_destroy(&attributes) }
    var none = sigset_t()
    posix_spawnattr_setsigmask(&attributes, &none)
    posix_spawnattr_setflags(&attributes, Int16(POSIX_SPAWN_SETSIGMASK))

    let vector = words.map { strdup($0) } + [nil]
    defer { for word in vector { free(word) } }
    return withExtendedLifetime(copies) {
      posix_spawnp(&child, words[0], &actions, &attributes, vector, environ)
    }
  }
}
