/// Read-only bytes that any thread may use, in memory that `owner` keeps alive. They let safe code
/// read a mapped file without a call into another target.
public struct SharedBytes: @unchecked Sendable {
  @usableFromInline let memory: UnsafeBufferPointer<UInt8>
  public let owner: AnyObject

  /// `bytes` must stay readable for as long as `owner` lives.
  @unsafe
  public init(_ bytes: Span<UInt8>, owner: AnyObject) {
    memory = bytes.withUnsafeBufferPointer { $0 }
    self.owner = owner
  }

  public init(copying bytes: Span<UInt8>) {
    let copy = Copy()
    copy.buffer.append(bytes)
    self.init(copy.buffer.span, owner: copy)
  }

  @inlinable public var count: Int { memory.count }

  @inlinable public var span: Span<UInt8> {
    @_lifetime(borrow self) borrowing get {
      _overrideLifetime(Span(_unsafeElements: memory), borrowing: self)
    }
  }

  private final class Copy {
    var buffer = ByteBuffer()
  }
}
