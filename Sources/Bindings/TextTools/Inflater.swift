import CText
import Primitives

/// Unpacks gzip, piece by piece.
package final class Inflater {
  /// zlib's state points back to this, so it must not move.
  private let stream = UnsafeMutablePointer<z_stream>.allocate(capacity: 1)
  /// Whether the data could end here without being cut off.
  package private(set) var isComplete = false

  package init() {
    stream.initialize(to: z_stream())
    let gzipWindow = MAX_WBITS + 16
    inflateInit2_(stream, gzipWindow, ZLIB_VERSION, Int32(MemoryLayout<z_stream>.size))
  }

  deinit {
    inflateEnd(stream)
    stream.deallocate()
  }

  package func unpack(_ input: Span<UInt8>, into sink: (Span<UInt8>) throws(Failure) -> Void)
    throws(Failure)
  {
    let room = 65536
    var used = 0
    var output = ByteBuffer()
    repeat {
      if isComplete {
        // Further members may follow, and so may padding.
        while used < input.count, input[used] == 0 { used += 1 }
        guard used < input.count else { return }
        inflateReset(stream)
      }
      output.removeAll()
      let status = input.extracting(droppingFirst: used).withUnsafeBufferPointer {
        step($0, into: &output, room: room)
      }
      guard [Z_OK, Z_STREAM_END, Z_BUF_ERROR].contains(status) else {
        throw .usage("its gzip data is damaged")
      }
      used = input.count - Int(stream.pointee.avail_in)
      isComplete = status == Z_STREAM_END
      try sink(output.span)
    } while used < input.count || output.count == room
  }

  private func step(_ input: UnsafeBufferPointer<UInt8>, into output: inout ByteBuffer, room: Int)
    -> Int32
  {
    var status = Z_OK
    stream.pointee.next_in = input.baseAddress
    stream.pointee.avail_in = uInt(input.count)
    _ = output.append(upTo: room) { [stream] in
      stream.pointee.next_out = $0.assumingMemoryBound(to: UInt8.self)
      stream.pointee.avail_out = uInt(room)
      status = inflate(stream, Z_NO_FLUSH)
      return room - Int(stream.pointee.avail_out)
    }
    return status
  }
}
