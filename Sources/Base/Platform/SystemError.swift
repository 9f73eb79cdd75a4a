import Glibc
import Primitives

/// An `errno`.
package struct SystemError: Error, Equatable, CustomStringConvertible {
  package var code: Int32

  package init(_ code: Int32) { self.code = code }

  package static var last: SystemError { SystemError(errno) }
  package static var wouldBlock: SystemError { SystemError(EAGAIN) }
  package static var addressInUse: SystemError { SystemError(EADDRINUSE) }
  package static var addressNotAvailable: SystemError { SystemError(EADDRNOTAVAIL) }
  package static var familyNotSupported: SystemError { SystemError(EAFNOSUPPORT) }
  package static var noSuchInterface: SystemError { SystemError(ENODEV) }
  package static var permissionDenied: SystemError { SystemError(EACCES) }
  package static var connectionRefused: SystemError { SystemError(ECONNREFUSED) }
  package static var timedOut: SystemError { SystemError(ETIMEDOUT) }

  /// The C library's text, as part of a sentence: "permission denied".
  package var description: String {
    let text = String(cString: strerror(code))
    return text.prefix(1).lowercased() + text.dropFirst()
  }

  /// `cannot read /etc/x: permission denied`, given `read /etc/x`.
  package func failure(to action: String) -> Failure { Failure("cannot \(action): \(self)") }
}

/// Makes a system call, again if a signal interrupts it.
@discardableResult
package func systemCall<Result: SignedInteger>(_ call: () -> Result) throws(SystemError) -> Result {
  while true {
    let result = call()
    if result >= 0 { return result }
    if errno != EINTR { throw .last }
  }
}

/// Makes a system call whose failure the user reads as "cannot `action`: cause".
@discardableResult
package func systemCall<Result: SignedInteger>(
  to action: @autoclosure () -> String, _ call: () -> Result
) throws(Failure) -> Result {
  do { return try systemCall(call) } catch { throw error.failure(to: action()) }
}
