import CMinizip
import Primitives

extension Archive {
  mutating func readZip(_ bytes: [UInt8], sizeLimit: Int) throws(Failure) {
    let stream = MemoryStream(bytes)
    defer { withExtendedLifetime(stream) {} }
    var functions = stream.functions
    guard let zip = unzOpen2_64("", &functions) else { throw Self.damaged }
    defer { unzClose(zip) }
    var room = sizeLimit
    var status = unzGoToFirstFile(zip)
    while status == UNZ_OK {
      var info = unz_file_info64()
      var name = [UInt8](repeating: 0, count: 4096)
      guard unzGetCurrentFileInfo64(zip, &info, &name, 4095, nil, 0, nil, 0) == UNZ_OK else {
        throw Self.damaged
      }
      guard info.flag & 1 == 0 else { throw .usage("the archive has a password. Unpack it first") }
      guard info.uncompressed_size <= room else { throw Self.tooLarge(sizeLimit) }
      let content = try Self.currentFile(of: zip, size: Int(info.uncompressed_size))
      room -= content.count
      let path = String(decoding: name.prefix { $0 != 0 }, as: UTF8.self)
      try add(path, content: path.hasSuffix("/") ? nil : content)
      status = unzGoToNextFile(zip)
    }
    guard status == UNZ_END_OF_LIST_OF_FILE else { throw Self.damaged }
  }

  /// minizip stops at the size that the archive states, and closing compares the checksum.
  private static func currentFile(of zip: unzFile, size: Int) throws(Failure) -> [UInt8] {
    guard unzOpenCurrentFile(zip) == UNZ_OK else { throw damaged }
    var content = [UInt8](repeating: 0, count: size)
    let count = size == 0 ? 0 : unzReadCurrentFile(zip, &content, UInt32(clamping: size))
    guard unzCloseCurrentFile(zip) == UNZ_OK, count == size else { throw damaged }
    return content
  }
}

/// Bytes that minizip reads as it would a file.
private final class MemoryStream {
  private let bytes: [UInt8]
  private var position = 0

  init(_ bytes: [UInt8]) { self.bytes = bytes }

  var functions: zlib_filefunc64_def {
    var functions = zlib_filefunc64_def()
    functions.opaque = Unmanaged.passUnretained(self).toOpaque()
    functions.zopen64_file = { stream, _, _ in stream }
    functions.zread_file = { _, stream, buffer, size in
      MemoryStream.at(stream).read(into: buffer, upTo: size)
    }
    functions.ztell64_file = { _, stream in ZPOS64_T(MemoryStream.at(stream).position) }
    functions.zseek64_file = { _, stream, offset, origin in
      MemoryStream.at(stream).seek(Int(clamping: offset), from: origin) ? 0 : -1
    }
    functions.zclose_file = { _, _ in 0 }
    functions.zerror_file = { _, _ in 0 }
    return functions
  }

  private static func at(_ pointer: UnsafeMutableRawPointer!) -> MemoryStream {
    Unmanaged.fromOpaque(pointer).takeUnretainedValue()
  }

  private func read(into buffer: UnsafeMutableRawPointer?, upTo size: UInt) -> UInt {
    let piece = bytes[position...].prefix(Int(clamping: size))
    piece.withUnsafeBytes {
      UnsafeMutableRawBufferPointer(start: buffer, count: $0.count).copyMemory(from: $0)
    }
    position += piece.count
    return UInt(piece.count)
  }

  private func seek(_ offset: Int, from origin: Int32) -> Bool {
    let start =
      switch origin {
      case ZLIB_FILEFUNC_SEEK_CUR: position
      case ZLIB_FILEFUNC_SEEK_END: bytes.count
      default: 0
      }
    guard offset <= bytes.count - start else { return false }
    position = start + offset
    return true
  }
}
