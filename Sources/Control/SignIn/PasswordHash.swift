import OpenSSL
import Platform
import Primitives
import TextTools

/// The dashboard's password as `admin.password` in the state folder keeps it.
package struct PasswordHash: Equatable, Sendable {
  /// In Unicode code points.
  package static let lengths = 8...256
  /// The format fixes scrypt's parameters, so that no file can ask for more memory.
  private static let version = 1

  /// New with each password, so a session names its password by this.
  let salt: String
  private let key: String

  /// Hashes a new password, which is slow.
  package init(of password: String) throws(Failure) {
    try Self.validate(password)
    salt = randomHexadecimal(bytes: 16)
    key = try Self.key(for: password, salt: salt)
  }

  init(stateFolder: String) throws(Failure) {
    let path = Self.path(in: stateFolder)
    let document = (try? JSON(parsing: Files.read(path, limit: 4096))) ?? .null
    guard document["version"].integer == Self.version, let salt = document["salt"].string,
      let key = document["scrypt"].string
    else {
      throw Failure("\(path.printable) cannot be read as a password in format \(Self.version)")
    }
    self.salt = salt
    self.key = key
  }

  static func path(in stateFolder: String) -> String { Files.join(stateFolder, "admin.password") }

  /// Refuses a password that is too short or long, or that no browser could send.
  package static func validate(_ password: String) throws(Failure) {
    let scalars = password.unicodeScalars
    guard lengths.contains(scalars.count) else {
      throw .usage(
        "a password needs \(lengths.lowerBound) to \(lengths.upperBound) characters. A few "
          + "unrelated words make a good one.")
    }
    guard !scalars.contains(where: { $0.properties.generalCategory == .control }) else {
      throw .usage("a password cannot hold a tab, a line break or another control character.")
    }
  }

  /// Saves the hash, which is on disk when this returns.
  package func write(stateFolder: String) throws(Failure) {
    let document: JSON = ["version": Self.version, "salt": salt, "scrypt": key]
    try Files.write(document.fileContent, to: Self.path(in: stateFolder))
  }

  /// Checks a guess byte for byte, which is slow.
  func matches(_ guess: String) throws(Failure) -> Bool {
    constantTimeEquals(Array(try Self.key(for: guess, salt: salt).utf8), Array(key.utf8))
  }

  /// The usual N = 2¹⁷ with p = 1 takes 128 MiB, and the whole proxy must stay under 50 MB. N = 2¹²
  /// takes 4 MiB. OpenSSL runs the p rounds one after another in that memory, so p buys the work
  /// back: 20 carries on OWASP's series of equivalents, which ends at N = 2¹³ with p = 10.
  private static func key(for password: String, salt: String) throws(Failure) -> String {
    guard let key = scrypt(password, salt: salt, cost: 1 << 12, blockSize: 8, parallelism: 20)
    else {
      throw Failure("OpenSSL cannot run scrypt. Check that the host has memory to spare.")
    }
    return key.hexadecimal
  }
}
