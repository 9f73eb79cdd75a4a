import CPrefetch

extension Array {
  /// Has the processor start to load an element that will be read soon.
  @inlinable public func prefetch(at index: Int) {
    withUnsafeBufferPointer { pinion_prefetch($0.baseAddress?.advanced(by: index)) }
  }
}
