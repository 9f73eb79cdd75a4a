import CPinion
import Glibc
import Primitives

/// What `stat` says. Equal statuses mean, for practical purposes, the same unchanged file.
package struct FileStatus: Hashable, Sendable {
  package var size: Int
  package var device: UInt64
  package var inode: UInt64
  package var modifiedNanoseconds: Int
  /// Moves with every write, even one that puts the modification time back.
  package var changedNanoseconds: Int
  package var owner: Owner
  private var mode: UInt32

  init(_ status: stat) {
    size = status.st_size
    device = UInt64(status.st_dev)
    inode = UInt64(status.st_ino)
    modifiedNanoseconds = status.st_mtim.tv_sec &* 1_000_000_000 &+ status.st_mtim.tv_nsec
    changedNanoseconds = status.st_ctim.tv_sec &* 1_000_000_000 &+ status.st_ctim.tv_nsec
    owner = Owner(user: status.st_uid, group: status.st_gid)
    mode = status.st_mode
  }

  package var modified: Timestamp { Timestamp(milliseconds: modifiedNanoseconds / 1_000_000) }
  package var permissions: UInt32 { mode & 0o7777 }
  package var isFolder: Bool { mode & S_IFMT == S_IFDIR }
  package var isRegular: Bool { mode & S_IFMT == S_IFREG }
}

extension Descriptor {
  var status: FileStatus {
    var status = stat()
    fstat(number, &status)
    return FileStatus(status)
  }
}

/// An open file. Its calls block, so large work belongs off the query loops.
package final class File: Sendable {
  /// For messages.
  package let path: String
  package let descriptor: Descriptor

  package init(adopting number: Int32, path: String) {
    self.path = path
    descriptor = Descriptor(number)
  }

  package convenience init(reading path: String) throws(Failure) {
    let number = try systemCall(to: "read \(path.printable)") { open(path, O_RDONLY | O_CLOEXEC) }
    self.init(adopting: number, path: path)
  }

  /// A new file for reading and writing, named `prefix` and six random characters, with mode 0600.
  package convenience init(uniqueWithPrefix prefix: String) throws(Failure) {
    var name = Array((prefix + "XXXXXX").utf8) + [0]
    let folder = Files.folder(of: prefix).printable
    let number = try systemCall(to: "write in \(folder)") { mkstemp(&name) }
    _ = fcntl(number, F_SETFD, FD_CLOEXEC)
    self.init(adopting: number, path: String(decoding: name.dropLast(), as: UTF8.self))
  }

  /// A new file for writing, with mode 0600, or nil if there is one already.
  package convenience init?(creating path: String) throws(Failure) {
    let number = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0o600)
    guard number >= 0 else {
      if errno == EEXIST { return nil }
      throw SystemError.last.failure(to: "write \(path.printable)")
    }
    self.init(adopting: number, path: path)
  }

  /// A file that lives in memory alone. `description` stands for its path in messages.
  package static func inMemory(_ description: String) throws(Failure) -> File {
    let number = try systemCall(to: "keep \(description) in memory") {
      pinion_open_memory_file("pinion")
    }
    return File(adopting: number, path: "\(description) in memory")
  }

  /// A file without a name, which is gone once it is closed.
  package static func temporary(in folder: String) throws(Failure) -> File {
    let file = try File(uniqueWithPrefix: folder + "/.scratch-")
    Files.remove(file.path)
    return file
  }

  package var status: FileStatus { descriptor.status }

  /// Appends up to `limit` bytes from the current position. Returns 0 at the end.
  package func read(into buffer: inout ByteBuffer, limit: Int) throws(Failure) -> Int {
    do { return try descriptor.read(into: &buffer, limit: limit) } catch {
      throw error.failure(to: "read \(path.printable)")
    }
  }

  /// Appends up to `limit` bytes from `offset`. Any number of threads may do so at once.
  package func read(into buffer: inout ByteBuffer, limit: Int, at offset: Int) throws(Failure)
    -> Int
  {
    try systemCall(to: "read \(path.printable)") {
      buffer.append(upTo: limit) { pread(descriptor.number, $0, limit, offset) }
    }
  }

  package func write(_ bytes: Span<UInt8>) throws(Failure) {
    do { try descriptor.writeAll(bytes) } catch {
      throw error.failure(to: "write \(path.printable)")
    }
  }

  /// Locks it until it is closed. False if another process has it; a file system without locks says true.
  package func lock() -> Bool {
    flock(descriptor.number, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK
  }

  /// Takes room on the disk for this many bytes. False if there is none.
  package func reserve(_ size: Int) -> Bool { posix_fallocate(descriptor.number, 0, size) == 0 }

  package func synchronize() throws(Failure) {
    try systemCall(to: "write \(path.printable)") { fsync(descriptor.number) }
  }
}
