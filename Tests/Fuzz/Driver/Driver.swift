import FuzzTargets
import Platform

private let target = Environment.all["PINION_FUZZ"].flatMap(FuzzTarget.init)

/// libFuzzer supplies `main`, and calls this with each input.
@_cdecl("LLVMFuzzerTestOneInput")
public func fuzz(_ bytes: UnsafePointer<UInt8>?, _ count: Int) -> CInt {
  guard let target else { fatalError("set PINION_FUZZ to the name of a target") }
  do { try target.check(Array(UnsafeBufferPointer(start: bytes, count: count))) } catch {
    fatalError("this does not hold: \(error)")
  }
  return 0
}

/// The shared policy lives for good, but LeakSanitizer cannot follow the tagged pointers in it.
@_cdecl("__lsan_default_suppressions")
public func suppressions() -> UnsafePointer<UInt8> {
  ("leak:PipelineC6policy" as StaticString).utf8Start
}
